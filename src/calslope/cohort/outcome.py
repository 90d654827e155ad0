"""Read the outcome: the follow-up time and status, or an observed value."""

import numpy as np

from calslope.cohort.codes import MISSING_STATUS, raise_if_only_events, read_status
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.imputations import Imputations
from calslope.cohort.sentinels import (
    MISSING_VALUE_HINT,
    raise_if_sentinel_number,
    read_checked_numbers,
    read_dates,
)
from calslope.cohort.study_extract import StudyExtract, format_verification_hint
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray
from calslope.models.categories import is_infinite
from calslope.stats.numeric.ties import merge_near_ties
from calslope.study import DAYS_PER_UNIT, Design

_MAX_YEARS = 123  # the longest recorded human lifespan


def read_outcome(
    extract: StudyExtract, design: Design, imputations: Imputations, diagnostics: DiagnosticCollector
) -> ArrayDict:
    """Read `time`, `entry`, `status` and `value` from `extract`, as far as `design` has them.

    Check the retained rows of `imputations`. After an error, recorded in `diagnostics`, return {}.
    """
    outcome, mask = design.outcome, imputations.is_retained
    columns: dict[str, np.ndarray | None] = {}
    if outcome.type == "survival":
        columns |= _read_follow_up(extract, design, mask, diagnostics)
    if outcome.status:
        columns["status"] = diagnostics.try_call(
            "outcome.status", read_status, extract, outcome, imputations, diagnostics
        )
    if outcome.value:
        columns["value"] = diagnostics.try_call(
            "outcome.value", read_checked_numbers, extract, outcome.value, mask, is_outcome=True
        )
    valid = {name: column for name, column in columns.items() if column is not None}
    if "status" in valid:
        has_time = mask & ~np.isnan(valid.get("time", 0))
        diagnostics.try_call(
            "outcome.status", raise_if_only_events, extract, outcome, valid["status"], has_time
        )
    return valid if len(valid) == len(columns) else {}


def find_missing_outcomes(outcome: ArrayDict, design: Design) -> dict[str, BoolArray]:
    """Mask the missing values of each `outcome` column, keyed by its exclusion reason under `design`."""
    reasons = {
        "time": "no follow-up time" if design.outcome.time else "no start or end date",
        "entry": "no entry time" if design.outcome.time else "no entry date",
        "status": "no status",
        "value": "no observed value",
    }
    return {
        reasons[name]: column == MISSING_STATUS if name == "status" else np.isnan(column)
        for name, column in outcome.items()
    }


def _read_follow_up(
    extract: StudyExtract, design: Design, mask: BoolArray, diagnostics: DiagnosticCollector
) -> dict[str, FloatArray | None]:
    """Return `time` and any `entry` in the unit of `design`, or a `time` of None after an error."""
    outcome = design.outcome
    if outcome.time:
        keys = ["time", "entry"] if outcome.entry else ["time"]
        times = [
            diagnostics.try_call(
                f"outcome.{k}", _read_times, extract, getattr(outcome, k), outcome.unit, mask
            )
            for k in keys
        ]
    else:
        start = diagnostics.try_call("outcome.start", read_dates, extract, str(outcome.start), mask)
        times = [
            diagnostics.try_call(f"outcome.{key}", _read_days_since, extract, name, start, design, mask)
            for key, name in (("end", outcome.end), ("entry", outcome.entry))
            if name
        ]
    if len(valid := [values for values in times if values is not None]) < len(times):
        return {"time": None}
    # Merged together, so that an entry and another subject's exit stay tied.
    merged = merge_near_ties(np.concatenate(valid), is_risk=False).reshape(len(valid), -1)
    if outcome.entry:
        diagnostics.try_call("outcome.entry", _raise_if_entry_is_late, extract, outcome.entry, merged, mask)
    return dict(zip(("time", "entry"), _convert_unit(merged, design), strict=False))


def _convert_unit(times: FloatArray, design: Design) -> FloatArray:
    if not design.outcome.time:
        return times / DAYS_PER_UNIT[str(design.unit)]
    unit = design.outcome.unit
    return (
        times if unit == design.unit else times * (DAYS_PER_UNIT[str(unit)] / DAYS_PER_UNIT[str(design.unit)])
    )


def _raise_if_entry_is_late(extract: StudyExtract, name: str, times: FloatArray, mask: BoolArray) -> None:
    exit_time, entry = times
    hint = "Give both from the time of the prediction, and remove the rows that were never under observation."
    is_late = mask & (entry >= exit_time) & (entry > 0)
    extract.raise_if_invalid(name, is_late, "an entry that is not before the end of follow-up", hint)


def _read_times(extract: StudyExtract, name: str, unit: str | None, mask: BoolArray) -> FloatArray:
    times = extract.parse_numbers(name)
    is_invalid = mask & ((times < 0) | is_infinite(times))
    extract.raise_if_invalid(
        name, is_invalid, "a negative or infinite time", f"Correct it. {MISSING_VALUE_HINT}"
    )
    raise_if_sentinel_number(extract, name, times, mask, is_outcome=True)
    if unit:
        is_too_long = mask & (times > _MAX_YEARS * DAYS_PER_UNIT["years"] / DAYS_PER_UNIT[unit])
        # A continuous tail that crosses the limit, as in simulated data, is valid.
        if is_too_long.any() and times[is_too_long].min() > 2 * np.fmax.reduce(
            times[mask & ~is_too_long], initial=0
        ):
            _raise_if_too_long(extract, name, is_too_long)
    return times


def _read_days_since(
    extract: StudyExtract, name: str, start: FloatArray | None, design: Design, mask: BoolArray
) -> FloatArray | None:
    dates = read_dates(extract, name, mask)
    if start is None:
        return None
    days, event = dates - start, "an end" if name == design.outcome.end else "an entry"
    problem = f"{event} before its start in `{design.outcome.start}`"
    extract.raise_if_invalid(name, mask & (days < 0), problem, "Correct the dates, or leave them empty.")
    _raise_if_too_long(extract, name, mask & (days > _MAX_YEARS * DAYS_PER_UNIT["years"]))
    return days


def _raise_if_too_long(extract: StudyExtract, name: str, is_too_long: BoolArray) -> None:
    if not extract.is_verified(name):
        hint = f"Check the value and `outcome.unit`. {MISSING_VALUE_HINT} {format_verification_hint(name)}"
        extract.raise_if_invalid(name, is_too_long, f"a follow-up of over {_MAX_YEARS} years", hint)
