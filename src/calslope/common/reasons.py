"""Reason codes for a missing result. Logic depends on the code, and only readers see the description."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """Why a result is missing or inexact. A `description` reaches the report, so it holds no count."""

    description: str

    def __new__(cls, code: str, description: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_, member.description = code, description
        return member

    NO_SUBJECTS = "no_subjects", "no people"
    NO_EVENTS = "no_events", "no cases"
    NO_EVENT_FREE = "no_event_free", "no controls"
    NO_KNOWN_OUTCOMES = "no_known_outcomes", "no known outcomes"
    SMALL_COHORT = "small_cohort", "too small: fewer than 3 people"
    SMALL_GROUP = "small_group", "too small: fewer than 10 people"
    CONSTANT_RISKS = "constant_risks", "constant risks"
    CONSTANT_PREDICTIONS = "constant_predictions", "constant predictions"
    CONSTANT_OUTCOME = "constant_outcome", "constant outcome"
    SEPARATION = "separation", "separation"
    NO_CONVERGENCE = "no_convergence", "the fit did not converge"
    FEW_DISTINCT_RISKS = "few_distinct_risks", "too few distinct risks"
    RISK_WITHOUT_OUTCOME = "risk_without_outcome", "a risk with no known outcome"
    NO_CROSSING = "no_crossing", "no crossing within the range of the predictions"
    COMPETING_EVENTS = "competing_events", "not defined with competing events"
    NO_FOLLOW_UP = "no_follow_up", "nobody followed to the horizon"
    NO_FOLLOW_UP_IN_STRATUM = "no_follow_up_in_stratum", "nobody followed to the horizon in one of the strata"
    CENSORING_NO_OPTIMUM = "censoring_no_optimum", "the censoring model has no finite optimum"
    INFINITE_WEIGHTS = "infinite_weights", "the censoring model gives infinite weights"
    NO_STANDARD_ERROR = "no_standard_error", "no standard error"
    NO_VARIANCE = "no_variance", "no variation to test against"
    FEW_CLUSTERS = "few_clusters", "too few clusters"
    FEW_ESTIMATES = "few_estimates", "fewer than two estimates"
    FEW_SLOPES = "few_slopes", "fewer than two estimates have a standard error"
    FEW_CENTRES = "few_centres", "fewer than two centres have an estimate"
    NO_COMPARABLE_PAIRS = "no_comparable_pairs", "no comparable pairs"
    EMPTY_SIDE = "empty_side", "no known outcomes on that side of the threshold"
    NO_EARLY_ENTRY = "no_early_entry", "too few people observed from near time 0"
    SPARSE_RISK_SET = "sparse_risk_set", "the risk set falls below 2 people before others enter"
    DELAYED_ENTRY = "delayed_entry", "not defined with delayed entry"
    OUT_OF_RANGE = "out_of_range", "outside its possible range, by chance, under the doubly robust estimator"
    NOT_CORRECTED = "not_corrected", "cannot be corrected for optimism"
    FAILED_REPLICATES = "failed_replicates", "most replicates of the internal validation failed"
    SOME_FAILED_REPLICATES = (
        "some_failed_replicates",
        "over 5% of the internal validation's replicates failed",
    )
    CORRECTED_OUT_OF_RANGE = (
        "corrected_out_of_range",
        "outside its possible range once corrected for optimism",
    )
    NOT_POOLED = "not_pooled", "not pooled over imputed sets"
    NOT_ESTIMABLE = "not_estimable", "not estimable"
    SUPPRESSED_OUTCOMES = "suppressed_outcomes", "withheld: too few events or event-free people"
    SUPPRESSED_SUBJECTS = "suppressed_subjects", "withheld: too few people"
    SUPPRESSED_THRESHOLD = (
        "suppressed_threshold",
        "withheld: too few events or event-free people at this threshold",
    )
    SUPPRESSED_CENSORED = "suppressed_censored", "withheld: too few people censored"
    SUPPRESSED_DIFFERENCE = (
        "suppressed_difference",
        "withheld: it would show the outcomes of fewer than 5 people on one side of this threshold",
    )
    ROUNDED = (  # like OUT_OF_RANGE, it accompanies a value
        "rounded",
        "rounded, with its counts of outcomes, so that subtraction cannot show fewer than 5 people",
    )


SUPPRESSED = frozenset(reason for reason in Reason if reason.name.startswith("SUPPRESSED"))
TOO_SMALL = frozenset({Reason.SMALL_COHORT, Reason.SMALL_GROUP})
# The stored notes follow the columns `cases` and `controls`; a document uses the journals' terms.
_REPORT_TERMS: dict[str, str] = {Reason.NO_EVENTS: "no events", Reason.NO_EVENT_FREE: "nobody event-free"}


def format_note(note: str, reason: str) -> str:
    """Return the stored `note` of a row with the code `reason`, as a document words it."""
    return (
        note.replace(Reason(reason).description, _REPORT_TERMS[reason]) if reason in _REPORT_TERMS else note
    )
