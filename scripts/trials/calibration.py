"""Trials of the calibration measures, under each estimator and design."""

from dataclasses import replace
from functools import cache
from math import inf

import cohorts
import numpy as np
from cohorts import SimulatedCohort
from scipy.special import expit, ndtri

from calslope.common.errors import NotEstimable
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.inference.intervals import (
    Estimate,
    compute_distance_interval,
    compute_percentile_interval,
    compute_wald_interval,
)
from calslope.stats.inference.joint import (
    compute_difference,
    compute_equality_test,
    compute_simultaneous_intervals,
)
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.sample import AnalysisOptions, Sample
from trials.common import (
    DEFAULT,
    Row,
    build_sample,
    check_coverage,
    check_interval,
    check_rejection,
    estimate_slope,
    get_true_measures,
)

_MEASURES = ["slope", "intercept", "citl", "observed", "oe_ratio", "auc", "brier"]
_COX_WEIGHTS = AnalysisOptions(censoring_model="cox")
_ESTIMATORS = {
    "default": DEFAULT,
    "marginal": AnalysisOptions(risk_strata=1),
    "Cox weights": _COX_WEIGHTS,
    "truncated": AnalysisOptions(truncate_weights=0.99),
    "complete case": AnalysisOptions(estimator="complete_case"),
    "censored as event-free": AnalysisOptions(estimator="lost_as_event_free"),
}
# The intercept a and slope b of models whose log-odds are a + b·x.
_MODELS = {"calibrated": (cohorts.TRUE_INTERCEPT, cohorts.TRUE_SLOPE), "near": (0, 1), "far": (1, 1.3)}


def evaluate_default(scenario: str, cohort: SimulatedCohort) -> Row:
    """Return the bias and coverage of the default analysis of `cohort` in `scenario`."""
    result = analyse_sample(build_sample(cohort), DEFAULT, [*_MEASURES, "curvature_p", "max_weight"])
    estimates, slope, truth = result.estimates, result.estimates["slope"], get_true_measures(scenario)
    return {
        "bias": slope.estimate - truth["slope"],
        "uncorrected": check_interval(
            *compute_wald_interval(slope.estimate, slope.se, inf, 0.95), truth["slope"]
        ),
        **{name: check_coverage(estimates[name], truth[name]) for name in _MEASURES},
        "sparse": float(estimates["max_weight"].estimate > 10 or result.diagnostics.get("merged", 0) > 0),
        "curvature": check_rejection(estimates["curvature_p"].estimate),
    }


def evaluate_default_and_tests(scenario: str, cohort: SimulatedCohort) -> Row:
    """Add to evaluate_default the joint inference for the true risks, whose slope is 1 at every horizon."""
    samples = (_build_calibrated_sample(scenario, cohort, horizon) for horizon in cohorts.HORIZONS)
    results = [analyse_sample(sample, DEFAULT, ["slope", "joint_p"]).estimates for sample in samples]
    slopes = [estimates["slope"] for estimates in results]  # in one order of risk, so they are aligned
    lower, upper = compute_simultaneous_intervals(slopes, 0.95)
    try:
        p_value = compute_equality_test(slopes)[2]
    except NotEstimable:
        p_value = np.nan
    return evaluate_default(scenario, cohort) | {
        "simultaneous": check_interval(lower.max(), upper.min(), 1),
        "difference": check_coverage(compute_difference(slopes[-1], slopes[-2], 0.95), 0),
        "equal slopes": check_rejection(p_value),
        "joint": check_rejection(results[-1]["joint_p"].estimate),
    }


def evaluate_estimators(scenario: str, cohort: SimulatedCohort) -> Row:
    """Return the bias and coverage of each estimator's slope for `cohort` in `scenario`."""
    sample, calibrated = build_sample(cohort), _build_calibrated_sample(scenario, cohort, 5)
    slopes = {name: estimate_slope(sample, options) for name, options in _ESTIMATORS.items()}
    # These two estimate a slope on the cloglog scale, which is 1 for the true risks.
    regressions = {
        name: estimate_slope(calibrated, AnalysisOptions(estimator=name)) for name in ("pseudo", "cox")
    }
    return _score_slopes(slopes, get_true_measures(scenario)["slope"]) | _score_slopes(regressions, 1)


