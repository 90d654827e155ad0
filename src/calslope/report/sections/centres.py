"""Performance in each centre, and its random-effects summary."""

import math

from calslope.common.text import join_items, join_sentences
from calslope.report import population, procedure
from calslope.report.context import ReportContext, Row, Target, sanitize_text
from calslope.report.document import Block, Figure, Section, Table
from calslope.report.figures.forest import Forest
from calslope.report.layout import add_footnotes
from calslope.report.measures import KEY_MEASURES, format_in_sentence, format_label, format_value, get_noun
from calslope.report.numbers import EMPTY_CELL, are_finite, format_decimal, format_p_value
from calslope.report.sections.blocks import build_forest_figures, build_paragraphs
from calslope.report.sections.subgroups import describe_ungrouped, format_size, list_size_headings
from calslope.stats.measures.scale import Scale

POOLING_METHOD = (
    "a random-effects model (restricted maximum likelihood, with modified Hartung–Knapp intervals)"
)
_MAX_ROWS = 120  # with more, single centres are listed at one horizon
_SUMMARY_KEY, _PREDICTION_KEY = "\0summary", "\0prediction"  # sanitize_text removes \0 from centres' names


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the summaries over the centres of `context` at the main horizon, in words."""
    sentences = []
    for target in context.main_targets:
        rows = (context.get_row("centre_summary", target, measure=measure) for measure in KEY_MEASURES)
        if clauses := [_describe_summary(context, row) for row in rows if are_finite(row.estimate)]:
            subject = context.format_model(target.model) + context.format_at(target.horizon)
            sentences.append(f"Across centres, for {subject}, {join_items(clauses)}.")
    return build_paragraphs(join_sentences(*sentences), "table:centre-summary")


def _describe_summary(context: ReportContext, row: Row) -> str:
    text = f"the summary {get_noun(context, row.measure)} ({format_decimal(row.centres)} centres) was "
    text += format_in_sentence(context, row, row.measure)
    interval = _format_prediction_interval(context, row)
    return text if interval == EMPTY_CELL else f"{text}, with a prediction interval of {interval}"


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the centres of `context`."""
    blocks: list[Block] = []
    if centres := context.list_distinct("centres", "centre"):
        column = sanitize_text(context.study.centre or "")
        labels = {centre: context.get_level_label(column, centre) for centre in centres}
        horizon = [context.horizons[-1], *context.list_horizons("centres", "estimate")][-1]
        targets = [Target(model, horizon) for model in context.models]
        listed = context.targets if len(context.targets) * len(centres) <= _MAX_ROWS else targets
        blocks += [
            *build_paragraphs(describe_ungrouped(context, [column])),
            *_build_summary_table(context, column),
        ]
        blocks += [figure for target in targets for figure in _build_figures(context, target, labels)]
        blocks.append(_build_centre_table(context, listed, labels))
    return Section("centres", "Centres", blocks, is_supplement=True)


def _format_prediction_interval(context: ReportContext, row: Row) -> str:
    spec = context.measures[row.measure]
    return context.numbers.format_bounds(
        row.prediction_lower, row.prediction_upper, spec.decimals, spec.null_value
    )


def _build_summary_table(context: ReportContext, column: str) -> list[Table]:
    rows = [
        [
            context.format_target(target),
            format_label(context, row.measure),
            format_decimal(row.centres),
            format_value(context, row, row.measure),
            _format_prediction_interval(context, row),
            context.numbers.format_number(row.tau, context.measures[row.measure].decimals),
            f"{row.i2:.0%}" if are_finite(row.i2) else EMPTY_CELL,
            format_p_value(row.p),
        ]
        for target in context.targets
        for row in context.get_rows("centre_summary", target)
    ]
    specs = (context.measures[measure] for measure in context.list_distinct("centre_summary", "measure"))
    scales = [
        f"the {spec.scale.name.lower()} scale for the {get_noun(context, spec.name)}"
        for spec in specs
        if spec.scale is not Scale.IDENTITY
    ]
    note = (
        f"From a random-effects model of the centres that have an estimate. The {context.confidence_level} "
        "prediction interval is for a new centre. τ is the standard deviation between centres"
        + (f" (on {join_items(scales)})" if scales else "")
        + ", I² the proportion of the variation that chance does not explain, and p tests that there is none."
    )
    summary = f"Summary ({context.interval_label})"
    header = ["Model", "Measure", "Centres", summary, "Prediction interval", "τ", "I²", "p"]
    title = f"Summary and heterogeneity across centres ({context.get_column_label(column)})"
    return [add_footnotes(Table("centre-summary", title, header, rows, note, grouped=True))] if rows else []


def _build_figures(context: ReportContext, target: Target, labels: dict[str, str]) -> list[Figure]:
    def get_cell(centre: str, measure: str, model: str) -> Row:
        if centre in labels:
            return context.get_row("centres", target, centre=centre, measure=measure)
        row = context.get_row("centre_summary", target, measure=measure)
        values = {"estimate": row.estimate, "lower": row.lower, "upper": row.upper}
        if centre == _PREDICTION_KEY:
            values = {"estimate": math.nan, "lower": row.prediction_lower, "upper": row.prediction_upper}
        return Row(**target._asdict(), centre=rows[centre], measure=measure, **values)

    rows = labels | {_SUMMARY_KEY: "Summary", _PREDICTION_KEY: "Prediction interval"}
    specs = [context.measures[measure] for measure in context.list_distinct("centres", "measure")]
    forest = Forest(
        rows, specs, {target.model: context.get_model_label(target.model)}, get_cell, [_SUMMARY_KEY]
    )
    note = (
        f"Bars are {context.confidence_level} confidence intervals. The prediction interval is for a new "
        "centre."
    )
    return build_forest_figures(
        "centres", f"Performance by centre: {context.format_target(target)}", note, forest
    )


def _build_centre_table(context: ReportContext, targets: list[Target], labels: dict[str, str]) -> Table:
    measures = context.list_distinct("centres", "measure")
    rows = [
        [
            context.format_target(target),
            label,
            *format_size(context, context.get_row("centres", target, centre=centre)),
            *(
                format_value(context, context.get_row("centres", target, centre=centre, measure=m), m)
                for m in measures
            ),
        ]
        for target in targets
        for centre, label in labels.items()
    ]
    header = ["Model", "Centre", *list_size_headings(context), *(format_label(context, m) for m in measures)]
    note = join_sentences(
        procedure.describe_estimates(context),
        "Each centre is analysed as its own cohort.",
        targets != context.targets and "data/centres.csv has every horizon.",
        population.describe_rare_levels(context, labels),
        population.describe_counts(context),
    )
    return add_footnotes(Table("centres", "Performance by centre", header, rows, note, grouped=True))
