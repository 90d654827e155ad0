from dataclasses import astuple

import numpy as np
import pytest

from calslope.stats.inference.meta_analysis import fit_random_effects

# From rma(method = "REML", test = "adhoc") and its predict() in metafor 4.8.0.
METAFOR = [
    (
        [0.62, 1.1, 0.85, 1.45, 0.7, 0.95],
        [0.12, 0.2, 0.1, 0.25, 0.3, 0.15],
        [0.90998935, 0.62363839, 1.19634031, 0.33812039, 1.48185831, 0.19256821, 0.59619349, 0.03969269],
    ),
    (
        [0.8, 0.85, 0.82, 0.78],
        [0.12, 0.2, 0.1, 0.25],
        [0.81392291, 0.59454528, 1.03330055, 0.59454528, 1.03330055, 0, 0, 0.99536831],
    ),
    (
        [0.5, 1.3],
        [0.1, 0.2],
        [0.88125, -4.19564504, 5.95814504, -7.68624186, 9.44874186, 0.54313902, 0.921875, 0.00034662],
    ),
]


@pytest.mark.parametrize(("estimates", "ses", "expected"), METAFOR)
def test_fit_random_effects_matches_metafor(estimates, ses, expected):
    assert astuple(fit_random_effects(np.array(estimates), np.array(ses), 0.95)) == pytest.approx(
        expected, abs=1e-6
    )


def test_fit_random_effects_handles_dominant_weight():
    # With two estimates, I² = 1 − 1/Q, and here Q = 3² / (1 + 1e-18).
    assert fit_random_effects(np.array([0.0, 3.0]), np.array([1e-9, 1.0]), 0.95).i2 == pytest.approx(8 / 9)
