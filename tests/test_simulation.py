"""A quick, seeded part of the simulation study. The bounds are about three Monte Carlo errors."""

from dataclasses import replace

import cohorts
import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from simulation import PARTS, run_replicates
from trials.calibration import evaluate_default

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["uncensored", "missed_factor"])
def test_compute_true_measures_matches_large_uncensored_cohort(name):
    ratio = cohorts.SCENARIOS[name].frailty_censoring_ratio
    scenario = replace(cohorts.SCENARIOS["uncensored"], frailty_censoring_ratio=ratio)
    cohort = cohorts.simulate_cohort(scenario, 200_000, np.random.default_rng(1))
    fit = sm.Logit(cohort.time <= 2, sm.add_constant(logit(cohorts.compute_risk(cohort.log_odds, 2)))).fit(
        disp=0
    )
    truth = cohorts.compute_true_measures(name, 2)
    assert (abs(fit.params - [truth["intercept"], truth["slope"]]) < 3 * fit.bse).all()


def test_compute_true_measures_gives_five_year_line():
    assert [cohorts.compute_true_measures("heavy")[name] for name in ("intercept", "slope")] == pytest.approx(
        [-0.2, 0.8]
    )


def test_small_sample_correction_restores_coverage_under_heavy_censoring():
    means = run_replicates(replace(PARTS["default"], trial=evaluate_default), 800, 2, (300, "heavy")).mean()
    assert means["uncorrected"] < 0.925 <= means["slope"] < 0.975


def test_risk_strata_remove_bias_of_marginal_weights():
    means = run_replicates(PARTS["estimators"], 12, 2, (50_000, "staggered")).mean()
    assert abs(means["bias:default"]) < 0.015
    assert means["bias:marginal"] > 0.1


def test_missed_factor_needs_its_own_strata():
    means = run_replicates(PARTS["missed_factor"], 30, 2, (5_000, "missed_factor")).mean()
    assert means["default:citl bias"] < -0.1
    assert abs(means["with strata:citl bias"]) < 0.025


def test_distance_interval_covers_zero_for_calibrated_model():
    means = run_replicates(PARTS["distances"], 12, 2, (300, "staggered")).mean()
    assert means["calibrated:ici by percentiles"] == 0
    assert means[["calibrated:ici", "near:ici", "near:e50", "near:e90"]].min() > 0.9


def test_classification_intervals_cover_with_competing_events():
    means = run_replicates(PARTS["classification"], 200, 2, (1_000, "competing")).mean()
    assert means.between(0.9, 0.995).all(), means


@pytest.mark.parametrize("name", ["default", "designs", "bootstrap"])
def test_run_replicates_gives_indicators_and_small_biases(name):
    results = run_replicates(PARTS[name], 2, 2, (1_000, PARTS[name].scenarios[0]))
    assert (results.abs() <= 1).all(axis=None)
