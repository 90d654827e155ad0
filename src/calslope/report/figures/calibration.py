"""Calibration curves of predicted risks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calslope.report.context import ReportContext, Row, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Drawing, Panel
from calslope.report.figures.grid import Grid, Legend, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT
from calslope.report.measures import get_missing_label

_CURVE = styles.get_line_style(0)
_FITTED_LINE = replace(styles.get_line_style(1), width=0.8)
_UNSUPPORTED = replace(_CURVE, dashes=(0.8, 1.5), width=0.9)
_RISK_GROUP = Style(width=0, marker="o", marker_size=2.4, fill=styles.BLACK)
_IDEAL = ("Ideal", styles.REFERENCE)
_AXIS_LABELS = "Predicted risk (%)", "Observed risk (%)"
_PRINTED_MEASURES = {"slope": "Slope", "oe_ratio": "O/E", "auc": "AUC"}


def draw_calibration(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw a panel for each of `targets` in `context`: measures, curve, risk groups and histogram."""
    measures = {name: label for name, label in _PRINTED_MEASURES.items() if context.has_measure(name)}
    legend = [
        *_build_legend(context, targets),
        ("Logistic fit", _FITTED_LINE),
        _IDEAL,
        *plotting.build_histogram_legend(context, targets),
    ]
    horizon_count = len({target.horizon for target in targets})
    grid = Grid(
        aspect=1.15,
        header_height=LINE_HEIGHT * len(measures),
        max_height=2.3 if len(targets) < 3 else 1.5,
        max_columns=horizon_count if 2 < horizon_count <= 4 else 4,
    )
    titles = [plotting.format_title(context, target) for target in targets]
    drawing = create_drawing(titles, *_AXIS_LABELS, legend, grid)
    for panel, target in zip(drawing.panels, targets, strict=True):
        _set_square_axes(panel, context, target.horizon)
        plotting.add_histogram(panel, context.get_rows("histograms", target))
        rows = select_curve_rows(context, target)
        panel.add_shape(get_column(rows, "risk"), get_column(rows, "line"), _FITTED_LINE)
        _add_full_curve(drawing, panel, context, target)
        plotting.add_measures(drawing, panel, context, target, measures)
    return drawing


def draw_overlaid_calibration(context: ReportContext, horizons: Sequence[float | None]) -> Drawing:
    """Draw the curves of all models of `context` together, in a panel for each of `horizons`."""
    return _draw_overlay(context, horizons, Grid())


def draw_summary_calibration(context: ReportContext, horizon: float | None) -> Drawing:
    """Draw the small figure of the first screen: the curves of all models of `context` at `horizon`."""
    grid = Grid(height=2.1)
    if len(context.models) > 1:
        return _draw_overlay(context, [horizon], grid, has_bands=len(context.models) == 2)
    target = Target(context.models[0], horizon)
    legend = [*_build_legend(context, [target]), _IDEAL]
    drawing = create_drawing([context.format_horizon(horizon)], *_AXIS_LABELS, legend, grid)
    _set_square_axes(drawing.panels[0], context, horizon)
    _add_full_curve(drawing, drawing.panels[0], context, target)
    return drawing


def select_curve_rows(context: ReportContext, target: Target) -> list[Row]:
    """Return the curve of `target` in `context`, without its extrapolation beyond the predictions."""
    bins = [row for row in context.get_rows("histograms", target) if row.people]
    low, high = get_column(bins, "from").min(initial=1), get_column(bins, "to").max(initial=0)
    return [row for row in context.get_rows("curves", target) if low <= row.risk <= high or row.supported]


def _select_risk_groups(context: ReportContext, target: Target) -> list[Row]:
    """Return no groups for a score with few values, whose observed risks are points already."""
    if context.get_rows("curves", target, kind="points"):
        return []
    return [row for row in context.get_rows("risk_groups", target) if np.isfinite(row.observed)]


