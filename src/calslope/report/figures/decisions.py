"""Decision curves and ROC curves, both over the stored thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calslope.report.context import ReportContext, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Drawing, Panel, join_segments
from calslope.report.figures.grid import Grid, add_legend_key, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT, SMALL_FONT_SIZE
from calslope.report.measures import format_value

_TREAT_ALL = Style(styles.LIGHT_GREY, 1.5)
_TREAT_NONE = Style(width=0.5)


def draw_decision_curves(context: ReportContext, horizons: Sequence[float | None]) -> Drawing:
    """Draw the net benefit of all models of `context`, in a panel for each of `horizons`."""
    legend = [*plotting.build_model_legend(context), ("Treat all", _TREAT_ALL), ("Treat none", _TREAT_NONE)]
    grid = Grid(left_margin=0.58, gap=0.42, aspect=0.9)
    titles = [*map(context.format_horizon, horizons)]
    drawing = create_drawing(titles, "Threshold probability (%)", "Net benefit", legend, grid)
    for panel, horizon in zip(drawing.panels, horizons, strict=True):
        _add_decision_curves(panel, context, horizon)
    return drawing


def _add_decision_curves(panel: Panel, context: ReportContext, horizon: float | None) -> None:
    rows = context.get_rows("decisions", horizon=horizon)
    benefits = np.r_[get_column(rows, "net_benefit"), get_column(rows, "treat_all")]
    max_benefit = 1.05 * np.fmax.reduce(benefits, initial=0) or 0.01
    max_threshold = max((row.threshold for row in rows if row.treated != 0), default=1)
    panel.x_axis = plotting.create_axis(0, min(1, 1.05 * max_threshold), factor=100)
    panel.y_axis = plotting.create_axis(-0.2 * max_benefit, max_benefit, 5)
    panel.add_shape([0, 1], [0, 0], _TREAT_NONE)
    curves = [context.get_rows("decisions", Target(model, horizon)) for model in context.models]
    # The models share one curve for treating all, but are stored at different thresholds.
    densest = max(curves, key=lambda curve: int(np.isfinite(get_column(curve, "treat_all")).sum()))
    panel.add_shape(get_column(densest, "threshold"), get_column(densest, "treat_all"), _TREAT_ALL)
    for index, curve in enumerate(curves):
        x, y = get_column(curve, "threshold"), get_column(curve, "net_benefit")
        plotting.add_curve(panel, x, y, styles.get_line_style(index))


def draw_roc_curves(context: ReportContext, horizons: Sequence[float | None]) -> Drawing:
    """Draw the ROC curves of all models of `context` with their AUCs, in a panel for each of `horizons`."""
    legend = [*plotting.build_model_legend(context), ("Chance", styles.REFERENCE)]
    grid = Grid(header_height=LINE_HEIGHT * len(context.models), max_height=2.7, max_columns=3)
    if len(horizons) == 4:
        grid = replace(grid, max_columns=2, aspect=0.85)
    titles = [", ".join(filter(None, ("AUC", context.format_horizon(horizon)))) for horizon in horizons]
    drawing = create_drawing(titles, "1 − specificity (%)", "Sensitivity (%)", legend, grid)
    for panel, horizon in zip(drawing.panels, horizons, strict=True):
        panel.x_axis = panel.y_axis = plotting.create_axis(0, 1, factor=100)
        panel.add_shape([0, 1], [0, 1], styles.REFERENCE)
        for index, model in enumerate(context.models):
            target, style = Target(model, horizon), styles.get_line_style(index)
            _add_roc_curve(panel, context, target, style)
            y = panel.box.top - 0.04 - LINE_HEIGHT * (len(context.models) - index - 0.5)
            add_legend_key(drawing, panel.box.left, y, style)
            auc = format_value(context, context.get_result(target, "auc"), "auc")
            drawing.add_text(panel.box.left + 0.27, y, auc, size=SMALL_FONT_SIZE, color=styles.GREY)
    return drawing


def _add_roc_curve(panel: Panel, context: ReportContext, target: Target, style: Style) -> None:
    """Mark each stored threshold. The segments to the corners are not estimated, so they are faint."""
    rows = context.get_rows("decisions", target)
    x, y = 1 - get_column(rows, "specificity"), get_column(rows, "sensitivity")
    if len(known := np.flatnonzero(np.isfinite(x) & np.isfinite(y))):
        ends = known[[0, -1]]
        faint_style = Style(style.color, 0.5, (0.6, 1.4))
        panel.add_shape(join_segments([1, 0], x[ends]), join_segments([1, 0], y[ends]), faint_style)
        panel.add_shape(x, y, replace(style, width=0.9))
        panel.add_shape(x, y, plotting.get_dot_style(style))
