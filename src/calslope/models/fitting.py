"""Fit a formula by Cox, logistic or linear regression. A fit depends only on its arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.models.design import ModelTerm, build_design, check_design_columns, get_design_columns
from calslope.models.interface import Predictors
from calslope.models.proportional_hazards import HazardTest, compute_hazard_tests
from calslope.models.regression import Equation, RegressionModel
from calslope.models.solver import PreconditionedDesign, sum_by_cluster
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.numeric.links import from_logit
from calslope.stats.numeric.reductions import compute_gram_matrix
from calslope.stats.outcomes import COMPETING_EVENT, EVENT, BinaryOutcome, Outcome, SurvivalOutcome
from calslope.stats.survival.cox import CoxLikelihood, CoxObjective, EfronTerms
from calslope.stats.survival.risk_sets import build_risk_sets

_CAUSE_LABELS = {EVENT: "the event", COMPETING_EVENT: "the competing event"}
_MAX_BASELINE_SHIFT = 10  # between the linear predictors at the means and at the medians


@dataclass(frozen=True)
class RegressionSpec:
    """An unfitted regression on `terms`."""

    terms: tuple[ModelTerm, ...]

    def resolve_basis(self, predictors: Predictors, imputation_count: int = 1) -> Self:
        """Fix the levels and knots from `predictors`, which stack `imputation_count` sets."""
        terms = tuple(term.resolve_basis(predictors[term.predictor], imputation_count) for term in self.terms)
        check_design_columns(terms)
        return replace(self, terms=terms)

    @limit_blas_threads()
    def fit_model(
        self, predictors: Predictors, outcome: Outcome, weights: FloatArray, clusters: IntArray | None = None
    ) -> RegressionModel:
        """Fit complete `predictors` to `outcome` under positive `weights`, or raise InputError.

        With `clusters`, numbered from 0, the variance is the sandwich I⁻¹ (Σ cluster score²) I⁻¹.
        """
        terms = self.resolve_basis(predictors).terms
        design = PreconditionedDesign(get_design_columns(terms), build_design(terms, predictors))
        data = _FitData(terms, design, weights / weights.mean(), clusters)
        match outcome:
            case SurvivalOutcome():
                equations = _fit_causes(data, outcome)
            case BinaryOutcome():
                equations = (_fit_logistic(data, outcome.status == EVENT),)
            case _:
                equations = (_fit_linear(data, outcome.value),)
        return RegressionModel(outcome.type, terms, equations)


@dataclass(frozen=True)
class _FitData:
    terms: tuple[ModelTerm, ...]
    design: PreconditionedDesign
    weights: FloatArray
    clusters: IntArray | None

    def build_equation(
        self,
        estimates: FloatArray,
        inverse_information: FloatArray,
        compute_residuals: Callable[[], FloatArray],
        dispersion: float = 1,
        df: float = np.inf,
    ) -> Equation:
        """Return the equation of `estimates`. `compute_residuals` gives each subject's unweighted score."""
        covariance = dispersion * inverse_information
        if self.clusters is not None:
            influence = inverse_information @ sum_by_cluster(
                compute_residuals() * self.weights, self.clusters
            )
            cluster_count = influence.shape[1]
            covariance = influence @ influence.T * (1 if cluster_count > 1 else np.nan)
            df = cluster_count - 1 if cluster_count < len(self.weights) else df
        coefficients, standard_errors = self.design.convert_estimates(estimates, covariance)
        constant = estimates[0] if len(estimates) > len(coefficients) else 0
        return Equation(
            coefficients, standard_errors, float(constant - coefficients @ self.design.center), df=df
        )

    def build_test_bases(self) -> dict[str, FloatArray]:
        """Return the published design columns of each term, and of all terms under ""."""
        predictors = [term.predictor for term in self.terms for _ in term.columns]
        published = [i for i, column in enumerate(self.design.columns) if column.modal_value is None]
        indices = {predictors[i]: [j for j in published if predictors[j] == predictors[i]] for i in published}
        return {
            name: self.design.compute_column_basis(i) for name, i in (indices | {"": published}).items() if i
        }


