"""The Cox and pseudo-value estimators."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calslope.common.reasons import Reason
from calslope.stats.estimation.pseudo_values import compute_pseudo_values
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import (
    build_ordered_sample,
    compute_aalen_johansen,
    estimate_measures,
    simulate_tied_sample,
)


def get_pseudo_values(sample):
    return compute_pseudo_values(classify_at_horizon(sample, AnalysisOptions()))


@pytest.mark.parametrize(
    "sample",
    [
        *(simulate_tied_sample(seed, 40) for seed in range(4)),
        build_ordered_sample([1, 1, 2, 2.5, 3], [0, 1, 2, 0, 1], 3),
        build_ordered_sample([1, 2, 3, 3], [1, 0, 1, 2], 3),
        build_ordered_sample([1, 2, 3, 4], [1, 0, 1, 0], 3),
    ],
)
def test_pseudo_values_match_leave_one_out(sample):
    time, status, n = sample.outcome.time, sample.outcome.status, len(sample)
    reduced = np.array(
        [compute_aalen_johansen(np.delete(time, row), np.delete(status, row)) for row in range(n)]
    )
    expected = n * compute_aalen_johansen(time, status) - (n - 1) * reduced
    np.testing.assert_allclose(get_pseudo_values(sample), expected, atol=1e-12)


def test_weighted_pseudo_values_approach_repeated_rows():
    sample, frequency = simulate_tied_sample(1, 60), np.random.default_rng(0).integers(200, 600, 60)
    repeated = get_pseudo_values(sample.select_rows(np.arange(60).repeat(frequency)))
    weighted = get_pseudo_values(replace(sample, sampling_weight=1.0 * frequency))
    np.testing.assert_allclose(weighted, repeated[frequency.cumsum() - 1], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_cox_slope_matches_lifelines(seed):
    from lifelines import CoxPHFitter

    sample = simulate_tied_sample(seed, 200, competing=False)
    time, status = sample.outcome.time, sample.outcome.status
    frame = pd.DataFrame(
        {
            "x": np.log(-np.log1p(-sample.prediction)),
            "t": np.minimum(time, 3),
            "case": (status == 1) & (time <= 3),
        }
    )
    fit = CoxPHFitter().fit(frame, "t", "case", fit_options={"precision": 1e-12, "r_precision": 1e-15})
    slope = estimate_measures(sample, estimator="cox")["slope"]
    np.testing.assert_allclose(
        [slope.estimate, slope.se], [fit.params_["x"], fit.standard_errors_["x"]], rtol=1e-6
    )


def test_cox_slope_rejects_competing_events_and_separation():
    separated = build_ordered_sample([4, 2.5, 2, 1], [0, 1, 1, 1], 3)
    assert (
        estimate_measures(simulate_tied_sample(0), estimator="cox")["slope"].reason is Reason.COMPETING_EVENTS
    )
    assert estimate_measures(separated, estimator="cox")["slope"].reason is Reason.SEPARATION
