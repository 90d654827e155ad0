"""Descriptions of the validation set, its exclusions and its counts."""

from collections import defaultdict
from collections.abc import Iterable

from calslope.common.group_sizes import MIN_DIFFERENCE, MIN_GROUP_SIZE, POOLED_LEVEL
from calslope.common.text import join_items, join_sentences
from calslope.report.context import ReportContext, Target, get_target, sanitize_text
from calslope.report.internal_validation import describe_correction
from calslope.report.numbers import are_finite, count_decimals, format_percent

# By column of `analyses`.
EXCLUSION_REASONS = {
    "no_prediction": "no prediction",
    "late_entry": "entry at or after the horizon",
    "no_covariate": "no value for the censoring model",
    "excluded_boundary": "a risk of exactly 0 or 1",
}


def describe_design(context: ReportContext) -> str:
    """Return the kind of validation that `context` makes; "" for an external one."""
    split = context.study.split
    if not split:
        return describe_correction(context)
    if split.fraction:
        return (
            f"This is an internal validation, on a random {format_percent(split.fraction)} of the data (seed "
            f"{split.seed}); it does not show performance in other places or times."
        )
    column = str(split.column)
    subjects = f"the {context.subjects_noun} whose {context.get_column_label(column)} is"
    if split.from_:
        return f"This is a temporal validation, on {subjects} {split.from_} or later."
    levels = (context.get_level_label(column, sanitize_text(str(level))) for level in split.validation)
    return f"This is a validation in a separate group: {subjects} {join_items(levels, 'or')}."


def describe_participants(context: ReportContext) -> str:
    """Return sentences on the size, the exclusions and the outcome counts of `context`."""
    row = context.get_row("flow", step="validation")
    if not row.step:
        return ""
    # Clusters are counted in each analysis, so their number is exact only if one analysis has every row.
    counts = [a.clusters for a in context.primary_analyses if a.clusters and a.n == row.people]
    clusters = f" in {context.format_count(counts[0])} clusters" if counts else ""
    before, within = _list_cohort_exclusions(context), _list_analysis_exclusions(context)
    remark = f", after excluding {join_items(before)}" if before else ", with no exclusions" * (not within)
    return join_sentences(
        f"The validation set had {context.format_subject_count(row.people)}{clusters}{remark}.",
        within and f"The analyses excluded {join_items(within)}.",
        _describe_outcomes(context),
    )


def _describe_outcomes(context: ReportContext) -> str:
    """Return a sentence on the outcome counts of the first model of `context` at the main horizon."""
    target = context.main_targets[0]
    row = context.get_analysis(target)
    if row.cases is None or context.outcome_type == "continuous":
        return ""
    parts = [f"{context.format_count(row.cases)} had the event"]
    if context.outcome_type == "survival":
        parts[0] += f" by {context.format_horizon(target.horizon)}"
        if context.study.outcome.competing:
            parts.append(f"{context.format_count(row.competing)} had a competing event first")
        parts.append(f"{context.format_count(row.lost)} were censored before then")
    is_common = all(context.get_analysis(other).n == row.n for other in context.main_targets)
    model = "" if is_common else f" for {context.format_model(target.model)}"
    is_full_cohort = (
        not list_exclusions(context) and row.n == context.get_row("flow", step="validation").people
    )
    subjects = "these" if is_full_cohort else f"the {context.format_count(row.n)} analysed{model}"
    return f"Of {subjects}, {join_items(parts)}."


def describe_follow_up(context: ReportContext) -> str:
    """Return a sentence on the median follow-up in the validation set of `context`."""
    row = context.get_row("groups", group="validation")
    if not are_finite(row.follow_up):
        return ""
    median, q1, q3 = format_quantiles(context, [row.follow_up, row.follow_up_q1, row.follow_up_q3])
    spread = f" (interquartile range {q1} to {q3})" if are_finite(row.follow_up_q1, row.follow_up_q3) else ""
    return f"Median follow-up was {context.add_unit(median)}{spread}."


