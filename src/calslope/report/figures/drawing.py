"""A figure as a display list, which every format paints without a layout pass.

Page coordinates are inches from the top left corner. A panel's shapes are in data coordinates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.report.figures.styles import AXIS, BLACK, Style
from calslope.report.figures.text import FONT_SIZE, LINE_HEIGHT, SMALL_FONT_SIZE, count_lines

type Coordinates = Sequence[float] | FloatArray
type Alignment = Literal["left", "center", "right"]
POINTS_PER_INCH = 72
TICK_LENGTH = 0.035
_CIRCLE = np.exp(2j * np.pi * np.arange(21) / 20)
_DIAMOND = np.array([1, 1j, -1, -1j, 1])
_TRIANGLE = np.array([1, -1 + 1j, -1 - 1j, 1])
_MARKER_OUTLINES = {
    "o": _CIRCLE,
    "s": _DIAMOND * (1 + 1j) * 0.9,
    "D": _DIAMOND * 1.3,
    "x": np.array([-1 - 1j, 1 + 1j, np.nan, -1 + 1j, 1 - 1j]),
    **{code: _TRIANGLE * rotation for code, rotation in zip(">v<^", _DIAMOND, strict=False)},
}


class Box(NamedTuple):
    """A rectangle in page coordinates."""

    left: float
    top: float
    width: float
    height: float


class Shape(NamedTuple):
    """The vertices `x` and `y` in `style`, cut off outside `clip`. NaN separates subpaths."""

    x: FloatArray
    y: FloatArray
    style: Style
    clip: Box | None = None


class Label(NamedTuple):
    """One line of `text`, whose baseline is aligned at the page coordinates `x` and `y`."""

    x: float
    y: float
    text: str
    alignment: Alignment = "left"
    size: float = FONT_SIZE
    color: str = BLACK
    is_vertical: bool = False


@dataclass(frozen=True)
class Axis:
    """The range from `start` (left or bottom) to `end`, with `ticks` by value. Without ticks it is hidden."""

    start: float = 0
    end: float = 1
    ticks: dict[float, str] = field(default_factory=dict)
    spine_start: float | None = None  # if the axis line is shorter than the range

    def normalize(self, values: Coordinates) -> FloatArray:
        """Return `values` as fractions of the range."""
        return np.subtract(values, self.start, dtype=np.float64) / (self.end - self.start)


@dataclass
class Layer:
    """`shapes` in painting order."""

    shapes: list[Shape] = field(default_factory=list, kw_only=True)

    def add_shape(self, x: Coordinates, y: Coordinates, style: Style) -> None:
        """Add a line, markers or an area through `x` and `y`, as `style` specifies."""
        if len(x):
            self.shapes.append(Shape(np.asarray(x, dtype=float), np.asarray(y, dtype=float), style))


@dataclass
class Panel(Layer):
    """A plot in `box`, under `title`."""

    box: Box
    title: str = ""
    title_offset: float = 0.0  # the space between the title and the box
    x_axis: Axis = Axis()
    y_axis: Axis = Axis()

    def transform_x(self, x: Coordinates) -> FloatArray:
        """Return the page coordinates of the data coordinates `x`."""
        return self.box.left + self.box.width * self.x_axis.normalize(x)

    def transform_y(self, y: Coordinates) -> FloatArray:
        """Return the page coordinates of the data coordinates `y`."""
        return self.box.top + self.box.height * (1 - self.y_axis.normalize(y))


@dataclass
class Drawing(Layer):
    """A page of `width` by `height` inches with `panels`, and `labels` and shapes in page coordinates."""

    width: float
    height: float
    panels: list[Panel] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def add_text(
        self,
        x: float,
        y: float,
        text: str,
        alignment: Alignment = "left",
        size: float = FONT_SIZE,
        color: str = BLACK,
    ) -> None:
        """Add `text` in `size` and `color`, with its `alignment` at `x` and its vertical centre at `y`."""
        top = y - LINE_HEIGHT * (count_lines([text]) - 1) / 2 + 0.36 * size / POINTS_PER_INCH
        for index, line in enumerate(text.splitlines()):
            self.labels.append(Label(x, top + index * LINE_HEIGHT, line, alignment, size, color))


def join_segments(starts: Coordinates, ends: Coordinates) -> FloatArray:
    """Return one coordinate of the separate segments from `starts` to `ends`, to add as one shape."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def flatten_drawing(drawing: Drawing) -> Drawing:
    """Return `drawing` with its panels, axes and markers converted to paths and labels on the page."""
    page = Drawing(drawing.width, drawing.height, labels=[*drawing.labels])
    for panel in drawing.panels:
        _add_axes(page, panel)
        for shape in panel.shapes:
            page.shapes.append(
                Shape(panel.transform_x(shape.x), panel.transform_y(shape.y), shape.style, panel.box)
            )
    page.shapes = [path for shape in (*page.shapes, *drawing.shapes) for path in _convert_to_paths(shape)]
    return page


