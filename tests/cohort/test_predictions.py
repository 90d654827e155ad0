import math

import numpy as np
import pytest

from tests.support.cohorts import (
    BINARY,
    CONTINUOUS,
    DATA,
    OUTCOME,
    build_test_cohort,
    get_error_message,
    get_notes,
    get_predictions,
    make_four_rows,
)

RISKS = [0.4, 0.3, 0.2, 0.1]


@pytest.mark.parametrize(
    ("values", "model"),
    [
        (RISKS, {"risk": {5: "p"}}),
        ([0.6, 0.7, 0.8, 0.9], {"survival": "p"}),
        ([40, 30, 20, 10], {"risk": "p", "percent": True}),
        ([60, 70, 80, 90], {"survival": "p", "percent": True}),
        (["40%", "30%", "20%", "10%"], {"risk": "p"}),
        (["40%", "30%", "20%", "10%"], {"risk": "p", "percent": True}),
    ],
)
def test_read_risks_accepts_every_representation(values, model):
    cohort = build_test_cohort(make_four_rows(p=values), models={"m": model})
    assert get_predictions(cohort) == pytest.approx(RISKS)
    assert get_notes(cohort) == ""


def test_read_risks_rejects_fractions_as_percent_for_common_outcome():
    common = make_four_rows().loc[[0, 1, 2, 3] * 10]  # ten cases in forty
    assert "Remove `percent`" in get_error_message(common, models={"m": {"risk": "risk", "percent": True}})
    assert "Remove `percent`" in get_error_message(
        make_four_rows(), models={"m": {"survival": "risk", "percent": True}}
    )
    rare = make_four_rows().loc[[0] * 10 + [1, 2, 3] * 100]
    assert (
        get_predictions(build_test_cohort(rare, models={"m": {"risk": "risk", "percent": True}}))[0] == 0.004
    )


def test_read_risks_warns_of_fractions_as_percent():
    assert "remove `percent`" in get_notes(
        build_test_cohort(make_four_rows(), models={"m": {"risk": "risk", "percent": True}})
    )


def test_read_risks_keeps_boundary_and_missing_values():
    np.testing.assert_array_equal(
        get_predictions(build_test_cohort(make_four_rows(risk=[0, 1, np.nan, 0.5]))), [0, 1, np.nan, 0.5]
    )


def test_read_risks_rejects_linear_predictor():
    assert "`linear_predictor`" in get_error_message(make_four_rows(risk=[-1, 0, 1, 2]))


def test_read_risks_warns_of_decreasing_risk():
    frame = make_four_rows(r1=[0.1, 0.1, 0.1, 0.2], r5=RISKS)
    cohort = build_test_cohort(frame, horizons=[5, 1], models={"m": {"risk": "r{horizon}"}})
    assert "falls from horizon 1 to 5 for some people (under half)" in get_notes(cohort)


def test_read_risks_rejects_risk_as_survival():
    frame = make_four_rows(r1=[0.05] * 4, r5=RISKS)
    message = get_error_message(frame, horizons=[1, 5], models={"m": {"survival": "r{horizon}"}})
    assert "write `risk:` for `survival:`" in message


def test_predict_from_linear_predictor_applies_baseline():
    model = {"linear_predictor": "lp", "intercept": -1, "baseline_survival": {5: 0.8}}
    cohort = build_test_cohort(make_four_rows(lp=[1, 1 + math.log(2), np.nan, 5000]), models={"m": model})
    assert get_predictions(cohort) == pytest.approx([0.2, 0.36, np.nan, 1], nan_ok=True)


def test_predict_from_coefficients_gives_survival_risks():
    frame = make_four_rows(size=["small", "Large", "large", None], nodes=[0, 0, 3, 1])
    terms = {"size == 'large'": math.log(2), "log(nodes + 1)": 0.5}
    model = {"coefficients": terms, "baseline_survival": {1: 0.9, 5: 0.5}}
    cohort = build_test_cohort(frame, horizons=[1, 5], models={"m": model})
    assert get_predictions(cohort, 1) == pytest.approx([0.1, 0.19, 0.3439, np.nan], nan_ok=True)
    assert get_predictions(cohort, 5) == pytest.approx([0.5, 0.75, 0.9375, np.nan], nan_ok=True)
    assert cohort.tables["coefficients"]["estimate"].tolist() == [math.log(2), 0.5, 0.9, 0.5]


def test_predict_from_coefficients_gives_binary_and_continuous_predictions():
    frame, models = (
        make_four_rows(x=[1, 2, 3, -9000]),
        {"m": {"coefficients": {"x": math.log(2)}, "intercept": -math.log(2)}},
    )
    assert get_predictions(build_test_cohort(frame, **BINARY, models=models), None) == pytest.approx(
        [1 / 2, 2 / 3, 4 / 5, 0]
    )
    assert get_predictions(build_test_cohort(frame, **CONTINUOUS, models=models), None)[2] == pytest.approx(
        math.log(4)
    )


def test_warn_if_factor_codes_lists_labels():
    outcome = {"type": "continuous", "value": "bmi"}
    models = {"m": {"coefficients": {"status": 1}, "intercept": 0}}
    cohort = build_test_cohort(
        DATA / "extracts/cohort_factor.dta", outcome=outcome, horizons=[], models=models
    )
    assert "the codes of `status`: 1 (Censored), 2 (Event), 3 (Death)" in get_notes(cohort)


def test_note_reference_levels_names_unmatched_levels():
    frame = make_four_rows(size=["small", "large", "unknown", "medium"]).loc[[0, 1, 2, 3] * 10]
    model = {"coefficients": {"size == 'large'": 1, "size == 'medium'": 0.5}, "baseline_survival": {5: 0.5}}
    assert "small, unknown" in get_notes(build_test_cohort(frame, models={"m": model}), "note")
    assert "alike: small, rare levels." in get_notes(
        build_test_cohort(frame[:-2], models={"m": model}), "note"
    )
    assert get_notes(build_test_cohort(frame.replace("unknown", "small"), models={"m": model}), "note") == ""


def test_read_predictions_notes_competing_events():
    cohort = build_test_cohort(
        make_four_rows(status=[1, 2, 0, 0]),
        outcome=OUTCOME | {"competing": 2},
        models={"m": {"survival": "risk"}},
    )
    assert "Fine–Gray" in get_notes(cohort, "note")
