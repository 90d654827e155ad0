"""The doubly robust estimator: censoring weights, augmented by a model of the outcome.

With G(u) = P(C > u) and Q(u) = P(case | event-free after u), a subject's outcome becomes

    y* = (y / G(X−) if it is known, else Q(X) / G(X)) − Σ Q(u) · (1/G(u) − 1/G(u−)),

summed over the censoring times u before the horizon at which they are at risk.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.stats.censoring.adjustment import CensoringAdjustment, Refit
from calslope.stats.censoring.kaplan_meier import KaplanMeierWeights
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.censoring.working_models import WorkingDesign
from calslope.stats.numeric.reductions import divide_or_zero, iter_blocks
from calslope.stats.numeric.sorting import find_run_starts, split_into_quantile_groups
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import RiskSets, build_censoring_risk_sets, build_event_risk_sets

_MAX_INTERVALS = 32  # within each of which Q is constant


@dataclass(frozen=True)
class _UnmergedKaplanMeier(KaplanMeierWeights):
    CAN_MERGE_RUNS = False  # Q differs between consecutive censoring times


@dataclass(frozen=True)
class DoublyRobust(CensoringAdjustment):
    """The `response` y*, and the censoring `weight` behind it. Standard errors hold y* fixed."""

    response: FloatArray
    weight: FloatArray
    counts: IntArray  # the values of get_diagnostics

    @classmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        status.check_positivity(status.censoring_group)
        if not status.is_censored.any():
            return cls(status.response, np.ones(len(status.sample)), np.array([1, 0, 1, 0]))
        design, weight = WorkingDesign(status), status.sample.sampling_weight
        censoring = design.fit_model(
            build_censoring_risk_sets(status, status.censoring_group), status.is_censored, weight
        )
        sample = replace(status.sample, censoring_score=censoring.linear_predictor)
        curves = _UnmergedKaplanMeier.fit_model(replace(status, sample=sample))
        transform = _Augmentation(status, design, curves)
        simplified_count = censoring.is_simplified + transform.simplified_count
        counts = np.array([*curves.get_diagnostics().values(), simplified_count], np.intp)
        return cls(transform.compute_response(), curves.compute_weights(status).weight, counts)

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        return CensoringWeights(self.weight, response=self.response)

    def build_vector_jacobian_product(self, status: HorizonStatus) -> None:
        return None

    def build_refit(self, status: HorizonStatus) -> Refit:
        def refit_weights(weight: FloatArray) -> CensoringWeights:
            rows, (response, refitted_weight) = np.flatnonzero(weight), np.zeros((2, len(weight)))
            fit = self.fit_model(status.select_rows(rows, weight))
            response[rows], refitted_weight[rows] = fit.response, fit.weight
            return CensoringWeights(refitted_weight, response=response)

        return refit_weights

    def get_diagnostics(self) -> dict[str, float]:
        return dict(zip(("strata", "merged", "risk_strata", "simplified"), self.counts.tolist(), strict=True))


class _Augmentation:
    """Q on intervals with equal numbers of censorings, and 1/G at the end of each."""

    def __init__(self, status: HorizonStatus, design: WorkingDesign, curves: KaplanMeierWeights) -> None:
        self.status, self.time = status, status.truncate_times(np.arange(len(status.sample)))
        self.ends, self.midpoints = _choose_intervals(self.time[status.is_censored])
        sets, odds = curves.risk_sets, curves.product_limit.failure_odds
        self.stratum = sets.step_stratum.take(sets.slot >> 1)
        self.interval_weight = np.exp(
            self._sum_by_interval(sets, np.log1p(odds), self.ends).cumsum(axis=0)[:-1]
        )
        inverse_survival = curves.product_limit.compute_inverse_survival()
        self.final_weight = sets.map_to_subjects(inverse_survival, inverse_survival * (1 + odds))
        causes = [mask for mask in (status.is_case, status.has_competing_event) if mask.any()]
        self.simplified_count = 0
        self.causes = (
            [self._fit_cause(design, is_cause) for is_cause in causes] if status.is_case.any() else []
        )

    def compute_response(self) -> FloatArray:
        """Return y*, computed in blocks of subjects to bound the memory."""
        response = self.status.response * self.final_weight
        for block in iter_blocks(len(response)) if self.causes else ():
            risk, final_weight = self._compute_conditional_risk(block), self.final_weight[block]
            reached = np.minimum(self.interval_weight.take(self.stratum[block], axis=1), final_weight)
            response[block] -= np.einsum("ij,ij->j", risk, np.diff(reached, axis=0, prepend=1))
            rows = np.flatnonzero(self.status.is_censored[block])
            response[block][rows] += (
                risk[self.ends.searchsorted(self.time[block][rows]), rows] * final_weight[rows]
            )
        return response

    def _fit_cause(self, design: WorkingDesign, is_cause: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return the baseline hazard after each midpoint by censoring group, and the relative hazards."""
        sets = build_event_risk_sets(self.status, is_cause, self.status.censoring_group)
        model = design.fit_model(sets, is_cause, self.status.sample.sampling_weight)
        self.simplified_count += model.is_simplified
        return self._sum_by_interval(sets, model.hazard, self.midpoints)[1:], np.exp(model.linear_predictor)

    def _sum_by_interval(self, sets: RiskSets, values: FloatArray, ends: FloatArray) -> FloatArray:
        """Sum the steps' `values` by stratum (columns), up to each of `ends` and after the last (rows)."""
        stratum_count = len(sets.offsets) - 1
        index = ends.searchsorted(sets.get_step_times(self.time)) * stratum_count + sets.step_stratum
        return np.bincount(index, values, (len(ends) + 1) * stratum_count).reshape(-1, stratum_count)

    def _compute_conditional_risk(self, block: slice) -> FloatArray:
        """Return Q with one row for each interval, by backward recursion from the horizon."""
        groups = self.status.censoring_group
        hazards = [
            (base if groups is None else base.take(groups[block], axis=1)) * ratio[block]
            for base, ratio in self.causes
        ]
        total = hazards[0] if len(hazards) == 1 else hazards[0] + hazards[1]
        survival = np.exp(-total)
        risk = 1 - survival if len(hazards) == 1 else (1 - survival) * divide_or_zero(hazards[0], total)
        for index in reversed(range(len(risk) - 1)):
            risk[index] += survival[index] * risk[index + 1]
        return np.asarray(risk)


def _choose_intervals(censoring_times: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the last and the median censoring time of each interval. Tied times share an interval."""
    ordered = np.sort(censoring_times)
    if len(distinct := ordered[find_run_starts(ordered)]) <= _MAX_INTERVALS:
        return distinct, distinct
    sizes = split_into_quantile_groups(ordered, _MAX_INTERVALS)
    return ordered[sizes.cumsum() - 1], ordered[sizes.cumsum() - 1 - sizes // 2]
