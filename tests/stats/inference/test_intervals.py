from math import inf

import numpy as np
import pytest

from calslope.stats.inference.intervals import (
    compute_distance_interval,
    compute_percentile_interval,
    compute_wald_interval,
)
from calslope.stats.measures.scale import Scale


@pytest.mark.parametrize(
    ("estimate", "se", "df", "scale", "expected"),
    [
        (1, 0.1, 10, Scale.IDENTITY, (0.777186, 1.222814)),
        (2, 0.2, inf, Scale.LOG, (1.644030, 2.433045)),
        (0.5, 0.25, inf, Scale.LOGIT, (0.123471, 0.876529)),
        (0, 0, inf, Scale.LOGIT, (np.nan, np.nan)),
        (0, 0, inf, Scale.LOG, (np.nan, np.nan)),
    ],
)
def test_compute_wald_interval_matches_hand_calculation(estimate, se, df, scale, expected):
    assert compute_wald_interval(estimate, se, df, 0.95, scale) == pytest.approx(
        expected, abs=1e-6, nan_ok=True
    )


@pytest.mark.parametrize("scale", Scale)
def test_invert_transform_restores_estimate(scale):
    assert scale.invert_transform(scale.transform_estimate(0.3, 1)[0]) == pytest.approx(0.3)


def test_compute_percentile_interval_skips_failed_replicates():
    assert compute_percentile_interval(np.append(np.arange(101.0), np.nan), 0.9) == pytest.approx((5, 95))


@pytest.mark.parametrize(("estimate", "lower"), [(0.05, 0), (0.1, (0.02 - 0.138**2) ** 0.5), (0.13, 0.062)])
def test_compute_distance_interval_matches_hand_calculation(estimate, lower):
    replicates = np.linspace(0.06, 0.14, 81)  # their 2.5th and 97.5th percentiles are 0.062 and 0.138
    assert compute_distance_interval(estimate, replicates, 0.95) == pytest.approx((lower, 0.138))
