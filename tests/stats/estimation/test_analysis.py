"""Invariances of whole analyses, and their behaviour in tiny samples."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from calslope.common.reasons import Reason
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.estimation.analysis import (
    Evaluator,
    analyse_sample,
    compute_weights,
    fit_adjustment,
    get_adjustment_class,
    select_measures,
)
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.estimation.grids import RISK_GRID
from calslope.stats.estimation.tipping_point import find_first_crossing, find_tipping_point
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import (
    ALL_ESTIMATORS,
    OPTIONAL_ARRAYS,
    build_sample,
    estimate_measures,
    load_sample,
    replace_outcome,
    shuffle_sample,
    simulate_tied_sample,
)


def to_matrix(estimates):
    return np.array([[e.estimate, e.se, e.lower, e.upper] for e in estimates.values()])


def estimate_as_binary(sample):
    return estimate_measures(
        build_sample(sample.prediction, (sample.outcome.status == 1) & (sample.outcome.time <= 3))
    )


@pytest.mark.parametrize("options", ALL_ESTIMATORS)
@pytest.mark.parametrize("seed", range(3))
def test_analyse_sample_ignores_row_order_and_time_unit(seed, options):
    sample = simulate_tied_sample(seed, 200, options.estimator != "cox", OPTIONAL_ARRAYS if seed else ())
    in_days = replace(replace_outcome(sample, time=sample.outcome.time * 365.25), horizon=3 * 365.25)
    expected, actual = (
        analyse_sample(each, options).estimates for each in (sample, shuffle_sample(in_days, seed))
    )
    assert expected["slope"].se > 0
    np.testing.assert_allclose(to_matrix(actual), to_matrix(expected), rtol=1e-7)


@pytest.mark.parametrize("options", ALL_ESTIMATORS)
def test_analyse_sample_ignores_scale_of_sampling_weights(options):
    sample = simulate_tied_sample(1, 200, competing=False, optional=["sampling_weight"])
    scaled = replace(sample, sampling_weight=sample.sampling_weight * 1e6)
    np.testing.assert_allclose(
        *(to_matrix(analyse_sample(s, options).estimates) for s in (scaled, sample)), rtol=1e-7
    )


@pytest.mark.parametrize("options", ALL_ESTIMATORS)
def test_evaluator_gives_same_bytes_from_stored_arrays(options):
    sample, options = (
        simulate_tied_sample(2, 200, False, OPTIONAL_ARRAYS),
        replace(options, thresholds=(0.2,)),
    )
    status = classify_at_horizon(sample, options)
    fit_arrays = fit_adjustment(status).to_arrays()
    adjustment = get_adjustment_class(status).from_arrays(fit_arrays)
    weight_arrays = compute_weights(status, adjustment).to_arrays()
    for array in (fit_arrays | weight_arrays | vars(sample) | sample.outcome.to_arrays()).values():
        if isinstance(array, np.ndarray):
            array.flags.writeable = False  # as when read from Parquet
    assert all(array.ndim == 1 for array in (fit_arrays | weight_arrays).values())
    actual = Evaluator(status, adjustment, CensoringWeights(**weight_arrays)).evaluate_measures(
        with_curves=True
    )
    expected = analyse_sample(sample, options, with_curves=True)
    assert list(actual.estimates) == list(select_measures(options, "survival"))
    assert to_matrix(actual.estimates).tobytes() == to_matrix(expected.estimates).tobytes()
    assert actual.diagnostics == expected.diagnostics


@pytest.mark.parametrize("seed", range(5))
def test_integer_sampling_weights_equal_repeated_rows(seed):
    sample, frequency = simulate_tied_sample(seed), np.random.default_rng(seed).integers(1, 5, 120)
    names = ["slope", "citl", "observed", "expected", "brier", "auc"]
    weighted = replace(sample, sampling_weight=1.0 * frequency)
    repeated = replace(sample, cluster=np.arange(120)).select_rows(np.arange(120).repeat(frequency))
    actual, expected = (
        to_matrix(estimate_measures(s, names, risk_strata=1))[:, :2] for s in (weighted, repeated)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-7)


@pytest.mark.parametrize("model", ["kaplan_meier", "cox"])
def test_uncensored_survival_equals_binary(model):
    sample = simulate_tied_sample(3)
    sample = replace_outcome(sample, status=np.maximum(sample.outcome.status, 1))
    expected = estimate_as_binary(sample)
    actual = estimate_measures(sample, expected, censoring_model=model)
    np.testing.assert_allclose(to_matrix(actual), to_matrix(expected), rtol=1e-9)


def test_lost_as_event_free_equals_binary():
    sample = simulate_tied_sample(4)
    expected = estimate_as_binary(sample)
    actual = estimate_measures(sample, expected, estimator="lost_as_event_free")
    np.testing.assert_array_equal(to_matrix(actual), to_matrix(expected))


def test_analyse_sample_gives_same_bytes_on_any_core_count():
    sample, outputs = simulate_tied_sample(5, 40_000, decimals=9), []
    for core_count in (1, 2):
        with threadpool_limits(core_count):
            outputs.append(to_matrix(estimate_measures(sample, censoring_model="cox")).tobytes())
            outputs.append(bootstrap_measures(sample, AnalysisOptions(), ["slope"], 1, range(2)).tobytes())
    assert outputs[:2] == outputs[2:]


@pytest.mark.parametrize("options", ALL_ESTIMATORS)
@pytest.mark.slow
def test_analyse_sample_gives_estimate_or_reason_in_tiny_samples(options):
    options = replace(options, thresholds=(0.2,))
    for seed in range(90):
        sample = simulate_tied_sample(seed, 40, optional=OPTIONAL_ARRAYS[: seed % 6], decimals=1 + seed % 2)
        sample = sample.select_rows(np.sort(np.random.default_rng(seed).permutation(40)[: seed % 13]))
        estimates = analyse_sample(sample, options, with_curves=True).estimates
        assert all(
            np.isfinite(e.estimate) != bool(e.reason) or e.reason is Reason.OUT_OF_RANGE
            for e in estimates.values()
        )
        assert not abs(estimates["slope"].estimate) > 200
        assert classify_at_horizon(sample, options).count_subjects()["n"] == seed % 13
        assert bootstrap_measures(sample, options, list(estimates), 1, range(2)).shape == (2, len(estimates))


def test_curves_lie_on_fixed_grid():
    sample = load_sample("gbsg", 5)
    result = analyse_sample(sample, AnalysisOptions(), with_curves=True)
    curve, round_risks, diagnostics = (
        result.curves["curves"],
        result.curves["recalibrated"]["risk"],
        result.diagnostics,
    )
    assert curve["risk"].tolist() == RISK_GRID.tolist()
    assert set(round_risks) <= set(RISK_GRID)
    assert 5 <= len(round_risks) <= 8
    observed = sample.prediction[(sample.outcome.status > 0) | (sample.outcome.time >= 5)]
    is_supported = [min((observed <= risk).sum(), (observed >= risk).sum()) >= 10 for risk in RISK_GRID]
    assert curve["supported"].tolist() == is_supported
    assert (diagnostics["supported_from"], diagnostics["supported_to"]) == tuple(
        RISK_GRID[is_supported][[0, -1]]
    )
    assert (diagnostics["risk_strata"], diagnostics["strata"] + diagnostics["merged"]) == (9, 9)


def test_find_tipping_point_puts_interval_limit_at_one():
    sample = load_sample("gbsg", 5)
    tipping = find_tipping_point(classify_at_horizon(sample, AnalysisOptions()))
    curve, odds_ratios = tipping.curve, tipping.curve["odds_ratio"]
    np.testing.assert_allclose(
        curve["lower"][odds_ratios == 1], estimate_measures(sample)["slope"].lower, rtol=1e-10
    )
    assert (
        curve["estimate"][odds_ratios == 2] == estimate_measures(sample, lost_odds_ratio=2)["slope"].estimate
    )
    crossings = [delta for delta in (tipping.below, tipping.above) if np.isfinite(delta)]
    assert crossings
    for delta in crossings:
        slope = estimate_measures(sample, lost_odds_ratio=delta)["slope"]
        assert min(abs(slope.lower - 1), abs(slope.upper - 1)) < 2e-3


def test_find_first_crossing_matches_hand_calculation():
    odds_ratios, lower = np.array([1.0, 4, 16]), np.array([0.8, 0.9, 1.1])
    assert find_first_crossing(odds_ratios, lower, lower + 0.5) == pytest.approx(8)
    assert find_first_crossing(odds_ratios, lower, lower + 0.15) == pytest.approx(2)
    assert np.isnan(find_first_crossing(odds_ratios, lower - 0.2, lower + 0.5))
