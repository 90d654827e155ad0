"""Sensitivity analyses: the variants, other numbers of strata and other boundary rules."""

from collections import Counter

from calslope.common.text import capitalize_text, join_items, join_sentences
from calslope.report import procedure
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block, Section, Table
from calslope.report.interpretation import Position, locate_interval
from calslope.report.layout import RowSpec, add_footnotes, build_measure_rows, build_target_tables
from calslope.report.measures import (
    ACCURACY_MEASURES,
    KEY_MEASURES,
    format_in_sentence,
    format_label,
    format_value,
    get_noun,
    select_measures,
)
from calslope.report.numbers import EMPTY_CELL, are_finite
from calslope.report.sections import tipping
from calslope.report.sections.blocks import (
    add_heading,
    build_forest_figures,
    build_model_forest,
    build_paragraphs,
)
from calslope.study import PRIMARY


def _format_labels(context: ReportContext) -> dict[str, str]:
    """Return a distinct heading for each variant."""
    labels = {variant: procedure.format_variant_label(context, variant) for variant in context.variants}
    counts = Counter(labels.values())
    return {
        variant: label if counts[label] == 1 else f"{label} ({variant})" for variant, label in labels.items()
    }


def _list_measures(context: ReportContext) -> list[str]:
    return select_measures(context, *KEY_MEASURES, *ACCURACY_MEASURES)


def _describe_scales(context: ReportContext) -> str:
    if len(procedure.list_comparable_variants(context)) == len(context.variants) - 1:
        return ""
    return f"{procedure.describe_scale(context)} Those on another scale, as marked, estimate something else."


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the sensitivity analyses of `context` at the main horizon, in words and as a figure."""

    def get_cell(variant: str, measure: str, model: str) -> Row:
        return context.get_result(Target(model, context.main_horizon), measure, variant)

    text = _describe_marginal_weights(context)
    if len(context.variants) > 1 and not text:
        text = "We repeated the analysis under other assumptions."
    blocks = [
        *build_paragraphs(text, "figure:variants", "table:variants", "table:shifts"),
        *build_paragraphs(tipping.describe_conclusion(context), "figure:tipping", "table:tipping"),
    ]
    if len(context.variants) > 1:
        forest = build_model_forest(context, _format_labels(context), _list_measures(context), get_cell)
        title = f"Performance{context.format_at(context.main_horizon)} in the sensitivity analyses"
        note = join_sentences(
            f"Bars are {context.confidence_level} confidence intervals.", _describe_scales(context)
        )
        blocks += build_forest_figures("variants", title, note, forest)
    return blocks


def _find_marginal_variant(context: ReportContext) -> str | None:
    """Return the variant with the plain marginal weights of most publications, unless that is the primary."""
    variants = [
        name
        for name, analysis in context.variants.items()
        if procedure.has_weights(context, analysis)
        and (analysis.censoring.is_marginal and not analysis.censoring.columns)
        and (not analysis.truncate_weights and analysis.lost_odds_ratio == 1)
    ]
    return variants[0] if variants and PRIMARY not in variants and context.primary.is_weighted else None


def _describe_marginal_weights(context: ReportContext) -> str:
    if not (variant := _find_marginal_variant(context)):
        return ""
    sentences = []
    for target in context.main_targets:
        rows = [context.get_result(target, measure, variant) for measure in _list_measures(context)]
        clauses = [
            f"{get_noun(context, row.measure)} "
            f"{format_in_sentence(context, row, row.measure, has_level=False)}"
            for row in rows
            if are_finite(row.estimate)
        ]
        if clauses:
            subject = context.format_model(target.model) + context.format_at(target.horizon)
            sentences.append(f"For {subject} they gave {join_items(clauses)}.")
    if not sentences:
        return ""
    shifts = context.get_rows("shifts", horizon=context.main_horizon, variant=variant)
    return join_sentences(
        "Published validations usually use marginal Kaplan–Meier weights.",
        *sentences,
        "Marginal weights assume that everyone has the same chance of being censored. The primary analysis "
        "relaxes that assumption, so the two differ if censoring is related to risk, and also by chance.",
        _describe_shifts(context, shifts),
    )


def _describe_shifts(context: ReportContext, shifts: list[Row]) -> str:
    positions = [locate_interval(context, row, 0) for row in shifts]
    clauses = [
        f"the {get_noun(context, row.measure)} of {context.format_model(row.model)}, "
        + format_in_sentence(context, row, row.measure, is_difference=True)
        for row, position in zip(shifts, positions, strict=True)
        if position in (Position.BELOW, Position.ABOVE)
    ]
    if clauses:
        return f"Marginal minus primary, the paired difference excluded 0 for {join_items(clauses)}."
    nouns = join_items(dict.fromkeys(get_noun(context, row.measure) for row in shifts))
    sentence = f"At this horizon, the paired differences in {nouns} were compatible with chance."
    return sentence * (set(positions) == {Position.INCLUDES})


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the sensitivity analyses of `context`."""
    blocks = [
        *(_build_variant_tables(context) if len(context.variants) > 1 else []),
        *add_heading("Other numbers of strata", _build_strata_tables(context)),
        *add_heading("Risks of exactly 0 or 1", _build_boundary_tables(context)),
        *add_heading("Informative censoring", tipping.build_blocks(context)),
    ]
    return Section("sensitivity", "Sensitivity analyses in full", blocks, is_supplement=True)