def _build_legend(context: ReportContext, targets: Sequence[Target]) -> Legend:
    rows = [row for target in targets for row in select_curve_rows(context, target)]
    spline_rows = [row for row in rows if row.kind != "points"]
    has_groups = any(_select_risk_groups(context, target) for target in targets)
    return [
        *[("Smoothed curve", _CURVE)] * bool(spline_rows),
        *[("Few data", _UNSUPPORTED)] * any(row.supported == 0 for row in spline_rows),
        *[("Observed risk", styles.get_point_style(0))] * (len(spline_rows) < len(rows)),
        *[("Risk groups", _RISK_GROUP)] * has_groups,
    ]


def _set_square_axes(panel: Panel, context: ReportContext, horizon: float | None) -> None:
    """Give both axes a range that contains every model's results at `horizon`, and add the diagonal."""
    bins = [row for row in context.get_rows("histograms", horizon=horizon) if row.people != 0]
    curves = context.get_rows("curves", horizon=horizon, supported=1)
    groups = context.get_rows("risk_groups", horizon=horizon)
    risks = np.r_[get_column(bins, "to"), get_column(curves, "observed"), get_column(groups, "upper")]
    limit = 1.03 * float(np.fmax.reduce(np.r_[risks, get_column(groups, "observed")], initial=0))
    limit = limit if 0 < limit <= 0.85 else 1.0
    panel.x_axis = panel.y_axis = plotting.create_axis(0, limit, factor=100)
    panel.add_shape([0, limit], [0, limit], styles.REFERENCE)


def _add_full_curve(drawing: Drawing, panel: Panel, context: ReportContext, target: Target) -> None:
    rows, groups = select_curve_rows(context, target), _select_risk_groups(context, target)
    risk, observed = get_column(rows, "risk"), get_column(rows, "observed")
    if not np.isfinite(observed).any():
        plotting.add_message(
            drawing, panel, f"Curve {get_missing_label(context.get_result(target, 'slope'))}"
        )
    elif rows[0].kind != "points":
        band_style = plotting.get_band_style(_CURVE, 0.07)
        plotting.add_band(panel, risk, get_column(rows, "lower"), get_column(rows, "upper"), band_style)
        panel.add_shape(risk, observed, _UNSUPPORTED)
    _add_supported_curve(panel, rows, 0, has_band=True)
    plotting.add_intervals(panel, get_column(groups, "expected"), groups, styles.BLACK, 0.5)
    panel.add_shape(get_column(groups, "expected"), get_column(groups, "observed"), _RISK_GROUP)


def _add_supported_curve(panel: Panel, rows: Sequence[Row], index: int, has_band: bool) -> None:
    risk, observed, lower, upper = (get_column(rows, name) for name in ("risk", "observed", "lower", "upper"))
    style, is_supported = styles.get_line_style(index), get_column(rows, "supported") == 1
    if rows and rows[0].kind == "points":
        if has_band:
            plotting.add_intervals(panel, risk, rows, style.color, 0.7)
        panel.add_shape(risk, observed, styles.get_point_style(index))
        return
    if has_band:
        band_style = plotting.get_band_style(style, 0.14)
        plotting.add_band(panel, risk, np.where(is_supported, lower, np.nan), upper, band_style)
    plotting.add_curve(panel, risk, np.where(is_supported, observed, np.nan), style)


def _draw_overlay(
    context: ReportContext, horizons: Sequence[float | None], grid: Grid, has_bands: bool = False
) -> Drawing:
    legend = []
    for index, model in enumerate(context.models):
        is_score = context.get_rows("curves", model=model, kind="points")
        get_style = styles.get_point_style if is_score else styles.get_line_style
        legend.append((context.get_model_label(model), get_style(index)))
    drawing = create_drawing([*map(context.format_horizon, horizons)], *_AXIS_LABELS, [*legend, _IDEAL], grid)
    for panel, horizon in zip(drawing.panels, horizons, strict=True):
        _set_square_axes(panel, context, horizon)
        for index, model in enumerate(context.models):
            _add_supported_curve(panel, context.get_rows("curves", Target(model, horizon)), index, has_bands)
    return drawing
