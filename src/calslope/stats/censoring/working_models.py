"""The Cox models behind the doubly robust estimator: one for censoring, and one for each cause."""

from dataclasses import dataclass

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.reasons import Reason
from calslope.stats.numeric.links import to_logit
from calslope.stats.numeric.reductions import interpolate_quantiles
from calslope.stats.survival.cox import CoxLikelihood, EfronTerms, standardize_predictors
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import RiskSets

_MAX_LINEAR_VALUES = 10  # a predictor with more distinct values gets a spline
_FAILURES_PER_TERM = 10  # with fewer, a model omits the splines
_PENALTY = 0.25  # a ridge on standardized coefficients, which keeps them finite under separation
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class WorkingModel:
    """Each subject's `linear_predictor`, and the baseline `hazard` at each step of the model's risk sets."""

    linear_predictor: FloatArray
    hazard: FloatArray
    is_simplified: bool  # whether there were too few failures for the splines


class WorkingDesign:
    """logit(risk) and the covariates of `status`, then a 3-knot restricted cubic spline term for each."""

    def __init__(self, status: HorizonStatus) -> None:
        sample = status.sample
        score = to_logit(sample.prediction) if sample.censoring_score is None else sample.censoring_score
        linear = [score, *([] if sample.covariates is None else np.ascontiguousarray(sample.covariates.T))]
        splines = [term for x in linear if (term := _build_spline_term(x)) is not None]
        self.linear_count, self.matrix = len(linear), standardize_predictors([*linear, *splines])[0]

    def fit_model(
        self, risk_sets: RiskSets, is_failure: BoolArray, weight: FloatArray | None
    ) -> WorkingModel:
        """Fit a Cox model for `is_failure` on `risk_sets`, under the sampling `weight`."""
        is_simplified = np.count_nonzero(is_failure) < _FAILURES_PER_TERM * len(self.matrix)
        design = self.matrix[: self.linear_count] if is_simplified else self.matrix
        likelihood, coefficients = _fit_penalized(risk_sets, design, weight)
        # Row by row, so that subjects with equal predictors get equal scores, and share a stratum.
        linear_predictor = sum(
            (b * x for b, x in zip(coefficients, design, strict=True)), np.zeros(len(is_failure))
        )
        hazard = likelihood.compute_baseline_hazard(coefficients)
        return WorkingModel(linear_predictor, hazard, bool(is_simplified) and len(design) < len(self.matrix))

    def fit_linear_coefficients(self, risk_sets: RiskSets, weight: FloatArray | None) -> FloatArray:
        """Return the coefficients of a Cox model on `risk_sets` without the splines, under `weight`."""
        return _fit_penalized(risk_sets, self.matrix[: self.linear_count], weight)[1]


def _fit_penalized(
    risk_sets: RiskSets, design: FloatArray, weight: FloatArray | None
) -> tuple[CoxLikelihood, FloatArray]:
    weight = None if weight is None else weight / weight.mean()
    likelihood = CoxLikelihood(EfronTerms(risk_sets), design, weight, _PENALTY)
    optimum = likelihood.fit_coefficients(np.zeros(len(design)), _TOLERANCE, Reason.NO_CONVERGENCE)
    return likelihood, optimum.coefficients


def _build_spline_term(x: FloatArray) -> FloatArray | None:
    """Return the non-linear term at the 0.1, 0.5 and 0.9 quantiles, or None if `x` has too few values."""
    ordered = np.sort(x)
    first, middle, last = interpolate_quantiles(ordered, (0.1, 0.5, 0.9))
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < _MAX_LINEAR_VALUES or not first < middle < last:
        return None
    low, mid, high = (np.maximum(x - knot, 0) ** 3 for knot in (first, middle, last))
    return np.asarray(low - (mid * (last - first) - high * (middle - first)) / (last - middle))
