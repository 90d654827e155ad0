"""Inference on several estimates, from influence values that are aligned by subject or by cluster."""

from collections.abc import Sequence
from itertools import compress
from math import inf, nan, sqrt

import numpy as np
from scipy.special import chdtr, chdtrc, fdtrc, ndtr, ndtri

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate, compute_critical_value
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.numeric.reductions import compute_gram_matrix, divide_or_zero

_MIN_VARIANCE_RATIO = 1e-10
_DIRECTION_COUNT, _DIRECTION_BIN_COUNT = 25_600, 256


@limit_blas_threads()
def compute_difference(first: Estimate, second: Estimate, level: float) -> Estimate:
    """Return `first` − `second` at `level`, with their mean small-sample correction and their smaller df."""
    difference = first.estimate - second.estimate
    if np.isnan(difference) or first.influence is None or second.influence is None:
        return Estimate(difference, reason=first.reason or second.reason)
    influence = first.influence - second.influence
    se = sqrt(influence @ influence) if np.isfinite(first.se + second.se) else nan
    corrected_se = se * (_get_inflation(first) + _get_inflation(second)) / 2
    df = min(first.df, second.df)
    return Estimate(difference, se, influence=influence, corrected_se=corrected_se, df=df).with_interval(
        level
    )


@limit_blas_threads()
def compute_simultaneous_intervals(
    estimates: Sequence[Estimate], level: float
) -> tuple[FloatArray, FloatArray]:
    """Return max-t intervals that cover all `estimates` jointly at `level`; NaN without a standard error."""
    usable = _select_with_influence(estimates)
    pointwise_level = _find_pointwise_level(_compute_correlation(usable), level) if len(usable) > 1 else level
    half_widths = np.array(
        [compute_critical_value(e.df, pointwise_level) * e.se * _get_inflation(e) for e in estimates]
    )
    values = np.array([estimate.estimate for estimate in estimates])
    return values - half_widths, values + half_widths


@limit_blas_threads()
def compute_equality_test(
    estimates: Sequence[Estimate], is_independent: bool = False, scores: Sequence[float] | None = None
) -> tuple[float, int, float]:
    """Return the Wald statistic, its degrees of freedom and the p-value, for all `estimates` being equal.

    With `is_independent` they come from disjoint subjects, and need no influence values. With `scores`, the
    alternative is a linear trend in them, fitted with inverse-variance weights.
    """
    is_usable = [np.isfinite(e.se) and (is_independent or e.influence is not None) for e in estimates]
    usable = list(compress(estimates, is_usable))
    if len(usable) < 2:
        raise NotEstimable(Reason.FEW_ESTIMATES)
    ses = np.array([estimate.se * _get_inflation(estimate) for estimate in usable])
    covariance = np.diag(ses**2) if is_independent else _compute_correlation(usable) * np.outer(ses, ses)
    contrasts = _build_contrasts(ses, None if scores is None else np.array(list(compress(scores, is_usable))))
    deviation = contrasts @ np.array([estimate.estimate for estimate in usable])
    df = min(estimate.df for estimate in usable)
    lengths = (len(estimate.influence) for estimate in usable if estimate.influence is not None)
    unit_count = inf if is_independent or df == inf else min(lengths)
    return compute_wald_test(
        deviation, contrasts @ covariance @ contrasts.T, df, unit_count, float(ses.min()) ** 2
    )


def _build_contrasts(ses: FloatArray, scores: FloatArray | None) -> FloatArray:
    """Return orthonormal contrasts: all of them, or the one for a linear trend in `scores`."""
    if scores is None:
        return np.asarray(np.linalg.qr(np.ones((len(ses), 1)), mode="complete")[0][:, 1:].T)
    if not ses.min() > 0:
        raise NotEstimable(Reason.NO_VARIANCE)
    contrast = (scores - np.average(scores, weights=ses**-2)) / ses**2
    return np.asarray(contrast[None] / np.linalg.norm(contrast))


def compute_wald_test(
    deviation: FloatArray,
    covariance: FloatArray,
    df: float,
    unit_count: float = inf,
    reference_variance: float = 0,
) -> tuple[float, int, float]:
    """Return `deviation`ᵀ `covariance`⁺ `deviation`, the rank and the p-value, by F if `df` is finite.

    Directions whose variance is round-off against `reference_variance` are dropped. Hotelling's factor allows
    for a covariance that was estimated from a small `unit_count`.
    """
    if unit_count <= len(deviation):
        raise NotEstimable(Reason.FEW_CLUSTERS)
    if not np.isfinite(covariance).all():
        raise NotEstimable(Reason.NO_STANDARD_ERROR)
    variances, directions = np.linalg.eigh(covariance)
    has_variance = variances > _MIN_VARIANCE_RATIO * max(variances[-1], reference_variance)
    rank = int(has_variance.sum())
    if not rank:
        raise NotEstimable(Reason.NO_VARIANCE)
    statistic = float(((deviation @ directions[:, has_variance]) ** 2 / variances[has_variance]).sum())
    if df == inf:
        return statistic, rank, float(chdtrc(rank, statistic))
    hotelling_factor = 1 - (rank - 1) / (unit_count - 1)
    return (
        statistic,
        rank,
        float(fdtrc(rank, min(df, unit_count - rank), hotelling_factor * statistic / rank)),
    )


def _select_with_influence(estimates: Sequence[Estimate]) -> list[Estimate]:
    return [estimate for estimate in estimates if estimate.influence is not None and np.isfinite(estimate.se)]


def _get_inflation(estimate: Estimate) -> float:
    return (
        estimate.corrected_se / estimate.se if estimate.se > 0 and np.isfinite(estimate.corrected_se) else 1.0
    )


def _compute_correlation(estimates: Sequence[Estimate]) -> FloatArray:
    covariance = compute_gram_matrix([e.influence for e in estimates if e.influence is not None], None)
    scale = divide_or_zero(1, np.sqrt(covariance.diagonal()))
    return np.asarray(covariance * np.outer(scale, scale))


def _find_pointwise_level(correlation: FloatArray, level: float) -> float:
    """Bisect for the level that gives the joint `level`. A normal vector is a direction times a χ radius."""
    count, maxima = len(correlation), _sample_max_coordinates(correlation)
    low, high = ndtri((1 + level) / 2), ndtri((1 + level ** (1 / count)) / 2)  # one interval; Šidák's bound
    for _ in range(30):
        middle = (low + high) / 2
        coverage = chdtr(count, divide_or_zero(middle, maxima) ** 2).mean()
        low, high = (middle, high) if coverage < level else (low, middle)
    return max(float(2 * ndtr(high) - 1), level)


def _sample_max_coordinates(correlation: FloatArray) -> FloatArray:
    """Return the largest absolute coordinate at radius 1 in a fixed set of directions, as means of bins."""
    variances, axes = np.linalg.eigh(correlation)
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    directions = np.random.default_rng(0).standard_normal((len(root), _DIRECTION_COUNT))
    maxima = np.abs(root @ directions).max(axis=0) / np.linalg.norm(directions, axis=0)
    return np.asarray(np.sort(maxima).reshape(_DIRECTION_BIN_COUNT, -1).mean(axis=1))
