"""Weights for delayed entry and censoring together, from product-limit curves within strata of risk.

With S the curve for any event and Y the number at risk, a subject who enters at L has the entry weight
u = 1 / S(L), and N = Σu. An event at t has w = N · S(t−) / Y(t). Those event-free at τ share N · S(τ).
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.adjustment import CensoringTimeModel, Refit, VectorJacobianProduct
from calslope.stats.censoring.strata import RiskStrata, assign_risk_strata, choose_stratum_count
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.numeric.reductions import apply_weight, divide_or_zero
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.product_limit import ProductLimit
from calslope.stats.survival.risk_sets import RiskSets, build_event_risk_sets

_EARLY_FRACTION = 0.02  # of the horizon, by which two subjects of a stratum must have entered


@dataclass(frozen=True)
class DelayedEntryWeights(CensoringTimeModel):
    """The risk sets of all events, with each subject's `entry_step`."""

    entry_step: IntArray
    stratum_counts: IntArray  # requested in the largest censoring group, and in all before merging

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.slot, self.offsets, self.entry_step)

    @classmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        strata, groups = assign_risk_strata(status), status.censoring_group
        status.check_positivity(groups)
        sets = _build_merged_risk_sets(status, strata, None)
        largest_group = len(status.sample) if groups is None else int(np.bincount(groups).max())
        counts = np.array(
            [choose_stratum_count(largest_group, status.options.risk_strata), strata.offsets[-1]]
        )
        assert sets.entry_step is not None
        return cls(sets.slot, sets.offsets, sets.entry_step, counts)

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        return _EntryCurves(status, self.risk_sets, status.sample.sampling_weight).weights

    def build_vector_jacobian_product(self, status: HorizonStatus) -> VectorJacobianProduct:
        return _EntryCurves(status, self.risk_sets, status.sample.sampling_weight).multiply_gradient

    def build_entry_product(self, status: HorizonStatus) -> VectorJacobianProduct:
        return _EntryCurves(status, self.risk_sets, status.sample.sampling_weight).multiply_entry_gradient

    def compute_leverage(self, status: HorizonStatus) -> FloatArray:
        return _EntryCurves(status, self.risk_sets, status.sample.sampling_weight).compute_leverage()

    def build_refit(self, status: HorizonStatus) -> Refit:
        build_sets = partial(_build_merged_risk_sets, status, assign_risk_strata(status))
        return lambda weight: _EntryCurves(status, build_sets(weight > 0), weight).weights

    def get_diagnostics(self) -> dict[str, float]:
        (requested, before_merging), remaining = self.stratum_counts.tolist(), len(self.offsets) - 1
        return {"strata": remaining, "merged": before_merging - remaining, "risk_strata": requested}


