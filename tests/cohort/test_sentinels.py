"""Sentinel numbers and dates stop the run; cut-offs and long tails do not."""

import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import (
    CONTINUOUS,
    OUTCOME,
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    simulate_cohort,
)

DATE_KEYS = {"outcome": {"start": "entry", "end": "exit", "unit": "years", "status": "status", "event": 1}}
CONTINUOUS_KEYS = CONTINUOUS | {"models": {"m": {"prediction": "x"}}}


def replace_first(frame, column, value, count):
    return frame.assign(**{column: frame[column].mask(frame["id"] < count, value)})


def simulate_dates(first_entry="2005-01-01"):
    frame = simulate_cohort()
    entry = np.datetime64(first_entry) + (frame["id"].to_numpy() * 3).astype("timedelta64[D]")
    end = entry + (frame["time"].to_numpy() * 365).astype("timedelta64[D]")
    return frame.assign(entry=entry.astype(str), exit=end.astype(str))


@pytest.mark.parametrize(
    ("units_per_year", "unit", "code", "count"),
    [
        (1, "years", 9999, 20),
        (1, "years", 99, 1),
        (1, None, 999.9, 1),
        (1, None, -99, 3),
        (12, "months", 999, 2),
        (12, None, 888, 2),
        (365, "days", 9999, 1),
        (365, "days", 999, 12),  # inside the range of the real times
        (365, None, 99999, 150),
        (1, "years", 500, 2),  # no conventional code, but longer than a life
    ],
)
def test_build_cohort_rejects_sentinel_time_until_declared(units_per_year, unit, code, count):
    frame = simulate_cohort().assign(time=lambda f: f["time"] * units_per_year)
    frame, outcome = replace_first(frame, "time", code, count), OUTCOME | {"unit": unit}
    message = get_error_message(frame, outcome=outcome)
    assert f"in {count} row" in message
    assert f"row 1: '{code}'" in message
    assert "data.missing_values" in message
    for missing_values in (code, [code], {"time": code}):
        cohort = build_test_cohort(frame, outcome=outcome, data={"missing_values": missing_values})
        assert ("left_out", "no follow-up time", count) in get_flow_rows(cohort)


def test_build_cohort_reports_adjacent_codes_together():
    frame = simulate_cohort()
    frame.loc[:2, "time"] = [997, 998, 999]
    assert "in 3 rows" in get_error_message(frame)


@pytest.mark.parametrize(
    ("column", "code", "keys"),
    [
        ("w", 999, {"sampling_weight": "w"}),
        ("time", 999, CONTINUOUS_KEYS),
        ("time", -9, CONTINUOUS_KEYS),
        ("x", -999, CONTINUOUS_KEYS),
        ("x", 99, {"characteristics": "x"}),
        ("x", -99, {"models": {"m": {"linear_predictor": "x", "baseline_survival": {5: 0.6}}}}),
        (
            "x",
            999,
            {
                "models": {
                    "m": {"coefficients": {"(part == 'new') * (x > 0)": 1}, "baseline_survival": {5: 0.6}}
                }
            },
        ),
        ("w", 99, {"models": {"m": {"fit": "x + w"}}, "split": {"column": "part", "validation": "new"}}),
        ("low_risk", 99, {"models": {"m": {"risk": "low_risk", "percent": True}}}),
    ],
)
def test_build_cohort_rejects_sentinel_number_until_verified(column, code, keys):
    frame = simulate_cohort().assign(w=lambda f: 1 + f["id"] / 100, low_risk=lambda f: 2 + 20 * f["risk"])
    frame = replace_first(frame, column, code, 4)
    assert f"{column!r} has a probable missing-value code in 4 rows (row 1: '{code}'" in get_error_message(
        frame, **keys
    )
    assert get_flow_rows(build_test_cohort(frame, data={"verified_columns": column}, **keys))[0] == (
        "read",
        "",
        400,
    )


def test_build_cohort_accepts_code_that_a_term_matches():
    models = {"m": {"coefficients": {"ifelse(x == 999, 0, x)": 1}, "baseline_survival": {5: 0.6}}}
    assert (
        len(build_test_cohort(replace_first(simulate_cohort(), "x", 999, 4), models=models).validation_set)
        == 400
    )