def evaluate_missed_factor(scenario: str, cohort: SimulatedCohort) -> Row:
    """Analyse `cohort` in `scenario` with and without the frailty in the censoring model."""
    analyses = {
        "default": (build_sample(cohort), DEFAULT),
        "with strata": (build_sample(cohort, censoring_group=cohort.frailty), DEFAULT),
        "Cox weights": (build_sample(cohort), _COX_WEIGHTS),
        "with covariates": (build_sample(cohort, covariates=cohort.frailty[:, None] * 1.0), _COX_WEIGHTS),
    }
    return _score_analyses(scenario, analyses)


def evaluate_designs(scenario: str, cohort: SimulatedCohort) -> Row:
    """Analyse `cohort` in the clustered `scenario`, or else a sample of it that has 1 in 4 low risks."""
    if scenario == "clustered":
        sample, key = build_sample(cohort, cluster=cohort.centre), "cluster"
    else:
        weight, order = (
            np.where(cohort.log_odds < cohorts.LOG_ODDS_MEAN, 4.0, 1.0),
            find_sort_order(cohort.log_odds),
        )
        is_sampled = ((weight == 1) | (cohort.centre < cohorts.CENTRE_COUNT // 4))[order]
        sample, key = (
            build_sample(cohort, sampling_weight=weight).select_rows(np.flatnonzero(is_sampled)),
            "sampling_weight",
        )
    naive = replace(sample, cluster=None, sampling_weight=None)
    return _score_analyses(scenario, {f"without {key}": (naive, DEFAULT), f"with {key}": (sample, DEFAULT)})


def evaluate_bootstrap(scenario: str, cohort: SimulatedCohort) -> Row:
    """Return the coverage of the bootstrap interval of the slope for `cohort` in `scenario`."""
    replicates = bootstrap_measures(build_sample(cohort), DEFAULT, ["slope"], 1, range(200))[:, 0]
    return {
        "slope": check_interval(
            *compute_percentile_interval(replicates, 0.95), get_true_measures(scenario)["slope"]
        )
    }


def evaluate_distances(scenario: str, cohort: SimulatedCohort) -> Row:
    """Return the coverage of ICI, E50 and E90 in `cohort`, for three models. They hold in any `scenario`."""
    row, names = {}, ["ici", "e50", "e90"]
    for model, (intercept, slope) in _MODELS.items():
        sample = build_sample(cohort, log_odds=intercept + slope * cohort.log_odds)
        estimates, truth = (
            analyse_sample(sample, DEFAULT, names).estimates,
            _compute_true_distances(intercept, slope),
        )
        replicates = dict(
            zip(names, bootstrap_measures(sample, DEFAULT, names, 1, range(200)).T, strict=True)
        )
        row[f"{model}:ici bias"] = estimates["ici"].estimate - truth["ici"]
        row[f"{model}:ici by percentiles"] = check_interval(
            *compute_percentile_interval(replicates["ici"], 0.95), truth["ici"]
        )
        for name in names:
            limits = compute_distance_interval(estimates[name].estimate, replicates[name], 0.95)
            row[f"{model}:{name}"] = check_interval(*limits, truth[name])
    return row


def _build_calibrated_sample(scenario: str, cohort: SimulatedCohort, horizon: float) -> Sample:
    return build_sample(
        cohort, horizon, cohorts.compute_true_log_odds(cohorts.SCENARIOS[scenario], cohort.log_odds)
    )


def _score_slopes(slopes: dict[str, Estimate], true_slope: float) -> Row:
    biases = {f"bias:{name}": slope.estimate - true_slope for name, slope in slopes.items()}
    return biases | {f"coverage:{name}": check_coverage(slope, true_slope) for name, slope in slopes.items()}


def _score_analyses(scenario: str, analyses: dict[str, tuple[Sample, AnalysisOptions]]) -> Row:
    row, truth = {}, get_true_measures(scenario)
    for label, (sample, options) in analyses.items():
        for name, estimate in analyse_sample(sample, options, ["slope", "citl"]).estimates.items():
            row[f"{label}:{name} bias"] = estimate.estimate - truth[name]
            row[f"{label}:{name} coverage"] = check_coverage(estimate, truth[name])
    return row


@cache
def _compute_true_distances(intercept: float, slope: float) -> Row:
    x = cohorts.LOG_ODDS_MEAN + cohorts.LOG_ODDS_SD * ndtri((np.arange(100_000) + 0.5) / 100_000)
    distances = np.abs(expit(cohorts.TRUE_INTERCEPT + cohorts.TRUE_SLOPE * x) - expit(intercept + slope * x))
    return {"ici": distances.mean(), "e50": np.quantile(distances, 0.5), "e90": np.quantile(distances, 0.9)}
