"""Expected values are from R's confint, coxph, cox.zph and sandwich, or are computed in the test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calslope
from calslope.models.intervals import add_coefficient_intervals
from tests.support.cohorts import (
    BINARY,
    DATA,
    build_test_cohort,
    get_error_message,
    get_notes,
    get_predictions,
)

SPLIT = {"column": "part", "validation": "new"}
BREAST = {
    "outcome": {"time": "days", "status": "status", "event": 1},
    "horizons": [1800],
    "split": {"column": "cohort", "validation": "gbsg"},
    "models": {"m": {"fit": "size + grade3 + log(nodes + 1)"}},
}
GLUCOSE = {
    "outcome": {"type": "continuous", "value": "glucose"},
    "horizons": [],
    "split": SPLIT,
    "models": {"m": {"fit": "age + diabetes"}},
}


@pytest.fixture
def breast():
    frame = pd.read_csv(DATA / "breast.csv")
    family = frame["cohort"] + frame["age"].astype(str)
    return frame.assign(w=1 + frame["age"] % 3 / 2, family=family, days=np.ceil(frame["days"] / 100) * 100)


@pytest.fixture
def pima():
    frame = pd.read_csv(DATA / "pima.csv").assign(part=lambda f: np.where(f["id"] > 200, "new", "old"))
    return frame.assign(w=1 + frame["age"] % 3 / 2, family=frame["part"] + frame["age"].astype(str))


def get_coefficients(tables):
    return tables["coefficients"].query("role == 'coefficient'")


def test_add_coefficient_intervals_matches_cox_confint(breast):
    table = add_coefficient_intervals(get_coefficients(build_test_cohort(breast, **BREAST).tables), 0.9)
    assert table["lower"].tolist() == pytest.approx(
        [-0.3543227573, -0.6449362986, 0.2355263344, 0.4382826372]
    )
    assert table["upper"].tolist() == pytest.approx(
        [-0.1070855726, -0.3739893927, 0.4314840097, 0.5267723621]
    )


def test_validate_matches_lm_confint(pima):
    table = get_coefficients(calslope.validate(pima, **GLUCOSE).tables)
    assert table["lower"].tolist() == pytest.approx([0.06261775043, 20.03565579621])
    assert table["upper"].tolist() == pytest.approx([0.8720903741, 36.1466777099])


def test_validate_pools_coefficients_by_rubins_rules(pima):
    sets = [pima.assign(imp=k, age=pima["age"] + k * (pima["id"] % 7)) for k in (1, 2, 3)]
    fits = [stats.linregress(s["age"][s["part"] == "old"], s["glucose"][s["part"] == "old"]) for s in sets]
    between = 4 / 3 * np.var([fit.slope for fit in fits], ddof=1)
    total, df = np.mean([fit.stderr**2 for fit in fits]) + between, (pima["part"] == "old").sum() - 2
    df = 1 / ((between / total) ** 2 / 2 + (df + 3) / ((df + 1) * df * (1 - between / total)))
    keys = GLUCOSE | {"models": {"m": {"fit": "age"}}, "uncertainty": {"level": 0.8}}
    row = get_coefficients(calslope.validate(pd.concat(sets), **keys, imputation="imp").tables).iloc[0]
    expected = np.mean([fit.slope for fit in fits]) + stats.t.ppf([0.1, 0.9], df) * np.sqrt(total)
    assert [row["lower"], row["upper"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        (None, [0.08634723212, 0.09197320541, 0.05974112339, 0.02998975726]),
        ("family", [0.08074318884, 0.07759490177, 0.05137756890, 0.02507235328]),
    ],
)
def test_fit_model_matches_robust_coxph(breast, cluster, expected):
    cohort = build_test_cohort(breast, **BREAST, sampling_weight="w", cluster=cluster)
    assert get_coefficients(cohort.tables)["se"].tolist() == pytest.approx(expected)


def test_fit_model_matches_sandwich(pima):
    linear = build_test_cohort(pima, **GLUCOSE, sampling_weight="w")
    assert get_coefficients(linear.tables)["se"].tolist() == pytest.approx([0.2221259444, 4.8283117572])
    keys = {
        "outcome": {"type": "binary", "status": "diabetes", "event": "Yes"},
        "models": {"m": {"fit": "glucose + log(age)"}},
    }
    logistic = build_test_cohort(pima, **GLUCOSE | keys, sampling_weight="w", cluster="family")
    assert get_coefficients(logistic.tables)["se"].tolist() == pytest.approx([0.007501621676, 0.715205573868])


def test_compute_hazard_tests_matches_cox_zph(breast):
    table = build_test_cohort(breast, **BREAST).tables["proportional_hazards"]
    assert table["term"].tolist() == ["size", "grade3", "log(nodes + 1)", ""]
    assert table["df"].tolist() == [2, 1, 1, 4]
    assert table["statistic"].tolist() == pytest.approx(
        [22.355112818, 4.279093357, 24.574960256, 35.961809446]
    )
    assert table["p"].tolist() == pytest.approx([1.398456e-05, 3.858392e-02, 7.147448e-07, 2.946519e-07])


def test_compute_hazard_tests_matches_robust_score_test(breast):
    """R's score residuals for x and x · g(t), after survSplit at every event time."""
    cohort = build_test_cohort(breast, **BREAST, sampling_weight="w", cluster="family")
    expected = [14.80804588, 5.687858978, 18.60360142, 22.69939411]
    assert cohort.tables["proportional_hazards"]["statistic"].tolist() == pytest.approx(expected)


def test_compute_hazard_tests_omits_single_event_time(breast):
    frame = breast.assign(days=np.where(breast["status"] == 1, 1000, 2000))
    assert build_test_cohort(frame, **BREAST).tables["proportional_hazards"].empty


@pytest.mark.parametrize("hidden_level", ["rare", None])
def test_build_surrogate_predictors_prevents_subtraction(hidden_level):
    def build_cohort(hidden_events):
        groups = [("a", 60, 20 - hidden_events), ("b", 40, 25), (hidden_level, 3, hidden_events)]
        frame = pd.DataFrame(
            [(level, int(i < events)) for level, size, events in groups for i in range(size)],
            columns=["group", "status"],
        )
        frame = pd.concat([frame.assign(part="old"), frame[:100].assign(part="new")])
        frame["id"] = range(len(frame))
        return build_test_cohort(frame, **BINARY, id="id", split=SPLIT, models={"m": {"fit": "group"}})

    first, second = build_cohort(1), build_cohort(2)  # the totals are equal
    pd.testing.assert_frame_equal(first.tables["coefficients"], second.tables["coefficients"], rtol=1e-9)
    assert first.tables["coefficients"]["estimate"].iloc[-1] == pytest.approx(np.log(20 / 43))
    assert get_predictions(first, None)[0] == pytest.approx(19 / 60)
    assert "most common value" in get_notes(first, "note")


def test_fit_model_distinguishes_overflow_from_separation(breast):
    first_event = breast.query("cohort != 'gbsg' and status == 1").index[0]
    breast.loc[first_event, ["days", "nodes"]] = [1, 123_456]
    message = get_error_message(breast, **BREAST | {"models": {"m": {"fit": "age + nodes"}}})
    assert "overflow: in the development set, nodes has extreme values" in message
