"""Expected values are from R 4 with survival 3.8-12: coxph with survfit, glm and lm."""

import numpy as np
import pandas as pd
import pytest

import calslope
from calslope.models.incidence import compute_cumulative_incidence
from tests.support.cohorts import (
    BINARY,
    CONTINUOUS,
    DATA,
    OUTCOME,
    build_test_cohort,
    get_error_message,
    get_notes,
    get_predictions,
    simulate_cohort,
)

BREAST = {
    "outcome": {"time": "days", "unit": "days", "status": "status", "event": 1},
    "horizons": [1, 5],
    "horizon_unit": "years",
    "split": {"column": "cohort", "validation": "gbsg"},
    "models": {"m": {"fit": "size + grade3 + log(nodes + 1)"}},
}
SPLIT = {"column": "part", "validation": "new"}


@pytest.fixture
def breast():
    return pd.read_csv(DATA / "breast.csv").assign(w=lambda f: 1 + f["age"] % 3 / 2)


@pytest.fixture
def pima():
    frame = pd.read_csv(DATA / "pima.csv")
    return frame.assign(part=np.where(frame["id"] > 200, "new", "old"), w=1 + frame["age"] % 3 / 2)


def make_fit_keys(formula):
    return {"models": {"m": {"fit": formula}}, "split": SPLIT}


def get_parameters(cohort, role="coefficient"):
    table = cohort.tables["coefficients"]
    return table[table["role"] == role]


def test_fit_model_matches_coxph(breast):
    cohort = build_test_cohort(breast, **BREAST)
    terms = get_parameters(cohort)
    assert terms["term"].tolist() == ["size == 'medium'", "size == 'small'", "grade3", "log(nodes + 1)"]
    assert terms["estimate"].tolist() == pytest.approx(
        [-0.2290355395, -0.50609159, 0.3350435035, 0.483532176]
    )
    assert terms["se"].tolist() == pytest.approx([0.07516011146, 0.08238822399, 0.05957314724, 0.02692381748])
    assert get_predictions(cohort, 1)[:3] == pytest.approx([0.05871634734, 0.1777438672, 0.1203713626])
    assert get_predictions(cohort, 5)[:3] == pytest.approx([0.33670801357, 0.7349309346, 0.5811152286])


def test_fit_model_matches_coxph_with_weights_and_ties(breast):
    yearly = breast.assign(days=np.ceil(breast["days"] / 365.25) * 365.25)
    cohort = build_test_cohort(yearly, **BREAST, sampling_weight="w")
    assert get_predictions(cohort, 1)[:3] == pytest.approx([0.05915488856, 0.1741008806, 0.1192727519])
    assert get_predictions(cohort, 5)[:3] == pytest.approx([0.34044968924, 0.7289902027, 0.5797429362])


def test_fit_model_matches_natural_spline(breast):
    cohort = build_test_cohort(breast, **BREAST | {"models": {"m": {"fit": "rcs(age)"}}})
    assert get_parameters(cohort, "knot")["estimate"].tolist() == [35, 49, 61, 77]
    assert get_predictions(cohort)[:3] == pytest.approx([0.36741091, 0.3766040217, 0.3809656475])


def test_choose_knots_hides_individual_values():
    frame = simulate_cohort(202)  # with 101 people in development, every quantile is a person's
    knots = get_parameters(build_test_cohort(frame, **make_fit_keys("rcs(x, 3)")), "knot")["estimate"]
    assert knots.tolist() == pytest.approx(frame["x"][::2].quantile([0.1, 0.5, 0.9]).tolist(), abs=0.05)
    assert not set(knots) & set(frame["x"])


def test_fit_model_matches_multistate_survfit():
    frame = pd.read_csv(DATA / "mgus.csv")
    frame = frame.assign(
        time=frame["months"] + frame["id"] / 1e4, part=np.where(frame["dxyr"] < 1985, "old", "new")
    )
    cohort = build_test_cohort(
        frame, outcome=OUTCOME | {"competing": 2}, horizons=[60, 180], **make_fit_keys("age + sex")
    )
    terms = get_parameters(cohort)
    assert terms["cause"].tolist() == ["event", "event", "competing", "competing"]
    assert terms["estimate"].tolist() == pytest.approx(
        [0.01216051754, 0.47941683877, 0.07113549071, 0.32578868098]
    )
    assert get_predictions(cohort, 60)[:3] == pytest.approx([0.02373750702, 0.02018404717, 0.01773521574])
    assert get_predictions(cohort, 180)[:3] == pytest.approx(
        [0.03814224745, 0.05890201308, 0.03513203004], abs=1e-4
    )


