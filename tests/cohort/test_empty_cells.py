"""The code "" denotes an empty cell, and the flow accounts for every row of the extract."""

import numpy as np
import pandas as pd
import pytest

import calslope
from tests.support.cohorts import (
    BINARY,
    CONTINUOUS,
    OUTCOME,
    SURVIVAL,
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    get_predictions,
    make_four_rows,
    simulate_cohort,
)


@pytest.mark.parametrize("event", [1, True, "dead"])
@pytest.mark.parametrize(("keys", "key"), [({"outcome": OUTCOME}, "censored"), (BINARY, "non_event")])
def test_read_status_rejects_events_only_until_empty_is_listed(event, keys, key):
    frame = make_four_rows(status=[event, None, event, None])
    keys = keys | {"outcome": keys["outcome"] | {"event": 1 if event is True else event}}
    assert f'`{key}: [""]`' in get_error_message(frame, **keys)
    assert len(build_test_cohort(frame, data={"verified_columns": "status"}, **keys).validation_set) == 2
    cohort = build_test_cohort(frame, **keys | {"outcome": keys["outcome"] | {key: [""]}})
    assert cohort.validation_set["status"].tolist() == [1, 0, 1, 0]
    assert cohort.tables["codes"].iloc[-1][["code", "meaning", "people"]].tolist() == ["(empty)", key, 2]


def test_read_status_accepts_events_only_if_empty_rows_have_no_time():
    assert (
        len(build_test_cohort(make_four_rows(status=[1, 1, 1, None], time=[1, 2, 3, None])).validation_set)
        == 3
    )


@pytest.mark.parametrize("column", [["", "labs", None, "labs"], [np.nan, 1, np.nan, 2]])
def test_match_codes_selects_empty_cells(column):
    frame = make_four_rows(form=column)
    assert build_test_cohort(frame, data={"where": {"form": ""}}).validation_set["time"].tolist() == [1, 6]
    assert build_test_cohort(frame, split={"column": "form", "validation": ""}).validation_set[
        "time"
    ].tolist() == [
        1,
        6,
    ]
    models = {"m": {"coefficients": {"form == ''": 1}, "intercept": 0}}
    assert get_predictions(build_test_cohort(frame, **CONTINUOUS, models=models), None).tolist() == [
        1,
        0,
        1,
        0,
    ]


@pytest.mark.parametrize("is_imputed", [False, True])
def test_validate_counts_rows_that_where_excludes(is_imputed):
    frame = simulate_cohort(200).assign(eligible=["N"] * 30 + [None] * 20 + ["Y"] * 150)
    keys = SURVIVAL | {"data": {"where": {"eligible": "Y"}}, "sensitivity": {}, "id": "id"}
    if is_imputed:
        frame, keys = pd.concat([frame.assign(imp=i) for i in range(3)]), keys | {"imputation": "imp"}
    result = calslope.validate(frame, **keys)
    assert result.tables["flow"]["people"].tolist() == [200, 30, 20, 150]
    assert "30 people with eligible other than Y" in " ".join(result.warnings)
    assert "20 people with no value in eligible" in " ".join(result.warnings)


def test_open_extract_reads_declared_text_codes_as_missing():
    frame = make_four_rows(time=["1", "UNK", "6", "7"], status=[1, 0, 9, 0])
    cohort = build_test_cohort(frame, data={"missing_values": {"time": ["UNK", "NASK"], "status": 9}})
    assert get_flow_rows(cohort)[1:3] == [("left_out", "no follow-up time", 1), ("left_out", "no status", 1)]


def test_read_status_excludes_declared_missing_value():
    cohort = build_test_cohort(
        make_four_rows(status=["1", "", "UNK", "1"]),
        data={"missing_values": ["UNK"]},
        outcome=OUTCOME | {"censored": [""]},
    )
    assert cohort.validation_set["row"].tolist() == [0, 1, 3]
    assert cohort.tables["codes"]["people"].tolist() == [2, 1]


def test_select_rows_excludes_declared_missing_value():
    data = {"missing_values": ["UNK"], "where": {"form": ""}}
    cohort = build_test_cohort(make_four_rows(form=["", "", "UNK", "visit"]), data=data)
    assert cohort.validation_set["time"].tolist() == [1, 2]
