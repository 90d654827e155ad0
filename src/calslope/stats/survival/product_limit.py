"""The product-limit estimator: Kaplan–Meier survival and Aalen–Johansen cumulative incidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.numeric.reductions import divide_or_zero
from calslope.stats.survival.risk_sets import RiskSets


@dataclass(frozen=True)
class ProductLimit:
    """At each step of `risk_sets`, the total weight of the `failures` d and of the `survivors` s."""

    risk_sets: RiskSets
    failures: FloatArray
    survivors: FloatArray

    @classmethod
    def from_weights(cls, risk_sets: RiskSets, weight: FloatArray | None) -> Self:
        """Tabulate `risk_sets` with a `weight` for each subject."""
        survivors, failures = risk_sets.sum_survivors(weight)
        return cls(risk_sets, failures.copy(), survivors)

    @property
    def at_risk(self) -> FloatArray:
        """d + s."""
        return self.failures + self.survivors

    @property
    def failure_odds(self) -> FloatArray:
        """d / s."""
        return divide_or_zero(self.failures, self.survivors)

    def compute_survival(self) -> FloatArray:
        """Return S(t−) = Π (1 − d / (d + s)) over the steps before each step."""
        hazard = divide_or_zero(self.failures, self.at_risk)
        return self.risk_sets.accumulate_earlier(1 - hazard, np.multiply)

    def compute_inverse_survival(self) -> FloatArray:
        """Return 1 / S(t−) = Π (1 + d / s). It stays finite after the last survivor."""
        return self.risk_sets.accumulate_earlier(1 + self.failure_odds, np.multiply)

    def compute_incidence_increments(self, cause_weight: FloatArray) -> FloatArray:
        """Return S(t−) · dₖ / (d + s), where dₖ sums `cause_weight`, which is 0 for other causes."""
        cause_failures = self.risk_sets.sum_by_step(cause_weight)[1]
        return self.compute_survival() * divide_or_zero(cause_failures, self.at_risk)
