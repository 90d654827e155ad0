import numpy as np
import pandas as pd
import pytest

import calslope
from tests.support.studies import INTERVAL_COLUMNS, get_single_row, read_cohort, run_study, simulate_cohort


@pytest.mark.parametrize(
    ("settings", "estimate", "se"),
    [
        ({}, 0.773046287, 0.13997),
        ({"censoring": {"risk_strata": 1}}, 0.987244412, 0.17809),
        ({"censoring": {"model": "cox"}}, 0.839136848, 0.16603),
        ({"lost_odds_ratio": 2}, 0.758827423, 0.152),
    ],
)
@pytest.mark.slow
def test_calibration_slope_matches_r_and_validate(settings, estimate, se):
    frame = read_cohort("gbsg")
    slope = calslope.calibration_slope(frame["years"], list(frame["status"]), frame["risk_5"], 5, **settings)
    assert slope.estimate == pytest.approx(estimate, abs=1e-6)
    assert slope.se == pytest.approx(se, rel=1e-3)
    row = get_single_row(run_study(frame, **settings).table, measure="slope")
    assert [getattr(slope, name) for name in INTERVAL_COLUMNS] == list(row[INTERVAL_COLUMNS])


VALID_ARGUMENTS = {"time": [1, 2, 3, 4], "status": [1, 0, 1, 0], "risk": [0.1, 0.2, 0.3, 0.4], "horizon": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [1, 2, 3]}, "have 3, 4 and 4 values"),
        ({"time": [1, -2, 3, 4]}, "-2 at position 1"),
        ({"time": pd.to_timedelta([1, 2, 3, 4], unit="D")}, "time: expected a list"),
        ({"status": [1, 2, 3, 0]}, "3 at position 2"),
        ({"status": ["a", "b", "a", "b"]}, "status: expected a list"),
        ({"risk": [10, 20, 30, 40]}, "divide percentages"),
        ({"risk": [0.1, None, 0.3, 0.4]}, "nan at position 1"),
        ({"risk": np.ma.array([0.1, 0.2, 0.3, 0.4], mask=[0, 1, 0, 0])}, "none missing"),
        ({"risk": [0, 0.2, 0.3, 1]}, "2 of the risks are exactly 0 or 1"),
        ({"horizon": 0}, "above 0"),
        ({"horizon": True}, "horizon: found True"),
        ({"estimator": "pseudo", "truncate_weights": 0.9}, "truncate_weights: .* uses no weights"),
        ({"estimator": "pseudo", "lost_odds_ratio": 2}, "lost_odds_ratio: .* uses no weights"),
        ({"estimator": "pseudo", "censoring": {"model": "cox"}}, "censoring: .* uses no weights"),
        ({"estimator": "cox", "status": [1, 2, 1, 0]}, "does not allow for competing events"),
        ({"horizon": [1, 2]}, "one number"),
        ({"unit": "yrs"}, "expected days"),
        ({"censoring": {"modle": "cox"}}, "did you mean `model`"),
        ({"censoring": {"model": "cox", "covariates": ["age"]}}, "use calslope.validate"),
        ({"uncertainty": {"method": "bootstrap"}}, "use calslope.validate"),
        ({"censoring": {"model": "cox"}, "lost_odds_ratio": 2}, "needs Kaplan–Meier"),
    ],
)
def test_calibration_slope_rejects_invalid_arguments(change, message):
    with pytest.raises(calslope.InputError, match=message):
        calslope.calibration_slope(**(VALID_ARGUMENTS | change))


def test_calibration_slope_gives_the_reason_if_not_estimable():
    slope = calslope.calibration_slope(**(VALID_ARGUMENTS | {"status": [0, 0, 0, 0]}))
    assert np.isnan(slope.estimate)
    assert slope.note == "no cases"


@pytest.mark.parametrize("column", ["years", "risk_5"])
def test_calibration_slope_merges_ties_that_round_off_splits(column):
    frame = simulate_cohort(drop_out=0.2).round({"risk_5": 1}).query("0 < risk_5 < 1")
    frame["years"] = np.ceil(frame["years"] * 2) / 2
    noise = np.random.default_rng(2).choice([-4e-16, 0, 4e-16], len(frame))
    perturbed = frame.assign(**{column: frame[column] * (1 + noise)})
    assert perturbed[column].nunique() > frame[column].nunique()
    expected, actual = (
        calslope.calibration_slope(data["years"], data["status"], data["risk_5"], 5)
        for data in (frame, perturbed)
    )
    assert (actual.estimate, actual.se) == pytest.approx((expected.estimate, expected.se), rel=1e-10)


def test_calibration_slope_aligns_series_by_index():
    frame = read_cohort("gbsg")
    time, status, risk = frame["years"], frame["status"], frame["risk_5"].sort_values()
    assert calslope.calibration_slope(time, status, risk, 5).estimate == pytest.approx(0.773046287, abs=1e-6)
    with pytest.raises(calslope.InputError, match="time and risk have different indexes"):
        calslope.calibration_slope(time, status.to_numpy(), risk, 5)
    with pytest.raises(calslope.InputError, match="risk: its index lacks 1 of the 686 labels"):
        calslope.calibration_slope(time, status, risk.rename(lambda label: label + 1), 5)
