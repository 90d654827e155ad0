"""Trials of concordance, the measures at a threshold, the risk groups and the calibration curve's band."""

from functools import cache

import cohorts
import numpy as np
from scipy.special import expit, log_expit, logit, ndtri

from calslope.common.arrays import FloatArray
from calslope.stats.estimation.analysis import fit_evaluator
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from trials.common import Row, build_sample, check_coverage, check_interval

THRESHOLD, HORIZON = 0.3, 5
_CURVE_RISKS = (0.1, 0.3, 0.6)


def evaluate_classification(scenario: str, cohort: cohorts.SimulatedCohort) -> Row:
    """Return the coverage of each measure for `cohort` in `scenario`."""
    evaluator = fit_evaluator(
        classify_at_horizon(build_sample(cohort), AnalysisOptions(thresholds=(THRESHOLD,)))
    )
    truth = compute_true_classification(scenario)
    result = evaluator.evaluate_measures(truth, with_curves=True)
    row = {f"measures:{name}": check_coverage(e, truth[name]) for name, e in result.estimates.items()}
    curve = result.curves["curves"]
    for risk in _CURVE_RISKS:
        lower, upper = (curve[limit][curve["risk"] == risk].item() for limit in ("lower", "upper"))
        row[f"curves:band at {risk}"] = check_interval(lower, upper, _compute_true_risk(logit(risk)).item())
    size = len(cohort.time) // 5
    for index, true_risk in enumerate(
        _compute_true_risk(_build_quantiles(100_000)).reshape(5, -1).mean(axis=1)
    ):
        observed = evaluator.estimate_observed(slice(index * size, (index + 1) * size))
        row[f"curves:group {index + 1}"] = check_coverage(observed, true_risk)
    return row


@cache
def compute_true_classification(scenario: str) -> Row:
    """Return the population values in `scenario`, by quadrature and without calslope."""
    x = _build_quantiles(100_000)
    risk, is_positive = _compute_true_risk(x), expit(x) >= THRESHOLD
    benefit, brier = (risk - THRESHOLD) / (1 - THRESHOLD), (risk * (1 - 2 * expit(x)) + expit(x) ** 2).mean()
    at_threshold = {
        "net_benefit": (benefit * is_positive).mean(),
        "treat_all": benefit.mean(),
        "treated": is_positive.mean(),
        "sensitivity": np.average(is_positive, weights=risk),
        "specificity": np.average(~is_positive, weights=1 - risk),
        "ppv": risk[is_positive].mean(),
        "npv": 1 - risk[~is_positive].mean(),
    }
    truth = {f"{name}_{THRESHOLD}": float(value) for name, value in at_threshold.items()}
    truth["scaled_brier"] = 1 - brier / (risk.mean() * (1 - risk.mean()))
    return truth | _compute_true_concordance(cohorts.SCENARIOS[scenario])


def _compute_true_concordance(scenario: cohorts.Scenario) -> Row:
    """Return the large-sample limits of both statistics, which depend on the censoring of `scenario`."""
    x, step = _build_quantiles(2_000), 0.005 if not scenario.has_integer_times else 1
    times = np.arange(step, HORIZON + step / 2, step)[:, None]
    hazard = -log_expit(-cohorts.TRUE_INTERCEPT - cohorts.TRUE_SLOPE * x) / HORIZON

    def compute_uncensored(time: FloatArray) -> FloatArray:
        administrative = np.clip((10 - time) / 7, 0, 1) if scenario.has_administrative_censoring else 1
        return np.asarray(np.exp(-scenario.censoring_rate(x - cohorts.LOG_ODDS_MEAN) * time) * administrative)

    # A competing event is possible, at a rate of 1/12, only for those with no event by the horizon.
    survival, survival_before = np.exp(-hazard * times), np.exp(-hazard * (times - step))
    competing = np.exp(-hazard * HORIZON) * -np.expm1(-times / 12) * scenario.has_competing_event
    uncensored = compute_uncensored(times - step)
    events, at_risk = (survival_before - survival) * uncensored, (survival - competing) * uncensored
    retention = ((survival - competing) * compute_uncensored(times)).sum(axis=1) / at_risk.sum(axis=1)
    marginal_weight = 1 / np.append(1, retention.cumprod()[:-1])[:, None]
    competing_events = np.diff(competing, axis=0, prepend=0) * uncensored

    def compute_concordance(weight: FloatArray | float) -> float:
        partners = at_risk * weight + (competing_events * weight).cumsum(axis=0)
        lower = partners.cumsum(axis=1) - partners / 2
        return float(
            (events * weight * lower).sum() / (events * weight * partners.sum(axis=1, keepdims=True)).sum()
        )

    return {"harrell_c": compute_concordance(1), "uno_c": compute_concordance(marginal_weight)}


def _build_quantiles(count: int) -> FloatArray:
    return np.asarray(cohorts.LOG_ODDS_MEAN + cohorts.LOG_ODDS_SD * ndtri((np.arange(count) + 0.5) / count))


def _compute_true_risk(log_odds: FloatArray) -> FloatArray:
    return np.asarray(expit(cohorts.TRUE_INTERCEPT + cohorts.TRUE_SLOPE * log_odds))
