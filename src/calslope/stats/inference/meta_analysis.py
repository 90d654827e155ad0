"""Random-effects meta-analysis of independent estimates, such as those of centres."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtrit

from calslope.common.arrays import FloatArray


@dataclass(frozen=True)
class RandomEffectsSummary:
    """The pooled `estimate` with its confidence interval, and the heterogeneity."""

    estimate: float
    lower: float
    upper: float
    prediction_lower: float  # for the true value in a new centre
    prediction_upper: float
    tau: float  # the standard deviation between centres
    i2: float  # the fraction of the variance that lies between centres
    p: float  # Cochran's test of homogeneity


def fit_random_effects(estimates: FloatArray, ses: FloatArray, level: float) -> RandomEffectsSummary:
    """Pool two or more `estimates` with their `ses` by REML, with Hartung–Knapp intervals at `level`.

    The Hartung–Knapp factor is at least 1, so that agreement by chance does not narrow the interval.
    """
    variances, df = ses**2, len(estimates) - 1
    tau2 = _estimate_tau2(estimates, variances)
    mean, precision, sum_of_squares = _fit_weighted_mean(estimates, variances + tau2)
    variance, t = max(sum_of_squares / df, 1) / precision, stdtrit(df, (1 + level) / 2)
    half_widths = t * np.sqrt([variance, variance + tau2])
    weights = 1 / variances
    # (Σw)² − Σw² as a sum over pairs, which does not cancel when one weight dominates.
    typical_variance = df * weights.sum() / (2 * weights[1:] @ np.cumsum(weights)[:-1])
    p_value = chdtrc(df, _fit_weighted_mean(estimates, variances)[2])
    lower, upper, prediction_lower, prediction_upper = mean + np.outer(half_widths, [-1, 1]).ravel()
    i2 = tau2 / (tau2 + typical_variance)
    return RandomEffectsSummary(
        mean, lower, upper, prediction_lower, prediction_upper, tau2**0.5, i2, p_value
    )


def _fit_weighted_mean(estimates: FloatArray, variances: FloatArray) -> tuple[float, float, float]:
    """Return the inverse-variance mean, its precision, and the weighted sum of squares about it."""
    mean = float(np.average(estimates, weights=1 / variances))
    return mean, float(np.sum(1 / variances)), float(np.sum((estimates - mean) ** 2 / variances))


def _estimate_tau2(estimates: FloatArray, variances: FloatArray) -> float:
    from scipy.optimize import minimize_scalar

    def compute_deviance(tau2: float) -> float:
        _, precision, sum_of_squares = _fit_weighted_mean(estimates, variances + tau2)
        return float(np.log(variances + tau2).sum() + np.log(precision) + sum_of_squares)

    # The restricted likelihood can be bimodal, so a grid search precedes the refinement.
    grid = np.append(0, np.geomspace(1e-10, 10, 111) * (np.ptp(estimates) ** 2 + variances.min()))
    best = int(np.argmin([compute_deviance(tau2) for tau2 in grid]))
    if best == 0:
        return 0.0
    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    return float(minimize_scalar(compute_deviance, bounds=bounds, options={"xatol": 1e-10 * grid[best]}).x)
