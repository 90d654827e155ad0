"""Inverse probability of censoring weights from Kaplan–Meier curves within strata of predicted risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.censoring.adjustment import CensoringTimeModel, Refit, VectorJacobianProduct
from calslope.stats.censoring.strata import RiskStrata, assign_risk_strata, choose_stratum_count, merge_strata
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.numeric.reductions import apply_weight, divide_or_zero
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.product_limit import ProductLimit
from calslope.stats.survival.risk_sets import RiskSets, build_censoring_risk_sets


@dataclass(frozen=True)
class KaplanMeierWeights(CensoringTimeModel):
    """w = 1/G = Π (1 + `censored` / `survivors`) over the censoring times that a subject outlasts."""

    CAN_MERGE_RUNS: ClassVar[bool] = True

    censored: FloatArray  # at each step
    survivors: FloatArray
    stratum_counts: IntArray  # requested in the largest censoring group, and in all before merging

    @cached_property
    def product_limit(self) -> ProductLimit:
        return ProductLimit(self.risk_sets, self.censored, self.survivors)

    @classmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        groups, strata = status.censoring_group, assign_risk_strata(status)
        status.check_positivity(groups)
        risk_sets = cls._build_risk_sets(status, strata, None)
        has_follow_up = np.zeros(strata.offsets[-1], dtype=bool)
        has_follow_up[strata.stratum.compress(~status.exits_early)] = True
        merged = merge_strata(strata.offsets, np.diff(risk_sets.offsets) > 1, has_follow_up)
        if merged[-1] + 1 < len(merged):
            risk_sets = cls._build_risk_sets(status, strata, merged)
        largest_group = len(status.sample) if groups is None else int(np.bincount(groups).max())
        counts = np.array([choose_stratum_count(largest_group, status.options.risk_strata), len(merged)])
        curve = ProductLimit.from_weights(risk_sets, status.sample.sampling_weight)
        return cls(risk_sets.slot, risk_sets.offsets, curve.failures, curve.survivors, counts)

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        return CensoringWeights(
            self._compute_from_curve(status, self.product_limit, status.sample.sampling_weight)
        )

    def build_vector_jacobian_product(self, status: HorizonStatus) -> VectorJacobianProduct:
        risk_sets, negative_odds = self.risk_sets, -self.product_limit.failure_odds
        inverse_at_risk = divide_or_zero(1, self.product_limit.at_risk)

        def multiply_gradient(gradient: FloatArray) -> FloatArray:
            # A censored subject raises the survivors' weights; each survivor dilutes that increase.
            on_censoring = risk_sets.sum_later(risk_sets.sum_by_step(gradient)[0])
            on_censoring *= inverse_at_risk
            on_survival = risk_sets.accumulate_earlier(on_censoring * negative_odds)
            on_censoring += on_survival
            return risk_sets.map_to_subjects(on_survival, on_censoring)

        return multiply_gradient

    def compute_leverage(self, status: HorizonStatus) -> FloatArray:
        """Return each subject's fraction of the survivors, averaged over the increments of their weight."""
        weight = self.product_limit.compute_inverse_survival()
        increments = divide_or_zero(weight * self.product_limit.failure_odds, self.survivors)
        fraction = self.risk_sets.accumulate_earlier(increments) / weight
        return apply_weight(self.risk_sets.map_to_subjects(fraction, 0), status.sample.sampling_weight)

    def build_refit(self, status: HorizonStatus) -> Refit:
        strata = assign_risk_strata(status)
        unmerged = self._build_risk_sets(status, strata, None)
        followed_rows = np.flatnonzero(~status.exits_early)
        followed_stratum = strata.stratum[followed_rows]

        def refit_weights(weight: FloatArray) -> CensoringWeights:
            curve = ProductLimit.from_weights(unmerged, weight)
            has_follow_up = np.bincount(followed_stratum, weight.take(followed_rows), strata.offsets[-1]) > 0
            if not has_follow_up.all():
                status.check_positivity(status.censoring_group, weight)
                has_censoring = np.add.reduceat(curve.failures, unmerged.offsets[:-1]) > 0
                merged = merge_strata(strata.offsets, has_censoring, has_follow_up)
                curve = ProductLimit.from_weights(self._build_risk_sets(status, strata, merged), weight)
            return CensoringWeights(self._compute_from_curve(status, curve, weight))

        return refit_weights

    def get_diagnostics(self) -> dict[str, float]:
        (requested, before_merging), remaining = self.stratum_counts.tolist(), len(self.offsets) - 1
        return {"strata": remaining, "merged": before_merging - remaining, "risk_strata": requested}

    @classmethod
    def _build_risk_sets(cls, status: HorizonStatus, strata: RiskStrata, merged: IntArray | None) -> RiskSets:
        stratum = strata.stratum if merged is None else merged.take(strata.stratum)
        return build_censoring_risk_sets(
            status, stratum if strata.offsets[-1] > 1 else None, cls.CAN_MERGE_RUNS
        )

    @staticmethod
    def _compute_from_curve(
        status: HorizonStatus, curve: ProductLimit, weight: FloatArray | None
    ) -> FloatArray:
        return curve.risk_sets.map_to_subjects(curve.compute_inverse_survival(), 0)
