"""The fitted difference between the observed and predicted values of a continuous outcome."""

from collections.abc import Sequence

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.report.context import ReportContext, Row, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Drawing, Panel
from calslope.report.figures.grid import Grid, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT
from calslope.report.measures import get_missing_label

_LINE = styles.get_line_style(0)
_BIN_MEAN = Style(width=0, marker="o", marker_size=2.4, fill=styles.BLACK)
_PRINTED_MEASURES = {"slope": "Slope", "mean_error": "Mean error", "r2": "R²"}


def draw_differences(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw a panel for each of `targets` in `context`: measures, fitted difference, bin means, histogram."""
    has_means = any(np.isfinite(row.observed) for t in targets for row in context.get_rows("histograms", t))
    legend = [
        ("Fitted difference", _LINE),
        *[("Mean in a bin", _BIN_MEAN)] * has_means,
        ("Ideal", styles.REFERENCE),
        *plotting.build_histogram_legend(context, targets),
    ]
    titles = [plotting.format_title(context, target) for target in targets]
    grid = Grid(left_margin=0.62, gap=0.45, header_height=LINE_HEIGHT * 3, max_columns=3)
    drawing = create_drawing(titles, *_format_axis_labels(context), legend, grid)
    for panel, target in zip(drawing.panels, targets, strict=True):
        rows, bins = context.get_rows("lines", target, supported=1), context.get_rows("histograms", target)
        centres = (get_column(bins, "from") + get_column(bins, "to")) / 2
        means = get_column(bins, "observed") - centres
        _set_axes(panel, rows, bins, means)
        plotting.add_histogram(panel, bins)
        _add_line(panel, rows, _LINE)
        panel.add_shape(centres, means, _BIN_MEAN)
        plotting.add_measures(drawing, panel, context, target, _PRINTED_MEASURES)
        if not rows:
            label = get_missing_label(context.get_result(target, "slope"))
            plotting.add_message(drawing, panel, f"Line {label}")
    return drawing


def draw_summary_differences(context: ReportContext) -> Drawing:
    """Draw the small figure of the first screen: the fitted differences of all models of `context`."""
    legend = [*plotting.build_model_legend(context), ("Ideal", styles.REFERENCE)]
    drawing = create_drawing([""], *_format_axis_labels(context), legend, Grid(left_margin=0.62, height=2.1))
    _set_axes(drawing.panels[0], context.get_rows("lines", supported=1), [])
    for index, target in enumerate(context.targets):
        rows = context.get_rows("lines", target, supported=1)
        _add_line(drawing.panels[0], rows, styles.get_line_style(index))
    return drawing


def _format_axis_labels(context: ReportContext) -> tuple[str, str]:
    return plotting.append_unit(context, "Predicted value"), plotting.append_unit(
        context, "Observed − predicted"
    )


def _set_axes(panel: Panel, rows: Sequence[Row], bins: Sequence[Row], *y_values: FloatArray) -> None:
    x_values = get_column(rows, "prediction"), get_column(bins, "from"), get_column(bins, "to")
    x_limits = plotting.compute_limits(*x_values, margin=0.01)
    y_limits = plotting.compute_limits(get_column(rows, "lower"), get_column(rows, "upper"), *y_values, 0)
    panel.x_axis, panel.y_axis = plotting.create_axis(*x_limits), plotting.create_axis(*y_limits, 5)
    panel.add_shape(x_limits, [0, 0], styles.REFERENCE)


def _add_line(panel: Panel, rows: Sequence[Row], style: Style) -> None:
    x, lower, upper = (get_column(rows, name) for name in ("prediction", "lower", "upper"))
    plotting.add_band(panel, x, lower, upper, plotting.get_band_style(style))
    panel.add_shape(x, get_column(rows, "difference"), style)
