"""Cohorts with censoring on covariates or with delayed entry, and the trials of their estimators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import cohorts
import numpy as np
from scipy.optimize import root
from scipy.special import expit, logit, ndtri

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.outcomes import SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample
from trials.common import DEFAULT, Row, build_sample, check_coverage, get_true_measures

COVARIATE_SCENARIOS = (
    *("linear", "outcome_nonlinear", "censoring_nonlinear", "both_nonlinear", "weibull", "independent"),
    *("competing", "yearly", "missed_factor"),
)
# The probability of delayed entry, given the model's log-odds.
ENTRY_SCENARIOS: dict[str, Callable[[FloatArray], FloatArray | float]] = {
    "mixed": lambda log_odds: 0.5,
    "mostly_prevalent": lambda log_odds: 0.85,
    "entry_by_risk": lambda log_odds: expit(0.7 * (log_odds + 1)),
    "yearly": lambda log_odds: 0.5,
}
_HORIZON, _MEASURES = 5, ("slope", "observed", "oe_ratio", "auc")
_DOUBLY_ROBUST = AnalysisOptions(censoring_model="doubly_robust")


@dataclass(frozen=True)
class _Latent:
    """The predicted `risk`, the `covariates`, and the uncensored `time` and `cause`."""

    risk: FloatArray
    covariates: FloatArray
    time: FloatArray
    cause: IntArray
    censoring_time: FloatArray


def simulate_covariates(scenario: str, size: int, rng: np.random.Generator) -> Sample:
    """Draw from `rng` `size` subjects whose censoring in `scenario` depends on three covariates."""
    if scenario == "missed_factor":
        cohort = cohorts.simulate_cohort(cohorts.SCENARIOS[scenario], size, rng)
        return build_sample(cohort, covariates=cohort.frailty[:, None] * 1.0)
    latent = _simulate_latent(scenario, size, rng)
    round_time = np.ceil if scenario == "yearly" else np.asarray
    time, censoring_time = round_time(latent.time), round_time(latent.censoring_time)
    outcome = SurvivalOutcome(np.minimum(time, censoring_time), latent.cause * (time <= censoring_time))
    return Sample(latent.risk, outcome, _HORIZON, covariates=latent.covariates).select_rows(
        find_sort_order(latent.risk)
    )


def simulate_entry(scenario: str, size: int, rng: np.random.Generator) -> Sample:
    """Draw from `rng` a source population of `size`, and return those whom `scenario` observes in time."""
    log_odds = np.sort(rng.normal(cohorts.LOG_ODDS_MEAN, cohorts.LOG_ODDS_SD, size))
    time = rng.exponential(_HORIZON / np.logaddexp(0, cohorts.TRUE_INTERCEPT + cohorts.TRUE_SLOPE * log_odds))
    entry = rng.uniform(0, 6, size) * (rng.random(size) < ENTRY_SCENARIOS[scenario](log_odds))
    censoring_time = entry + rng.exponential(10 * np.exp(-0.5 * (log_odds + 1)))
    if scenario == "yearly":
        entry, time, censoring_time = np.floor(entry), np.ceil(time), np.ceil(censoring_time)
    outcome = SurvivalOutcome(np.minimum(time, censoring_time), 1 * (time <= censoring_time), entry)
    return Sample(expit(log_odds), outcome, _HORIZON).select_rows(
        np.flatnonzero(entry < np.minimum(time, _HORIZON))
    )


def evaluate_doubly_robust(scenario: str, sample: Sample) -> Row:
    """Score the doubly robust estimator, and two others' slopes, on `sample` in `scenario`."""
    truth = get_true_measures(scenario) if scenario == "missed_factor" else _compute_truth(scenario)
    others = {"default": (sample, DEFAULT), "Cox weights": (sample, AnalysisOptions(censoring_model="cox"))}
    return _score_analyses(sample, _DOUBLY_ROBUST, others, truth)


def evaluate_entry(scenario: str, sample: Sample) -> Row:
    """Score the analysis of `sample` in `scenario` with its entry times, and the slope without them."""
    assert isinstance(sample.outcome, SurvivalOutcome)
    naive = replace(sample, outcome=replace(sample.outcome, entry=None))
    return _score_analyses(
        sample, DEFAULT, {"entry ignored": (naive, DEFAULT)}, _compute_entry_truth(scenario)
    )


