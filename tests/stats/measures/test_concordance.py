"""Harrell's and Uno's C against their definitions over all pairs."""

import numpy as np
import pytest

from calslope.common.reasons import Reason
from calslope.stats.numeric.dominance import DominanceIndex
from tests.support.samples import (
    build_ordered_sample,
    estimate_measures,
    estimate_weights,
    jitter_times,
    simulate_tied_sample,
)


def compute_over_all_pairs(sample, censoring_weight):
    time, status, risk = sample.outcome.time, sample.outcome.status, sample.prediction
    is_later = (time > time[:, None]) | ((time == time[:, None]) & (status == 0))
    is_earlier_competing = (time <= time[:, None]) & (status == 2)
    case_weight = ((status == 1) & (time <= 3)) * censoring_weight
    pairs = case_weight[:, None] * (
        is_later * censoring_weight[:, None] + is_earlier_competing * censoring_weight
    )
    pairs *= np.outer(sample.sampling_weight, sample.sampling_weight)
    return (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("has_ties", [True, False])
@pytest.mark.parametrize("competing", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_concordance_matches_definition(seed, competing, has_ties):
    sample = simulate_tied_sample(seed, 300, competing, ["sampling_weight"], decimals=2 if has_ties else 9)
    sample = sample if has_ties else jitter_times(sample)
    estimates = estimate_measures(sample, ["harrell_c", "uno_c"], censoring_model="cox")
    assert estimates["harrell_c"].estimate == pytest.approx(
        compute_over_all_pairs(sample, np.ones(300)), abs=1e-12
    )
    expected = compute_over_all_pairs(sample, estimate_weights(sample, risk_strata=1))
    assert estimates["uno_c"].estimate == pytest.approx(expected, abs=1e-12)


def test_concordance_of_perfect_order_has_no_interval():
    estimate = estimate_measures(build_ordered_sample([4, 2.5, 2, 1], [0, 1, 1, 1], 3))["harrell_c"]
    assert (estimate.estimate, estimate.se, estimate.reason) == (1, 0, None)
    assert np.isnan(estimate.lower)


def test_concordance_requires_events():
    assert (
        estimate_measures(build_ordered_sample([4, 2, 1], [0, 0, 0], 3))["uno_c"].reason is Reason.NO_EVENTS
    )


@pytest.mark.parametrize("max_rank", [0, 1, 7, 8, 100])
def test_dominance_index_matches_dense_matrix(max_rank):
    rng = np.random.default_rng(max_rank)
    values, ranks = rng.integers(max_rank + 1, size=60), rng.integers(max_rank + 1, size=90)
    stops, tie_factors, point_weight, query_weight = (
        rng.integers(61, size=90),
        rng.random(90),
        rng.random(60),
        rng.random(90),
    )
    matrix = (np.arange(60) < stops[:, None]) * (
        (values > ranks[:, None]) + (values == ranks[:, None]) * tie_factors[:, None]
    )
    index = DominanceIndex(values, max_rank, stops, ranks, tie_factors)
    np.testing.assert_allclose(index.sum_points(point_weight), matrix @ point_weight, atol=1e-12)
    np.testing.assert_allclose(index.sum_queries(query_weight), query_weight @ matrix, atol=1e-12)
