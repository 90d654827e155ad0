"""The tipping-point analysis: how informative censoring must be to change a conclusion."""

import math
from functools import partial

from calslope.common.text import join_sentences
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block
from calslope.report.figures.censoring import draw_tipping_curves
from calslope.report.interpretation import Position, locate_interval
from calslope.report.layout import RowSpec, build_target_tables
from calslope.report.measures import AnnotatedCell, get_missing_label
from calslope.report.numbers import EMPTY_CELL, are_finite
from calslope.report.sections.blocks import FigureSpec, build_paragraphs

_ODDS_PHRASE = "times the odds of the event of similar participants who remained under follow-up"
_SIDE_LABELS = {
    "below": "Lower risk after censoring (δ below 1)",
    "above": "Higher risk after censoring (δ above 1)",
}


def build_blocks(context: ReportContext) -> list[Block]:
    """Return the figure and the table of the tipping points in `context`."""
    if not context.get_rows("tipping_points"):
        hint = (
            "In a cohort this large, the tipping point is found only if the study sets tipping_point: true."
        )
        return build_paragraphs(hint * _was_skipped(context))
    definition = (
        "δ is the odds of the event by the horizon among those censored before it, over those odds among "
        "participants in the same stratum who remained under follow-up; δ = 1 is independent censoring. A "
        f"tipping point is the δ nearest 1 at which the slope’s {context.interval_label} starts or ceases to "
        "include 1."
    )
    figures = FigureSpec(
        key="tipping",
        title="Calibration slope under informative censoring",
        note=f"{definition} Thin lines bound the intervals, and markers on the line at 1 are the tipping "
        "points.",
        alternative=f"The slope and its interval against δ. {describe_conclusion(context)}",
        tables=["tipping"],
        draw=draw_tipping_curves,
    ).build_figures(context, context.list_horizons("tipping", "estimate"))
    rows = [RowSpec(label, partial(_format_point, context, side)) for side, label in _SIDE_LABELS.items()]
    note = join_sentences(not figures and definition, "Values are δ, searched from 0.1 to 10.")
    return [*figures, *build_target_tables(context, "tipping", "Tipping points", rows, note, "Direction")]


def _was_skipped(context: ReportContext) -> bool:
    is_possible = context.primary.allows_tipping(context.study.outcome)
    is_estimable = any(are_finite(context.get_result(target, "slope").estimate) for target in context.targets)
    return (
        is_possible
        and is_estimable
        and not context.imputation_count
        and context.study.tipping_point == "auto"
    )


def _get_intervals(context: ReportContext, target: Target) -> list[Row]:
    return [row for row in context.get_rows("tipping", target) if are_finite(row.lower, row.upper)]


def list_searched_targets(context: ReportContext) -> list[Target]:
    """Return the targets of `context` with intervals. For the others, no tipping point means nothing."""
    return [target for target in context.targets if _get_intervals(context, target)]


def _format_point(context: ReportContext, side: str, target: Target) -> str:
    row = context.get_row("tipping_points", target)
    if are_finite(getattr(row, side)):
        return context.numbers.format_number(getattr(row, side))
    if _get_intervals(context, target):
        return "none"
    source = row if row.reason else context.get_result(target, "slope")
    return AnnotatedCell(get_missing_label(source), source.note) if row.model or source.note else EMPTY_CELL


def describe_conclusion(context: ReportContext) -> str:
    """Return a sentence on the tipping point of `context` that is nearest 1; "" if there was no search."""
    targets = list_searched_targets(context)
    candidates = [
        (getattr(context.get_row("tipping_points", t), side), t) for t in targets for side in _SIDE_LABELS
    ]
    points = [(odds_ratio, target) for odds_ratio, target in candidates if are_finite(odds_ratio)]
    if not points:
        return _describe_stability(context, targets) if targets else ""
    odds_ratio, target = min(points, key=lambda point: abs(math.log(point[0])))
    start = min(_get_intervals(context, target), key=lambda row: abs(math.log(row.odds_ratio)))
    position, primary = (
        locate_interval(context, row, 1) for row in (start, context.get_result(target, "slope"))
    )
    change = {Position.BORDERLINE: "start or cease to", Position.INCLUDES: "no longer"}.get(
        position, "come to"
    )
    # The primary analysis may use the bootstrap, or an odds ratio of its own.
    is_different = not {position, primary} & {Position.BORDERLINE, Position.UNKNOWN} and (
        (position is Position.INCLUDES) != (primary is Position.INCLUDES)
    )
    subject = context.format_model(target.model) + context.format_at(target.horizon)
    return join_sentences(
        f"The {'conclusion most sensitive' if len(targets) > 1 else 'conclusion that is sensitive'} to "
        f"informative censoring was that for {subject}: the slope’s interval would {change} include 1 if "
        f"those censored had {context.numbers.format_number(odds_ratio)} {_ODDS_PHRASE}.",
        is_different
        and "That starts from the closed-form interval under independent censoring, which, unlike the "
        f"primary one, {'includes' if position is Position.INCLUDES else 'excludes'} 1.",
    )


def _describe_stability(context: ReportContext, targets: list[Target]) -> str:
    interval_count = sum(len(_get_intervals(context, target)) for target in targets)
    has_gaps = len(targets) < len(context.targets) or interval_count < len(context.get_rows("tipping"))
    return (
        f"Whether {'a' if len(targets) > 1 else 'the'} slope’s interval includes 1 stayed the same"
        f"{', wherever it is estimable,' * has_gaps} if those censored had from a tenth to ten "
        f"{_ODDS_PHRASE}."
    )
