"""Censoring curves, the distribution of the weights, and the slope under informative censoring."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calslope.report.context import ReportContext, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Axis, Drawing, Panel
from calslope.report.figures.grid import Grid, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.results import TERTILES

_LOG_FLOOR = -0.4  # of the weights' histogram, so that a density of 1 has a visible bar


def draw_censoring_curves(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw the probability of remaining uncensored by third of risk, for each of `targets` in `context`."""
    legend = [(f"{name.title()} third of risk", styles.get_line_style(i)) for i, name in enumerate(TERTILES)]
    titles = [plotting.format_title(context, target) for target in targets]
    grid = Grid(aspect=0.65 if len(targets) < 3 else 0.9)
    drawing = create_drawing(titles, plotting.append_unit(context, "Time"), "Uncensored (%)", legend, grid)
    for panel, target in zip(drawing.panels, targets, strict=True):
        panel.x_axis = plotting.create_axis(0, target.horizon or 1, 5)
        panel.y_axis = plotting.create_axis(0, 1.02, 4, 100)
        for index, tertile in enumerate(TERTILES):
            rows = context.get_rows("censoring", target, group=tertile)
            x, y = get_column(rows, "time"), get_column(rows, "uncensored")
            plotting.add_curve(panel, x, y, styles.get_line_style(index))
    return drawing


def draw_weights(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw the density of the censoring weights on log scales, for each of `targets` in `context`."""
    tables = [context.get_rows("weights", target) for target in targets]
    legend = [("Withheld bin", styles.WITHHELD)] * any(row.people is None for rows in tables for row in rows)
    titles = [plotting.format_title(context, target) for target in targets]
    grid = Grid(left_margin=0.72, gap=0.55, height=1.45)
    drawing = create_drawing(titles, "Weight (log scale)", "Count per doubling (log scale)", legend, grid)
    bars = []
    for rows in tables:
        left, right = np.log2(get_column(rows, "from")), np.log2(get_column(rows, "to"))
        density = get_column(rows, "people") / (right - left)  # merged bins are wider
        bars.append((left, right, np.log10(np.maximum(density, np.where(density > 0, 1, 10**_LOG_FLOOR)))))
    doublings = math.ceil(max((right.max(initial=1) for _, right, _ in bars), default=1) - 1e-3)
    decades = math.ceil(max((np.fmax.reduce(tops, initial=1) for *_, tops in bars), default=1))
    for panel, panel_bars in zip(drawing.panels, bars, strict=True):
        panel.x_axis = Axis(-0.02 * doublings, doublings, _label_powers(2, doublings))
        panel.y_axis = Axis(_LOG_FLOOR, decades, _label_powers(10, decades))
        plotting.add_bars(panel, *panel_bars)
    return drawing


def _label_powers(base: int, max_exponent: int) -> dict[float, str]:
    return {exponent: f"{base**exponent:,}" for exponent in range(0, max_exponent + 1, max_exponent // 6 + 1)}


def draw_tipping_curves(context: ReportContext, horizons: Sequence[float | None]) -> Drawing:
    """Draw the slope of each model of `context` against the odds ratio δ, for each of `horizons`."""
    titles, legend = [*map(context.format_horizon, horizons)], plotting.build_model_legend(context)
    x_label = "Odds ratio δ, censored vs followed (log scale)"
    drawing = create_drawing(titles, x_label, "Calibration slope", legend, Grid(aspect=0.9))
    rows = context.get_rows("tipping")
    limits = plotting.compute_limits(get_column(rows, "lower"), get_column(rows, "upper"), 1)
    for panel, horizon in zip(drawing.panels, horizons, strict=True):
        panel.x_axis, panel.y_axis = (
            Axis(-1, 1, {-1: "0.1", 0: "1", 1: "10"}),
            plotting.create_axis(*limits, 5),
        )
        panel.add_shape([-1, 1, np.nan, 0, 0], [1, 1, np.nan, *limits], styles.REFERENCE)
        for index, model in enumerate(context.models):
            _add_tipping_curve(panel, context, Target(model, horizon), index)
    return drawing


def _add_tipping_curve(panel: Panel, context: ReportContext, target: Target, index: int) -> None:
    rows, style = context.get_rows("tipping", target), styles.get_line_style(index)
    x = np.log10(get_column(rows, "odds_ratio"))
    lower, upper = get_column(rows, "lower"), get_column(rows, "upper")
    plotting.add_band(panel, x, lower, upper, plotting.get_band_style(style, 0.16 / len(context.models)))
    panel.add_shape(np.r_[x, np.nan, x], np.r_[lower, np.nan, upper], replace(style, width=0.45))
    panel.add_shape(x, get_column(rows, "estimate"), style)
    points = context.get_row("tipping_points", target)
    panel.add_shape(np.log10([points.below, points.above]), [1, 1], styles.get_point_style(index))
