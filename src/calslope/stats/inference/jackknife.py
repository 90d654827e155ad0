"""The infinitesimal jackknife: a measure's gradient, propagated through the censoring model."""

from weakref import WeakKeyDictionary

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.adjustment import VectorJacobianProduct
from calslope.stats.inference.intervals import Estimate, compute_critical_value
from calslope.stats.inference.joint import compute_wald_test
from calslope.stats.inference.variance import Covariance, SandwichVariance
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.statistic import Statistic, WaldTest
from calslope.stats.numeric.reductions import apply_weight

_MAX_POINTWISE_SUBJECTS = 10_000  # with more, a df for each point of a band is slow and changes little


def _uses_weights(statistic: Statistic) -> bool:
    return not (statistic.influence or statistic.entry_gradient)


class InfinitesimalJackknife:
    """Intervals at `level` by `variance`.

    `weight_product` and `entry_product` differentiate the censoring weights and the entry weights, if any.
    """

    def __init__(
        self,
        level: float,
        variance: SandwichVariance,
        weight_product: VectorJacobianProduct | None = None,
        entry_product: VectorJacobianProduct | None = None,
    ) -> None:
        self.level, self.variance = level, variance
        self.weight_product, self.entry_product = weight_product, entry_product
        self._influences: WeakKeyDictionary[Statistic, FloatArray] = WeakKeyDictionary()

    def compute_influence(self, statistic: Statistic) -> FloatArray:
        """Return ∂`statistic`/∂log v for each subject's sampling weight v."""
        if statistic not in self._influences:
            self._influences[statistic] = self._differentiate_statistic(statistic)
        return self._influences[statistic]

    def compute_covariance(self, *statistics: Statistic) -> Covariance:
        """Return the joint covariance of `statistics`."""
        influences = [self.compute_influence(statistic) for statistic in statistics]
        return self.variance.compute_covariance(influences, _uses_weights(statistics[0]))

    def build_estimate(self, statistic: Statistic | WaldTest, scale: Scale = Scale.IDENTITY) -> Estimate:
        """Return `statistic` with its standard error and its interval on `scale`, or a test's p-value."""
        if isinstance(statistic, WaldTest):
            return Estimate(self._compute_p_value(statistic))
        if not statistic.is_differentiable:
            return Estimate(statistic.value)
        covariance, is_in_range = self.compute_covariance(statistic), scale.contains_value(statistic.value)
        return Estimate(
            statistic.value,
            se=covariance.plain.item() ** 0.5,
            reason=None if is_in_range else Reason.OUT_OF_RANGE,
            influence=self.compute_influence(statistic),
            corrected_se=covariance.corrected.item() ** 0.5,
            df=covariance.df,
        ).with_interval(self.level, scale if is_in_range else Scale.IDENTITY)

    def compute_band(
        self, statistics: tuple[Statistic, ...], contrasts: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the value, standard error and half-width of `statistics` @ each column of `contrasts`."""
        covariance = self.compute_covariance(*statistics)
        se, corrected_se = (
            np.sqrt(np.maximum((matrix @ contrasts * contrasts).sum(axis=0), 0))
            for matrix in (covariance.plain, covariance.corrected)
        )
        values = np.array([statistic.value for statistic in statistics]) @ contrasts
        return values, se, corrected_se * self._compute_critical_values(statistics, contrasts, covariance.df)

    def _compute_critical_values(
        self, statistics: tuple[Statistic, ...], contrasts: FloatArray, min_df: float
    ) -> FloatArray | float:
        """Give each contrast its own df, since the `min_df` of all `statistics` is conservative."""
        if len(self.compute_influence(statistics[0])) > _MAX_POINTWISE_SUBJECTS:
            return compute_critical_value(min_df, self.level)
        influences = np.array([self.compute_influence(statistic) for statistic in statistics])
        dfs = (
            self.variance.compute_covariance([contrast @ influences], _uses_weights(statistics[0])).df
            for contrast in contrasts.T
        )
        return np.array([compute_critical_value(df, self.level) for df in dfs])

    def compute_dominance(self, estimate: Estimate) -> float:
        """Return the largest influence of one independent unit on `estimate`, in standard errors."""
        assert estimate.influence is not None
        influence = self.variance.sum_by_unit(estimate.influence)
        return float(max(influence.max(), -influence.min()) / estimate.se)

    def _differentiate_statistic(self, statistic: Statistic) -> FloatArray:
        if statistic.influence:
            return statistic.influence()
        if compute_gradient := statistic.weight_gradient or statistic.entry_gradient:
            influence = compute_gradient()
            if multiply := self.weight_product if statistic.weight_gradient else self.entry_product:
                influence += apply_weight(multiply(influence), self.variance.sampling_weight)
            return influence
        total, *others = (
            derivative * self.compute_influence(part) for derivative, part in statistic.partials
        )
        for other in others:
            total += other
        return total

    def _compute_p_value(self, test: WaldTest) -> float:
        covariance, contrasts = self.compute_covariance(*test.statistics), test.contrasts
        deviation = (
            contrasts @ np.array([statistic.value for statistic in test.statistics]) - test.null_values
        )
        _, rank, p_value = compute_wald_test(
            deviation,
            contrasts @ covariance.corrected @ contrasts.T,
            covariance.df,
            self.variance.cluster_count,
        )
        if rank < len(contrasts) or np.isnan(p_value):
            raise NotEstimable(Reason.NO_VARIANCE)
        return p_value