def _score_analyses(
    sample: Sample, options: AnalysisOptions, others: dict[str, tuple[Sample, AnalysisOptions]], truth: Row
) -> Row:
    estimates = analyse_sample(sample, options, _MEASURES).estimates
    row = {f"bias:{name}": estimates[name].estimate - truth[name] for name in _MEASURES}
    for label, analysis in others.items():
        row[f"bias:slope, {label}"] = (
            analyse_sample(*analysis, ["slope"]).estimates["slope"].estimate - truth["slope"]
        )
    return row | {f"coverage:{name}": check_coverage(estimates[name], truth[name]) for name in _MEASURES}


def _simulate_latent(scenario: str, size: int, rng: np.random.Generator) -> _Latent:
    score, frailty, noise = rng.normal(size=(3, size))
    deprivation, smoker = 0.4 * score + noise, 1.0 * (rng.random(size) < 0.3)
    predictors = np.array([np.ones(size), score, frailty, deprivation, smoker])
    event_predictor, censoring_predictor = (
        np.array([[-2.7, 0.7, 0.6, 0.2, 0.4], [-2.5, 0.2, 0.7, 0.3, 0.4]]) @ predictors
    )
    if scenario in ("outcome_nonlinear", "both_nonlinear"):
        event_predictor += 0.2 * (frailty**2 - 1) + 0.4 * frailty * smoker
    if scenario in ("censoring_nonlinear", "both_nonlinear"):
        censoring_predictor += 0.3 * (np.abs(frailty) - 0.8) - 0.5 * frailty * smoker
    if scenario == "independent":
        censoring_predictor[:] = -2.3
    shape = 0.7 + 0.9 * smoker if scenario == "weibull" else 1
    time = _HORIZON * rng.exponential(np.exp(-event_predictor) / _HORIZON) ** (1 / shape)
    competing_time = rng.exponential(15 * np.exp(-0.5 * frailty)) if scenario == "competing" else np.inf
    censoring_time = np.minimum(rng.exponential(np.exp(-censoring_predictor)), rng.uniform(3, 10, size))
    cause = 1 + (competing_time < time)
    return _Latent(
        expit(-0.7 + 1.1 * score), predictors[2:].T, np.minimum(time, competing_time), cause, censoring_time
    )


@cache
def _compute_truth(scenario: str) -> Row:
    """Return the measures of 4 million uncensored subjects, without calslope. The slope's error is 0.001."""
    latent = _simulate_latent(scenario, 4_000_000, np.random.default_rng(0))
    order = np.argsort(latent.risk)
    y = ((latent.time <= _HORIZON) & (latent.cause == 1))[order].reshape(4_000, -1).mean(axis=1)
    return _compute_measures(latent.risk[order].reshape(4_000, -1).mean(axis=1), y, np.ones(4_000))


@cache
def _compute_entry_truth(scenario: str) -> Row:
    """Return the measures in the part of the source population whose entry would precede the horizon."""
    log_odds = cohorts.LOG_ODDS_MEAN + cohorts.LOG_ODDS_SD * ndtri((np.arange(100_000) + 0.5) / 100_000)
    weight = np.ones(len(log_odds)) - ENTRY_SCENARIOS[scenario](log_odds) / 6
    return _compute_measures(
        expit(log_odds), expit(cohorts.TRUE_INTERCEPT + cohorts.TRUE_SLOPE * log_odds), weight
    )


def _compute_measures(risk: FloatArray, true_risk: FloatArray, weight: FloatArray) -> Row:
    design, cases, controls = (
        np.array([np.ones(len(risk)), logit(risk)]),
        weight * true_risk,
        weight * (1 - true_risk),
    )
    return {
        "slope": root(lambda at: design @ (cases - weight * expit(at @ design)), [0, 1]).x[1],
        "observed": cases.sum() / weight.sum(),
        "oe_ratio": cases.sum() / (weight @ risk),
        "auc": cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()),
    }
