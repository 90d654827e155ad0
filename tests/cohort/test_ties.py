"""Round-off never splits a tie, in follow-up times or in predictions."""

import numpy as np
import pytest

from calslope.stats.numeric.ties import merge_near_ties
from tests.support.cohorts import build_test_cohort, get_predictions, simulate_cohort


def subtract_ages(times, dtype):
    entry_age = np.random.default_rng(1).uniform(30, 85, len(times))
    return ((entry_age + times).astype(dtype) - entry_age.astype(dtype)).astype(float)


def compute_ranks(values):
    return np.unique(values, return_inverse=True)[1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("steps_per_year", [1, 12, 365.25])
@pytest.mark.parametrize("unit", [1, 365.25, 1e-9])
def test_merge_near_ties_restores_tied_times(dtype, steps_per_year, unit):
    exact = np.random.default_rng(2).integers(0, 10 * steps_per_year, 5000) / steps_per_year
    noisy = subtract_ages(exact, dtype) * unit
    merged = merge_near_ties(noisy, is_risk=False)
    assert len(set(noisy)) > len(set(exact))
    np.testing.assert_array_equal(compute_ranks(merged), compute_ranks(exact))
    np.testing.assert_array_equal(merge_near_ties(noisy[::-1], is_risk=False), merged[::-1])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_merge_near_ties_restores_tied_risks(dtype):
    points = np.random.default_rng(3).integers(0, 2, (2000, 6)) * np.arange(1, 7)
    score = sum(column.astype(dtype) * dtype(0.3) for column in points.T)
    risk = (1 / (1 + np.exp(3 - score))).astype(float)
    assert len(set(risk)) > 22
    merged = merge_near_ties(risk, is_risk=True)
    np.testing.assert_array_equal(compute_ranks(merged), compute_ranks(points.sum(axis=1)))


@pytest.mark.parametrize(
    ("values", "is_risk"),
    [
        ([0, 1e-300, 1e-20, 2e-20, 1.001e-9, 1.002e-9, 0.5, 1 - 2e-13, 1 - 1e-13, 1], True),
        ([0.1, 0.3, 0.300001, 0.5], True),
        ([1, 1.001, 2, 2.001, 3, 3.001, 1e12], False),
        (np.append(1 + 1e-13 * np.arange(1000), [2, 3]), False),
        (np.append(1 + 1e-8 * np.arange(1000), [2, 3]), False),
        (np.random.default_rng(4).uniform(size=100_000), True),
        (np.random.default_rng(4).exponential(size=100_000).astype(np.float32), False),
        ([], False),
        ([2, 2, np.nan], False),
    ],
)
def test_merge_near_ties_keeps_distinct_values(values, is_risk):
    values = np.array(values, float)
    assert merge_near_ties(values, is_risk=is_risk) is values


def test_merge_near_ties_uses_median_and_keeps_non_finite_values():
    values = np.array([np.nan, 0.1 + 0.2, 0.3, np.inf, 0.3, -1, 1e-17, 0, 0, -np.inf])
    expected = [np.nan, 0.3, 0.3, np.inf, 0.3, -1, 0, 0, 0, -np.inf]
    np.testing.assert_array_equal(merge_near_ties(values, is_risk=False), expected)
    assert values[1] != 0.3


def test_build_cohort_fits_the_same_model_on_near_tied_times():
    frame = simulate_cohort().assign(time=lambda f: np.ceil(f["time"]))
    noisy = frame.assign(time=subtract_ages(frame["time"].to_numpy(), np.float64))
    keys = {"models": {"m": {"fit": "x"}}, "split": {"column": "part", "validation": "new"}}
    assert noisy["time"].nunique() > frame["time"].nunique()
    np.testing.assert_allclose(
        get_predictions(build_test_cohort(noisy, **keys)),
        get_predictions(build_test_cohort(frame, **keys)),
        rtol=1e-12,
    )


@pytest.mark.parametrize("order", ["abcd", "dcba"])
def test_build_cohort_ties_equal_scores_in_any_term_order(order):
    flags = dict(zip("abcd", np.random.default_rng(5).integers(0, 2, (4, 400)), strict=True))
    coefficients = {"a": 0.3, "b": 0.6, "c": 0.9, "d": 1.2}
    model = {"coefficients": {name: coefficients[name] for name in order}, "baseline_survival": {5: 0.9}}
    points = flags["a"] + 2 * flags["b"] + 3 * flags["c"] + 4 * flags["d"]
    risk = get_predictions(build_test_cohort(simulate_cohort().assign(**flags), models={"m": model}))
    np.testing.assert_array_equal(compute_ranks(risk), compute_ranks(points))