def _add_axes(page: Drawing, panel: Panel) -> None:
    (left, top, width, height), x_axis, y_axis = panel.box, panel.x_axis, panel.y_axis
    bottom = top + height
    page.add_text(left, top - panel.title_offset - LINE_HEIGHT * count_lines([panel.title]) / 2, panel.title)
    if x_axis.ticks:
        x = panel.transform_x([*x_axis.ticks])
        y = np.full(len(x), bottom)
        spine_x, spine_y = [left, left + width], [bottom, bottom]
        page.add_shape(
            np.r_[join_segments(x, x), spine_x], np.r_[join_segments(y, y + TICK_LENGTH), spine_y], AXIS
        )
        for position, text in zip(x, x_axis.ticks.values(), strict=True):
            centre = bottom + 0.05 + LINE_HEIGHT * count_lines([text]) / 2
            page.add_text(position, centre, text, "center", SMALL_FONT_SIZE)
    if y_axis.ticks:
        y = panel.transform_y([*y_axis.ticks])
        x = np.full(len(y), left)
        start = y_axis.start if y_axis.spine_start is None else y_axis.spine_start
        spine_x, spine_y = [left, left], [*panel.transform_y([start, y_axis.end])]
        page.add_shape(
            np.r_[join_segments(x, x - TICK_LENGTH), spine_x], np.r_[join_segments(y, y), spine_y], AXIS
        )
        for position, text in zip(y, y_axis.ticks.values(), strict=True):
            page.add_text(left - 0.06, position, text, "right", SMALL_FONT_SIZE)


def _convert_to_paths(shape: Shape) -> Iterator[Shape]:
    style = shape.style
    if not style.marker:
        yield shape
        return
    if style.width:
        yield shape._replace(style=replace(style, marker="", fill=""))
    centres = shape.x + 1j * shape.y
    if shape.clip:  # a marker on the edge is painted whole
        left, top, width, height = shape.clip
        is_inside_x = np.abs(shape.x - left - width / 2) <= width / 2 + 1e-9
        centres = centres[is_inside_x & (np.abs(shape.y - top - height / 2) <= height / 2 + 1e-9)]
    outline = np.r_[_MARKER_OUTLINES[style.marker], np.nan] * style.marker_size / 2 / POINTS_PER_INCH
    vertices = (centres[:, np.newaxis] + outline).ravel()
    yield Shape(vertices.real, vertices.imag, Style(style.color, 0.6, fill=style.fill))


def list_vertices(shape: Shape) -> tuple[FloatArray, list[bool]]:
    """Return the finite vertices of `shape` in rows of (x, y), and whether each starts a subpath."""
    is_finite = np.isfinite(shape.x) & np.isfinite(shape.y)
    is_start = ~np.r_[False, is_finite][:-1]
    return np.column_stack([shape.x, shape.y])[is_finite], is_start[is_finite].tolist()
