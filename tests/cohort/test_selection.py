"""Extracts with several rows for each person."""

import numpy as np
import pandas as pd
import pytest

from calslope.cli.draft import draft_study
from tests.support.cohorts import (
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    get_notes,
    get_predictions,
    make_four_rows,
)

ADTTE = pd.DataFrame(
    {
        "USUBJID": ["a", "a", "b", "b", "c", "c"],
        "PARAMCD": ["PFS", "OS"] * 3,
        "ITTFL": ["Y", "Y", "Y", "Y", "N", "N"],
        "AVAL": [1, 2, -3, 4, 5, 6],
        "CNSR": [0, 0, 0, 1, 0, 2],
        "risk": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
    }
)
CDISC = {"outcome": {"time": "AVAL", "status": "CNSR", "event": 0, "censored": [1, 2]}, "id": "USUBJID"}


@pytest.fixture(params=["csv", "parquet"])
def adtte_path(request, tmp_path):
    path = tmp_path / f"adtte.{request.param}"
    getattr(ADTTE, f"to_{request.param}")(path, index=False)
    return path


def make_where_keys(**conditions):
    return CDISC | {"data": {"path": "adtte", "where": conditions}}


def test_select_rows_applies_every_condition(adtte_path):
    cohort = build_test_cohort(adtte_path, **make_where_keys(paramcd="os", ITTFL=["Y"]))
    assert cohort.validation_set[["time", "status"]].to_numpy().tolist() == [[2, 1], [4, 0]]
    assert get_predictions(cohort).tolist() == [0.2, 0.4]
    assert get_flow_rows(cohort) == [
        ("read", "", 6),
        ("left_out", "paramcd other than os (data.where)", 3),
        ("left_out", "ITTFL other than Y (data.where)", 1),
        ("validation", "", 2),
    ]
    assert "Only the rows where `paramcd` is os and `ITTFL` is Y were analysed." in get_notes(cohort, "note")


def test_select_rows_keeps_source_row_numbers(adtte_path):
    location = "line 4" if adtte_path.suffix == ".csv" else "row 3"
    assert f"({location}: '-3')" in get_error_message(adtte_path, **make_where_keys(PARAMCD="PFS"))


def test_select_rows_rejects_empty_selection():
    assert "`PARAMCD` never holds 'DFS'. It holds OS in 3 rows" in get_error_message(
        ADTTE, **make_where_keys(PARAMCD="DFS")
    )
    assert "no row meets all" in get_error_message(ADTTE, **make_where_keys(USUBJID="a", ITTFL="N"))
    assert "where.PARAMCD: this is empty" in get_error_message(ADTTE, **make_where_keys(PARAMCD=None))


@pytest.mark.parametrize("identifier", ["USUBJID", None])
def test_build_cohort_rejects_several_endpoints(identifier):
    message = get_error_message(ADTTE.assign(AVAL=1), **CDISC | {"id": identifier})
    assert "where: {PARAMCD: OS}" in message
    assert "repeated id" not in message


def test_draft_study_asks_for_endpoint_and_codes(adtte_path):
    lines = {" ".join(line.split()) for line in draft_study(adtte_path, adtte_path.parent).splitlines()}
    assert {
        "PARAMCD: # FILL IN: the endpoint to analyse: OS in 3 rows, PFS in 3 rows",
        "id: USUBJID # GUESS",
        "censored: # FILL IN: the codes that mean censored; in CDISC data, 0 is the event",
    } <= lines


def test_check_duplicates_warns_of_repeated_undeclared_id():
    assert "`id` are repeated" in get_notes(build_test_cohort(make_four_rows(ID=[1, 2, 1, 2])))
    assert not get_notes(build_test_cohort(make_four_rows(id=[1, 2, 1, 2]), cluster="id"))
    assert not get_notes(
        build_test_cohort(make_four_rows(id=[1, 2, 1, 2], imp=[1, 1, 2, 2]), imputation="imp")
    )
    assert not get_notes(build_test_cohort(make_four_rows(id=[1, 2, np.nan, np.nan])))


def test_read_status_warns_of_inverted_cdisc_codes():
    frame = make_four_rows().rename(columns={"status": "CNSR"})
    assert "write `event: 0`" in get_notes(
        build_test_cohort(frame, outcome={"time": "time", "status": "CNSR", "event": 1})
    )
    assert not get_notes(build_test_cohort(frame, outcome=CDISC["outcome"] | {"time": "time"}))
