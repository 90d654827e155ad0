"""The calibration line through jackknife pseudo-values of the risk, on the complementary log-log scale."""

from dataclasses import replace
from functools import partial

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.reasons import Reason
from calslope.stats.censoring.kaplan_meier import KaplanMeierWeights
from calslope.stats.censoring.unadjusted import CompleteCase
from calslope.stats.estimation.evaluation import catch_not_estimable
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.jackknife import InfinitesimalJackknife
from calslope.stats.inference.variance import SandwichVariance
from calslope.stats.measures.calibration_line import build_identity_test, check_overlap
from calslope.stats.measures.inputs import MeasureInput
from calslope.stats.measures.mean_calibration import compute_observed
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.links import to_cloglog
from calslope.stats.numeric.newton import EXACT_TOLERANCE, maximize_objective
from calslope.stats.numeric.reductions import apply_weight, compute_gram_matrix, compute_mean, divide_or_zero
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.product_limit import ProductLimit
from calslope.stats.survival.risk_sets import build_event_risk_sets


def fit_pseudo_value_line(status: HorizonStatus, jackknife: InfinitesimalJackknife) -> dict[str, Estimate]:
    """Regress the pseudo-values of `status` on log(−log(1 − p)). `jackknife` holds them fixed."""
    intercept, slope = _fit_line(status)
    joint_test = partial(jackknife.build_estimate, build_identity_test(intercept, slope))
    return {
        "slope": jackknife.build_estimate(slope),
        "intercept": jackknife.build_estimate(intercept),
        "joint_p": catch_not_estimable(joint_test),
    }


def compute_pseudo_values(status: HorizonStatus) -> FloatArray:
    """Return n·F − (n − 1)·F₋ᵢ, where F is the Aalen–Johansen risk of `status` at the horizon."""
    weight = status.sample.sampling_weight
    if weight is not None and np.ptp(weight) > 0:
        return _compute_infinitesimal_values(status, weight)
    risk, leave_one_out = _compute_leave_one_out(status)
    return risk + (len(leave_one_out) - 1) * (risk - leave_one_out)


def _compute_leave_one_out(status: HorizonStatus) -> tuple[float, FloatArray]:
    """Return F and each F₋ᵢ. Omitting a subject takes 1 from each risk set up to their own time."""
    sets, response = (
        build_event_risk_sets(status, status.is_case | status.has_competing_event),
        status.response,
    )
    curve, cases = ProductLimit.from_weights(sets, None), sets.sum_by_step(response)[1]
    increments = curve.compute_incidence_increments(response)
    conditional_risk = divide_or_zero(sets.sum_later(increments) + increments, curve.compute_survival())
    reduced = replace(curve, survivors=np.maximum(curve.at_risk - 1, 0) - curve.failures)
    survival, inverse_at_risk = reduced.compute_survival(), divide_or_zero(1, reduced.at_risk)
    earlier_risk = sets.accumulate_earlier(reduced.compute_incidence_increments(response))
    risk_at_failure = (cases + curve.survivors * np.append(conditional_risk[1:], 0)) * inverse_at_risk
    risks = sets.map_to_subjects(
        *(earlier_risk + survival * risk for risk in (conditional_risk, risk_at_failure))
    )
    return float(increments.sum()), risks - response * sets.map_to_subjects(0, survival * inverse_at_risk)


def _compute_infinitesimal_values(status: HorizonStatus, weight: FloatArray) -> FloatArray:
    """Return F + Σv · ∂F/∂vᵢ: under unequal sampling weights, a row is not one subject."""
    marginal = status.to_marginal()
    model = KaplanMeierWeights.fit_model(marginal)
    risk = compute_observed(MeasureInput.from_status(marginal, model.compute_weights(marginal)))
    variance = SandwichVariance(None, weight)
    jackknife = InfinitesimalJackknife(0, variance, model.build_vector_jacobian_product(marginal))
    return np.asarray(risk.value + weight.sum() * jackknife.compute_influence(risk) / weight)


def _fit_line(status: HorizonStatus) -> tuple[Statistic, Statistic]:
    check_overlap(MeasureInput.from_status(status, CompleteCase().compute_weights(status)))
    values, weight = compute_pseudo_values(status), status.sample.sampling_weight
    x = to_cloglog(status.sample.prediction)
    centre, scale = x.mean(), x.std()
    design = np.array([np.ones(len(x)), (x - centre) / scale])
    start = np.append(to_cloglog(np.clip([compute_mean(values, weight)], 1e-9, 1 - 1e-9)), 0)
    evaluate = partial(_LeastSquaresObjective, design, values, weight)
    fit = maximize_objective(evaluate, start, EXACT_TOLERANCE, Reason.NO_CONVERGENCE)
    inverse_information = np.linalg.pinv(fit.objective.expected_information)

    def compute_contrast(contrast: FloatArray) -> Statistic:
        influence = inverse_information @ contrast @ design * fit.objective.score_factor
        return Statistic(float(contrast @ fit.coefficients), influence=lambda: influence)

    return compute_contrast(np.array([1, -centre / scale])), compute_contrast(np.array([0, 1 / scale]))


class _LeastSquaresObjective:
    """−½ Σ residual². `expected_information` is that of a GEE with constant variance."""

    def __init__(
        self, design: FloatArray, values: FloatArray, weight: FloatArray | None, coefficients: FloatArray
    ) -> None:
        linear_predictor = coefficients @ design
        hazard = np.exp(linear_predictor)
        derivative = np.exp(linear_predictor - hazard)
        self.weight, self.residual = weight, values + np.expm1(-hazard)
        self.score_factor = apply_weight(derivative * self.residual, weight)
        self.score = design @ self.score_factor
        self.expected_information = compute_gram_matrix(design, apply_weight(derivative**2, weight))
        # Fisher scoring is slow in small samples, so the observed information is used where it is positive.
        observed = self.expected_information - compute_gram_matrix(design, self.score_factor * (1 - hazard))
        is_positive = observed[0, 0] > 0 and np.linalg.det(observed) > 0
        self.information = observed if is_positive else self.expected_information

    def compute_value(self) -> float:
        return -float(apply_weight(self.residual, self.weight) @ self.residual) / 2
