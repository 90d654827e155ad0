"""Every closed-form derivative against a finite difference in the sampling weights."""

import numpy as np
import pytest

from calslope.stats.estimation.analysis import (
    Evaluator,
    analyse_sample,
    compute_weights,
    fit_adjustment,
    select_measures,
)
from calslope.stats.measures.spec import IntervalMethod
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import (
    build_continuous_sample,
    differentiate_numerically,
    estimate_measures,
    jitter_times,
    simulate_tied_sample,
)

OPTIONS = {
    "strata": {},
    "merged": {"risk_strata": 25},
    "marginal": {"risk_strata": 1},
    "unknown": {"at_horizon": "unknown"},
    "truncated": {"truncate_weights": 0.8},
    "higher_odds": {"lost_odds_ratio": 3},
    "lower_odds": {"lost_odds_ratio": 0.2, "at_horizon": "unknown", "truncate_weights": 0.9},
    "cox": {"censoring_model": "cox"},
    "cox_unknown_truncated": {"censoring_model": "cox", "at_horizon": "unknown", "truncate_weights": 0.8},
    "complete_case": {"estimator": "complete_case"},
    "lost_as_event_free": {"estimator": "lost_as_event_free"},
}
OPTIONAL_ARRAYS = [
    (),
    ("sampling_weight", "cluster"),
    ("censoring_group", "covariates", "censoring_score", "sampling_weight"),
]


def estimate_with_fixed_cap(sample, options, names, original_weights):
    status = classify_at_horizon(sample, options)
    adjustment = fit_adjustment(status)
    weights = adjustment.compute_weights(status)
    if original_weights.cap is not None:
        weights.weight[original_weights.capped_rows] = original_weights.cap
    estimates = Evaluator(status, adjustment, weights).evaluate_measures(names).estimates
    return np.array([estimates[name].estimate for name in names])


@pytest.mark.parametrize("optional", OPTIONAL_ARRAYS, ids="+".join)
@pytest.mark.parametrize("variant", OPTIONS)
def test_influence_matches_finite_difference_for_every_measure(variant, optional):
    sample, options = (
        simulate_tied_sample(3, optional=optional),
        AnalysisOptions(thresholds=(0.3,), **OPTIONS[variant]),
    )
    measures, status = select_measures(options, "survival"), classify_at_horizon(sample, options)
    names = [name for name, spec in measures.items() if spec.interval is IntervalMethod.INFLUENCE]
    weights, estimates = (
        compute_weights(status, fit_adjustment(status)),
        analyse_sample(sample, options).estimates,
    )
    influence = np.array([estimates[name].influence for name in names])
    # A random direction perturbs every subject at once, so that one wrong derivative is detected.
    for direction in [*np.random.default_rng(0).normal(size=(3, 120)), *np.eye(120)[::40]]:
        expected = differentiate_numerically(
            lambda s: estimate_with_fixed_cap(s, options, names, weights), sample, direction
        )
        np.testing.assert_allclose(influence @ direction, expected, atol=2e-8, equal_nan=False)


@pytest.mark.parametrize("name", ["slope", "auc"])
@pytest.mark.parametrize("model", ["kaplan_meier", "cox"])
def test_influence_matches_finite_difference_without_ties(model, name):
    sample, direction = (
        jitter_times(simulate_tied_sample(4, decimals=9)),
        np.random.default_rng(1).normal(size=120),
    )

    def estimate_measure(perturbed):
        return estimate_measures(perturbed, [name], censoring_model=model)[name]

    expected = differentiate_numerically(lambda s: estimate_measure(s).estimate, sample, direction)
    assert estimate_measure(sample).influence @ direction == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("estimator", ["ipcw", "cox"])
def test_clustered_se_matches_perturbing_whole_clusters(estimator):
    sample = simulate_tied_sample(5, competing=False, optional=["cluster", "sampling_weight"])

    def estimate_slope(perturbed):
        return estimate_measures(perturbed, ["slope"], estimator=estimator)["slope"]

    directions = (sample.cluster == code for code in np.unique(sample.cluster))
    changes = [differentiate_numerically(lambda s: estimate_slope(s).estimate, sample, d) for d in directions]
    assert estimate_slope(sample).se == pytest.approx(np.linalg.norm(changes), rel=1e-6)


@pytest.mark.slow
def test_compute_band_matches_finite_difference():
    sample = simulate_tied_sample(6, n=60, decimals=6)

    def get_curve_column(perturbed, column):
        curve = analyse_sample(perturbed, AnalysisOptions(), [], with_curves=True).curves["curves"]
        return curve[column][np.isin(curve["risk"], [0.1, 0.4, 0.8])]

    def compute_log_odds(perturbed):
        risk = get_curve_column(perturbed, "observed")
        return np.log(risk / (1 - risk))

    changes = [differentiate_numerically(compute_log_odds, sample, direction) for direction in np.eye(60)]
    np.testing.assert_allclose(
        get_curve_column(sample, "logit_se"), np.linalg.norm(changes, axis=0), rtol=1e-5
    )


@pytest.mark.parametrize("name", ["mean_error", "rmse", "mae", "r2"])
def test_influence_matches_finite_difference_for_continuous_outcome(name):
    rng = np.random.default_rng(2)
    x, weight, direction = rng.normal(50, 9, 40), rng.uniform(1, 3, 40), rng.normal(size=40)
    sample = build_continuous_sample(x, x + rng.normal(2, 5, 40), sampling_weight=weight)
    expected = differentiate_numerically(lambda s: estimate_measures(s)[name].estimate, sample, direction)
    assert estimate_measures(sample)[name].influence @ direction == pytest.approx(expected, abs=1e-8)