def test_compute_cumulative_incidence_approximates_exact_sum():
    rng, times = np.random.default_rng(1), 5000
    is_event = rng.random(times) < np.linspace(0.9, 0.1, times)
    increments = 1 / np.arange(1.2 * times, 0.2 * times, -1)
    ratios = np.exp(rng.normal(size=(2, 200)))
    event_hazard, competing_hazard = (
        np.outer(ratios[0], increments * is_event),
        np.outer(ratios[1], increments * ~is_event),
    )
    exact = (
        np.exp(-(np.cumsum(event_hazard + competing_hazard, axis=1) - event_hazard - competing_hazard))
        * -np.expm1(-event_hazard)
    ).sum(axis=1)
    assert compute_cumulative_incidence(
        (increments * is_event, increments * ~is_event), np.log(ratios)
    ) == pytest.approx(exact, abs=5e-4)


def test_fit_model_matches_glm(pima):
    keys = {"outcome": {"type": "binary", "status": "diabetes", "event": "Yes"}, "horizons": []}
    cohort = build_test_cohort(pima, **keys, **make_fit_keys("glucose + log(age)"))
    assert get_predictions(cohort, None)[:3] == pytest.approx([0.07524013791, 0.11627494335, 0.85682021074])
    assert get_parameters(cohort)["se"].tolist() == pytest.approx([0.006399188377, 0.635353459786], rel=1e-5)
    weighted = build_test_cohort(pima, **keys, **make_fit_keys("glucose + log(age)"), sampling_weight="w")
    assert get_predictions(weighted, None)[:3] == pytest.approx([0.08996580216, 0.13601492272, 0.88234502057])


def test_fit_model_matches_lm(pima):
    keys = {"outcome": {"type": "continuous", "value": "glucose"}, "horizons": []} | make_fit_keys(
        "age + diabetes"
    )
    cohort = build_test_cohort(pima, **keys)
    assert get_predictions(cohort, None)[:3] == pytest.approx([106.0816889, 107.016397, 133.1882245])
    assert get_parameters(cohort)["se"].tolist() == pytest.approx([0.2052333121, 4.0847809945])
    weighted = build_test_cohort(pima, **keys, sampling_weight="w")
    assert get_predictions(weighted, None)[:3] == pytest.approx([106.6242965, 107.4841808, 131.5609409])


@pytest.mark.slow
def test_validate_matches_riskregression(breast):
    result = calslope.validate(breast, **BREAST, censoring={"risk_strata": 1}, sensitivity={})
    results = result.table.query("horizon == 5").set_index("measure")
    peers = pd.read_csv(DATA / "peers.csv").query("study == 'breast'").set_index("measure")
    assert results.loc[peers.index, "estimate"].tolist() == pytest.approx(
        peers["estimate"].tolist(), abs=1e-5
    )
    assert results.loc[peers.index, "se"].tolist() == pytest.approx(peers["se"].tolist(), rel=0.01)


def test_predict_from_fit_ignores_validation_rows(breast):
    keys = BREAST | {"models": {"m": {"fit": "size + rcs(age, 5)"}}}
    cohort, is_validation = build_test_cohort(breast, **keys), breast["cohort"] == "gbsg"
    breast.loc[is_validation, ["days", "status"]] = breast.loc[is_validation, ["days", "status"]].to_numpy()[
        ::-1
    ] * [
        9,
        0,
    ]
    np.testing.assert_array_equal(get_predictions(build_test_cohort(breast, **keys)), get_predictions(cohort))
    breast.loc[is_validation, ["age", "size"]] = [200, "small"]
    pd.testing.assert_frame_equal(
        build_test_cohort(breast, **keys).tables["coefficients"], cohort.tables["coefficients"]
    )


def test_list_parameters_reproduces_predictions(breast):
    breast = breast.rename(columns={"pgr": "PgR (fmol/l)"})
    formula = "size + factor(grade3) + rcs(log(`PgR (fmol/l)` + 1), 3) + (age > 50 & !meno) + (nodes - 2)^2"
    cohort = build_test_cohort(breast, **BREAST | {"models": {"m": {"fit": formula}}})
    published = {
        "coefficients": dict(get_parameters(cohort)[["term", "estimate"]].to_numpy()),
        "intercept": get_parameters(cohort, "intercept")["estimate"].item(),
        "baseline_survival": dict(
            get_parameters(cohort, "baseline_survival")[["horizon", "estimate"]].to_numpy()
        ),
    }
    assert get_predictions(
        build_test_cohort(breast, **BREAST | {"models": {"m": published}})
    ) == pytest.approx(get_predictions(cohort))


