"""The slope as a Cox regression coefficient, with follow-up cut at the horizon."""

from math import sqrt

import numpy as np

from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.jackknife import InfinitesimalJackknife
from calslope.stats.measures.calibration_line import MIN_LOGIT_RANGE
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.links import to_cloglog
from calslope.stats.numeric.newton import choose_tolerance
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.survival.cox import CoxLikelihood, EfronTerms, standardize_predictors
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import build_event_risk_sets


def fit_cox_slope(status: HorizonStatus, jackknife: InfinitesimalJackknife) -> dict[str, Estimate]:
    """Return the coefficient of log(−log(1 − p)) for the cases of `status`.

    Its standard error is model-based, or that of `jackknife` with clusters or sampling weights.
    """
    sample, predictor = status.sample, to_cloglog(status.sample.prediction)
    if status.has_competing_event.any():
        raise NotEstimable(Reason.COMPETING_EVENTS)
    if not status.is_case.any():
        raise NotEstimable(Reason.NO_EVENTS)
    if predictor[-1] - predictor[0] < MIN_LOGIT_RANGE:
        raise NotEstimable(Reason.CONSTANT_RISKS)
    design, (scale,) = standardize_predictors([predictor])
    terms = EfronTerms(build_event_risk_sets(status, status.is_case))
    likelihood = CoxLikelihood(terms, design, sample.sampling_weight)
    fit = likelihood.fit_coefficients(np.zeros(1), choose_tolerance(len(sample)), Reason.SEPARATION)
    slope, variance = float(fit.coefficients[0] * scale), float(fit.inverse_information[0, 0])
    if not variance:
        raise NotEstimable(Reason.CONSTANT_RISKS)
    influence = apply_weight(
        fit.objective.compute_score_residuals()[0] * (variance * scale), sample.sampling_weight
    )
    if sample.cluster is not None or sample.sampling_weight is not None:
        return {"slope": jackknife.build_estimate(Statistic(slope, influence=lambda: influence))}
    se = sqrt(variance) * float(scale)
    return {"slope": Estimate(slope, se, influence=influence, corrected_se=se).with_interval(jackknife.level)}
