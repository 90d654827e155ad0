"""Predictors coded differently from the model, and models copied from publications."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.support.cohorts import (
    CONTINUOUS,
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    get_notes,
    get_predictions,
    make_four_rows,
    simulate_cohort,
)


@pytest.fixture
def stata_path(tmp_path):
    frame = make_four_rows(smoker=[1, 2, 2, 1], bmi=[20.0, 999, 30, 25], gap=[0, 1, 0, 0], nodes=[1, 2, 3, 2])
    labels = {
        "smoker": {1: "0", 2: "1"},
        "bmi": {999: "Not recorded"},
        "gap": {1: "Missing"},
        "nodes": {1: "0", 2: "1", 3: "2+"},
    }
    pyreadstat.write_dta(frame, tmp_path / "x.dta", variable_value_labels=labels)
    return tmp_path / "x.dta"


def make_term_keys(text, coefficient=1, **data):
    model = {"coefficients": {text: coefficient}, "intercept": 0}
    return CONTINUOUS | {"models": {"m": model}, "data": {"path": "x", **data}}


@pytest.mark.parametrize(
    ("text", "by_labels", "by_codes"),
    [
        ("smoker == 1", [0, 1, 1, 0], [1, 0, 0, 1]),
        ("smoker * 2", [0, 2, 2, 0], [2, 4, 4, 2]),
        ("smoker > 0", [0, 1, 1, 0], [1, 1, 1, 1]),
        ("nodes == 1", [0, 1, 0, 1], [1, 0, 0, 0]),
    ],
)
def test_term_values_requires_choice_for_numeric_labels(stata_path, text, by_labels, by_codes):
    assert "`numeric_labels: labels`" in get_error_message(stata_path, **make_term_keys(text))
    assert (
        get_predictions(
            build_test_cohort(stata_path, **make_term_keys(text, numeric_labels="labels")), None
        ).tolist()
        == by_labels
    )
    assert (
        get_predictions(
            build_test_cohort(stata_path, **make_term_keys(text, numeric_labels="codes")), None
        ).tolist()
        == by_codes
    )


def test_term_values_reads_code_labelled_unknown_as_missing(stata_path):
    cohort = build_test_cohort(stata_path, **make_term_keys("bmi"))
    np.testing.assert_array_equal(get_predictions(cohort, None), [20, np.nan, 30, 25])
    assert "read as missing" in get_notes(cohort, "note")
    assert get_predictions(build_test_cohort(stata_path, **make_term_keys("gap")), None).tolist() == [
        0,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("sex", "the codes of `sex`: 1, 2."),
        ("sex * risk", "the codes of `sex`: 1, 2."),
        ("sex == 0", "sex == 0 holds for nobody"),
        ("risk < 50", "risk < 50 holds for everyone"),
    ],
)
def test_build_cohort_warns_of_unexpected_codes(text, warning):
    assert warning in get_notes(
        build_test_cohort(make_four_rows(sex=[1, 2, 2, 1]).loc[[0, 1, 2, 3] * 5], **make_term_keys(text))
    )


@pytest.mark.parametrize("text", ["sex == 2", "sex - 1", "status * risk"])
def test_build_cohort_accepts_expected_codes(text):
    assert not get_notes(build_test_cohort(make_four_rows(sex=[1, 2, 2, 1]), **make_term_keys(text)))


@pytest.mark.parametrize(
    ("text", "hint"), [("(Intercept)", "as the model's `intercept`"), ("gradeII", "\"grade == 'II'\"")]
)
def test_raise_if_printout_name_gives_hint(text, hint):
    assert hint in get_error_message(make_four_rows(grade=["I", "II", "I", "II"]), **make_term_keys(text))


def test_parse_accepts_typographic_minus():
    assert get_predictions(
        build_test_cohort(make_four_rows(), **make_term_keys("status", "−0.5")), None
    ).tolist() == [
        -0.5,
        0,
        -0.5,
        0,
    ]


def test_raise_if_saturated_rejects_hazard_ratios():
    model = {"coefficients": {"age": 1.03}, "baseline_survival": {5: 0.9}}
    assert "not the ratios" in get_error_message(make_four_rows(age=[50, 60, 70, 80]), models={"m": model})


def build_fitted_cohort(frame, terms):
    return build_test_cohort(
        frame, models={"m": {"fit": terms}}, split={"column": "part", "validation": "new"}
    )


@pytest.mark.parametrize("terms", [["log(z)", "min(x, 1)"], "ln(z) +\npmin(x, 1)\n"])
def test_fit_accepts_formula_aliases(terms):
    frame = simulate_cohort().assign(z=np.arange(1, 401))
    expected = get_predictions(build_fitted_cohort(frame, "log(z) + min(x, 1)"))
    np.testing.assert_array_equal(get_predictions(build_fitted_cohort(frame, terms)), expected)


def test_fit_warns_of_r_interaction_syntax():
    frame = simulate_cohort().assign(z=np.arange(400) % 7)
    assert "R would make interactions" in get_notes(build_fitted_cohort(frame, "(x + z)^2"))
    assert not get_notes(build_fitted_cohort(frame, "((x + z)^2) + (x + 1)^2"))


def test_fit_counts_incomplete_rows_in_flow():
    frame = simulate_cohort()
    frame.loc[[0, 1, 2, 4], "x"] = np.nan  # the even rows are the development set
    assert ("unfitted", "of the fit of model m, for a missing value", 3) in get_flow_rows(
        build_fitted_cohort(frame, "x")
    )


def test_read_status_requires_non_event_for_codes_1_and_2():
    def make_binary_keys(**codes):
        return {"outcome": {"type": "binary", "status": "status", **codes}, "horizons": []}

    frame = make_four_rows(status=[1, 2, 2, 2])
    assert "holds 1 in 1 row, 2 in 3 rows" in get_error_message(frame, **make_binary_keys(event=1))
    assert build_test_cohort(frame, **make_binary_keys(event=1, non_event=2)).validation_set[
        "status"
    ].tolist() == [
        1,
        0,
        0,
        0,
    ]
    assert build_test_cohort(frame, **make_binary_keys(event=2)).validation_set["status"].tolist() == [
        0,
        1,
        1,
        1,
    ]


def test_read_outcome_rejects_open_end_date():
    frame = make_four_rows(
        entry=["2010-01-01"] * 4, exit=["2012-01-01", "9999-12-31", "2019-01-01", "2019-01-01"]
    )
    outcome = {"start": "entry", "end": "exit", "unit": "years", "status": "status", "event": 1}
    assert "in 1 row (row 2: '9999-12-31')" in get_error_message(frame, outcome=outcome)


@pytest.mark.parametrize(
    "entry",
    [[2013, 2015, 2014, 2016], pd.to_datetime(["2013-06-01", "2015-01-01", "2014-12-31", "2016-02-02"])],
)
def test_read_partition_accepts_year(entry):
    cohort = build_test_cohort(make_four_rows(entry=entry), split={"column": "entry", "from": 2015})
    assert cohort.validation_set["row"].tolist() == [1, 3]


def test_read_partition_rejects_date_for_year_column():
    split = {"column": "entry", "from": "2015-07-01"}
    assert "holds years" in get_error_message(make_four_rows(entry=[2013, 2015, 2014, 2016]), split=split)
