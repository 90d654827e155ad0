"""Each subject's status at the horizon: case, control, or censored before it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.numeric.sorting import to_dense_codes
from calslope.stats.outcomes import CENSORED, COMPETING_EVENT, EVENT, ContinuousOutcome, SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample

TIME_TOLERANCE = 1e-6  # relative; exceeds the rounding of single precision
CALENDAR_TOLERANCE = 1e-3  # relative; 1825 to 1828 days are all five years


@dataclass(frozen=True)
class HorizonStatus:
    """The subjects of `sample`, classified under `options`. Only a survival outcome has censored subjects."""

    sample: Sample
    options: AnalysisOptions
    is_case: BoolArray
    has_competing_event: BoolArray
    is_censored: BoolArray
    exits_early: BoolArray  # too early to show that follow-up can reach the horizon
    cut_off_rows: IntArray  # censored within the calendar tolerance of the horizon, and moved to it

    @cached_property
    def response(self) -> FloatArray:
        """y: the case indicator, or the value of a continuous outcome."""
        outcome = self.sample.outcome
        return outcome.value if isinstance(outcome, ContinuousOutcome) else self.is_case.astype(np.float64)

    @cached_property
    def censoring_group(self) -> IntArray | None:
        """The sample's `censoring_group`, numbered from 0 without gaps."""
        return None if self.sample.censoring_group is None else to_dense_codes(self.sample.censoring_group)

    @property
    def entry(self) -> FloatArray | None:
        """The entry times, with delayed entry. All are before the horizon."""
        return self.sample.outcome.entry if isinstance(self.sample.outcome, SurvivalOutcome) else None

    def select_rows(self, rows: IntArray, weight: FloatArray) -> HorizonStatus:
        """Return the subjects in the ascending `rows`, as classified here, with a new sampling `weight`."""
        masks: dict[str, Any] = {
            name: getattr(self, name)[rows]
            for name in ("is_case", "has_competing_event", "is_censored", "exits_early")
        }
        sample = replace(self.sample, sampling_weight=weight).select_rows(rows)
        return replace(
            self, sample=sample, cut_off_rows=np.flatnonzero(np.isin(rows, self.cut_off_rows)), **masks
        )

    def truncate_times(self, rows: IntArray) -> FloatArray:
        """Return min(time, horizon) for the subjects in `rows`."""
        outcome, horizon = self.sample.outcome, self.sample.horizon
        assert isinstance(outcome, SurvivalOutcome) and horizon is not None
        time = outcome.time.take(rows).astype(np.float64, copy=False)
        time[time >= horizon * (1 - TIME_TOLERANCE)] = horizon
        if len(self.cut_off_rows):
            time[np.isin(rows, self.cut_off_rows, kind="table")] = horizon
        return time

    def snap_times(self, rows: IntArray) -> FloatArray:
        """Return the times of `rows`, with those that count as the horizon set to it."""
        outcome, horizon = self.sample.outcome, self.sample.horizon
        assert isinstance(outcome, SurvivalOutcome) and horizon is not None
        time = outcome.time.take(rows)
        return np.where(time > horizon * (1 + TIME_TOLERANCE), time, self.truncate_times(rows))

    def to_marginal(self) -> HorizonStatus:
        """Return this status with the options of one Kaplan–Meier curve for all subjects."""
        sample = replace(self.sample, censoring_group=None, censoring_score=None)
        return replace(self, sample=sample, options=AnalysisOptions(risk_strata=1))

    def count_subjects(self) -> dict[str, int]:
        """Return the counts under their names in the stored tables. `controls` includes `competing`."""
        if isinstance(self.sample.outcome, ContinuousOutcome):
            return {"n": len(self.sample)}
        masks = {"cases": self.is_case, "competing": self.has_competing_event, "lost": self.is_censored}
        counts = {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}
        control_count = len(self.sample) - counts["cases"] - counts["lost"]
        return counts | {
            "n": len(self.sample),
            "controls": control_count,
            "at_cut_off": len(self.cut_off_rows),
        }

    def check_positivity(self, groups: IntArray | None = None, weight: FloatArray | None = None) -> None:
        """Raise NotEstimable if the sample, or one of `groups`, has censoring but no complete follow-up.

        Subjects whose `weight` is 0 are ignored.
        """
        is_censored, is_followed = self.is_censored, ~self.exits_early
        if weight is not None:
            is_censored, is_followed = is_censored & (weight > 0), is_followed & (weight > 0)
        if is_censored.any() and not is_followed.any():
            raise NotEstimable(Reason.NO_FOLLOW_UP)
        if groups is None:
            return
        if ((np.bincount(groups, is_censored) > 0) & (np.bincount(groups, is_followed) == 0)).any():
            raise NotEstimable(Reason.NO_FOLLOW_UP_IN_STRATUM)


def classify_at_horizon(sample: Sample, options: AnalysisOptions) -> HorizonStatus:
    """Classify the subjects of `sample`. `options.at_horizon` decides on those censored at the horizon."""
    outcome, horizon = sample.outcome, sample.horizon
    if not isinstance(outcome, SurvivalOutcome) or horizon is None:
        all_false = np.zeros(len(sample), dtype=bool)
        is_case = all_false if isinstance(outcome, ContinuousOutcome) else outcome.status == EVENT
        return HorizonStatus(sample, options, is_case, all_false, all_false, all_false, np.empty(0, np.intp))
    is_censored = outcome.status == CENSORED
    exits_by_horizon = outcome.time <= horizon * (1 + TIME_TOLERANCE)
    exits_before = outcome.time < horizon * (1 - TIME_TOLERANCE)
    cut_off_rows = _find_cut_off_rows(outcome.time, horizon, sample.day_length, is_censored & exits_before)
    exits_before[cut_off_rows] = False
    exits_early = exits_by_horizon if options.at_horizon == "unknown" else exits_before
    is_case, has_competing = (
        (outcome.status == code) & exits_by_horizon for code in (EVENT, COMPETING_EVENT)
    )
    return HorizonStatus(
        sample, options, is_case, has_competing, is_censored & exits_early, exits_early, cut_off_rows
    )


def find_late_entries(entry: FloatArray, horizon: float) -> BoolArray:
    """Mask the subjects whose `entry` is not before `horizon`, and who so say nothing of the risk by then."""
    return entry >= horizon * (1 - TIME_TOLERANCE)


def compute_calendar_tolerance(horizon: float, day_length: float | None) -> float:
    """Return how far from `horizon` an extract may stop: 0.1% of it, or `day_length` if that is more."""
    return max(CALENDAR_TOLERANCE * horizon, day_length or 0) + TIME_TOLERANCE * horizon


def _find_cut_off_rows(
    time: FloatArray, horizon: float, day_length: float | None, is_censored: BoolArray
) -> IntArray:
    tolerance = compute_calendar_tolerance(horizon, day_length)
    if time.max(initial=0) > horizon + tolerance:  # the extract was not cut at this horizon
        return np.empty(0, np.intp)
    return np.flatnonzero(is_censored & (time >= horizon - tolerance))