def _fit_causes(data: _FitData, outcome: SurvivalOutcome) -> tuple[Equation, ...]:
    _raise_if_no_events(outcome.status == EVENT)
    times = np.unique(outcome.time[outcome.status >= EVENT])
    causes = [cause for cause in _CAUSE_LABELS if np.any(outcome.status == cause)]
    return tuple(_fit_cox(data, outcome, cause, times) for cause in causes)


def _fit_cox(data: _FitData, outcome: SurvivalOutcome, cause: int, times: FloatArray) -> Equation:
    """Fit `cause` with Efron's ties, and tabulate its baseline hazard at the `times` of all causes."""
    design, weights = data.design, data.weights
    risk_sets = build_risk_sets(outcome.time, outcome.status == cause, entry=outcome.entry)
    likelihood = CoxLikelihood(EfronTerms(risk_sets), design.matrix[1:], weights)
    estimates, covariance = design.maximize_likelihood(
        partial(CoxObjective, likelihood), len(design.columns), _CAUSE_LABELS[cause]
    )
    equation = data.build_equation(
        estimates, covariance, lambda: CoxObjective(likelihood, estimates).compute_score_residuals()
    )
    # The baseline is at the means. An unpublished column is at its mode, or the intercept would disclose it.
    reference = [
        x @ weights / len(x) if column.modal_value is None else column.modal_value
        for column, x in zip(design.columns, design.values, strict=True)
    ]
    shift = float(equation.coefficients @ (reference - design.center))
    if abs(shift) > _MAX_BASELINE_SHIFT:  # outliers dominate the means, and the baseline could underflow
        shift = 0
    hazard, indices = np.zeros(len(times)), times.searchsorted(risk_sets.get_step_times(outcome.time)[:-1])
    hazard[indices] = likelihood.compute_baseline_hazard(estimates)[:-1] * np.exp(shift)
    intercept = (equation.intercept or 0) - shift
    return replace(
        equation,
        intercept=intercept,
        times=times,
        baseline_hazard=hazard,
        compute_hazard_tests=partial(_test_proportional_hazards, data, likelihood, estimates),
    )


def _test_proportional_hazards(
    data: _FitData, likelihood: CoxLikelihood, estimates: FloatArray
) -> Iterator[HazardTest]:
    return compute_hazard_tests(CoxObjective(likelihood, estimates), data.build_test_bases(), data.clusters)


class _LogisticObjective:
    """The score and information of the log-likelihood Σ weight · log expit(`sign` · η) at `coefficients`."""

    def __init__(
        self, matrix: FloatArray, sign: FloatArray, weights: FloatArray, coefficients: FloatArray
    ) -> None:
        self._weights, self._margin = weights, sign * (coefficients @ matrix)
        absolute_residual = from_logit(-self._margin)
        self.score = matrix @ (weights * sign * absolute_residual)
        self.information = compute_gram_matrix(matrix, weights * absolute_residual * (1 - absolute_residual))

    def compute_value(self) -> float:
        """Return the log-likelihood."""
        return float(-self._weights @ np.logaddexp(0, -self._margin))


def _fit_logistic(data: _FitData, is_event: BoolArray) -> Equation:
    _raise_if_no_events(is_event)
    if is_event.all():
        raise InputError("everyone in the development set has the event. Check the codes and the split.")
    matrix = data.design.matrix
    evaluate = partial(_LogisticObjective, matrix, 2.0 * is_event - 1, data.weights)
    estimates, covariance = data.design.maximize_likelihood(evaluate, len(matrix), "the outcome")
    return data.build_equation(
        estimates, covariance, lambda: matrix * (is_event - from_logit(estimates @ matrix))
    )


def _fit_linear(data: _FitData, values: FloatArray) -> Equation:
    matrix, df = data.design.matrix, len(values) - len(data.design.matrix)
    # The last column of R holds Qᵀy and then the norm of the residuals.
    triangle = np.linalg.qr((np.vstack([matrix, values]) * np.sqrt(data.weights)).T, mode="r")
    inverse = np.linalg.inv(triangle[:-1, :-1])
    estimates, dispersion = inverse @ triangle[:-1, -1], triangle[-1, -1] ** 2 / df
    return data.build_equation(
        estimates, inverse @ inverse.T, lambda: matrix * (values - estimates @ matrix), dispersion, df
    )


def _raise_if_no_events(is_event: BoolArray) -> None:
    if not is_event.any():
        raise InputError("nobody in the development set has the event. Check the codes and the split.")
