from math import inf

import numpy as np
import pytest
from scipy import stats

from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.joint import (
    compute_difference,
    compute_equality_test,
    compute_simultaneous_intervals,
)

MISSING = Estimate(reason=Reason.NO_EVENTS)


def build_correlated_estimates(values, correlation, df=inf):
    """Return estimates of `values` with a standard error of 1."""
    count = len(values)
    influences = np.column_stack(
        [np.sqrt(1 - correlation) * np.eye(count), np.full(count, np.sqrt(correlation))]
    )
    return [
        Estimate(value, 1, influence=influence, corrected_se=1, df=df).with_interval(0.95)
        for value, influence in zip(values, influences, strict=True)
    ]


def test_compute_difference_uses_pairing():
    first, second = build_correlated_estimates([3, 1], 0.5)
    difference, zero = compute_difference(first, second, 0.95), compute_difference(first, first, 0.95)
    assert (difference.estimate, difference.se, difference.lower) == pytest.approx((2, 1, 2 - 1.959964))
    assert (zero.estimate, zero.se, zero.lower, zero.upper) == (0, 0, 0, 0)
    assert compute_difference(first, MISSING, 0.95).reason is Reason.NO_EVENTS


@pytest.mark.parametrize(("count", "correlation"), [(2, 0), (4, 0.5), (4, 0.9), (50, 0.7)])
def test_simultaneous_intervals_cover_jointly(count, correlation):
    half_width = compute_simultaneous_intervals(
        build_correlated_estimates(np.zeros(count), correlation), 0.95
    )[1][0]
    # Given their common factor, equicorrelated normals are independent.
    grid, residual_sd = np.linspace(-8, 8, 2001), np.sqrt(1 - correlation)
    conditional = stats.norm(np.sqrt(correlation) * grid, residual_sd)
    coverage = (conditional.cdf(half_width) - conditional.cdf(-half_width)) ** count
    assert np.average(coverage, weights=stats.norm.pdf(grid)) == pytest.approx(0.95, abs=0.002)


def test_simultaneous_intervals_contain_pointwise_ones():
    estimates = build_correlated_estimates([1, 1, 1], 1, df=7)
    lower, upper = compute_simultaneous_intervals([*estimates, MISSING], 0.95)
    assert estimates[0].upper <= upper[0] < estimates[0].upper + 0.02
    assert np.isnan(lower[3])


def test_compute_equality_test_matches_hand_calculation():
    assert compute_equality_test(build_correlated_estimates([1, 2, 6], 0.5)) == pytest.approx(
        (28, 2, stats.chi2.sf(28, 2))
    )
    first, second = build_correlated_estimates([3, 1], 0.5)
    assert compute_equality_test([first, second, second]) == pytest.approx((4, 1, stats.chi2.sf(4, 1)))
    for estimates in ([first, first], [first, MISSING]):
        with pytest.raises(NotEstimable):
            compute_equality_test(estimates)


def test_compute_equality_test_matches_hotelling_with_few_clusters():
    from statsmodels.stats import multivariate

    values = np.random.default_rng(0).normal([0, 0.5, 1], 1, (6, 3))
    estimates = [
        Estimate(
            x.mean(), x.std() / np.sqrt(6), influence=(x - x.mean()) / 6, corrected_se=stats.sem(x), df=5
        )
        for x in values.T
    ]
    assert compute_equality_test(estimates)[2] == pytest.approx(
        multivariate.test_mvmean(np.diff(values)).pvalue
    )
