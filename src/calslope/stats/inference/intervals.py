"""An estimate with its uncertainty, and confidence intervals."""

from dataclasses import dataclass, field, replace
from math import inf, nan

import numpy as np
from scipy.special import ndtri, stdtrit

from calslope.common.arrays import FloatArray
from calslope.common.reasons import Reason
from calslope.stats.measures.scale import Scale


@dataclass(frozen=True)
class Estimate:
    """An `estimate` with its `se` and interval. NaN is undefined, and `reason` says why."""

    estimate: float = nan
    se: float = nan
    lower: float = nan
    upper: float = nan
    reason: Reason | None = None
    # Each subject's derivative times their sampling weight, not yet summed within clusters.
    influence: FloatArray | None = field(default=None, repr=False, compare=False)
    corrected_se: float = nan  # after the small-sample correction; the interval is built from it
    df: float = inf

    @property
    def note(self) -> str:
        return self.reason.description if self.reason else ""

    def with_interval(self, level: float, scale: Scale = Scale.IDENTITY) -> Estimate:
        """Return this estimate with its Wald interval at the confidence `level`, built on `scale`."""
        lower, upper = compute_wald_interval(self.estimate, self.corrected_se, self.df, level, scale)
        return replace(self, lower=lower, upper=upper)

    def to_scale(self, scale: Scale) -> Estimate:
        """Return this estimate on `scale` by the delta method, without its interval."""
        estimate, derivative = scale.transform_estimate(self.estimate, 1.0)
        influence = None if self.influence is None else self.influence * derivative
        se, corrected_se = self.se * derivative, self.corrected_se * derivative
        return Estimate(estimate, se, influence=influence, corrected_se=corrected_se, df=self.df)


def compute_critical_value(df: float, level: float) -> float:
    """Return the two-sided quantile for `level` of t(`df`), which is the normal for a `df` of inf."""
    return float(ndtri((1 + level) / 2) if df == inf else stdtrit(df, (1 + level) / 2))


def compute_wald_interval(
    estimate: float, se: float, df: float, level: float, scale: Scale = Scale.IDENTITY
) -> tuple[float, float]:
    """Return `estimate` ± t(`df`, `level`) · `se`, built on `scale` and transformed back."""
    centre, scaled_se = scale.transform_estimate(estimate, se)
    half_width = compute_critical_value(df, level) * scaled_se
    return scale.invert_transform(centre - half_width), scale.invert_transform(centre + half_width)


def compute_percentile_interval(replicates: FloatArray, level: float) -> tuple[float, float]:
    """Return the central `level` of the `replicates` that did not fail."""
    replicates = replicates[np.isfinite(replicates)]
    if len(replicates) < 2:
        return nan, nan
    lower, upper = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2])
    return float(lower), float(upper)


def compute_distance_interval(estimate: float, replicates: FloatArray, level: float) -> tuple[float, float]:
    """Return the interval at `level` of a distance, whose `replicates` are biased upwards and never 0.

    Noise adds to a squared distance, once in `estimate` and again in each replicate. So the upper percentile,
    reflected about the estimate on that scale, replaces the lower percentile if it is less.
    """
    lower, upper = compute_percentile_interval(replicates, level)
    return float(np.minimum(lower, np.sqrt(np.maximum(2 * estimate**2 - upper**2, 0)))), upper
