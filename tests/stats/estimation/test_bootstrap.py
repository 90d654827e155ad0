from dataclasses import replace

import numpy as np
import pytest

from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.sample import AnalysisOptions
from tests.support.samples import (
    ALL_ESTIMATORS,
    build_continuous_sample,
    build_sample,
    estimate_measures,
    jitter_times,
    load_sample,
    shuffle_sample,
    simulate_tied_sample,
)

NAMES = ["slope", "citl", "observed", "oe_ratio", "brier", "auc", "harrell_c", "uno_c"]


def draw_rows(subject_count, seed, index):
    return np.sort(np.random.default_rng([seed, index]).integers(subject_count, size=subject_count))


def assert_replicate_equal(replicate, estimates, names, atol=0):
    np.testing.assert_allclose(replicate, [estimates[name].estimate for name in names], atol=atol)


@pytest.mark.parametrize(
    "options", [{}, {"truncate_weights": 0.8}, {"lost_odds_ratio": 3}, {"estimator": "pseudo"}]
)
def test_bootstrap_measures_equals_analysis_of_resample(options):
    sample, names = simulate_tied_sample(0, decimals=9), ["slope"] if "estimator" in options else NAMES
    replicates = bootstrap_measures(sample, AnalysisOptions(risk_strata=1, **options), names, 7, range(4))
    for index, replicate in enumerate(replicates):
        expected = estimate_measures(sample.select_rows(draw_rows(120, 7, index)), risk_strata=1, **options)
        assert_replicate_equal(replicate, expected, names, atol=1e-6)


def test_bootstrap_measures_keeps_cut_points_and_merges_again():
    sample, merged_counts = simulate_tied_sample(1, 60, decimals=9), set()
    # With one score for each of the six strata, any larger number of strata gives those six.
    stratified = replace(sample, censoring_score=np.arange(60) // 10 * 1.0)
    for index, replicate in enumerate(
        bootstrap_measures(sample, AnalysisOptions(risk_strata=6), NAMES, 3, range(25))
    ):
        expected = analyse_sample(
            stratified.select_rows(draw_rows(60, 3, index)), AnalysisOptions(risk_strata=60)
        )
        assert_replicate_equal(replicate, expected.estimates, NAMES, atol=1e-6)
        merged_counts.add(expected.diagnostics["merged"])
    assert len(merged_counts) > 1


def test_bootstrap_measures_refits_cox_weights():
    sample = jitter_times(simulate_tied_sample(2, decimals=9, optional=["covariates"]))
    rows, frequency = np.unique(draw_rows(120, 5, 0), return_counts=True)
    expected = estimate_measures(
        replace(sample.select_rows(rows), sampling_weight=1.0 * frequency), censoring_model="cox"
    )
    (replicate,) = bootstrap_measures(sample, AnalysisOptions(censoring_model="cox"), NAMES, 5, range(1))
    assert_replicate_equal(replicate, expected, NAMES, atol=1e-5)


def test_bootstrap_measures_covers_curve_distances():
    is_case = np.sort(np.random.default_rng(0).random((3, 40)) < 0.5).ravel()
    sample, names = build_sample(np.repeat([0.2, 0.4, 0.7], 40), is_case), ["ici", "e50", "e90"]
    (replicate,) = bootstrap_measures(sample, AnalysisOptions(), names, 2, range(1))
    assert_replicate_equal(replicate, estimate_measures(sample.select_rows(draw_rows(120, 2, 0))), names)


def test_bootstrap_measures_covers_continuous_outcome():
    rng, names = np.random.default_rng(0), ["intercept", "slope", "rmse", "mae", "r2"]
    x = rng.normal(50, 9, 40)
    sample = build_continuous_sample(x, x + rng.normal(2, 5, 40))
    (replicate,) = bootstrap_measures(sample, AnalysisOptions(), names, 4, range(1))
    assert_replicate_equal(replicate, estimate_measures(sample.select_rows(draw_rows(40, 4, 0))), names)


@pytest.mark.parametrize("options", ALL_ESTIMATORS)
@pytest.mark.parametrize("optional", [(), ("cluster", "sampling_weight", "censoring_group")])
def test_bootstrap_measures_ignores_row_order_and_job_split(options, optional):
    sample = simulate_tied_sample(3, 200, competing=False, optional=optional)
    expected, other_seed = (bootstrap_measures(sample, options, ["slope"], seed, range(6)) for seed in (1, 2))
    parts = [
        bootstrap_measures(shuffle_sample(sample, 9), options, ["slope"], 1, r)
        for r in (range(2), range(2, 6))
    ]
    assert np.isfinite(expected).all()
    assert np.vstack(parts).tobytes() == expected.tobytes() != other_seed.tobytes()


@pytest.mark.parametrize("cluster_size", [1, 3])
def test_bootstrap_measures_resamples_whole_clusters(cluster_size):
    sample, calls = load_sample("gbsg", 3), []
    clustered = replace(sample, cluster=np.arange(686)).select_rows(np.arange(686).repeat(cluster_size))
    replicates = bootstrap_measures(
        clustered, AnalysisOptions(), ["slope"], 1, range(400), lambda: calls.append(1)
    )
    assert replicates.std() == pytest.approx(estimate_measures(sample)["slope"].se, rel=0.12)
    assert len(calls) == 400