def test_predict_from_fit_excludes_incomplete_rows():
    frame = simulate_cohort()
    frame.loc[[0, 1], "x"] = np.nan
    cohort = build_test_cohort(frame, **make_fit_keys("x"))
    assert np.isnan(get_predictions(cohort)[0])
    assert get_predictions(cohort)[1:] == pytest.approx(
        get_predictions(build_test_cohort(frame[2:], **make_fit_keys("x")))
    )
    assert "who lack the outcome or a term (under 1% of it)" in get_notes(cohort)


def test_predict_from_fit_does_not_extrapolate():
    frame = simulate_cohort()
    is_truncated = (frame["part"] == "old") & (frame["time"] > 3)
    frame.loc[is_truncated, ["time", "status"]] = [2.998, 0]
    result = calslope.validate(frame, outcome=OUTCOME, horizons=[3, 5], **make_fit_keys("x"), sensitivity={})
    assert result.table.query("measure == 'slope'")["estimate"].notna().tolist() == [True, False]
    assert any("no prediction at horizon 5" in warning for warning in result.warnings)


def test_find_ambiguous_terms_reports_product_without_main_effects():
    frame = simulate_cohort().assign(z=lambda f: f["id"] % 7)
    assert "x * z is the product alone" in get_notes(build_test_cohort(frame, **make_fit_keys("x * z")))
    assert (
        get_notes(build_test_cohort(frame, **make_fit_keys("x + z + x * z")))
        == get_notes(build_test_cohort(frame, **make_fit_keys("(x * z)")))
        == ""
    )


@pytest.mark.parametrize("outcome", [{}, BINARY])
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + collinear", "the term collinear is a linear combination"),
        ("x + part", "has a single level"),
        ("x + site", "holds new, which the development set lacks"),
        ("event_free + factor(event_free)", "both a factor and a numeric term"),
        ("x + (part == 'new')", "constant in the development set"),
        ("x + event_free", "event_free predicts"),
        ("x + copy", "separation"),
        ("x + rcs(x)", "x is in the model twice"),
        ("x - 1", "in R would remove a term"),
        ("x +", "has no term on one side"),
        ("status ~ x", "to the right of the ~"),
        ("x + status", "uses the outcome"),
        ("factor(id)", "the limit"),
        ("rcs(event_free)", "too few different values"),
        ("rcs(x, 12)", "3 to 7 knots"),
        ("empty", "nobody in the development set has an outcome and every term"),
    ],
)
def test_predict_from_fit_rejects_invalid_model(formula, message, outcome):
    frame = simulate_cohort(2000).assign(
        collinear=lambda f: 2 * f["x"] + 1, copy=lambda f: f["status"], empty=np.nan
    )
    frame["event_free"] = ((frame["status"] == 0) & (frame["id"] < 12)).astype(int)
    frame["site"] = frame["part"].mask(frame["id"] % 4 == 0, "north")
    assert message in get_error_message(frame, **outcome, **make_fit_keys(formula))


@pytest.mark.parametrize("outcome", [{}, BINARY])
def test_fit_model_rejects_sample_without_events(outcome):
    frame = simulate_cohort().assign(status=lambda f: f["status"] * (f["part"] == "new"))
    assert "nobody in the development set has the event" in get_error_message(
        frame, **outcome, **make_fit_keys("x")
    )


@pytest.mark.parametrize("rare_level", ["a rare level", "z rare level"])
def test_list_parameters_is_independent_of_single_subject_level(rare_level):
    frame = simulate_cohort().assign(group=lambda f: np.where(f["id"] % 4 < 2, "m", "n"))
    frame.loc[0, "group"] = rare_level
    tables = []
    for value in (1.0, 9.0):
        frame.loc[0, "time"] = value
        tables.append(
            build_test_cohort(frame, **CONTINUOUS, **make_fit_keys("group + x")).tables["coefficients"]
        )
    assert tables[0]["term"].tolist()[:3] == ["group == 'n'", "x", "(rare levels)"]
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)


def test_list_parameters_excludes_sparse_term_from_cox_intercept():
    frame = simulate_cohort()
    frame["flag"] = frame.index.isin(frame.query("part == 'old' and status == 1").index[:2]).astype(int)
    cohort = build_test_cohort(frame, **make_fit_keys("x + flag"))
    estimates = get_parameters(cohort).set_index("term")["estimate"]
    assert estimates.dropna().index.tolist() == ["x"]
    expected = -estimates["x"] * frame["x"][::2].mean()
    assert get_parameters(cohort, "intercept")["estimate"].item() == pytest.approx(expected)
