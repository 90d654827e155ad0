"""Performance within subgroups, with tests of heterogeneity and of trend."""

from functools import partial

from calslope.common.group_sizes import POOLED_LEVEL
from calslope.common.reasons import TOO_SMALL
from calslope.common.text import join_items, join_sentences, pluralize_noun
from calslope.report import population, procedure
from calslope.report.context import ReportContext, Row, Target, get_target, sanitize_text
from calslope.report.document import Block, Figure, Section, Table
from calslope.report.figures.forest import Forest
from calslope.report.figures.trend import draw_trend
from calslope.report.interpretation import SIGNIFICANCE_LEVEL
from calslope.report.layout import add_footnotes
from calslope.report.measures import (
    KEY_MEASURES,
    AnnotatedCell,
    format_label,
    format_point,
    format_value,
    get_missing_label,
    get_noun,
)
from calslope.report.numbers import EMPTY_CELL, are_finite, format_p_statement, format_p_value
from calslope.report.sections.blocks import build_forest_figures, build_model_forest, build_paragraphs
from calslope.results import FULL_COHORT

_TEST_LABELS = {"subgroups": "p for heterogeneity", "trend": "p for trend"}


def _list_levels(context: ReportContext, column: str) -> dict[str, str]:
    """Return the label of each level of `column`, by its name in the results."""
    names, prefix = context.list_distinct("results", "subgroup"), f"{column}="
    levels = context.sort_levels(
        column, (name.removeprefix(prefix) for name in names if name.startswith(prefix))
    )
    return {prefix + level: context.get_level_label(column, level) for level in levels}


def _list_columns(context: ReportContext) -> list[str]:
    return [
        column for column in map(sanitize_text, context.study.subgroup_names) if _list_levels(context, column)
    ]


def _list_measures(context: ReportContext) -> list[str]:
    return [measure for measure in KEY_MEASURES if context.has_measure(measure)]


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the differences between the subgroups of `context` at the main horizon, in words."""
    if not (columns := _list_columns(context)):
        return []
    rows = context.get_rows("tests", horizon=context.main_horizon)
    tests = [row for row in rows if row.across in _TEST_LABELS and are_finite(row.p)]
    has_trend = any(row.across == "trend" for row in tests)
    significant = [row for row in tests if row.p < SIGNIFICANCE_LEVEL]
    text = join_sentences(
        f"Performance was estimated in subgroups by {join_items(map(context.get_column_label, columns))}.",
        tests
        and f"Of {len(tests)} {pluralize_noun(len(tests), 'test')} of heterogeneity{' or trend' * has_trend}"
        f"{context.format_at(context.main_horizon)}, unadjusted for multiplicity, "
        f"{len(significant) or 'none'} gave p < {SIGNIFICANCE_LEVEL}.",
        *(_describe_test(context, row) for row in significant),
    )
    return build_paragraphs(text, "figure:subgroups", "table:subgroups")


def _describe_test(context: ReportContext, test: Row) -> str:
    estimates = [
        (estimate, label)
        for name, label in _list_levels(context, test.column).items()
        if are_finite(estimate := context.get_result(get_target(test), test.measure, subgroup=name).estimate)
        and not (test.across == "trend" and label == POOLED_LEVEL)
    ]
    ordered = estimates if test.across == "trend" else sorted(estimates)
    ends = [f"{format_point(context, x, test.measure)} ({label})" for x, label in ordered[:1] + ordered[-1:]]
    verb = "had a trend over" if test.across == "trend" else "differed by"
    return (
        f"The {get_noun(context, test.measure)} of {context.format_model(test.model)} {verb} "
        f"{context.get_column_label(test.column)}, {format_p_statement(test.p)}"
        + (f", from {' to '.join(ends)}." if ends else ".")
    )


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the subgroups of `context`."""
    columns, blocks = _list_columns(context), list[Block]()
    if columns:
        labels = {FULL_COHORT: "All participants"} | {
            name: f"{context.get_column_label(column)}: {label}"
            for column in columns
            for name, label in _list_levels(context, column).items()
        }
        title = f"Performance by subgroup{context.format_at(context.main_horizon)}"
        note = f"Bars are {context.confidence_level} confidence intervals."
        blocks += build_paragraphs(describe_ungrouped(context, columns))
        blocks += build_forest_figures(
            "subgroups", title, note, _build_forest(context, labels, context.main_horizon)
        )
        blocks += [*_build_trend_figures(context), _build_table(context, columns)]
    return Section("subgroups", "Subgroups", blocks, is_supplement=True)


