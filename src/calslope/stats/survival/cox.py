"""Cox's partial likelihood with Efron's approximation for ties."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.reasons import Reason
from calslope.stats.numeric.newton import Optimum, maximize_objective
from calslope.stats.numeric.reductions import apply_weight, compute_gram_matrix, divide_or_zero
from calslope.stats.survival.risk_sets import RiskSets

MIN_INFORMATION = 1e-10  # for each failure, on predictors with a range of 4


def standardize_predictors(predictors: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Return a design with one centred row of range 4 for each of `predictors`, and the scale factors."""
    design = np.array(predictors, dtype=np.float64)
    scale = divide_or_zero(4, np.ptp(design, axis=1))
    design -= design.mean(axis=1, keepdims=True)
    design *= scale[:, None]
    return design, scale


class EfronTerms:
    """The terms on `risk_sets`. d tied failures give d terms, with 1, 1 − 1/d, … 1/d of them at risk."""

    def __init__(self, risk_sets: RiskSets) -> None:
        self.risk_sets = risk_sets
        self.term_count = np.maximum(risk_sets.sum_by_step(None)[1].astype(np.intp), 1)
        self.has_ties = bool(self.term_count.max() > 1)
        self.first_term = self.term_count.cumsum() - self.term_count
        self.failure_indicator = (risk_sets.slot & 1).astype(np.float64)

    @cached_property
    def _fraction_at_risk(self) -> FloatArray:
        count = self.term_count
        return np.asarray(1 - (np.arange(count.sum()) - self.first_term.repeat(count)) / count.repeat(count))

    @cached_property
    def _term_steps(self) -> IntArray:
        return np.arange(len(self.term_count)).repeat(self.term_count)

    def to_terms(self, step_values: FloatArray) -> FloatArray:
        """Repeat each of `step_values` for the step's terms."""
        return step_values.take(self._term_steps, mode="clip") if self.has_ties else step_values

    def to_steps(self, term_values: FloatArray) -> FloatArray:
        """Sum `term_values` within each step."""
        return np.add.reduceat(term_values, self.first_term) if self.has_ties else term_values

    def sum_at_risk(self, values: FloatArray) -> FloatArray:
        """Return, for each term, the sum of `values` over the subjects at risk."""
        survivors, failures = self.risk_sets.sum_survivors(values)
        tied = self.to_terms(failures) * self._fraction_at_risk if self.has_ties else failures
        return self.to_terms(survivors) + tied

    def sum_exposure(self, term_values: FloatArray) -> FloatArray:
        """Return, for each subject, the sum of `term_values` over the terms in which they are at risk."""
        earlier = self.risk_sets.accumulate_earlier(self.to_steps(term_values))
        tied = self.to_steps(term_values * self._fraction_at_risk) if self.has_ties else term_values
        exposure, entry_step = (
            self.risk_sets.map_to_subjects(earlier, earlier + tied),
            self.risk_sets.entry_step,
        )
        return exposure if entry_step is None else exposure - earlier.take(entry_step)


class CoxLikelihood:
    """The partial likelihood over `terms`, for a `design` with one row for each predictor, under `weight`.

    `penalty` · |coefficients|² / 2 is subtracted from its logarithm.
    """

    def __init__(
        self, terms: EfronTerms, design: FloatArray, weight: FloatArray | None, penalty: float = 0
    ) -> None:
        self.terms, self.design, self.weight, self.penalty = terms, design, weight, penalty
        failure_weight = apply_weight(terms.failure_indicator, weight)
        # As in R's coxph, each term takes the mean weight of its tied failures.
        self.term_weight = terms.to_terms(terms.risk_sets.sum_by_step(failure_weight)[1] / terms.term_count)
        self.failure_sum = design @ failure_weight

    def fit_coefficients(self, start: FloatArray, tolerance: float, failure: Reason) -> Optimum[CoxObjective]:
        """Maximize from `start` to `tolerance`, or raise ConvergenceError(`failure`)."""
        min_information = MIN_INFORMATION * (self.term_weight.sum() or 1)
        return maximize_objective(
            lambda at: CoxObjective(self, at), start, tolerance, failure, min_information
        )

    def compute_baseline_hazard(self, coefficients: FloatArray) -> FloatArray:
        """Return Efron's increment of the baseline cumulative hazard at each step, under `coefficients`."""
        weighted_hazard = apply_weight(np.exp(np.dot(coefficients, self.design)), self.weight)
        return self.terms.to_steps(divide_or_zero(self.term_weight, self.terms.sum_at_risk(weighted_hazard)))


class CoxObjective:
    """The score and the information of `likelihood` at `coefficients`."""

    def __init__(self, likelihood: CoxLikelihood, coefficients: FloatArray) -> None:
        self.likelihood, self.coefficients = likelihood, coefficients
        terms, design, term_weight = likelihood.terms, likelihood.design, likelihood.term_weight
        self.relative_hazard = np.exp(np.dot(coefficients, design))
        weighted_hazard = apply_weight(self.relative_hazard, likelihood.weight)
        self.inverse_risk_sum = divide_or_zero(1, terms.sum_at_risk(weighted_hazard))
        self.baseline_hazard = term_weight * self.inverse_risk_sum  # of each term
        self.means = np.array(
            [terms.sum_at_risk(weighted_hazard * x) * self.inverse_risk_sum for x in design]
        )
        self.cumulative_hazard = terms.sum_exposure(self.baseline_hazard)
        self.score = likelihood.failure_sum - self.means @ term_weight - likelihood.penalty * coefficients
        second_moment = compute_gram_matrix(design, weighted_hazard * self.cumulative_hazard)
        self.information = second_moment - compute_gram_matrix(self.means, term_weight)
        self.information += likelihood.penalty * np.eye(len(design))

    def compute_value(self) -> float:
        """Return the log partial likelihood."""
        weight = self.likelihood.term_weight
        log_inverse = np.log(self.inverse_risk_sum[weight > 0])
        linear = self.likelihood.failure_sum - self.likelihood.penalty * self.coefficients / 2
        return float(self.coefficients @ linear + weight[weight > 0] @ log_inverse)

    def compute_score_residuals(self) -> FloatArray:
        """Return ∂score/∂weight, with one row for each predictor and one column for each subject."""
        terms = self.likelihood.terms
        martingale = terms.failure_indicator - self.relative_hazard * self.cumulative_hazard
        residuals: FloatArray = self.likelihood.design * martingale
        for residual, means in zip(residuals, self.means, strict=True):
            residual -= terms.risk_sets.map_to_subjects(0, terms.to_steps(means) / terms.term_count)
            residual += self.relative_hazard * terms.sum_exposure(self.baseline_hazard * means)
        return residuals
