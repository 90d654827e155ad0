"""Conversions of stored tables to the next format version.

A new table or column needs none: see `TableSpec.since_version`. A migration fills or changes values.
"""

from collections.abc import Callable

from calslope.results.schema import Tables

# The notes that format 1 stored. They are frozen here so that Reason's descriptions can be reworded.
_FORMAT_1_REASONS = {
    "": "",
    "no people": "no_subjects",
    "no cases": "no_events",
    "no controls": "no_event_free",
    "no known outcomes": "no_known_outcomes",
    "too small: fewer than 3 people": "small_cohort",
    "too small: fewer than 10 people": "small_group",
    "constant risks": "constant_risks",
    "constant predictions": "constant_predictions",
    "constant outcome": "constant_outcome",
    "separation": "separation",
    "the fit did not converge": "no_convergence",
    "too few distinct risks": "few_distinct_risks",
    "a risk with no known outcome": "risk_without_outcome",
    "no crossing within the range of the predictions": "no_crossing",
    "not defined with competing events": "competing_events",
    "nobody followed to the horizon": "no_follow_up",
    "nobody followed to the horizon in one of the strata": "no_follow_up_in_stratum",
    "the censoring model has no finite optimum": "censoring_no_optimum",
    "the censoring model gives infinite weights": "infinite_weights",
    "no standard error": "no_standard_error",
    "no variation to test against": "no_variance",
    "too few clusters": "few_clusters",
    "fewer than two estimates": "few_estimates",
    "fewer than two slopes have a standard error": "few_slopes",
    "fewer than two centres have an estimate": "few_centres",
    "not pooled over imputed sets": "not_pooled",
    "withheld: too few cases or controls": "suppressed_outcomes",
    "withheld: too few people": "suppressed_subjects",
    "withheld: too few cases or controls at this threshold": "suppressed_threshold",
    "withheld: too few people lost": "suppressed_censored",
}


def _migrate_format_1(tables: Tables) -> Tables:
    """Derive the reason codes from the notes, and name the slope as the measure of each shift and test."""

    def get_code(note: str) -> str:
        return _FORMAT_1_REASONS.get(note.removesuffix(", in some imputed sets"), "not_estimable")

    tables = tables | {name: tables[name].assign(measure="slope") for name in ("shifts", "tests")}
    return {
        name: table.assign(reason=table["note"].map(get_code).astype(object)) if "note" in table else table
        for name, table in tables.items()
    }


# By the format version that each converts from.
MIGRATIONS: dict[int, Callable[[Tables], Tables]] = {1: _migrate_format_1}
