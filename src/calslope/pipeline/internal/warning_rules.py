"""The warnings on an internal validation that may mislead. docs/internal-validation.md has the evidence."""

from collections.abc import Iterator

import pandas as pd

from calslope.pipeline.warning_context import WarningContext
from calslope.results import FULL_COHORT
from calslope.stats.inference.optimism import MAX_UNREMARKED_FAILURE_RATE
from calslope.study import APPARENT, INTERNAL, PRIMARY

_MIN_BOOTSTRAP_EVENTS, _MIN_OUT_OF_FOLD_EVENTS = 10, 30  # for each parameter
_MIN_SLOPE_RATIO = 0.75  # of corrected to apparent; it covers a model that lists no parameters


def check_internal_validation(context: WarningContext) -> Iterator[tuple[str, str]]:
    """Yield the text and hint of each shortcoming of the internal validation in `context`."""
    settings = context.study.resampling
    if not settings:
        return
    rows = context.tables["optimism"].loc[lambda table: table["measure"] == "slope"]
    rates = rows["failed_replicates"] / rows["replicates"]
    if len(failed := rows[rates > MAX_UNREMARKED_FAILURE_RATE]):
        yield (
            f"Up to {rates.max():.0%} of the internal validation’s replicates failed"
            f"{context.format_targets(failed)}.",
            "The others may understate the optimism. Merge rare levels, or use fewer terms.",
        )
    slopes = _pair_slopes(context)
    ratios = slopes["corrected"] / slopes["estimate"]
    min_events = _MIN_BOOTSTRAP_EVENTS if settings.is_bootstrap else _MIN_OUT_OF_FOLD_EVENTS
    is_small = slopes["events"] < min_events * slopes["parameters"]
    if len(overfitted := slopes[is_small | (ratios < _MIN_SLOPE_RATIO)]):
        yield (
            f"The cohort is small for the model{context.format_targets(overfitted)}, so the correction for "
            "optimism is uncertain.",
            f"With under {min_events} events for each parameter, or heavy overfitting, the corrected slope "
            "and AUC can " + ("remain too high." if settings.is_bootstrap else "be too low."),
        )


def _pair_slopes(context: WarningContext) -> pd.DataFrame:
    """Return each fitted target's apparent `estimate` and `corrected` slope, `events` and `parameters`."""
    study, tables = context.study, context.tables
    slopes = tables["results"].loc[lambda t: (t["measure"] == "slope") & (t["subgroup"] == FULL_COHORT)]
    corrected = slopes.loc[
        slopes["variant"] == (INTERNAL if study.split else PRIMARY), ["model", "horizon", "estimate"]
    ]
    pairs = slopes[slopes["variant"] == APPARENT].merge(corrected.rename(columns={"estimate": "corrected"}))
    group = tables["groups"].loc[lambda t: t["group"] == ("development" if study.split else "validation")]
    people, events = group[["people", "events"]].astype(float).max()
    # A continuous outcome counts people, and a binary one its rarer class.
    count = {"continuous": people, "binary": min(events, people - events)}.get(study.outcome.type, events)
    coefficients = tables["coefficients"].loc[
        lambda t: (t["role"] == "coefficient") & (t["cause"] != "competing")
    ]
    parameters = pairs["model"].map(coefficients["model"].value_counts())
    return pairs.assign(events=count, parameters=parameters).dropna(subset="corrected")
