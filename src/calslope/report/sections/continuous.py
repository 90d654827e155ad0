"""The calibration of a continuous outcome's predictions."""

import math
from itertools import groupby

from calslope.common.text import join_items, join_sentences
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block
from calslope.report.figures.continuous import draw_differences
from calslope.report.numbers import TOLERANCE, are_finite, format_decimal
from calslope.report.sections.blocks import FigureSpec, build_paragraphs


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return where the predictions in `context` are too high or too low, and the calibration figure."""
    if context.outcome_type != "continuous" or not context.get_rows("histograms"):
        return []
    figures = FigureSpec(
        key="calibration",
        title=f"Observed minus predicted {context.outcome_label}",
        note=f"The line is the fitted difference with its pointwise {context.confidence_level} confidence "
        "band. Above 0, predictions are too low. Circles are the mean observed value minus the bin’s "
        f"midpoint, in bins of at least 10 {context.subjects_noun}. The histogram shows the predictions.",
        alternative="Observed minus predicted value against the prediction. The text before it describes "
        "the line.",
        tables=["lines", "histograms"],
        draw=draw_differences,
        exports_panels=True,
    ).build_figures(context, context.targets)
    text = join_sentences(*(_describe_bias(context, target) for target in context.targets))
    return [*build_paragraphs(text, "figure:calibration"), *figures]


def _describe_bias(context: ReportContext, target: Target) -> str:
    """Describe the ranges of predictions over which the confidence band of `target` excludes 0."""
    rows = [row for row in context.get_rows("lines", target, supported=1) if are_finite(row.lower, row.upper)]
    if not rows:
        return ""
    runs = [(direction, [*run]) for direction, run in groupby(rows, _get_direction)]
    ranges = [f"too {direction} {_format_range(context, run)}" for direction, run in runs if direction]
    subject, band = (
        f"the predictions of {context.format_model(target.model)}",
        f"{context.confidence_level} band",
    )
    remainder = "; elsewhere the band included 0" * (len(ranges) < len(runs))
    return join_sentences(
        f"By the {band}, {subject} were {join_items(ranges)}{remainder}."
        if ranges
        else f"The {band} included 0 over the whole range of {subject}.",
        _describe_crossing(context, target),
        not context.get_rows("lines", target, supported=1, prediction=0)
        and "The line’s intercept is an extrapolation, since 0 lies outside the range of the predictions.",
    )


def _get_direction(row: Row) -> str:
    tolerance = TOLERANCE * max(1, abs(row.prediction))  # the round-off of a perfect fit
    return "high" if row.upper < -tolerance else "low" if row.lower > tolerance else ""


def _format_range(context: ReportContext, rows: list[Row]) -> str:
    first, last = format_decimal(rows[0].prediction), format_decimal(rows[-1].prediction)
    return context.add_unit(f"at about {first}" if first == last else f"from about {first} to {last}")


def _describe_crossing(context: ReportContext, target: Target) -> str:
    crossing, slope = (context.get_result(target, measure).estimate for measure in ("crossing", "slope"))
    if not are_finite(crossing) or math.isclose(slope, 1):
        return ""
    below, above = ("low", "high") if slope < 1 else ("high", "low")
    point = context.add_unit(context.numbers.format_number(crossing, None))
    return f"By the fitted line alone they were too {below} below {point} and too {above} above it."
