"""Grambsch and Therneau's score test of proportional hazards, as R's `cox.zph` with its default transform."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from calslope.common.arrays import FloatArray, IntArray
from calslope.models.solver import sum_by_cluster
from calslope.stats.numeric.reductions import apply_weight, compute_gram_matrix, divide_or_zero
from calslope.stats.survival.cox import CoxObjective

_MIN_RELATIVE_VARIANCE = 1e-10  # against the information; less is round-off, as with one event time


class HazardTest(NamedTuple):
    """The χ² `statistic` on `df` degrees of freedom, and its `p`, for `term` ("" for all terms)."""

    term: str
    statistic: float
    df: int
    p: float


def compute_hazard_tests(
    objective: CoxObjective, bases: Mapping[str, FloatArray], clusters: IntArray | None
) -> Iterator[HazardTest]:
    """Test θ = 0 in β(t) = β + θ·g(t) at the optimum `objective`, where g = 1 − Kaplan–Meier before t.

    The statistic is Uᵀ V⁻¹ U, for the efficient score U of θ and its variance V, which is the sandwich over
    `clusters` if they are given. `bases` maps each term to its columns, as combinations of the design's rows.
    """
    likelihood = objective.likelihood
    survivors, failures = likelihood.terms.risk_sets.sum_survivors(None)
    at_risk = survivors + failures
    g = 1 - likelihood.terms.risk_sets.accumulate_earlier(1 - divide_or_zero(failures, at_risk), np.multiply)
    cross_information = _compute_information(objective, g)
    projection = np.linalg.solve(objective.information, cross_information).T
    failure_weight = apply_weight(likelihood.terms.risk_sets.map_to_subjects(0, g), likelihood.weight)
    score = likelihood.design @ failure_weight
    score -= objective.means @ (likelihood.term_weight * likelihood.terms.to_terms(g))
    if clusters is None:
        variance = _compute_information(objective, g**2) - projection @ cross_information
    else:
        residuals = _compute_residuals(objective, g) - projection @ objective.compute_score_residuals()
        sums = sum_by_cluster(apply_weight(residuals, likelihood.weight), clusters)
        variance = sums @ sums.T
    for term, basis in bases.items():
        basis, df = np.linalg.qr(basis)[0], basis.shape[1]
        term_score, term_variance = basis.T @ score, basis.T @ variance @ basis
        min_variance = _MIN_RELATIVE_VARIANCE * np.linalg.eigvalsh(basis.T @ objective.information @ basis)[0]
        has_enough_clusters = clusters is None or clusters.max() >= df
        if has_enough_clusters and np.linalg.eigvalsh(term_variance)[0] > min_variance:
            statistic = float(term_score @ np.linalg.solve(term_variance, term_score))
            yield HazardTest(term, statistic, df, float(chdtrc(df, statistic)))


def _compute_information(objective: CoxObjective, step_factors: FloatArray) -> FloatArray:
    """Return Σ factor · weight · Cov(x | risk set) over the terms of the partial likelihood."""
    likelihood, factors = objective.likelihood, objective.likelihood.terms.to_terms(step_factors)
    exposure = objective.relative_hazard * likelihood.terms.sum_exposure(objective.baseline_hazard * factors)
    second_moment = compute_gram_matrix(likelihood.design, apply_weight(exposure, likelihood.weight))
    return second_moment - compute_gram_matrix(objective.means, likelihood.term_weight * factors)


def _compute_residuals(objective: CoxObjective, g: FloatArray) -> FloatArray:
    """Return the score residuals ∫ g(t) · (x − mean(t)) dM(t) of the time-dependent predictors."""
    terms = objective.likelihood.terms
    hazard = objective.baseline_hazard * terms.to_terms(g)
    martingale = terms.risk_sets.map_to_subjects(0, g) - objective.relative_hazard * terms.sum_exposure(
        hazard
    )
    residuals: FloatArray = objective.likelihood.design * martingale
    for residual, means in zip(residuals, objective.means, strict=True):
        residual -= terms.risk_sets.map_to_subjects(0, g * terms.to_steps(means) / terms.term_count)
        residual += objective.relative_hazard * terms.sum_exposure(hazard * means)
    return residuals
