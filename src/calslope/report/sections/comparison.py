"""Paired comparisons of models."""

from calslope.common.text import join_sentences
from calslope.report import procedure
from calslope.report.context import ReportContext, Row, get_target
from calslope.report.document import Block, Section, Table
from calslope.report.figures.calibration import draw_overlaid_calibration
from calslope.report.layout import add_footnotes
from calslope.report.measures import (
    ACCURACY_MEASURES,
    format_in_sentence,
    format_label,
    format_value,
    get_difference_decimals,
    get_noun,
)
from calslope.report.numbers import are_finite, count_interval_decimals
from calslope.report.sections.blocks import FigureSpec, build_paragraphs


def describe_pairing(context: ReportContext) -> str:
    """Return the subjects and weights of a paired difference in `context`, as a phrase."""
    subjects, censoring = f"on the {context.subjects_noun} with both predictions", context.primary.censoring
    if not procedure.has_weights(context, context.primary):
        return subjects
    source = "" if censoring.risk_from or censoring.is_marginal else " based on the mean of the two logits"
    return f"{subjects}, under one set of censoring weights{source}"


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the paired differences of `context` in discrimination and accuracy, in words."""
    sentences = []
    for target in context.main_targets:
        for reference in context.list_distinct("differences", "reference", model=target.model):
            measures = ("auc", *ACCURACY_MEASURES)
            rows = (context.get_row("differences", target, reference=reference, measure=m) for m in measures)
            if clauses := [_describe_difference(context, row) for row in rows if are_finite(row.estimate)]:
                pair = f"{context.format_model(target.model)} and {context.format_model(reference)}"
                sentences.append(
                    f"In a paired comparison of {pair}{context.format_at(target.horizon)}, "
                    f"{'; '.join(clauses)}."
                )
    caveat = (
        sentences
        and procedure.has_weights(context, context.primary)
        and "A pair shares its censoring weights, so its values can differ from those of each model alone."
    )
    return build_paragraphs(join_sentences(*sentences, caveat), "table:differences")


def _describe_difference(context: ReportContext, row: Row) -> str:
    noun, difference = get_noun(context, row.measure), format_in_sentence(context, row, row.measure, True)
    if not are_finite(row.model_estimate, row.reference_estimate):
        return f"the {noun} differed by {difference}"
    return f"the {noun} was {' against '.join(_format_pair(context, row))}, a difference of {difference}"


def _format_pair(context: ReportContext, row: Row) -> list[str]:
    """Format the two values of the difference `row` with the decimals of the difference."""
    spec = context.measures[row.measure]
    factor, decimals = 100 if spec.is_percentage else 1, get_difference_decimals(spec)
    if are_finite(row.lower, row.upper):
        decimals = count_interval_decimals(row.lower * factor, row.upper * factor, decimals)
    return [
        context.numbers.format_number(x * factor, decimals)
        for x in (row.model_estimate, row.reference_estimate)
    ]


def build_section(context: ReportContext) -> Section:
    """Return the supplement that compares the models of `context`."""
    figures = FigureSpec(
        key="comparison",
        title="Calibration curves of all models",
        note="Each curve is from the model’s own analysis, and is drawn where at least 10 known outcomes lie "
        "beyond it. Above the diagonal, predictions are too low.",
        alternative="Observed against predicted risk, one curve for each model.",
        tables=["curves"],
        draw=draw_overlaid_calibration,
    ).build_figures(context, context.list_horizons("curves", "observed") * (len(context.models) > 1))
    tables = [_build_table(context, name) for name in context.list_distinct("differences", "reference")]
    return Section("comparison", "Comparison of models", [*tables, *figures], is_supplement=True)


def _build_table(context: ReportContext, reference: str) -> Table:
    differences = [
        r for r in context.get_rows("differences", reference=reference) if r.measure in context.measures
    ]
    has_pairs = any(are_finite(row.model_estimate) for row in differences)
    rows = [
        [
            context.format_target(get_target(row)),
            format_label(context, row.measure),
            context.format_count(row.n),
            *_format_pair(context, row) * has_pairs,
            format_value(context, row, row.measure, is_difference=True),
        ]
        for row in differences
    ]
    pair_header = ["This model", context.get_model_label(reference)] * has_pairs
    header = [
        "Model",
        "Measure",
        context.subjects_heading,
        *pair_header,
        f"Difference ({context.interval_label})",
    ]
    note = (
        f"Each pair is evaluated {describe_pairing(context)}, so its values can differ from those of each "
        "model alone. Differences are taken before rounding. A higher slope is not a better one: compare "
        "each with 1. Intervals are from "
        f"{procedure.describe_standard_errors(context, context.primary, is_paired=True)}."
    )
    title = f"Paired differences from {context.format_model(reference)}"
    return add_footnotes(Table("differences", title, header, rows, note, grouped=True))
