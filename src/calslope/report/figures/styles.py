"""Colours, dashes and markers. Series differ in all three, so that they survive greyscale printing."""

from dataclasses import dataclass

import numpy as np

BLACK, GREY, LIGHT_GREY = "#1c1f23", "#5f656c", "#b4bac0"
_COLORS = ("#0072b2", "#d55e00", "#009e73", BLACK, "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito
_DASHES = ((), (4.4, 1.7), (1.1, 1.1), (5.5, 1.3, 1.1, 1.3))
_MARKERS = "os^Dv"
_RAMP = np.array([(224, 190, 40), (74, 178, 110), (33, 130, 145), (62, 76, 138), (68, 1, 84)])


@dataclass(frozen=True)
class Style:
    """How a shape is painted. `width`, `dashes` and `marker_size` are in points; `width` 0 omits the line."""

    color: str = BLACK
    width: float = 1.1
    dashes: tuple[float, ...] = ()
    marker: str = ""  # a matplotlib marker code
    marker_size: float = 3.4
    fill: str = ""  # the colour inside the markers, or without markers inside the shape
    opacity: float = 1  # of `fill`


AXIS = Style(width=0.5)
REFERENCE = Style(GREY, 0.6)
WITHHELD = Style(GREY, 0, marker="x", marker_size=2)


def get_line_style(index: int) -> Style:
    """Return the line style of the series `index`."""
    return Style(_COLORS[index % len(_COLORS)], dashes=_DASHES[index % len(_DASHES)])


def get_point_style(index: int) -> Style:
    """Return the marker style of the series `index`."""
    color = _COLORS[index % len(_COLORS)]
    return Style(color, 0, marker=_MARKERS[index % len(_MARKERS)], fill="#ffffff" if index % 2 else color)


def get_ordered_style(index: int, count: int) -> Style:
    """Return the line style of the series `index` of `count` ordered ones, from light to dark."""
    position = index / max(count - 1, 1) * (len(_RAMP) - 1)
    channels = (round(np.interp(position, range(len(_RAMP)), channel)) for channel in _RAMP.T)
    return Style("#" + bytes(channels).hex(), 1.0, _DASHES[index % 3])
