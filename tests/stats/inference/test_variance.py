from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from calslope.common.reasons import Reason
from tests.support.samples import build_ordered_sample, build_sample, estimate_measures, simulate_tied_sample


def test_small_sample_correction_matches_hand_calculation():
    """Six are censored before any event. Of the four survivors, each with weight 2.5, one is a case."""
    sample = build_ordered_sample([1] * 6 + [2, 4, 4, 4], [0] * 6 + [1, 0, 0, 0], 3)
    observed = estimate_measures(sample, risk_strata=1)["observed"]
    influence, leverage, se = np.array([3, -1, -1, -1]) / 16, (1.5 / 2.5) / 4, np.sqrt(0.25 * 0.75 / 4)
    df = 2 / ((influence**4).sum() / (influence**2).sum() ** 2 - 1 / 10)
    assert (observed.se, observed.corrected_se, observed.df) == pytest.approx((se, se / (1 - leverage), df))
    half_width = stats.t.ppf(0.975, df) * observed.corrected_se / (0.25 * 0.75)
    assert observed.upper == pytest.approx(expit(logit(0.25) + half_width))


def test_small_sample_correction_skips_unweighted_mean():
    estimates = estimate_measures(simulate_tied_sample(0))
    assert estimates["expected"].corrected_se == estimates["expected"].se
    assert estimates["slope"].corrected_se > estimates["slope"].se


def test_equal_clusters_give_t_interval_of_cluster_means():
    rng = np.random.default_rng(0)
    risk, is_case, cluster = rng.uniform(0.1, 0.9, 60), rng.random(60) < 0.4, np.arange(60) % 3
    brier = estimate_measures(build_sample(risk, is_case, cluster=cluster))["brier"]
    means = np.bincount(cluster, (is_case - risk) ** 2) / 20
    assert (brier.lower, brier.upper) == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())


@pytest.mark.slow
def test_corrected_se_approaches_true_jackknife():
    ratios = []
    for seed in range(6):
        sample = replace(simulate_tied_sample(seed, 150, decimals=6), censoring_group=np.arange(150) // 25)
        samples = [sample, *(sample.select_rows(np.delete(np.arange(150), row)) for row in range(150))]
        full, *reduced = (
            estimate_measures(each, ["observed"], risk_strata=1)["observed"] for each in samples
        )
        jackknife_se = np.sqrt(149 * np.nanvar([each.estimate for each in reduced]))
        ratios.append([full.se / jackknife_se, full.corrected_se / jackknife_se])
    plain, corrected = np.nanmean(ratios, axis=0)
    assert abs(corrected - 1) < abs(plain - 1) / 2


@pytest.mark.parametrize("cluster_count", [2, 3, 5])
@pytest.mark.slow
def test_wald_tests_keep_size_with_few_clusters(cluster_count):
    rejections = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        risk = rng.uniform(0.1, 0.9, 400)
        sample = build_sample(risk, rng.random(400) < risk, cluster=np.arange(400) % cluster_count)
        p_values = estimate_measures(sample, ["curvature_p", "joint_p"]).values()
        assert [p.reason for p in p_values] == [Reason.FEW_CLUSTERS if cluster_count == 2 else None] * 2
        rejections += [p.estimate < 0.05 for p in p_values]
    assert np.mean(rejections) < 0.085


def test_single_cluster_has_no_se():
    estimates = estimate_measures(replace(simulate_tied_sample(0), cluster=np.full(120, 4)))
    assert np.isfinite(estimates["slope"].estimate)
    assert np.isnan([estimates["slope"].se, estimates["slope"].lower, estimates["joint_p"].estimate]).all()
