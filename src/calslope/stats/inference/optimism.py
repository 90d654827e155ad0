"""The optimism of an estimate over replicates, and the corrected estimate with its interval."""

from dataclasses import dataclass, replace
from math import nan, sqrt
from typing import Self

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate
from calslope.stats.measures.scale import Scale

MAX_UNREMARKED_FAILURE_RATE = 0.05
_MAX_FAILURE_RATE = 0.5
_ROUND_OFF = 1e-12


@dataclass(frozen=True)
class Optimism:
    """The `mean` and `sd` of the optimism in `count` replicates, of which `failed_count` have none."""

    mean: float
    sd: float
    count: int
    failed_count: int

    @classmethod
    def from_replicates(cls, replicates: FloatArray) -> Self:
        """Summarise `replicates`, in which a failure is NaN. If over half failed, there is no mean."""
        values = replicates[np.isfinite(replicates)]
        count, failed_count = len(replicates), len(replicates) - len(values)
        if failed_count > _MAX_FAILURE_RATE * count:
            return cls(nan, nan, count, failed_count)
        return cls(
            float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else nan, count, failed_count
        )

    @property
    def monte_carlo_se(self) -> float:
        """`sd` / √(successful replicates)."""
        return self.sd / sqrt(max(self.count - self.failed_count, 1))


def correct_estimate(apparent: Estimate, optimism: Optimism, scale: Scale) -> Estimate:
    """Return `apparent` − `optimism`, with the apparent interval moved to it on `scale`.

    The interval and `se` are multiplied by √(max(se², sd²) + Monte Carlo se²) / se, because a replicate's
    optimism has the distribution of the apparent estimate's error as a measure of true performance.
    """
    value = apparent.estimate - optimism.mean
    if np.isnan(value):
        return Estimate(reason=Reason.FAILED_REPLICATES)
    if not scale.contains_value(value):
        return Estimate(reason=Reason.CORRECTED_OUT_OF_RANGE)
    is_remarked = optimism.failed_count > MAX_UNREMARKED_FAILURE_RATE * optimism.count
    reason, factor = Reason.SOME_FAILED_REPLICATES if is_remarked else apparent.reason, 1.0
    if apparent.se < _ROUND_OFF < abs(optimism.mean) and not apparent.upper - apparent.lower > _ROUND_OFF:
        return Estimate(value, reason=Reason.NO_STANDARD_ERROR)  # a moved point would show false certainty
    if apparent.se > _ROUND_OFF and optimism.sd > 0:
        factor = float(np.hypot(max(apparent.se, optimism.sd), optimism.monte_carlo_se)) / apparent.se
    (old_centre, old_slope), (centre, slope) = (
        scale.transform_estimate(x, 1) for x in (apparent.estimate, value)
    )

    def move_limit(limit: float) -> float:
        distance = scale.transform_estimate(limit, 1)[0] - old_centre
        if np.isnan(distance) and not np.isnan(centre):  # a percentile at the end of the range stays there
            return limit
        return scale.invert_transform(centre + distance * factor * slope / old_slope)

    return replace(
        apparent,
        estimate=value,
        se=apparent.se * factor,
        corrected_se=apparent.corrected_se * factor,
        lower=move_limit(apparent.lower),
        upper=move_limit(apparent.upper),
        reason=reason,
    )
