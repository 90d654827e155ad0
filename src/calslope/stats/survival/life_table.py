"""Counts and product-limit curves over all of follow-up, for describing a cohort."""

from functools import cached_property

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.outcomes import CENSORED, COMPETING_EVENT, EVENT, SurvivalOutcome
from calslope.stats.survival.product_limit import ProductLimit
from calslope.stats.survival.risk_sets import build_risk_sets


class LifeTable:
    """The curves of `outcome` under `weight`; counts are unweighted. Events precede tied censorings."""

    def __init__(self, outcome: SurvivalOutcome, weight: FloatArray | None = None) -> None:
        self.time, self.status, self.entry, self.weight = outcome.time, outcome.status, outcome.entry, weight
        self._sorted_entries = (
            np.empty(0) if outcome.entry is None else np.sort(outcome.entry[outcome.entry > 0])
        )
        self._sorted_times = [
            np.sort(self.time[self.status == code]) for code in (CENSORED, EVENT, COMPETING_EVENT)
        ]

    def count_events(self, status: int, times: FloatArray) -> IntArray:
        """Return the number of exits with `status` at or before each of `times`."""
        return self._sorted_times[status].searchsorted(times, "right")

    def count_censored(self, times: FloatArray) -> IntArray:
        """Return the number of subjects censored strictly before each of `times`."""
        return self._sorted_times[CENSORED].searchsorted(times)

    def count_entered(self, times: FloatArray) -> IntArray:
        """Return the number of subjects who entered at 0 or strictly before each of `times`."""
        return len(self.time) - len(self._sorted_entries) + self._sorted_entries.searchsorted(times)

    def count_at_risk(self, times: FloatArray) -> IntArray:
        """Return the number of subjects who have entered, and exit at or after each of `times`."""
        return np.asarray(
            self.count_entered(times) - sum(exits.searchsorted(times) for exits in self._sorted_times)
        )

    def compute_incidence(self, status: int, times: FloatArray) -> FloatArray:
        """Return the Aalen–Johansen cumulative incidence of `status` at each of `times`."""
        step_times, curve = self._event_curve
        increments = curve.compute_incidence_increments(
            apply_weight(1.0 * (self.status == status), self.weight)
        )
        return np.asarray(np.append(0.0, increments.cumsum())[step_times.searchsorted(times, "right")])

    def compute_uncensored(self, times: FloatArray) -> FloatArray:
        """Return the Kaplan–Meier estimate of P(C ≥ t) for each t in `times`."""
        step_times, survival = self._censoring_curve
        return np.asarray(survival[step_times.searchsorted(times)])

    def compute_follow_up_quantile(self, probability: float) -> float:
        """Return the reverse Kaplan–Meier quantile of follow-up at `probability`; NaN if not reached."""
        step_times, survival = self._censoring_curve
        is_reached = survival[1:] <= 1 - probability + 1e-12
        return float(step_times[is_reached.argmax()]) if is_reached.any() else np.nan

    @cached_property
    def _event_curve(self) -> tuple[FloatArray, ProductLimit]:
        risk_sets = build_risk_sets(self.time, self.status != CENSORED, entry=self.entry)
        return risk_sets.get_step_times(self.time), ProductLimit.from_weights(risk_sets, self.weight)

    @cached_property
    def _censoring_curve(self) -> tuple[FloatArray, FloatArray]:
        risk_sets = build_risk_sets(self.time, self.status == CENSORED, failures_last=True, entry=self.entry)
        survival = ProductLimit.from_weights(risk_sets, self.weight).compute_survival()
        return risk_sets.get_step_times(self.time), survival
