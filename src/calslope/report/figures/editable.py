"""Convert a drawing to an ordinary matplotlib figure, with an Axes for each panel, for users to edit."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D, Transform

from calslope.report.figures import fonts
from calslope.report.figures.drawing import POINTS_PER_INCH, TICK_LENGTH, Drawing, Panel, Shape, list_vertices
from calslope.report.figures.styles import AXIS
from calslope.report.figures.text import FONT_SIZE, SMALL_FONT_SIZE


def create_figure(drawing: Drawing) -> Figure:
    """Return `drawing` as a matplotlib figure."""
    figure = Figure(figsize=(drawing.width, drawing.height))
    to_fractions = Affine2D().scale(1 / drawing.width, -1 / drawing.height).translate(0, 1)
    to_display = to_fractions + figure.transFigure
    for panel in drawing.panels:
        left, top, width, height = panel.box
        x, y = to_fractions.transform((left, top + height))
        _add_axes(figure, (x, y, width / drawing.width, height / drawing.height), panel)
    for shape in drawing.shapes:
        figure.add_artist(_create_artist(shape, to_display))
    for label in drawing.labels:
        text = figure.text(label.x, label.y, label.text, **_get_text_options(label.text, label.size))
        text.set(transform=to_display, color=label.color, horizontalalignment=label.alignment)
        text.set(rotation=90 * label.is_vertical, rotation_mode="anchor")
    return figure


def _get_text_options(text: str, size: float) -> dict[str, Any]:
    families = [fonts.FAMILY, *fonts.list_fallback_families(text)]
    return {"fontsize": size, "fontfamily": families, "parse_math": False, "usetex": False}


def _add_axes(figure: Figure, bounds: tuple[float, float, float, float], panel: Panel) -> None:
    axes = figure.add_axes(bounds)
    padding = panel.title_offset * POINTS_PER_INCH + 2
    axes.set_title(panel.title, loc="left", y=1, pad=padding, **_get_text_options(panel.title, FONT_SIZE))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(length=TICK_LENGTH * POINTS_PER_INCH, width=AXIS.width, pad=2)
    for axis, spec, side in ((axes.xaxis, panel.x_axis, "bottom"), (axes.yaxis, panel.y_axis, "left")):
        labels = [*spec.ticks.values()]
        axis.set_ticks([*spec.ticks], labels, **_get_text_options("".join(labels), SMALL_FONT_SIZE))
        axes.spines[side].set(visible=bool(labels), linewidth=AXIS.width)
        if spec.spine_start is not None:
            axes.spines[side].set_bounds(spec.spine_start, spec.end)
    axes.set(xlim=(panel.x_axis.start, panel.x_axis.end), ylim=(panel.y_axis.start, panel.y_axis.end))
    for shape in panel.shapes:
        axes.add_artist(_create_artist(shape, axes.transData))


def _create_artist(shape: Shape, transform: Transform) -> Artist:
    style = shape.style
    if style.fill and not style.marker:
        vertices = list_vertices(shape)[0]
        return Polygon(vertices, facecolor=style.fill, alpha=style.opacity, linewidth=0, transform=transform)
    dashes: Any = (0, [length / style.width for length in style.dashes]) if style.dashes else "-"
    return Line2D(
        shape.x,
        shape.y,
        color=style.color,
        linewidth=style.width,
        linestyle=dashes if style.width else "",
        solid_capstyle="butt",
        marker=style.marker,
        markersize=style.marker_size,
        markeredgewidth=0.6,
        markerfacecolor=style.fill or "none",
        transform=transform,
    )
