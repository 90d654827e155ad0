import numpy as np
import pytest
from lifelines import CoxPHFitter
from scipy.optimize import minimize_scalar
from scipy.special import expit

from calslope.cohort.in_sample import is_in_sample
from calslope.models.design import LinearTerm
from calslope.models.fitting import RegressionSpec
from calslope.report import render_html
from calslope.stats.outcomes import BinaryOutcome, ContinuousOutcome, SurvivalOutcome
from tests.support.cohorts import BINARY, SURVIVAL, simulate_cohort
from tests.support.studies import get_warning_text, run_study


def fit_logistic_risks(frame):
    design, coefficients = np.column_stack([np.ones(len(frame)), frame.x]), np.zeros(2)
    for _ in range(10):
        risk = expit(design @ coefficients)
        coefficients += np.linalg.solve(
            design.T * risk * (1 - risk) @ design, design.T @ (frame.status - risk)
        )
    return risk


def check_predictions(prediction, outcome, horizon=None):
    return is_in_sample(np.asarray(prediction), outcome, horizon, np.ones(len(prediction)))


@pytest.mark.parametrize("decimals", [3, 4, 15])
def test_is_in_sample_detects_logistic_and_linear_fits(decimals):
    frame = simulate_cohort()
    assert check_predictions(
        fit_logistic_risks(frame).round(decimals), BinaryOutcome(frame.status.to_numpy())
    )
    fitted = np.polyval(np.polyfit(frame.x, frame.time, 2), frame.x).round(decimals - 1)
    assert check_predictions(fitted, ContinuousOutcome(frame.time.to_numpy()))


@pytest.mark.slow
@pytest.mark.parametrize(("decimals", "horizon"), [(4, 1), (15, 5)])  # risks reach 0.9999 by time 5
def test_is_in_sample_detects_a_lifelines_fit(decimals, horizon):
    frame = simulate_cohort().round({"time": 1})[["time", "status", "x"]]
    risk = 1 - CoxPHFitter().fit(frame, "time", "status").predict_survival_function(frame, [horizon]).iloc[0]
    outcome = SurvivalOutcome(frame.time.to_numpy(), frame.status.to_numpy())
    assert check_predictions(risk.round(decimals), outcome, horizon)


def test_is_in_sample_detects_a_breslow_fit():
    frame = simulate_cohort().round({"time": 0})
    time, status, x = (frame[name].to_numpy() for name in ("time", "status", "x"))
    at_risk = time >= time[:, None]
    slope = minimize_scalar(lambda b: status @ (np.log(at_risk @ np.exp(b * x)) - b * x), tol=1e-12).x
    assert check_predictions(1 - 0.8 ** np.exp(slope * x), SurvivalOutcome(time, status), 5)


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_is_in_sample_detects_a_large_cox_fit(decimals):
    frame = simulate_cohort(30_000).round({"time": decimals})
    outcome = SurvivalOutcome(frame.time.to_numpy(), frame.status.to_numpy())
    model = RegressionSpec((LinearTerm("x"),)).fit_model(frame, outcome, np.ones(len(frame)))
    assert check_predictions(model.predict_outcome(frame, 1), outcome, 1)


@pytest.mark.parametrize(("row_count", "seed_count"), [(200, 100), (100_000, 2)])
def test_is_in_sample_accepts_true_risks(row_count, seed_count):
    for seed in range(seed_count):
        frame, rng = simulate_cohort(row_count, seed), np.random.default_rng(seed + 1000)
        outcomes = (
            SurvivalOutcome(frame.time.to_numpy(), frame.status.to_numpy()),
            BinaryOutcome(rng.binomial(1, frame.risk)),
            ContinuousOutcome(rng.normal(frame.risk)),
        )
        assert not any(
            check_predictions(r, o, 5) for o in outcomes for r in (frame.risk, frame.risk.round(2))
        )


@pytest.mark.slow
def test_validate_warns_of_in_sample_predictions():
    frame = simulate_cohort(200)
    models = {"own": {"risk": "fitted"}, "external": {"risk": "risk"}}
    result = run_study(frame.assign(fitted=fit_logistic_risks(frame)), SURVIVAL | BINARY, models=models)
    text = get_warning_text(result, "in_sample")
    assert "model own" in text and "external" not in text
    assert "without that participant" not in render_html(result.results)
