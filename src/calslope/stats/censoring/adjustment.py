"""The interface of a censoring adjustment."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import RiskSets

# Maps u, a statistic's gradient in the log weights, to Σⱼ uⱼ · ∂log wⱼ/∂vᵢ for each sampling weight vᵢ.
type VectorJacobianProduct = Callable[[FloatArray], FloatArray]
# Maps a replicate's sampling weights, some of them 0, to the weights of the refitted adjustment.
type Refit = Callable[[FloatArray], CensoringWeights]


@dataclass(frozen=True)
class CensoringAdjustment(ABC):
    """A fitted adjustment. Its fields are one-dimensional arrays, so that it can be stored as Parquet."""

    @classmethod
    @abstractmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        """Fit the adjustment to `status`, or raise NotEstimable."""

    @abstractmethod
    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        """Return the weights of the subjects of `status`, without their sampling weights."""

    @abstractmethod
    def build_vector_jacobian_product(self, status: HorizonStatus) -> VectorJacobianProduct | None:
        """Differentiate the weights of `status`. Return None if no weight depends on another subject."""

    @abstractmethod
    def build_refit(self, status: HorizonStatus) -> Refit:
        """Prepare to refit the adjustment to bootstrap replicates of `status`."""

    def build_entry_product(self, status: HorizonStatus) -> VectorJacobianProduct | None:
        """Differentiate the entry weights of `status`, if there are any."""
        return None

    def compute_leverage(self, status: HorizonStatus) -> FloatArray | None:
        """Return the leverage of each subject of `status` on their own weight; None if it is negligible."""
        return None

    def get_diagnostics(self) -> dict[str, float]:
        """Return values for the `analyses` table, by column."""
        return {}

    def to_arrays(self) -> ArrayDict:
        """Return the fields by name."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: a.astype(np.int32) if a.dtype.kind == "i" else a for name, a in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> Self:
        """Restore an adjustment from the `arrays` of `to_arrays`."""
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class CensoringTimeModel(CensoringAdjustment):
    """An adjustment that models the time of censoring. `slot` and `offsets` are those of its RiskSets."""

    slot: IntArray
    offsets: IntArray

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.slot, self.offsets)