def format_quantiles(context: ReportContext, values: list[float]) -> list[str]:
    """Format `values` alike, with three significant digits or as few as they have."""
    finite = [*filter(are_finite, values)]
    limit = count_decimals(max(map(abs, finite), default=0))
    decimals = next(d for d in range(limit + 1) if d == limit or all(round(x, d) == x for x in finite))
    return [context.numbers.format_number(value, decimals) for value in values]


def list_exclusions(context: ReportContext) -> list[str]:
    """Return each count of excluded subjects in `context`, with its reason."""
    return _list_cohort_exclusions(context) + _list_analysis_exclusions(context)


def _list_cohort_exclusions(context: ReportContext) -> list[str]:
    steps = context.get_rows("flow", step="left_out")
    return [f"{context.format_subject_count(row.people)} with {row.reason}" for row in steps]


def _list_analysis_exclusions(context: ReportContext) -> list[str]:
    return [
        f"{count} with {reason}{scope}"
        for column, reason in EXCLUSION_REASONS.items()
        for count, scope in list_nonzero_counts(context, column)
    ]


def can_be_nonzero(context: ReportContext, column: str) -> bool:
    """Return whether the count `column` of the primary analyses is, or if suppressed may be, above 0."""
    counts = {getattr(row, column) for row in context.primary_analyses}
    is_possible = {
        "no_covariate": context.primary.censoring.columns or context.primary.censoring.risk_from,
        "late_entry": context.study.outcome.entry,
        "excluded_boundary": context.primary.boundary == "exclude",
        "clipped": not isinstance(context.primary.boundary, str),
        "competing": context.study.outcome.competing,
        "at_cut_off": context.outcome_type == "survival",
        "clusters": context.study.cluster,
    }.get(column, True)
    return any(counts) or bool(None in counts and context.study.disclosure and is_possible)


def list_nonzero_counts(context: ReportContext, column: str) -> list[tuple[str, str]]:
    """Return each non-zero count in `column` of the primary analyses, with its targets unless it has all."""
    targets: dict[str, list[Target]] = defaultdict(list)
    for row in context.primary_analyses if can_be_nonzero(context, column) else []:
        if count := getattr(row, column):
            targets[context.format_subject_count(count)].append(get_target(row))
        elif count is None and context.study.disclosure:
            targets[f"{context.format_subject_count(None)} (possibly none)"].append(get_target(row))
    return [
        (count, "" if len(subset) == len(context.targets) else f" ({context.format_targets(subset)})")
        for count, subset in targets.items()
    ]


def describe_counts(context: ReportContext) -> str:
    """Return the note for any table or figure of `context` that has counts."""
    rules = context.study.disclosure
    rounding = (
        f" and the others rounded to the nearest {rules.round_to}" * (rules.round_to > 1) if rules else ""
    )
    return join_sentences(
        context.imputation_count and "Counts are means over the imputed data sets.",
        context.get_rows("facts", name="rounded_counts")
        and f"Some outcome counts are rounded to a multiple of {MIN_DIFFERENCE}, so that subtracting them "
        "cannot reveal anyone’s outcome.",
        rules and f"Counts from 0 to {rules.min_count - 1} are shown as <{rules.min_count}{rounding}.",
        context.study.sampling_weight and "Counts are unweighted.",
    )


def describe_rare_levels(context: ReportContext, levels: Iterable[str]) -> str:
    """Return the explanation of the pooled level if it is among `levels`."""
    explanation = (
        f"{POOLED_LEVEL} pools the levels with fewer than {MIN_GROUP_SIZE} {context.subjects_noun} each, "
        "which are not named, for privacy."
    )
    return f"The row {explanation}" if POOLED_LEVEL in levels else ""


def describe_gaps(context: ReportContext) -> str:
    """Return the note for a curve of `context` that disclosure control may interrupt."""
    return "A line is not drawn where it would rest on a withheld count." if context.study.disclosure else ""