@pytest.mark.parametrize(("units_per_year", "cutoff"), [(365, 999), (12, 99), (365, 1826), (1, 5)])
def test_build_cohort_accepts_administrative_cutoff(units_per_year, cutoff):
    frame = simulate_cohort().assign(time=lambda f: np.ceil(f["time"] * units_per_year).clip(upper=cutoff))
    assert (build_test_cohort(frame).validation_set["time"] == cutoff).sum() > 40


def test_build_cohort_accepts_long_tail_and_stratum_weights():
    time = np.random.default_rng(1).lognormal(3, 2.5, 400).round()
    assert (
        len(
            build_test_cohort(
                simulate_cohort().assign(time=time, w=[1, 99] * 200), sampling_weight="w"
            ).validation_set
        )
        == 400
    )
    assert (
        build_test_cohort(simulate_cohort().assign(time=time), outcome=OUTCOME | {"unit": "years"})
        .validation_set["time"]
        .max()
        > 123
    )


@pytest.mark.parametrize(
    ("column", "date", "count"),
    [
        ("entry", "1900-01-01", 20),
        ("entry", "1899-12-30", 1),
        ("entry", "1960-01-01", 1),
        ("entry", "1970-01-01", 250),
        ("exit", "2099-12-31", 100),
        ("exit", "2050-01-01", 1),
        ("exit", "2079-06-06", 5),
    ],
)
def test_build_cohort_rejects_placeholder_date_until_declared(column, date, count):
    frame = replace_first(simulate_dates(), column, date, count)
    assert f"{column!r} has a probable placeholder date in {count} row" in get_error_message(
        frame, **DATE_KEYS
    )
    assert (
        len(build_test_cohort(frame, data={"missing_values": [date]}, **DATE_KEYS).validation_set)
        == 400 - count
    )
    assert len(build_test_cohort(frame, data={"verified_columns": column}, **DATE_KEYS).validation_set) == 400


def test_build_cohort_rejects_placeholder_date_in_split_and_inside_range():
    frame = replace_first(simulate_dates(), "entry", "1900-01-01", 3)
    assert "placeholder date" in get_error_message(frame, split={"column": "entry", "from": "2006-01-01"})
    frame = replace_first(simulate_dates("1968-06-01"), "entry", "1970-01-01", 30)
    assert "placeholder date" in get_error_message(frame, characteristics="entry")


@pytest.mark.parametrize("first_entry", ["1970-01-01", "2005-01-01", "2150-01-01"])
def test_build_cohort_accepts_cutoff_date(first_entry):
    frame = simulate_dates(first_entry)
    cutoff = pd.Timestamp(int(first_entry[:4]) + 5, 12, 31)
    frame["exit"] = pd.to_datetime(frame["exit"]).clip(upper=cutoff)
    assert len(build_test_cohort(frame, **DATE_KEYS).validation_set) == 400


@pytest.mark.parametrize("code", [77, 88, 98, 666, 1000, 1e6, 9999.999])
def test_raise_if_sentinel_number_rejects_remote_outcome_code(code):
    frame = simulate_cohort()
    frame.loc[:2, "time"] = code
    assert "a probable missing-value code in 3 rows" in get_error_message(frame)


@pytest.mark.parametrize("cut_off", [88, 1000])
def test_raise_if_sentinel_number_accepts_cut_off_at_outcome_code(cut_off):
    frame = simulate_cohort().assign(time=lambda f: np.minimum(f["time"] * cut_off / 6, cut_off))
    assert len(build_test_cohort(frame).validation_set) == len(frame)


@pytest.mark.parametrize("day", ["2079-06-06", "2111-03-04"])
def test_raise_if_sentinel_date_rejects_single_remote_end(day):
    frame = simulate_cohort().assign(start=pd.Timestamp("2005-01-03"))
    frame["end"] = frame["start"] + pd.to_timedelta((frame["time"] * 365).round(), "D")
    frame.loc[0, "end"] = pd.Timestamp(day)
    outcome = {"start": "start", "end": "end", "unit": "years", "status": "status", "event": 1}
    assert "a probable placeholder date in 1 row" in get_error_message(frame, outcome=outcome)
