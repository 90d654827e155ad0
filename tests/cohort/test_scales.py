"""Fractions among percentages, percentages among fractions, and risks just outside [0, 1]."""

import numpy as np
import pytest
from scipy.special import expit

import calslope
from calslope.cohort.scales import has_mixed_scales
from tests.support.cohorts import (
    SURVIVAL,
    build_test_cohort,
    get_error_message,
    get_notes,
    get_predictions,
    simulate_cohort,
)


def simulate_mixed_scales(fraction_count):
    frame = simulate_cohort().assign(risk=lambda f: 0.1 + 0.8 * f["risk"])
    return frame.assign(risk=lambda f: f["risk"].where(f["id"] < fraction_count, 100 * f["risk"]))


@pytest.mark.parametrize("fraction_count", [1, 5, 100, 380])
@pytest.mark.parametrize("kind", ["risk", "survival"])
def test_read_risks_rejects_fractions_among_percentages(fraction_count, kind):
    frame, models = simulate_mixed_scales(fraction_count), {"m": {kind: "risk", "percent": True}}
    if kind == "survival":
        frame["risk"] = np.where(frame["id"] < fraction_count, 1, 100) - frame["risk"]
    assert f"fraction among percentages in {fraction_count} row" in get_error_message(frame, models=models)
    assert (
        len(build_test_cohort(frame, models=models, data={"verified_columns": "risk"}).validation_set) == 400
    )


def test_read_risks_does_not_advise_percent_for_a_few_percentages():
    message = get_error_message(simulate_mixed_scales(397))
    assert "outside 0 to 1 in 3 rows (row 398" in message
    assert "percent: true" not in message


@pytest.mark.parametrize(
    ("mean", "sd", "slope", "odds_ratio"),
    [(-5, 1, 1, 1), (-3, 2.5, 0.3, 1), (-2, 1, 1, 1), (-6, 0.3, 1, 100)],
)
def test_has_mixed_scales_accepts_low_risks(mean, sd, slope, odds_ratio):
    rng = np.random.default_rng(1)
    logit = rng.normal(mean, sd, 5000) + np.log(odds_ratio) * rng.integers(0, 2, 5000)
    is_case = rng.random(5000) < expit(mean + slope * (logit - mean))
    assert (expit(logit) < 0.01).any()
    assert not has_mixed_scales(100 * expit(logit), is_case)


@pytest.mark.parametrize(("value", "bound"), [(1.000005, 1), (-1e-7, 0)])
def test_read_risks_passes_round_off_to_boundary(value, bound):
    frame = simulate_cohort()
    frame.loc[0, "risk"] = value
    cohort = build_test_cohort(frame)
    assert get_predictions(cohort)[0] == bound
    assert "`boundary` applies" in get_notes(cohort, "note")
    with pytest.raises(calslope.InputError, match="boundary: exclude"):
        calslope.validate(frame, **SURVIVAL)
