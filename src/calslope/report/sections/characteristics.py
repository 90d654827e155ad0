"""The cohort table, and the same table for excluded and censored participants."""

from collections.abc import Iterator

from calslope.common.group_sizes import MIN_GROUP_SIZE, POOLED_LEVEL
from calslope.common.text import join_sentences
from calslope.report import population
from calslope.report.context import ReportContext, Row
from calslope.report.document import Table
from calslope.report.numbers import EMPTY_CELL, are_finite, count_decimals

_GROUP_LABELS = {
    "validation": "Validation set",
    "development": "Development set",
    "left_out": "Excluded",
    "followed": "Outcome known",
    "lost": "Censored",
}


def build_main_tables(context: ReportContext) -> list[Table]:
    """Return the table of the validation set of `context`, beside any development set."""
    groups = [group for group in ("validation", "development") if context.get_rows("groups", group=group)]
    title = "Characteristics of the participants"
    return [_build_table(context, "characteristics", title, groups, has_outcomes=True)] if groups else []


def build_attrition_tables(context: ReportContext) -> list[Table]:
    """Return the tables that compare the excluded and the censored of `context` with the others."""
    horizon = context.format_horizon(context.horizons[-1])
    comparisons = {
        "excluded": ("Characteristics of those excluded", ["validation", "left_out"]),
        "censored": (f"Characteristics of those censored before {horizon}", ["followed", "lost"]),
    }
    return [
        _build_table(context, key, title, groups)
        for key, (title, groups) in comparisons.items()
        if context.get_rows("characteristics") and context.get_rows("groups", group=groups[1])
    ]


def _build_table(
    context: ReportContext, key: str, title: str, groups: list[str], has_outcomes: bool = False
) -> Table:
    columns = context.list_distinct("characteristics", "characteristic")
    is_compared = len(groups) > 1 and bool(columns)
    labels = [_GROUP_LABELS[group] for group in groups]
    header = ["Characteristic", *labels, *["Standardised difference"] * is_compared]
    group_rows = [context.get_row("groups", group=group) for group in groups]
    rows = [[context.subjects_heading, *(context.format_count(row.people) for row in group_rows)]]
    for column in columns:
        rows += _format_characteristic(context, column, groups)
    if has_outcomes and context.outcome_type != "continuous":
        rows += _format_outcomes(context, group_rows)
    note = join_sentences(
        columns and "Values are n (% of those with a value) unless stated.",
        context.get_rows("characteristics", level="") and "SD, standard deviation; IQR, interquartile range.",
        has_outcomes
        and context.outcome_type == "survival"
        and "Follow-up is estimated by the reverse Kaplan–Meier method.",
        is_compared
        and f"The standardised difference is that of the means or proportions, {labels[1].lower()} minus "
        f"{labels[0].lower()}, over their pooled SD.",
        population.describe_rare_levels(context, context.list_distinct("characteristics", "level")),
        context.study.sampling_weight and "Characteristics are unweighted.",
        population.describe_counts(context),
        context.study.disclosure and columns and "Percentages are of the rounded counts.",
    )
    return Table(key, title, header, [[*row, ""][: len(header)] for row in rows], note)


def _format_outcomes(context: ReportContext, groups: list[Row]) -> Iterator[list[str]]:
    def format_events(group: Row, count: int | None) -> str:
        # A small group has no count of events under any setting, so its missing count is not "<10".
        is_counted = count is not None or (group.people or 0) > MIN_GROUP_SIZE
        return context.format_count(count) if is_counted else EMPTY_CELL

    period = " during all follow-up" * (context.outcome_type == "survival")
    outcome = f" ({context.outcome_label})" * bool(context.study.outcome.label)
    yield [f"Events{outcome}{period}", *(format_events(group, group.events) for group in groups)]
    if context.study.outcome.competing:
        yield [f"Competing events{period}", *(format_events(group, group.competing) for group in groups)]
    if any(are_finite(group.follow_up) for group in groups):
        unit = f" ({context.study.unit})" if context.study.unit else ""
        quartiles = [(group.follow_up, group.follow_up_q1, group.follow_up_q3) for group in groups]
        yield [f"Follow-up{unit}, median (IQR)", *_format_medians(context, quartiles)]


def _format_characteristic(context: ReportContext, column: str, groups: list[str]) -> Iterator[list[str]]:
    label = context.get_column_label(column)
    levels = context.list_distinct("characteristics", "level", characteristic=column)
    for level in context.sort_levels(column, levels):
        rows = [
            context.get_row("characteristics", characteristic=column, level=level, group=g) for g in groups
        ]
        difference = context.numbers.format_number(rows[-1].difference)
        if not level:
            yield [f"{label}, mean (SD)", *_format_means(context, rows), difference]
            yield [
                f"{label}, median (IQR)",
                *_format_medians(context, [(r.median, r.q1, r.q3) for r in rows]),
            ]
        elif level != POOLED_LEVEL or any(row.group for row in rows):
            cells = (_format_proportion(context, row) for row in rows)
            yield [f"{label}: {context.get_level_label(column, level)}", *cells, difference]
    rows = [context.get_row("characteristics", characteristic=column, group=group) for group in groups]
    if any(row.group and row.missing != 0 for row in rows):
        yield [
            f"{label}, missing",
            *(context.format_count(r.missing) if r.group else EMPTY_CELL for r in rows),
        ]


def _format_medians(context: ReportContext, quartiles: list[tuple[float, float, float]]) -> list[str]:
    texts = population.format_quantiles(context, [value for group in quartiles for value in group])
    return [
        EMPTY_CELL
        if median == EMPTY_CELL
        else f"{median} ({q1} to {'not reached' if q3 == EMPTY_CELL else q3})"
        for median, q1, q3 in zip(texts[::3], texts[1::3], texts[2::3], strict=True)
    ]


def _format_means(context: ReportContext, rows: list[Row]) -> list[str]:
    decimals = count_decimals(max(filter(are_finite, (row.sd or row.mean for row in rows)), default=0))
    pairs = ([context.numbers.format_number(value, decimals) for value in (row.mean, row.sd)] for row in rows)
    return [EMPTY_CELL if mean == EMPTY_CELL else f"{mean} ({sd})" for mean, sd in pairs]


def _format_proportion(context: ReportContext, row: Row) -> str:
    """The denominator is the sum of the published counts, so a suppressed count removes the percentages."""
    if not row.group:
        return EMPTY_CELL
    levels = context.get_rows("characteristics", characteristic=row.characteristic, group=row.group)
    counts, text = [level.people for level in levels], context.format_count(row.people)
    if None in counts or not sum(counts):
        return text
    return f"{text} ({row.people / sum(counts):.{0 if context.study.disclosure else 1}%})"
