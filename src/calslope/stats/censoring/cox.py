"""Inverse probability of censoring weights from a Cox model on logit(risk) and any covariates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.adjustment import CensoringTimeModel, Refit, VectorJacobianProduct
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.numeric.links import to_logit
from calslope.stats.numeric.newton import REPLICATE_TOLERANCE, choose_tolerance
from calslope.stats.survival.cox import CoxLikelihood, CoxObjective, EfronTerms, standardize_predictors
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import RiskSets, build_censoring_risk_sets

_MAX_WEIGHT = 1e100


@dataclass(frozen=True)
class CoxWeights(CensoringTimeModel):
    """w = 1/G = exp(Λ₀(t−) · exp(Zγ)), where γ is `coefficients` and Λ₀ is `cumulative_hazard`."""

    coefficients: FloatArray  # of the standardized design
    inverse_information: FloatArray  # flattened
    cumulative_hazard: FloatArray  # before each step

    @classmethod
    def fit_model(cls, status: HorizonStatus) -> Self:
        status.check_positivity(status.censoring_group)
        risk_sets, design = build_censoring_risk_sets(status, status.censoring_group), _build_design(status)
        likelihood = CoxLikelihood(EfronTerms(risk_sets), design, status.sample.sampling_weight)
        tolerance = choose_tolerance(len(status.sample))
        fit = likelihood.fit_coefficients(np.zeros(len(design)), tolerance, Reason.CENSORING_NO_OPTIMUM)
        hazard = risk_sets.accumulate_earlier(likelihood.compute_baseline_hazard(fit.coefficients))
        _compute_weights(risk_sets, hazard, np.dot(fit.coefficients, design))  # raises if they overflow
        return cls(
            risk_sets.slot, risk_sets.offsets, fit.coefficients, fit.inverse_information.ravel(), hazard
        )

    def compute_weights(self, status: HorizonStatus) -> CensoringWeights:
        linear_predictor = np.dot(self.coefficients, _build_design(status))
        return _compute_weights(self.risk_sets, self.cumulative_hazard, linear_predictor)

    def build_vector_jacobian_product(self, status: HorizonStatus) -> VectorJacobianProduct:
        risk_sets, terms, design = self.risk_sets, EfronTerms(self.risk_sets), _build_design(status)
        fit = CoxObjective(CoxLikelihood(terms, design, status.sample.sampling_weight), self.coefficients)
        dfbeta = np.dot(self.inverse_information.reshape(len(design), -1), fit.compute_score_residuals())
        # Bound to locals, so that the closure does not keep the rest of `fit` in memory.
        relative_hazard, baseline_hazard, means = fit.relative_hazard, fit.baseline_hazard, fit.means
        inverse_risk_sum, censored_rows = fit.inverse_risk_sum, np.flatnonzero(status.is_censored)
        hazard_per_subject = inverse_risk_sum / terms.to_terms(terms.term_count.astype(np.float64))
        censored_steps = self.slot.take(censored_rows).astype(np.intp) // 2
        design *= risk_sets.map_to_subjects(self.cumulative_hazard, 0)

        def multiply_gradient(gradient: FloatArray) -> FloatArray:
            cumulative_gradient = gradient * relative_hazard
            hazard_gradient = terms.to_terms(
                risk_sets.sum_later(risk_sets.sum_by_step(cumulative_gradient)[0])
            )
            log_hazard_gradient = hazard_gradient * baseline_hazard
            product = np.dot(design @ cumulative_gradient - means @ log_hazard_gradient, dfbeta)
            product[censored_rows] += terms.to_steps(hazard_gradient * hazard_per_subject).take(
                censored_steps
            )
            log_hazard_gradient *= inverse_risk_sum
            exposure = terms.sum_exposure(log_hazard_gradient)
            product -= np.multiply(exposure, relative_hazard, out=exposure)
            return np.asarray(product)

        return multiply_gradient

    def build_refit(self, status: HorizonStatus) -> Refit:
        terms, design = EfronTerms(self.risk_sets), _build_design(status)

        def refit_weights(weight: FloatArray) -> CensoringWeights:
            status.check_positivity(status.censoring_group, weight)
            likelihood = CoxLikelihood(terms, design, weight)
            fit = likelihood.fit_coefficients(
                self.coefficients, REPLICATE_TOLERANCE, Reason.CENSORING_NO_OPTIMUM
            )
            hazard = self.risk_sets.accumulate_earlier(likelihood.compute_baseline_hazard(fit.coefficients))
            linear_predictor = np.where(weight > 0, np.dot(fit.coefficients, design), -np.inf)
            return _compute_weights(self.risk_sets, hazard, linear_predictor)

        return refit_weights


def _build_design(status: HorizonStatus) -> FloatArray:
    sample = status.sample
    score = to_logit(sample.prediction) if sample.censoring_score is None else sample.censoring_score
    return standardize_predictors([score, *([] if sample.covariates is None else sample.covariates.T)])[0]


def _compute_weights(
    risk_sets: RiskSets, hazard: FloatArray, linear_predictor: FloatArray
) -> CensoringWeights:
    with np.errstate(over="ignore", invalid="ignore"):
        weights: FloatArray = np.exp(risk_sets.map_to_subjects(hazard, 0) * np.exp(linear_predictor))
    if not weights.max() < _MAX_WEIGHT:
        raise NotEstimable(Reason.INFINITE_WEIGHTS)
    weights *= 1 - (risk_sets.slot & 1)
    return CensoringWeights(weights)