class _EntryCurves:
    """The weights of `status` on the risk `sets` of all events, under the sampling `weight`."""

    def __init__(self, status: HorizonStatus, sets: RiskSets, weight: FloatArray | None) -> None:
        assert sets.entry_step is not None
        self.sets, self.entry_step, self.weight = sets, sets.entry_step, weight
        self.curve, self.is_event_free = (
            ProductLimit.from_weights(sets, weight),
            ~(status.is_censored | (sets.slot & 1).astype(bool)),
        )
        survival, self.stratum = self.curve.compute_survival(), sets.step_stratum.take(self.entry_step)
        self.entry_weight = divide_or_zero(1, survival).take(self.entry_step)
        self.size = np.bincount(self.stratum, apply_weight(self.entry_weight, weight), len(sets.offsets) - 1)
        # The event-free are in a stratum's last step, where they take the role of its risk set.
        event_free_total = sets.sum_by_step(apply_weight(1.0 * self.is_event_free, weight))[0]
        self.inverse_at_risk, self.inverse_event_free = (
            divide_or_zero(1, self.curve.at_risk),
            divide_or_zero(1, event_free_total),
        )
        self.remaining = self.size.take(sets.step_stratum) * survival

    @property
    def weights(self) -> CensoringWeights:
        weight = self.sets.map_to_subjects(
            self.remaining * self.inverse_event_free, self.remaining * self.inverse_at_risk
        )
        weight *= self.is_event_free | (self.sets.slot & 1).astype(bool)
        return CensoringWeights(weight, entry_weight=self.entry_weight)

    def multiply_gradient(self, gradient: FloatArray) -> FloatArray:
        """Propagate a `gradient` in log w = log N + log S − log Y."""
        sets, (event_free, events) = self.sets, self.sets.sum_by_step(gradient)
        size_gradient = divide_or_zero(np.bincount(self.stratum, gradient, len(self.size)), self.size).take(
            self.stratum
        )
        size_gradient *= self.entry_weight
        entries = self._sum_later_entries(apply_weight(size_gradient, self.weight))
        product = self._propagate_survival(sets.sum_later(event_free + events) - entries, events)
        product -= self.is_event_free * sets.map_to_subjects(event_free * self.inverse_event_free, 0)
        return product + size_gradient

    def multiply_entry_gradient(self, gradient: FloatArray) -> FloatArray:
        """Propagate a `gradient` in log u = −log S(L)."""
        return self._propagate_survival(-self._sum_later_entries(gradient), 0)

    def compute_leverage(self) -> FloatArray:
        """Return the part of a subject's weight that stands for others, over the size of their risk set."""
        leverage = self.sets.map_to_subjects(self.inverse_event_free, self.inverse_at_risk)
        return apply_weight(
            leverage * np.maximum(1 - divide_or_zero(1, self.weights.weight), 0), self.weight
        ) * (self.weights.weight > 0)

    def _sum_later_entries(self, values: FloatArray) -> FloatArray:
        return self.sets.sum_later(np.bincount(self.entry_step, values, self.sets.offsets[-1]))

    def _propagate_survival(
        self, factor_gradient: FloatArray, event_gradient: FloatArray | float
    ) -> FloatArray:
        """Differentiate Σ `factor_gradient` · log(1 − d/Y) − `event_gradient` · log Y over the steps."""
        on_failure = -(factor_gradient + event_gradient) * self.inverse_at_risk
        earlier = self.sets.accumulate_earlier(
            on_failure + divide_or_zero(factor_gradient, self.curve.survivors)
        )
        return self.sets.map_to_subjects(earlier, earlier + on_failure) - earlier.take(self.entry_step)


def _build_merged_risk_sets(
    status: HorizonStatus, strata: RiskStrata, is_sampled: BoolArray | None
) -> RiskSets:
    """Merge the unsupported `strata`, as judged on the subjects with `is_sampled`, or raise NotEstimable."""
    order, is_event = np.argsort(strata.stratum, kind="stable"), status.is_case | status.has_competing_event
    order = order if is_sampled is None else order[is_sampled[order]]
    edges = strata.stratum[order].searchsorted(np.arange(strata.offsets[-1] + 1))
    is_start = np.ones(strata.offsets[-1], bool)
    for first, stop in pairwise(strata.offsets.tolist()):
        starts = [stop]
        for stratum in reversed(range(first, stop)):
            if not _find_defect(status, is_event, order[edges[stratum] : edges[starts[-1]]]):
                starts.append(stratum)
        # The lowest strata, if unsupported, merge upwards until their union is supported.
        while starts[-1] != first:
            if not (defect := _find_defect(status, is_event, order[edges[first] : edges[starts[-1]]])):
                starts.append(first)
            elif starts.pop() == stop:
                raise NotEstimable(defect)
        is_start[first:stop] = np.isin(np.arange(first, stop), starts)
    return build_event_risk_sets(status, is_event, (is_start.cumsum() - 1).take(strata.stratum))


def _find_defect(status: HorizonStatus, is_event: BoolArray, rows: IntArray) -> Reason | None:
    """Return why the subjects in `rows` cannot estimate a curve from 0 to the horizon, if they cannot."""
    assert status.entry is not None and status.sample.horizon is not None
    entry, is_event = np.sort(status.entry[rows]), is_event[rows]
    is_delayed = bool(len(rows)) and entry[-1] > 0
    if is_delayed and entry.searchsorted(_EARLY_FRACTION * status.sample.horizon, "right") < 2:
        return Reason.NO_EARLY_ENTRY
    if (is_delayed or status.is_censored[rows].any()) and status.exits_early[rows].all():
        return Reason.NO_FOLLOW_UP
    if not is_delayed:
        return None
    time = status.truncate_times(rows)
    event_times, censoring_times = np.sort(time[is_event]), np.sort(time[~is_event])
    event_times = event_times[event_times <= entry[-1]]  # a later one affects nobody's entry weight
    entered = np.maximum(entry.searchsorted(event_times), entry.searchsorted(0, "right"))
    survivors = (
        entered - censoring_times.searchsorted(event_times) - event_times.searchsorted(event_times, "right")
    )
    return Reason.SPARSE_RISK_SET if (survivors < 1).any() else None
