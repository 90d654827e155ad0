"""Estimates over an ordered variable: bands, calendar periods or horizons."""

import math
from collections.abc import Sequence

import numpy as np

from calslope.report.context import ReportContext, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Axis, Drawing, Shape
from calslope.report.figures.forest import Forest, build_estimate_shapes, create_measure_axis
from calslope.report.figures.grid import COLUMN_WIDTH, PAGE_WIDTH, Grid, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.text import LINE_HEIGHT, count_lines, estimate_width, wrap_text
from calslope.study import format_horizon


def draw_trend(forest: Forest, axis_label: str) -> Drawing:
    """Draw `forest` with its rows evenly spaced from left to right, along the axis `axis_label`."""
    is_stacked = len(forest.rows) > 4
    column_count = 1 if is_stacked else max(1, len(forest.measures))
    x_axis = _create_category_axis([*forest.rows.values()], (PAGE_WIDTH - 0.1) / column_count - 0.45)
    grid = Grid(
        left_margin=0.4,
        gap=0.45,
        height=1.15 if is_stacked else 1.5,
        tick_height=LINE_HEIGHT * count_lines(x_axis.ticks.values()),
        width=PAGE_WIDTH,
        max_columns=column_count,
    )
    drawing = create_drawing([spec.label for spec in forest.measures], axis_label, "", forest.legend, grid)
    for panel, spec in zip(drawing.panels, forest.measures, strict=True):
        panel.x_axis, panel.y_axis = x_axis, create_measure_axis(forest, spec, 4)
        panel.shapes += [Shape(s.y, s.x, s.style) for s in build_estimate_shapes(forest, spec, "v^")]
    return drawing


def _create_category_axis(labels: Sequence[str], width: float) -> Axis:
    """Return an axis `width` inches long with as many of `labels` as fit without breaking a word."""
    count = max(len(labels), 1)
    word_width = max((estimate_width(word) for label in labels for word in label.split()), default=0)
    step = math.ceil((min(word_width, 0.7) + 0.03) / (width / count))
    ticks: dict[float, str] = {
        index: wrap_text(labels[index], step * width / count, 3) for index in range(0, len(labels), step)
    }
    return Axis(-0.5, count - 0.5, ticks)


def draw_slopes_by_horizon(context: ReportContext) -> Drawing:
    """Draw each slope of `context` with its pointwise (thick) and simultaneous (thin) intervals."""
    models, horizons = context.models, context.horizons
    legend = [(context.get_model_label(model), styles.get_point_style(i)) for i, model in enumerate(models)]
    grid = Grid(aspect=0.75, width=COLUMN_WIDTH if len(context.targets) <= 12 else PAGE_WIDTH)
    drawing = create_drawing(
        [""], plotting.append_unit(context, "Horizon"), "Calibration slope", legend, grid
    )
    (panel,) = drawing.panels
    rows = [context.get_result(target, "slope") for target in context.targets] + context.get_rows(
        "simultaneous"
    )
    limits = plotting.compute_limits(*(get_column(rows, name) for name in ("estimate", "lower", "upper")), 1)
    panel.x_axis = _create_category_axis([*map(format_horizon, horizons)], panel.box.width)
    panel.y_axis = plotting.create_axis(*limits, 5)
    panel.add_shape([-1, len(horizons)], [1, 1], styles.REFERENCE)
    for index, (model, (_, style)) in enumerate(zip(models, legend, strict=True)):
        x = np.arange(len(horizons)) + (index - (len(models) - 1) / 2) * min(0.2, 0.7 / len(models))
        targets = [Target(model, horizon) for horizon in horizons]
        pointwise = [context.get_result(target, "slope") for target in targets]
        plotting.add_intervals(panel, x, pointwise, style.color, 1.4)
        plotting.add_intervals(
            panel, x, [context.get_row("simultaneous", t) for t in targets], style.color, 0.5
        )
        panel.add_shape(x, get_column(pointwise, "estimate"), style)
    return drawing
