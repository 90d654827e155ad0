"""The flow diagram, and cumulative incidence curves with numbers at risk."""

from collections.abc import Sequence

import numpy as np

from calslope.common.text import capitalize_text
from calslope.report.context import ReportContext, Row, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Axis, Drawing, Label, Panel
from calslope.report.figures.grid import COLUMN_WIDTH, Grid, add_legend_key, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT, SMALL_FONT_SIZE, count_lines, estimate_width, wrap_text
from calslope.report.numbers import format_decimal

_MARGIN, _TRUNK_X, _STEP_WIDTH, _EXCLUSION_X, _GAP = 0.04, 0.55, 2.1, 0.95, 0.16
_OUTLINE = Style(width=0.6)
_Y_LABEL = "Cumulative incidence (%)"
_TABLE_OFFSET = 0.42  # from a panel's bottom to the heading of its numbers at risk


def draw_flow(steps: Sequence[tuple[str, Sequence[str]]], ends: Sequence[str]) -> Drawing:
    """Draw `steps`, each a box with the exclusions that follow it. The last step branches into `ends`."""
    drawing, y = Drawing(COLUMN_WIDTH, 0), _MARGIN
    for index, (text, exclusions) in enumerate(steps):
        arrow_start = y = _add_box(drawing, _MARGIN, y, _STEP_WIDTH, text)
        for exclusion in exclusions:
            bottom = _add_box(
                drawing, _EXCLUSION_X, y + 0.1, COLUMN_WIDTH - _EXCLUSION_X - _MARGIN, exclusion
            )
            _add_arrow(drawing, [_TRUNK_X, _EXCLUSION_X - 0.025], [(y + 0.1 + bottom) / 2] * 2, ">")
            y = bottom
        if index < len(steps) - 1:
            y += _GAP if exclusions else 1.5 * _GAP
            _add_arrow(drawing, [_TRUNK_X] * 2, [arrow_start, y - 0.025], "v")
    drawing.height, pitch = y + _MARGIN, (COLUMN_WIDTH - 2 * _MARGIN + 0.1) / max(len(ends), 1)
    for index, text in enumerate(ends):
        left, top = _MARGIN + index * pitch, y + 2 * _GAP
        centre = left + (pitch - 0.1) / 2
        _add_arrow(drawing, [_TRUNK_X, _TRUNK_X, centre, centre], [y, y + _GAP, y + _GAP, top - 0.025], "v")
        drawing.height = max(drawing.height, _add_box(drawing, left, top, pitch - 0.1, text) + _MARGIN)
    return drawing


def _add_box(drawing: Drawing, left: float, top: float, width: float, text: str) -> float:
    """Add `text` in a box, and return the box's bottom."""
    text = "\n".join(wrap_text(line, width - 0.16, 6) for line in text.split("\n"))
    right, bottom = left + width, top + LINE_HEIGHT * count_lines([text]) + 0.12
    drawing.add_shape([left, right, right, left, left], [top, top, bottom, bottom, top], _OUTLINE)
    drawing.add_text(left + 0.07, (top + bottom) / 2, text)
    return bottom


def _add_arrow(drawing: Drawing, x: list[float], y: list[float], marker: str) -> None:
    drawing.add_shape(x, y, _OUTLINE)
    drawing.add_shape(x[-1:], y[-1:], Style(width=0, marker=marker, marker_size=2.6, fill=styles.BLACK))


def draw_incidence(context: ReportContext) -> Drawing:
    """Draw the cumulative incidence of the event and of any competing event in the cohort of `context`."""
    rows = context.get_rows("incidence")
    curves = {"incidence": capitalize_text(context.outcome_label)}
    if context.study.outcome.competing:
        curves["competing_incidence"] = "Competing event"
    legend = [(label, styles.get_line_style(index)) for index, label in enumerate(curves.values())]
    legend *= len(curves) > 1
    grid = Grid(left_margin=0.6, footer_height=2.5 * LINE_HEIGHT, aspect=0.75)
    drawing = create_drawing([""], plotting.append_unit(context, "Time"), _Y_LABEL, legend, grid)
    (panel,) = drawing.panels
    panel.x_axis = _create_time_axis(context, rows, panel)
    panel.y_axis = _create_incidence_axis(rows, *curves)
    for index, column in enumerate(curves):
        style = styles.get_line_style(index)
        plotting.add_curve(panel, get_column(rows, "time"), get_column(rows, column), style)
    _add_numbers_at_risk(drawing, panel, context, [rows])
    return drawing


