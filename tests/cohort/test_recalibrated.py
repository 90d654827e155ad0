import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

from calslope import InputError
from calslope.cohort import build_cohort, load_extract
from calslope.report import render_html
from calslope.study import Study, parse_section
from tests.support.cohorts import BINARY, CONTINUOUS, SURVIVAL, get_notes, get_predictions, simulate_cohort
from tests.support.studies import run_study

STUDY = SURVIVAL | {
    "split": {"column": "part", "validation": ["new"]},
    "models": {"m": {"recalibrate": "base"}, "base": {"risk": "risk"}},
}


def build_study_cohort(frame, **keys):
    design = parse_section(Study, STUDY | keys).design
    return build_cohort(load_extract(frame, design), design)


def fit_logistic_line(risk, is_case, weight, fits_slope=True):
    def compute_deviance(line):
        linear = line[0] + (line[1] if fits_slope else 1) * logit(risk)
        return np.sum(weight * (np.logaddexp(0, linear) - is_case * linear))

    return minimize(compute_deviance, [0, 1], tol=1e-10, jac="3-point").x


@pytest.mark.parametrize("parameters", ["slope", "intercept"])
def test_predict_from_recalibration_uses_the_censoring_weights(parameters):
    frame = simulate_cohort().assign(site=lambda t: np.where(t.x > 0, "a", "b"))
    old, new = frame[frame.part == "old"].sort_values("time"), frame[frame.part == "new"]
    at_risk = old.groupby("site").cumcount(ascending=False) + 1
    uncensored = (1 - ((old.status == 0) & (old.time < 5)) / at_risk).groupby(old.site).cumprod()
    weight = ((old.status == 1) | (old.time > 5)) / uncensored
    a, b = fit_logistic_line(old.risk, (old.status == 1) & (old.time <= 5), weight, parameters == "slope")
    models = STUDY["models"] | {"m": {"recalibrate": "base", "parameters": parameters}}
    cohort = build_study_cohort(frame, models=models, censoring={"risk_strata": 1, "strata": ["site"]})
    assert get_predictions(cohort) == pytest.approx(expit(a + b * logit(new.risk)), abs=1e-6)


def test_predict_from_recalibration_fits_least_squares_and_chains():
    frame = simulate_cohort()
    old, new = frame[frame.part == "old"], frame[frame.part == "new"]
    shifted = {"recalibrate": "base", "parameters": "intercept"}
    models = {"m": {"recalibrate": "shifted"}, "shifted": shifted, "base": {"prediction": "x"}}
    cohort = build_study_cohort(frame, **CONTINUOUS, models=models)
    assert get_predictions(cohort, None, "shifted") == pytest.approx(new.x + (old.time - old.x).mean())
    assert get_predictions(cohort, None) == pytest.approx(np.polyval(np.polyfit(old.x, old.time, 1), new.x))


def test_predict_from_recalibration_leaves_a_logistic_fit_unchanged():
    cohort = build_study_cohort(simulate_cohort(), **BINARY, models=STUDY["models"] | {"base": {"fit": "x"}})
    assert get_predictions(cohort, None) == pytest.approx(get_predictions(cohort, None, "base"), abs=1e-8)


def test_predict_from_recalibration_keeps_risks_monotone():
    frame = simulate_cohort().assign(other=lambda t: np.minimum(t.risk + (t.id % 7) / 20, 0.999))
    models = STUDY["models"] | {"base": {"risk": {5: "risk", 5.1: "other", 99: "last"}}}
    cohort = build_study_cohort(frame.assign(last=frame.other), models=models, horizons=[5, 5.1, 99])
    assert (get_predictions(cohort, 5.1) - get_predictions(cohort, 5)).min() == 0
    assert "keep the earlier risk" in get_notes(cohort, "note")
    assert np.isnan(get_predictions(cohort, 99)).all()
    assert "no prediction at horizon 99" in get_notes(cohort)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"models": {"m": {"recalibrate": "other"}}}, "no model is named 'other'"),
        ({"models": {"a": {"recalibrate": "b"}, "b": {"recalibrate": "a"}}}, "cycle"),
        ({"models": {"m": {"risk": "risk", "parameters": "slope"}}}, "`parameters` is not valid"),
        ({"models": {"m": {"risk": "risk", "analysis": {}}}}, "unknown key"),
        ({"censoring": {"risk_from": "m"}}, "risk_from"),
        ({}, "in the development set, 1 of the risks"),
    ],
)
def test_predict_from_recalibration_rejects_invalid_input(keys, expected):
    frame = simulate_cohort()
    frame.loc[0, "risk"] = 0
    with pytest.raises(InputError, match=expected):
        build_study_cohort(frame, **keys)


@pytest.mark.slow
def test_validate_corrects_a_recalibration_without_a_split():
    keys = {"split": None, "internal_validation": {"method": "bootstrap", "replicates": 50}}
    result = run_study(simulate_cohort(200), STUDY | BINARY | keys)
    rows = result.table.query("model == 'm'").set_index(["measure", "variant"]).estimate
    assert rows["slope", "apparent"] == pytest.approx(1)
    assert rows["brier", "primary"] > rows["brier", "apparent"]
    assert "on the whole cohort" in render_html(result.results)


@pytest.mark.slow
def test_validate_reports_the_supported_recalibration():
    frame = simulate_cohort(1500)
    frame = frame.assign(steep=expit(2 * logit(frame.risk.clip(0, 0.99))), low=expit(logit(frame.risk) - 1))
    models = {name: {"risk": name} for name in ("steep", "low")}
    models |= {f"new {name}": {"recalibrate": name} for name in models}
    result = run_study(frame, STUDY, models=models, sensitivity={}, tipping_point=False, disclosure={})
    page = render_html(result.results)
    assert page.index(">Intercept and slope<") < page.index(">Intercept alone<")
    assert "the data support changing the intercept alone at" in page
    slopes = result.table.query("measure == 'slope'").set_index("model")
    assert slopes.upper["steep"] < slopes.lower["new steep"] < 1 < slopes.upper["new steep"]
