"""Axes, bands, intervals and histograms that several figures share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.report.context import ReportContext, Row, Target
from calslope.report.figures import styles
from calslope.report.figures.drawing import Axis, Coordinates, Drawing, Panel, join_segments
from calslope.report.figures.grid import Legend
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT, SMALL_FONT_SIZE, estimate_width
from calslope.report.measures import format_value
from calslope.report.numbers import format_decimal

_BAR = Style(width=0, fill=styles.LIGHT_GREY)


def get_column(rows: Iterable[Row], name: str) -> FloatArray:
    """Return the column `name` of `rows`, with NaN for a missing value."""
    return np.array([getattr(row, name) for row in rows], dtype=float)


def format_title(context: ReportContext, target: Target) -> str:
    """Return the panel title of `target`, with the labels of `context`."""
    parts = context.get_model_label(target.model), context.format_horizon(target.horizon)
    return "\n".join(filter(None, parts))


def append_unit(context: ReportContext, label: str) -> str:
    """Return the axis `label` with the unit of the study in `context`."""
    return f"{label} ({context.study.unit})" if context.study.unit else label


def build_model_legend(context: ReportContext) -> Legend:
    """Return a legend with a line for each model of `context`."""
    return [
        (context.get_model_label(name), styles.get_line_style(i)) for i, name in enumerate(context.models)
    ]


def compute_limits(*values: FloatArray | float, margin: float = 0.05) -> tuple[float, float]:
    """Return the range of the finite `values`, extended on both sides by the fraction `margin`."""
    finite = np.hstack(values)
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    padding = (high - low) * margin if high - low > 1e-9 * abs(high) else max(abs(high), 1) / 10
    return float(low - padding), float(high + padding)


def create_axis(low: float, high: float, max_steps: int = 4, factor: float = 1) -> Axis:
    """Return an axis from `low` to `high` with round ticks, `max_steps` apart, labelled times `factor`."""
    magnitude = 10 ** math.floor(math.log10((high - low) / max_steps))
    ticks: list[float] = []
    for step in (10 * magnitude, 5 * magnitude, 2.5 * magnitude, 2 * magnitude, magnitude):
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        is_too_dense = len(multiples) > max_steps + 1 or (step == 2.5 * magnitude and len(ticks) > 3)
        if not is_too_dense or len(ticks) < 2:
            ticks = [float(f"{multiple * step:.12g}") for multiple in multiples]
    return Axis(low, high, {tick: format_decimal(tick * factor) for tick in ticks})


def add_band(panel: Panel, x: FloatArray, lower: FloatArray, upper: FloatArray, style: Style) -> None:
    """Fill `panel` between `lower` and `upper` over `x` in `style`, with a gap where a bound is missing."""
    is_known = np.isfinite(lower) & np.isfinite(upper)
    for run in np.split(np.arange(len(x)), np.flatnonzero(np.diff(is_known)) + 1):
        if len(run) > 1 and is_known[run[0]]:
            panel.add_shape(np.r_[x[run], x[run][::-1]], np.r_[lower[run], upper[run][::-1]], style)


def get_band_style(style: Style, opacity: float = 0.18) -> Style:
    """Return the style of the confidence band of a line in `style`, with `opacity`."""
    return Style(width=0, fill=style.color, opacity=opacity)


def add_curve(panel: Panel, x: FloatArray, y: FloatArray, style: Style) -> None:
    """Join the points (`x`, `y`) on `panel` in `style`. A point between two missing ones gets a dot."""
    panel.add_shape(x, y, style)
    is_known = np.r_[False, np.isfinite(x) & np.isfinite(y), False]
    is_isolated = is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]
    panel.add_shape(x[is_isolated], y[is_isolated], get_dot_style(style))


def get_dot_style(style: Style) -> Style:
    """Return the style of a small dot on a line in `style`."""
    return Style(style.color, 0, marker="o", marker_size=1.3, fill=style.color)


def add_intervals(panel: Panel, x: Coordinates, rows: Sequence[Row], color: str, width: float) -> None:
    """Add to `panel` the intervals of `rows` as vertical bars at `x`, in `color` and `width`."""
    y = join_segments(get_column(rows, "lower"), get_column(rows, "upper"))
    panel.add_shape(join_segments(x, x), y, Style(color, width))


def add_bars(panel: Panel, left: FloatArray, right: FloatArray, tops: FloatArray) -> None:
    """Add bars from `left` to `right`, and from the bottom of `panel` to `tops`.

    A withheld bin gets a cross, which distinguishes it from an empty one.
    """
    base, is_withheld = panel.y_axis.start, np.isnan(tops)
    x, y = np.c_[left, right].ravel(), np.repeat(np.where(is_withheld, base, tops), 2)
    add_band(panel, x, np.full(len(x), base), y, _BAR)
    cross_height = base + 0.03 * (panel.y_axis.end - base)
    centres = ((left + right) / 2)[is_withheld]
    panel.add_shape(centres, np.full(len(centres), cross_height), styles.WITHHELD)


def add_histogram(panel: Panel, bins: Sequence[Row]) -> None:
    """Extend `panel` downwards, and show the density of `bins` in the added strip."""
    axis, counts = panel.y_axis, get_column(bins, "people")
    depth = 0.2 * (axis.end - axis.start)
    panel.y_axis = replace(axis, start=axis.start - depth, spine_start=axis.start)
    left, right = get_column(bins, "from"), get_column(bins, "to")
    density = counts / (right - left)  # merged bins are wider
    fractions = density / (np.fmax.reduce(density, initial=0) or 1)
    fractions = np.where(counts > 0, np.maximum(fractions, 0.03), fractions)  # an occupied bin stays visible
    add_bars(panel, left, right, axis.start - depth + 0.85 * depth * fractions)


def build_histogram_legend(context: ReportContext, targets: Sequence[Target]) -> Legend:
    """Return the legend of the histograms of `targets` in `context`."""
    bins = [row for target in targets for row in context.get_rows("histograms", target)]
    legend = [("Predictions", Style(styles.LIGHT_GREY, 5))] * bool(bins)
    return legend + [("Withheld bin", styles.WITHHELD)] * any(row.people is None for row in bins)


def add_measures(
    drawing: Drawing, panel: Panel, context: ReportContext, target: Target, labels: Mapping[str, str]
) -> None:
    """Print above `panel` in `drawing` the estimates of `target` in `context`; `labels` are by measure."""
    indent = 0.92 * max(map(estimate_width, labels.values()), default=0) + 0.04
    for index, (measure, label) in enumerate(reversed([*labels.items()])):
        y = panel.box.top - 0.04 - LINE_HEIGHT * (index + 0.5)
        value = format_value(context, context.get_result(target, measure), measure)
        for x, text in ((0, label), (indent, value)):
            drawing.add_text(panel.box.left + x, y, text, size=SMALL_FONT_SIZE, color=styles.GREY)


def add_message(drawing: Drawing, panel: Panel, text: str) -> None:
    """Write `text` in the top left corner of `panel` in `drawing`."""
    drawing.add_text(panel.box.left + 0.07, panel.box.top + 0.1, text, color=styles.GREY)