def draw_group_incidence(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw the cumulative incidence by risk group, with numbers at risk, for `targets` in `context`."""
    groups = [context.list_distinct("group_incidence", "group", **target._asdict()) for target in targets]
    footer_height = LINE_HEIGHT * (max(map(len, groups), default=0) + 1.5)
    grid = Grid(left_margin=0.75, gap=0.75, footer_height=footer_height, height=1.7, max_columns=2)
    titles = [plotting.format_title(context, target) for target in targets]
    drawing = create_drawing(titles, plotting.append_unit(context, "Time"), "", [], grid)
    y_axis = _create_incidence_axis(context.get_rows("group_incidence"), "incidence")
    for panel, target, numbers in zip(drawing.panels, targets, groups, strict=True):
        panel.x_axis = _create_time_axis(context, context.get_rows("group_incidence", target), panel)
        panel.y_axis, (left, top, _, height) = y_axis, panel.box
        drawing.labels.append(Label(left - 0.35, top + height / 2, _Y_LABEL, "center", is_vertical=True))
        curves = [context.get_rows("group_incidence", target, group=number) for number in numbers]
        for index, (number, rows) in enumerate(zip(numbers, curves, strict=True)):
            style = styles.get_ordered_style(index, len(curves))
            plotting.add_curve(panel, get_column(rows, "time"), get_column(rows, "incidence"), style)
            y = top + height + _TABLE_OFFSET + LINE_HEIGHT * (index + 1)
            add_legend_key(drawing, left - 0.48, y, style)
            drawing.add_text(left - 0.52, y, format_decimal(number), "right", SMALL_FONT_SIZE)
        _add_numbers_at_risk(
            drawing, panel, context, curves, "Number at risk, by risk group (1 is the lowest)"
        )
    return drawing


def _create_incidence_axis(rows: Sequence[Row], *columns: str) -> Axis:
    maximum = np.fmax.reduce([get_column(rows, column) for column in columns], axis=None, initial=0)
    return plotting.create_axis(0, 1.06 * maximum or 1, 5, 100)


def _create_time_axis(context: ReportContext, rows: Sequence[Row], panel: Panel) -> Axis:
    """Put the ticks on stored times, round ones first, since each has its numbers at risk below it."""
    times = sorted({row.time for row in rows})
    end = 1.04 * max(times, default=0) or 1
    count_width = max((estimate_width(context.format_count(row.at_risk)) for row in rows), default=0)
    step_count = max(2, min(6, int(panel.box.width / (count_width + 0.12))))
    round_times = [*plotting.create_axis(0, end, step_count).ticks]
    ticks: list[float] = []
    for time in sorted(times, key=lambda time: not np.isclose(time, round_times).any()):
        if all(abs(time - tick) > 0.99 * round_times[1] for tick in ticks):
            ticks.append(time)
    return Axis(0, end, {tick: format_decimal(tick) for tick in sorted(ticks or round_times)})


def _add_numbers_at_risk(
    drawing: Drawing,
    panel: Panel,
    context: ReportContext,
    curves: Sequence[Sequence[Row]],
    heading: str = "Number at risk",
) -> None:
    y = panel.box.top + panel.box.height + _TABLE_OFFSET
    drawing.add_text(max(_MARGIN, panel.box.left - 0.62), y, heading, size=SMALL_FONT_SIZE)
    for index, rows in enumerate(curves, 1):
        for row in (row for row in rows if row.time in panel.x_axis.ticks):
            x, count = panel.transform_x([row.time])[0], context.format_count(row.at_risk)
            drawing.add_text(x, y + LINE_HEIGHT * index, count, "center", SMALL_FONT_SIZE)
