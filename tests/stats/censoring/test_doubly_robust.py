"""The doubly robust outcome against its identities and a direct implementation of its definition."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from calslope.common.reasons import Reason
from calslope.stats.censoring import doubly_robust
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.censoring.working_models import WorkingDesign
from calslope.stats.estimation.analysis import Evaluator, analyse_sample, fit_evaluator
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from calslope.stats.survival.risk_sets import build_censoring_risk_sets, build_event_risk_sets
from tests.support.samples import (
    OPTIONAL_ARRAYS,
    build_sample,
    differentiate_numerically,
    jitter_times,
    replace_outcome,
    shuffle_sample,
    simulate_tied_sample,
)

OPTIONS = AnalysisOptions(censoring_model="doubly_robust", thresholds=(0.3,))


def compute_response(sample, options=OPTIONS):
    return fit_evaluator(classify_at_horizon(sample, options)).weights.response


def evaluate_response(sample, response):
    evaluator = fit_evaluator(classify_at_horizon(sample, OPTIONS))
    weights = CensoringWeights(evaluator.weights.weight, response=response)
    return Evaluator(evaluator.status, evaluator.adjustment, weights).evaluate_measures().estimates


def compute_conditional_risk(status, start):
    """Return Q(start) by a forward recursion over the event times, from the working models' hazards."""
    time, design, increments = np.minimum(status.sample.outcome.time, 3), WorkingDesign(status), []
    for is_cause in (status.is_case, status.has_competing_event):
        model = design.fit_model(
            build_event_risk_sets(status, is_cause), is_cause, status.sample.sampling_weight
        )
        hazards = dict(zip(np.unique(time[is_cause]), model.hazard[:-1], strict=True))
        increments.append(lambda t, h=hazards, m=model: h.get(t, 0) * np.exp(m.linear_predictor))
    risk, survival = 0, 1
    for event_time in np.arange(start + 0.5, 3.1, 0.5):
        first, second = (increment(event_time) for increment in increments)
        risk += survival * -np.expm1(-first - second) * first / (first + second)
        survival = survival * np.exp(-first - second)
    return risk


@pytest.mark.parametrize("seed", range(3))
def test_response_matches_definition(seed):
    sample, options = (
        simulate_tied_sample(seed, 400, optional=["covariates", "sampling_weight"]),
        replace(OPTIONS, risk_strata=2),
    )
    status, time, weight = classify_at_horizon(sample, options), sample.outcome.time, sample.sampling_weight
    score = (
        WorkingDesign(status)
        .fit_model(build_censoring_risk_sets(status, None), status.is_censored, weight)
        .linear_predictor
    )
    stratum, inverse, expected = 1 * (score > np.median(score)), np.ones(400), np.zeros(400)
    for censoring_time in np.unique(time[status.is_censored]):
        is_censored = status.is_censored & (time == censoring_time)
        is_at_risk = is_censored | (time > censoring_time)
        hazard = (np.bincount(stratum, weight * is_censored) / np.bincount(stratum, weight * is_at_risk))[
            stratum
        ]
        updated = np.where(is_at_risk, inverse / (1 - hazard), inverse)
        expected += compute_conditional_risk(status, censoring_time) * (
            is_censored * updated - (updated - inverse)
        )
        inverse = updated
    np.testing.assert_allclose(
        compute_response(sample, options), expected + status.is_case * inverse, atol=1e-10
    )


def test_response_equals_outcome_without_censoring():
    sample = simulate_tied_sample(0, optional=["covariates"])
    sample = replace_outcome(sample, status=np.maximum(sample.outcome.status, 1))
    np.testing.assert_array_equal(
        compute_response(sample), (sample.outcome.status == 1) & (sample.outcome.time <= 3)
    )


