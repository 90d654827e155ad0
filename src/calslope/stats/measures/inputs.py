"""What a measure is computed from: predictions p, responses y, censoring weights w and sampling weights v."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.links import to_logit
from calslope.stats.numeric.reductions import apply_weight, compute_mean
from calslope.stats.survival.horizon import HorizonStatus


class Cached:
    """An object whose `cache` holds the results of `memoize` functions."""

    def __init__(self) -> None:
        self.cache: dict[object, Any] = {}


def memoize[C: Cached, T](compute: Callable[[C], T]) -> Callable[[C], T]:
    """Cache the result of `compute`, or its NotEstimable, in its argument, for other measures to reuse."""

    @wraps(compute)
    def get_cached(owner: C) -> T:
        if compute not in owner.cache:
            try:
                owner.cache[compute] = compute(owner)
            except NotEstimable as error:
                owner.cache[compute] = error.reason  # the exception's traceback would retain large arrays
        result: T = owner.cache[compute]
        if isinstance(result, Reason):
            raise NotEstimable(result)
        return result

    return get_cached


class SortedPredictions(Cached):
    """The subjects of `status`, of whom `is_observed` have a known outcome. Replicates share this cache."""

    def __init__(self, status: HorizonStatus, is_observed: BoolArray) -> None:
        super().__init__()
        self.status, self.is_observed = status, is_observed
        self.prediction, self.is_case = status.sample.prediction, status.is_case

    @cached_property
    def logit(self) -> FloatArray:
        return to_logit(self.prediction)

    def find_first_positive(self, thresholds: FloatArray | float) -> IntArray:
        """Return the index of the first subject whose risk is at or above each of `thresholds`."""
        return find_first_positive(self.prediction, thresholds)


class MeasureInput(Cached):
    """`subjects` with their censoring `weights` and `sampling_weight`. A replicate has an `original`."""

    def __init__(
        self,
        subjects: SortedPredictions,
        weights: CensoringWeights,
        sampling_weight: FloatArray | None,
        original: MeasureInput | None = None,
    ) -> None:
        super().__init__()
        self.subjects, self.weight, self.sampling_weight = subjects, weights.weight, sampling_weight
        self.prediction, self.original = subjects.prediction, original  # whose fits are the starting values
        self.is_approximate = False  # whether fits may stop at an error of 1e-6, as in a resample
        self.is_augmented = weights.response is not None
        self.response = subjects.status.response if weights.response is None else weights.response
        self.combined_weight = apply_weight(
            np.ones(len(self.weight)) if self.is_augmented else self.weight, sampling_weight
        )
        # v·u, the weight in a mean over all subjects.
        self.cohort_weight = (
            sampling_weight
            if weights.entry_weight is None
            else apply_weight(weights.entry_weight, sampling_weight)
        )

    @classmethod
    def from_status(cls, status: HorizonStatus, weights: CensoringWeights) -> MeasureInput:
        """Return the input of the sample of `status` itself, under its censoring `weights`."""
        return cls(SortedPredictions(status, weights.weight > 0), weights, status.sample.sampling_weight)

    @cached_property
    def total_weight(self) -> float:
        """Σ v·w."""
        total = float(self.combined_weight.sum())
        if not total:
            raise NotEstimable(Reason.NO_KNOWN_OUTCOMES)
        return total

    @cached_property
    def case_weight(self) -> FloatArray:
        """v·w·y."""
        return self.combined_weight * self.response

    @property
    def control_weight(self) -> FloatArray:
        """v·w·(1 − y)."""
        return self.combined_weight - self.case_weight

    @cached_property
    def extreme_rows(self) -> tuple[int, int, int, int]:
        """The first and last case, and the first and last control, among subjects with any weight."""
        has_weight, is_case = self.combined_weight > 0, self.subjects.is_case
        if self.is_augmented:
            has_weight &= self.subjects.is_observed
        cases = _find_first_and_last(has_weight & is_case, Reason.NO_EVENTS)
        return (*cases, *_find_first_and_last(has_weight > is_case, Reason.NO_EVENT_FREE))

    def check_both_outcomes(self) -> None:
        """Raise NotEstimable unless there are cases and controls."""
        _ = self.extreme_rows

    def clear_cache(self) -> None:
        """Free the cached fits, which are many times the size of the sample."""
        self.cache.clear()
        self.subjects.cache.clear()

    def compute_cohort_mean(self, values: FloatArray) -> Statistic:
        """Return Σ v·u·`values` / Σ v·u over all subjects, the censored included."""
        weight = self.cohort_weight
        mean, total = compute_mean(values, weight), len(values) if weight is None else weight.sum()
        return Statistic(mean, entry_gradient=lambda: apply_weight((values - mean) * (1 / total), weight))

    def compute_mean(self, values: FloatArray) -> Statistic:
        """Return Σ v·w·`values` / Σ v·w."""
        weight, total = self.combined_weight, self.total_weight  # a cached closure must not refer to self
        mean = float(weight @ values) / total

        def compute_gradient() -> FloatArray:
            gradient = values - mean
            gradient *= weight
            gradient *= 1 / total
            return gradient

        return Statistic(mean, weight_gradient=compute_gradient)


def find_first_positive(sorted_risk: FloatArray, thresholds: FloatArray | float) -> IntArray:
    """Return the index of the first of `sorted_risk` at or above each of `thresholds`.

    A risk that falls short by round-off alone, as 0.7 or 1 − 0.99 does in single precision, is at it.
    """
    tolerance = np.minimum(1e-7, 1e-5 * np.abs(thresholds))
    return np.asarray(sorted_risk.searchsorted(thresholds - tolerance))


def _find_first_and_last(mask: BoolArray, if_empty: Reason) -> tuple[int, int]:
    flags = mask.tobytes()
    if b"\1" not in flags:
        raise NotEstimable(if_empty)
    return flags.find(1), flags.rfind(1)
