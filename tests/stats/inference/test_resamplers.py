"""The resamplers, and the correction for optimism."""

import numpy as np
import pytest

from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.optimism import Optimism, correct_estimate
from calslope.stats.inference.resamplers import BootstrapResampler, KFoldResampler, choose_replicate_count
from calslope.stats.measures.scale import Scale

CLUSTERS = np.arange(60) // 3


def test_bootstrap_resampler_draws_whole_clusters_by_index():
    first, repeated, second = (next(BootstrapResampler(CLUSTERS, 1).iter_partitions(i))[0] for i in (0, 0, 1))
    assert first.sum() == 60
    assert (first.reshape(20, 3) == first[::3, None]).all()
    assert (first == repeated).all()
    assert (first != second).any()


def test_k_fold_resampler_tests_each_cluster_once_and_balances_events():
    is_event = (CLUSTERS < 8).astype(float)
    folds = list(KFoldResampler(CLUSTERS, (is_event,), 4, 1).iter_partitions(0))
    assert (sum(fold.is_test for fold in folds) == 1).all()
    assert [is_event[fold.is_test].sum() for fold in folds] == [6] * 4
    assert all(not set(CLUSTERS[f.is_test]) & set(CLUSTERS[f.train_frequency > 0]) for f in folds)


@pytest.mark.parametrize(
    ("support", "expected"), [(0, 500), (5000, 500), (10_000, 250), (24_000, 150), (10**7, 50)]
)
def test_choose_replicate_count_bounds_monte_carlo_error(support, expected):
    assert choose_replicate_count(500, support) == expected


def test_correct_estimate_shifts_and_widens_interval():
    apparent = Estimate(1.0, 0.1, 0.8, 1.2)
    corrected = correct_estimate(apparent, Optimism(0.25, 0.12, 16, 0), Scale.IDENTITY)
    se = (0.12**2 + 0.03**2) ** 0.5
    assert (corrected.estimate, corrected.se, corrected.lower) == pytest.approx((0.75, se, 0.75 - 2 * se))


def test_correct_estimate_gives_reason_instead_of_impossible_or_unsupported_value():
    apparent, mostly_failed = Estimate(0.99, 0.01, 0.95, 0.999), np.array([0.1, np.nan, np.nan])
    assert (
        correct_estimate(apparent, Optimism(-0.02, 0, 9, 0), Scale.LOGIT).reason
        is Reason.CORRECTED_OUT_OF_RANGE
    )
    failed = correct_estimate(apparent, Optimism.from_replicates(mostly_failed), Scale.LOGIT)
    assert failed.reason is Reason.FAILED_REPLICATES