def _build_variant_tables(context: ReportContext) -> list[Table]:
    labels, measures = _format_labels(context), _list_measures(context)
    definitions = [
        [
            label,
            variant,
            capitalize_text(
                procedure.describe_variant(context, variant) or "none that affects these measures"
            ),
        ]
        for variant, label in labels.items()
        if variant != PRIMARY
    ]
    header = ["Analysis", "Name in results.csv", "Change from the primary analysis"]
    tables = [Table("variant-definitions", "The sensitivity analyses", header, definitions, words=range(3))]
    rows = [
        [
            context.format_target(target),
            label,
            *(format_value(context, context.get_result(target, m, variant), m) for m in measures),
        ]
        for target in context.targets
        for variant, label in labels.items()
    ]
    header = ["Model", "Analysis", *(format_label(context, measure) for measure in measures)]
    note = join_sentences(f"Values are estimates ({context.interval_label}).", _describe_scales(context))
    tables.append(
        Table("variants", "Performance in each sensitivity analysis", header, rows, note, grouped=True)
    )
    return [*map(add_footnotes, tables + _build_shift_table(context, labels))]


def _build_shift_table(context: ReportContext, labels: dict[str, str]) -> list[Table]:
    measures, rows = context.list_distinct("shifts", "measure"), []
    for target in context.targets:
        for variant in procedure.list_comparable_variants(context):
            shifts = {m: context.get_row("shifts", target, variant=variant, measure=m) for m in measures}
            cells = [
                format_value(context, row, measure, is_difference=True) for measure, row in shifts.items()
            ]
            if set(cells) - {EMPTY_CELL}:
                rows.append([context.format_target(target), labels[variant], *cells])
    header = ["Model", "Analysis", *(format_label(context, measure) for measure in measures)]
    title, note = (
        "Each sensitivity analysis minus the primary one",
        f"Paired differences ({context.interval_label}).",
    )
    return [Table("shifts", title, header, rows, note, grouped=True)] if rows else []


def _build_strata_tables(context: ReportContext) -> list[Table]:
    counts = sorted(context.list_distinct("refits", "setting", key="risk_strata"), key=int)
    labels = {count: f"{count} {'stratum' if count == '1' else 'strata'}" for count in counts}
    note = "The number of strata in the censoring model is a matter of convention."
    return _build_refit_tables(context, "risk_strata", labels, "other numbers of strata", note)


def _build_boundary_tables(context: ReportContext) -> list[Table]:
    rules = context.list_distinct("refits", "setting", key="boundary")
    labels = {rule: capitalize_text(rule.replace(" ", " at ")) for rule in rules}
    note = (
        "Such a risk has no log-odds. In the primary analysis, "
        f"{procedure.describe_boundary_rule(context.primary)}."
    )
    return _build_refit_tables(context, "boundary", labels, "other rules for risks of exactly 0 or 1", note)


def _build_refit_tables(
    context: ReportContext, key: str, labels: dict[str, str], topic: str, note: str
) -> list[Table]:
    def build_row(setting: str) -> RowSpec:
        return RowSpec(
            labels[setting],
            lambda target: format_value(
                context, context.get_row("refits", target, key=key, setting=setting), "slope"
            ),
        )

    if not labels:
        return []
    rows = [row._replace(label="Primary analysis") for row in build_measure_rows(context, ["slope"])]
    rows += map(build_row, labels)
    title, note = (
        f"Calibration slope with {topic}",
        f"Values are estimates ({context.interval_label}). {note}",
    )
    return build_target_tables(context, key.replace("_", "-"), title, rows, note, "Analysis")
