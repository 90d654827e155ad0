import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import (
    BINARY,
    CONTINUOUS,
    DATA,
    OUTCOME,
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    get_notes,
    make_four_rows,
    simulate_cohort,
)

DATE_OUTCOME = {"start": "in", "end": "out", "status": "status", "event": 1}


def test_read_status_accepts_cdisc_codes():
    cohort = build_test_cohort(
        make_four_rows(status=[0, 1, 2, 3]), outcome=OUTCOME | {"event": 0, "censored": [1, 2, 3]}
    )
    assert cohort.validation_set["status"].tolist() == [1, 0, 0, 0]
    assert cohort.tables["codes"]["meaning"].tolist() == ["event", "censored", "censored", "censored"]


def test_read_status_ignores_letter_case():
    outcome = OUTCOME | {"event": ["CVD", "stroke"], "censored": "alive", "competing": "Other death"}
    cohort = build_test_cohort(
        make_four_rows(status=["cvd", " Alive", "Stroke", "other  death"]), outcome=outcome
    )
    assert cohort.validation_set["status"].tolist() == [1, 0, 1, 2]
    assert get_notes(cohort) == ""


def test_read_status_rejects_code_with_two_meanings():
    message = get_error_message(make_four_rows(), outcome=OUTCOME | {"event": 0})
    assert "0 is listed under both `event` and `censored` (which defaults to 0)" in message


def test_read_status_accepts_value_labels():
    outcome = OUTCOME | {"event": "Event", "censored": "Censored", "competing": "Death"}
    cohort = build_test_cohort(
        DATA / "extracts/cohort_factor.dta", outcome=outcome, models={"m": {"risk": "risk_5"}}
    )
    assert (
        cohort.validation_set["status"].tolist()
        == pd.read_csv(DATA / "extracts/cohort.csv")["status"].tolist()
    )
    assert get_notes(cohort) == ""


def test_read_status_warns_of_absent_code():
    assert "`outcome.event` lists 3, which `status` never holds" in get_notes(
        build_test_cohort(make_four_rows(), outcome=OUTCOME | {"event": [1, 3]})
    )


def test_read_status_infers_non_event():
    outcome = {"type": "binary", "status": "status", "event": True}
    cohort = build_test_cohort(make_four_rows(status=["Yes", "No", None, "No"]), outcome=outcome, horizons=[])
    assert cohort.validation_set["status"].tolist() == [1, 0, 0]
    assert cohort.other_rows["status"].tolist() == [-1]


def test_read_status_rejects_unlisted_binary_codes():
    frame = make_four_rows(status=[1, 0, 9, 0])
    assert "what is meant by 0, 9" in get_error_message(frame, **BINARY)
    keys = BINARY | {"outcome": BINARY["outcome"] | {"non_event": [0, 9]}}
    assert build_test_cohort(frame, **keys).validation_set["status"].tolist() == [1, 0, 0, 0]


def test_read_outcome_converts_to_horizon_unit():
    cohort = build_test_cohort(
        make_four_rows(time=[365.25, 730.5, 0, 2191.5]),
        outcome=OUTCOME | {"unit": "days"},
        horizon_unit="years",
    )
    assert cohort.validation_set["time"].tolist() == pytest.approx([1, 2, 0, 6])


def test_read_outcome_subtracts_dates():
    frame = make_four_rows(out=["2020-01-08", "2020-03-04", "2020-01-01", None]).assign(
        **{"in": "2020-01-01"}
    )
    cohort = build_test_cohort(frame, outcome=DATE_OUTCOME | {"unit": "weeks"})
    assert cohort.validation_set["time"].tolist() == [1, 9, 0]
    assert ("left_out", "no start or end date", 1) in get_flow_rows(cohort)


def test_read_outcome_requires_format_for_ambiguous_dates():
    frame = make_four_rows(out=["03/04/2020"] * 4).assign(**{"in": "01/04/2020"})
    assert "date_format" in get_error_message(frame, outcome=DATE_OUTCOME | {"unit": "days"})
    cohort = build_test_cohort(frame, outcome=DATE_OUTCOME | {"unit": "days", "date_format": "%d/%m/%Y"})
    assert cohort.validation_set["time"].tolist() == [2] * 4


def test_read_cohort_rows_counts_each_exclusion_once():
    frame = simulate_cohort(10).assign(
        w=[1, 1, 1, 0, np.nan, 1, 1, 1, 1, 1], status=[None, None] + [1, 0] * 4
    )
    frame.loc[[0, 2], "time"] = np.nan
    cohort = build_test_cohort(frame, sampling_weight="w")
    assert get_flow_rows(cohort) == [
        ("read", "", 10),
        ("left_out", "no follow-up time", 2),
        ("left_out", "no status", 1),
        ("left_out", "no sampling weight", 1),
        ("left_out", "a sampling weight of 0", 1),
        ("validation", "", 5),
    ]
    assert cohort.validation_set["row"].tolist() == [5, 6, 7, 8, 9]
    assert cohort.other_rows["part"].tolist() == ["left_out"] * 5


def test_read_outcome_reads_continuous_values():
    cohort = build_test_cohort(
        make_four_rows(time=[-1, np.nan, 3, 4]), **CONTINUOUS, models={"m": {"prediction": "risk"}}
    )
    assert cohort.validation_set["value"].tolist() == [-1, 3, 4]
    assert ("left_out", "no observed value", 1) in get_flow_rows(cohort)


def test_read_outcome_rejects_raw_stata_missing_value():
    assert "infinite time in 1 row" in get_error_message(make_four_rows(time=[1, 2, 3, 8.98846567431158e307]))


def test_read_cohort_rows_rejects_empty_validation_set():
    assert "4 with no follow-up time" in get_error_message(make_four_rows(time=[np.nan] * 4))


def test_check_time_units_warns_of_horizon_beyond_follow_up():
    assert "probably differ" in get_notes(build_test_cohort(simulate_cohort(), horizons=[1826]))


def test_check_time_units_accepts_early_horizon():
    frame = simulate_cohort(4000)
    frame["risk"] = 1 - (1 - frame["risk"]) ** (0.25 / 5)
    assert get_notes(build_test_cohort(frame, horizons=[0.25])) == ""
