"""From influence values to the covariance and the degrees of freedom behind an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, nan, sqrt

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.numeric.reductions import divide_or_zero, iter_blocks, multiply_rows
from calslope.stats.numeric.sorting import to_dense_codes

_MAX_LEVERAGE = 0.75  # near 1, the factor 1 / (1 − leverage) is mostly noise


@dataclass(frozen=True)
class Covariance:
    """The `plain` sums of products of influence values, the same `corrected` for small n, and the `df`."""

    plain: FloatArray
    corrected: FloatArray
    df: float


class SandwichVariance:
    """Normal intervals. A `cluster` design, which often has few units, gets the jackknife factor and a t."""

    def __init__(self, cluster: IntArray | None, sampling_weight: FloatArray | None = None) -> None:
        self.cluster = None if cluster is None else to_dense_codes(cluster)
        self.sampling_weight = sampling_weight
        self.subject_inflation: FloatArray | None = None

    @property
    def cluster_count(self) -> float:
        return inf if self.cluster is None else int(self.cluster.max()) + 1

    @cached_property
    def cluster_inflation(self) -> FloatArray | None:
        """A cluster's leverage is about its fraction of the subjects."""
        assert self.cluster is not None
        sizes = np.bincount(self.cluster, self.sampling_weight)
        return _compute_inflation(sizes / sizes.sum()) * sqrt(1 - 1 / len(sizes))

    def sum_by_unit(self, influence: FloatArray) -> FloatArray:
        """Sum `influence` within the independent units: clusters, or else subjects."""
        return influence if self.cluster is None else np.asarray(np.bincount(self.cluster, influence), float)

    def compute_covariance(self, influences: Sequence[FloatArray], uses_weights: bool) -> Covariance:
        """Return the covariance of `influences`. `uses_weights` applies the censoring model's leverage."""
        units = [self.sum_by_unit(influence) for influence in influences]
        if len(units[0]) < 2:
            undefined = np.full((len(units), len(units)), nan)
            return Covariance(undefined, undefined, nan)
        inflation = self.subject_inflation if uses_weights else None
        unit_inflation = inflation if self.cluster is None else self.cluster_inflation
        plain, corrected, fourth_moments = _sum_moments(units, unit_inflation)
        if self.cluster is not None and inflation is not None:
            inflated = [self.sum_by_unit(influence * inflation) for influence in influences]
            _, corrected, fourth_moments = _sum_moments(inflated, unit_inflation)
        return Covariance(
            plain, corrected, self._compute_df(len(units[0]), corrected.diagonal(), fourth_moments)
        )

    def _compute_df(self, unit_count: int, variances: FloatArray, fourth_moments: FloatArray) -> float:
        return inf if self.cluster is None else unit_count - 1


class SatterthwaiteVariance(SandwichVariance):
    """Influence values divided by 1 − `leverage`, as in the true jackknife, and Satterthwaite's t."""

    def __init__(
        self, cluster: IntArray | None, sampling_weight: FloatArray | None, leverage: FloatArray | None
    ) -> None:
        super().__init__(cluster, sampling_weight)
        self.subject_inflation = None if leverage is None else _compute_inflation(leverage)

    def _compute_df(self, unit_count: int, variances: FloatArray, fourth_moments: FloatArray) -> float:
        """Return 2 · variance² / Var(variance), which is small when a few units dominate the variance."""
        relative_variance = divide_or_zero(fourth_moments, variances**2).max() - 1 / unit_count
        return float(2 / max(relative_variance, 2 / (unit_count - 1)))


class LeastSquaresVariance(SandwichVariance):
    """For influence values that are already the jackknife's: t on n − 2, or on the cluster count − 1."""

    cluster_inflation = None

    def _compute_df(self, unit_count: int, variances: FloatArray, fourth_moments: FloatArray) -> float:
        return (unit_count - 2 if self.cluster is None else unit_count - 1) or nan


def _compute_inflation(leverage: FloatArray) -> FloatArray:
    complement = 1 - leverage
    return np.divide(1, np.maximum(complement, 1 - _MAX_LEVERAGE, out=complement), out=complement)


def _sum_moments(
    rows: Sequence[FloatArray], inflation: FloatArray | None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the sums of products before and after `inflation`, and the sums of fourth powers after it."""
    (plain, inflated), fourth_moments = np.zeros((2, len(rows), len(rows))), np.zeros(len(rows))
    for block in iter_blocks(len(rows[0])):
        part = np.array([row[block] for row in rows])
        plain += multiply_rows(part, part)
        if inflation is not None:
            part *= inflation[block]
            inflated += multiply_rows(part, part)
        part *= part
        fourth_moments += np.vecdot(part, part)
    return plain, plain if inflation is None else inflated, fourth_moments
