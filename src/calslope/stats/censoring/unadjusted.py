"""Weights of 0 and 1, which depend on no other subject."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calslope.stats.censoring.adjustment import CensoringAdjustment, Refit
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.survival.horizon import HorizonStatus


@dataclass(frozen=True)
class CompleteCase(CensoringAdjustment):
    """Censored subjects have weight 0, and the rest 1. Outcomes without censoring use this too."""

    @classmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        status.check_positivity()
        return cls()

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        return CensoringWeights((~status.is_censored).astype(np.float64))

    def build_vector_jacobian_product(self, status: HorizonStatus) -> None:
        return None

    def build_refit(self, status: HorizonStatus) -> Refit:
        weights = self.compute_weights(status)
        return lambda _: weights


@dataclass(frozen=True)
class CensoredAsEventFree(CompleteCase):
    """Censored subjects count as controls."""

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        return CensoringWeights(np.ones(len(status.sample)))