def test_response_equals_one_if_all_outcomes_are_certain(monkeypatch):
    sample = jitter_times(simulate_tied_sample(0, 400, competing=False, optional=["covariates"]))
    time, status = sample.outcome.time, sample.outcome.status
    sample = replace_outcome(sample, time=np.minimum(time, 3), status=np.where(time >= 3, 1, status))
    monkeypatch.setattr(
        doubly_robust._Augmentation,
        "_compute_conditional_risk",
        lambda self, _: np.ones((len(self.ends), 400)),
    )
    np.testing.assert_allclose(compute_response(sample), 1)


def test_estimates_ignore_row_order_and_scale_of_sampling_weights():
    sample = simulate_tied_sample(1, 400, optional=OPTIONAL_ARRAYS)
    other = shuffle_sample(replace(sample, sampling_weight=sample.sampling_weight * 1e4), 0)
    actual, expected = (analyse_sample(each, OPTIONS).estimates.values() for each in (other, sample))
    np.testing.assert_allclose(
        [(e.estimate, e.se) for e in actual], [(e.estimate, e.se) for e in expected], rtol=1e-7
    )


@pytest.mark.parametrize("decimals", [2, 9])
def test_measures_of_fractional_outcome_match_definitions(decimals):
    sample = simulate_tied_sample(2, 300, optional=["covariates", "sampling_weight"], decimals=decimals)
    y, p, v = compute_response(sample), sample.prediction, sample.sampling_weight
    assert y.min() < 0 < 1 < y.max()
    estimates, pairs = evaluate_response(sample, y), np.outer(v * y, v * (1 - y)) * (1 - np.eye(300))
    assert estimates["auc"].estimate == pytest.approx(
        (pairs * (np.sign(p[:, None] - p) + 1) / 2).sum() / pairs.sum()
    )
    assert estimates["brier"].estimate == pytest.approx(
        np.average(y * (1 - p) ** 2 + (1 - y) * p**2, weights=v)
    )
    residual = v * (y - expit(estimates["intercept"].estimate + estimates["slope"].estimate * logit(p)))
    assert [residual.sum(), residual @ logit(p)] == pytest.approx([0, 0], abs=1e-8)
    direction = np.random.default_rng(0).normal(size=300)
    for name in ("slope", "auc", "sensitivity_0.3"):
        expected = differentiate_numerically(
            lambda s, n=name: evaluate_response(s, y)[n].estimate, sample, direction
        )
        assert estimates[name].influence @ direction == pytest.approx(expected, abs=1e-8)


def test_estimate_outside_its_range_is_flagged_and_not_clipped():
    sample = build_sample([0.1, 0.2, 0.4, 0.5], [0, 0, 1, 1], [4, 4, 1, 2], 3)
    ppv = evaluate_response(sample, np.array([0, 0.1, 1.4, 1.0]))["ppv_0.3"]
    assert (ppv.estimate, ppv.reason) == (pytest.approx(1.2), Reason.OUT_OF_RANGE)
    assert ppv.lower < 1.2 < ppv.upper


def test_small_cohort_simplifies_working_models():
    samples = (simulate_tied_sample(3, size, competing=False, optional=["covariates"]) for size in (60, 600))
    results = [analyse_sample(sample, OPTIONS) for sample in samples]
    assert [result.diagnostics["simplified"] for result in results] == [2, 0]
    assert all(np.isfinite(result.estimates["slope"].se) for result in results)


def test_separating_covariate_does_not_break_working_models():
    sample = simulate_tied_sample(5, 300)
    is_never_censored = (sample.outcome.time > 3) & (np.arange(300) % 4 == 0)
    assert np.isfinite(compute_response(replace(sample, covariates=is_never_censored[:, None] * 1.0))).all()


def test_bootstrap_sd_is_near_se():
    sample = simulate_tied_sample(4, 400, optional=["covariates", "cluster"])
    replicates = bootstrap_measures(sample, OPTIONS, ["observed"], 1, range(150))
    assert replicates.std() == pytest.approx(
        analyse_sample(sample, OPTIONS).estimates["observed"].se, rel=0.2
    )
