"""Measures of a continuous outcome against hand calculations and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from calslope.common.reasons import Reason
from calslope.stats.estimation.analysis import Evaluator, compute_weights, fit_adjustment
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import build_continuous_sample, estimate_measures

RNG = np.random.default_rng(3)
X = RNG.normal(120, 15, 50)
Y, WEIGHT = 10 + 0.9 * X + RNG.normal(0, X / 10), RNG.uniform(1, 4, 50)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([13, 23, 33], [3, 1, np.nan]), ([12, 24, 36], [0, 1.2, np.nan]), ([14, 20, 26], [8, 0.6, 20])],
)
def test_least_squares_matches_hand_calculation(values, expected):
    estimates = estimate_measures(build_continuous_sample([10, 20, 30], values))
    actual = [estimates[name].estimate for name in ("intercept", "slope", "crossing")]
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
def test_least_squares_matches_statsmodels(weight):
    fit = sm.WLS(Y, sm.add_constant(X), 1.0 if weight is None else weight).fit(cov_type="HC3", use_t=True)
    sample = build_continuous_sample(X, Y, sampling_weight=weight)
    status = classify_at_horizon(sample, AnalysisOptions(confidence_level=0.9))
    adjustment, grid = fit_adjustment(status), np.array([90.0, 140])
    evaluator = Evaluator(status, adjustment, compute_weights(status, adjustment))
    estimates, band = evaluator.evaluate_measures().estimates, evaluator.tabulate_difference(grid)
    actual = [[e.estimate, e.se, e.lower, e.upper] for e in (estimates["intercept"], estimates["slope"])]
    np.testing.assert_allclose(actual, np.column_stack([fit.params, fit.bse, fit.conf_int(0.1)]))
    assert estimates["joint_p"].estimate == pytest.approx(fit.f_test((np.eye(2), [0, 1])).pvalue)
    expected_band = fit.get_prediction(sm.add_constant(grid)).conf_int(alpha=0.1) - grid[:, None]
    np.testing.assert_allclose(np.column_stack([band["lower"], band["upper"]]), expected_band)


def test_least_squares_omits_whole_clusters():
    cluster = np.arange(50) % 7 * 2
    slopes = np.array([np.polyfit(X[cluster != code], Y[cluster != code], 1)[0] for code in set(cluster)])
    slope = estimate_measures(build_continuous_sample(X, Y, cluster=cluster))["slope"]
    assert (slope.se, slope.df) == (pytest.approx(np.linalg.norm(slopes - np.polyfit(X, Y, 1)[0])), 6)


@pytest.mark.parametrize("n", range(4))
def test_least_squares_rejects_constant_predictions(n):
    slope = estimate_measures(build_continuous_sample(np.full(n, 0.1), np.arange(n)))["slope"]
    assert slope.reason is (Reason.CONSTANT_PREDICTIONS if n else Reason.NO_SUBJECTS)


def test_least_squares_has_no_se_for_two_subjects():
    slope = estimate_measures(build_continuous_sample([1, 2], [1, 4]))["slope"]
    assert slope.estimate == 3
    assert np.isnan([slope.se, slope.lower]).all()