def _build_forest(context: ReportContext, labels: dict[str, str], horizon: float | None) -> Forest:
    def get_cell(subgroup: str, measure: str, model: str) -> Row:
        return context.get_result(Target(model, horizon), measure, subgroup=subgroup)

    return build_model_forest(context, labels, _list_measures(context), get_cell)


def _build_trend_figures(context: ReportContext) -> list[Figure]:
    figures = []
    for subgroup in filter(lambda subgroup: subgroup.is_ordered, context.study.subgroups):
        column, label = sanitize_text(subgroup.column), context.get_column_label(subgroup.column)
        bands = {name: band for name, band in _list_levels(context, column).items() if band != POOLED_LEVEL}
        # Recent calendar periods have follow-up only to the first horizon.
        for horizon in dict.fromkeys([*context.horizons[:1] * bool(subgroup.by), context.main_horizon]):
            title = f"Performance{context.format_at(horizon)} over {label}"
            note = f"Bands are evenly spaced. Bars are {context.confidence_level} confidence intervals."
            forest = _build_forest(context, bands, horizon)
            figures += build_forest_figures(
                "trend", title, note, forest, partial(draw_trend, axis_label=label)
            )
    return figures


def describe_ungrouped(context: ReportContext, columns: list[str]) -> str:
    """Return a sentence on the subjects who have no value in `columns`; "" if there is none."""
    counts = [
        f"{context.get_column_label(row.column)}, {context.format_subject_count(row.people)}"
        for row in context.get_rows("ungrouped")
        if row.column in columns and row.people != 0
    ]
    return f"Excluded here for a missing value: {'; '.join(counts)}." if counts else ""


def list_size_headings(context: ReportContext) -> list[str]:
    """Return the headings of `format_size` for the outcome of `context`."""
    return [context.subjects_heading, *["Events"] * (context.outcome_type != "continuous")]


def format_size(context: ReportContext, row: Row) -> list[str]:
    """Return the subject and event counts of the result `row`. A small group has no event count."""
    is_uncounted = row.cases is None and row.reason in TOO_SMALL
    events = EMPTY_CELL if is_uncounted else context.format_analysis_count(row, "cases")
    return [context.format_count(row.n), events][: len(list_size_headings(context))]


def _format_test(row: Row) -> str:
    return (
        format_p_value(row.p)
        if are_finite(row.p) or not row.note
        else AnnotatedCell(get_missing_label(row), row.note)
    )


def _format_column_rows(context: ReportContext, target: Target, column: str) -> list[list[str]]:
    measures, label, rows = _list_measures(context), context.get_column_label(column), []
    for name, level in _list_levels(context, column).items():
        results = [context.get_result(target, measure, subgroup=name) for measure in measures]
        cells = map(partial(format_value, context), results, measures, strict=True)
        rows.append([f"{label}: {level}", *format_size(context, results[0]), *cells])
    for across, heading in _TEST_LABELS.items():
        tests = [context.get_row("tests", target, across=across, column=column, measure=m) for m in measures]
        if any(test.model for test in tests):
            rows.append(
                [f"{label}, {heading}", *[""] * len(list_size_headings(context)), *map(_format_test, tests)]
            )
    return rows


def _build_table(context: ReportContext, columns: list[str]) -> Table:
    rows = [
        [context.format_target(target), *row]
        for target in context.targets
        for column in columns
        for row in _format_column_rows(context, target, column)
    ]
    labels = [format_label(context, measure) for measure in _list_measures(context)]
    note = join_sentences(
        procedure.describe_estimates(context),
        "Each subgroup is analysed as its own cohort.",
        context.get_rows("tests", across="subgroups")
        and "The p values are from Wald tests over the estimable subgroups, unadjusted for multiplicity.",
        population.describe_rare_levels(
            context, (x for c in columns for x in _list_levels(context, c).values())
        ),
        population.describe_counts(context),
    )
    header = ["Model", "Subgroup", *list_size_headings(context), *labels]
    return add_footnotes(Table("subgroups", "Performance by subgroup", header, rows, note, grouped=True))
