"""Each expected prediction comes from the library's own method."""

import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import calslope
from tests.api.support import BINARY, CONTINUOUS, PREDICTORS, SURVIVAL, get_predictions, simulate_predictors
from tests.support.studies import YEARS, run_study

TRAIN, FRAME = simulate_predictors(seed=1), simulate_predictors(120, seed=2)
INCOMPLETE = FRAME.assign(age=FRAME["age"].mask(np.arange(120) == 4))
IS_COMPLETE = INCOMPLETE["age"].notna().to_numpy()


def fit_cox(formula="age + marker", **options):
    return lifelines.CoxPHFitter().fit(TRAIN, "years", "status", formula=formula, **options)


def get_binary_study(status, event):
    return {"outcome": {"type": "binary", "status": status, "event": event}}


@pytest.mark.parametrize(
    "fit_model",
    [
        fit_cox,
        lambda: fit_cox("np.exp(marker) + age + site"),
        lambda: fit_cox(strata=["site"]),
        lambda: lifelines.CoxPHFitter(strata="site").fit(
            TRAIN[["years", "status", "site", "age"]], "years", "status"
        ),
        lambda: lifelines.WeibullAFTFitter().fit(TRAIN[["years", "status", *PREDICTORS]], "years", "status"),
        lambda: lifelines.LogNormalAFTFitter().fit(TRAIN, "years", "status", formula="age + site"),
    ],
)
def test_validate_predicts_from_lifelines_with_duplicate_labels_and_missing_values(fit_model):
    model = fit_model()
    curves = model.predict_survival_function(FRAME, times=[5.0, 2.0]).loc[[5, 2], FRAME.index]
    actual = get_predictions(INCOMPLETE.set_axis(np.arange(120) // 2), model, SURVIVAL | {"horizons": [5, 2]})
    assert_allclose(actual, np.where(IS_COMPLETE, 1 - curves.loc[[2, 5]], np.nan))


@pytest.mark.slow
def test_validate_gives_a_fitted_model_the_results_of_its_columns(tmp_path):
    model = fit_cox()
    risk = 1 - model.predict_survival_function(FRAME, times=[5]).iloc[0]
    result = run_study(FRAME, models={"base": {"model": model, "label": "Cox"}})
    pd.testing.assert_frame_equal(result.table, run_study(FRAME.assign(risk_5=risk)).table)
    result.write_report(tmp_path / "report.html")
    assert "the output of a fitted lifelines CoxPHFitter" in (tmp_path / "report.html").read_text("utf-8")


def test_validate_converts_the_horizon_to_the_unit_of_the_time_column():
    study = SURVIVAL | {"horizons": [24], "horizon_unit": "months"}
    assert_allclose(
        get_predictions(FRAME, fit_cox(), study), 1 - fit_cox().predict_survival_function(FRAME, [2]).iloc[0]
    )


def test_validate_warns_that_a_survival_function_ignores_competing_events():
    frame = FRAME.assign(status=np.where(np.arange(120) % 5, FRAME["status"], 2))
    result = run_study(frame, outcome=YEARS | {"competing": 2}, models={"cox": fit_cox()})
    assert any("censored competing events overstates" in text for text in result.warnings)


def test_validate_applies_missing_values_and_where_before_predicting():
    model, row = fit_cox("age + site"), np.arange(120)
    frame = FRAME.assign(
        age=FRAME["age"].mask(row == 4, 999), site=FRAME["site"].mask(row == 7, "west"), use=row != 7
    )
    study = SURVIVAL | {"data": {"missing_values": [999], "where": {"use": True}}}
    expected = np.where((row == 4) | (row == 7), np.nan, 1 - model.predict_survival_function(FRAME, [2, 5]))
    assert_allclose(get_predictions(frame, model, study), expected)


@pytest.mark.parametrize(
    ("status", "event", "column"),
    [("status", 1, 1), ("status", 0, 0), ("died", "Dead", 0), ("died", "Living", 1)],
)
def test_validate_selects_the_event_class_of_a_classifier(status, event, column):
    model = LogisticRegression().fit(TRAIN[PREDICTORS], TRAIN[status])
    expected = np.where(IS_COMPLETE, model.predict_proba(FRAME[PREDICTORS])[:, column], np.nan)
    assert_allclose(
        get_predictions(INCOMPLETE.iloc[:, ::-1], model, get_binary_study(status, event)), expected
    )


def test_validate_reads_the_classes_of_an_indicator_as_the_event():
    model = LogisticRegression().fit(TRAIN[PREDICTORS].to_numpy(), TRAIN["died"] == "Dead")
    actual = get_predictions(
        FRAME, {"model": model, "predictors": PREDICTORS}, get_binary_study("died", "Dead")
    )
    assert_allclose(actual, model.predict_proba(FRAME[PREDICTORS].to_numpy())[:, 1])


def test_validate_lets_a_pipeline_impute():
    model = make_pipeline(SimpleImputer(), LinearRegression()).fit(TRAIN[PREDICTORS], TRAIN["value"])
    assert_allclose(get_predictions(INCOMPLETE, model, CONTINUOUS), model.predict(INCOMPLETE[PREDICTORS]))


@pytest.mark.parametrize(("response", "status", "event"), [("status", "status", 1), ("died", "died", "Dead")])
def test_validate_predicts_the_event_from_a_statsmodels_formula(response, status, event):
    model = smf.glm(f"{response} ~ age + site", TRAIN, family=sm.families.Binomial()).fit()
    expected = smf.logit("status ~ age + site", TRAIN).fit(disp=0).predict(INCOMPLETE)
    assert_allclose(get_predictions(INCOMPLETE, model, get_binary_study(status, event)), expected, rtol=1e-6)
    opposite = get_binary_study(status, {1: 0, "Dead": "Living"}[event])
    assert_allclose(get_predictions(INCOMPLETE, model, opposite), 1 - expected, rtol=1e-6)


def test_validate_predicts_the_event_from_a_boolean_statsmodels_response():
    model = smf.glm(
        "flag ~ age", TRAIN.assign(flag=TRAIN["status"] == 1), family=sm.families.Binomial()
    ).fit()
    expected = smf.logit("status ~ age", TRAIN).fit(disp=0).predict(FRAME)
    assert_allclose(get_predictions(FRAME, model, BINARY), expected, rtol=1e-6)


@pytest.mark.parametrize("prepend", [True, False])
def test_validate_adds_the_constant_of_a_statsmodels_array_model(prepend):
    model = sm.Logit(TRAIN["status"], sm.add_constant(TRAIN[PREDICTORS], prepend)).fit(disp=0)
    expected = model.predict(sm.add_constant(INCOMPLETE[PREDICTORS], prepend))
    assert_allclose(get_predictions(INCOMPLETE, model, BINARY), expected)


@pytest.mark.parametrize("has_formula", [True, False])
def test_validate_predicts_from_statsmodels_phreg(has_formula):
    reference = sm.PHReg(TRAIN["years"], TRAIN[PREDICTORS], TRAIN["status"]).fit()
    model = smf.phreg("years ~ age + marker", TRAIN, status="status").fit() if has_formula else reference
    exog = INCOMPLETE[PREDICTORS].to_numpy()
    expected = [
        1 - reference.predict(np.full(120, t), exog, pred_type="surv").predicted_values for t in (2, 5)
    ]
    assert_allclose(get_predictions(INCOMPLETE, model, SURVIVAL), expected)


def test_validate_predicts_from_scikit_survival():
    pytest.importorskip("sksurv")
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    outcome = Surv.from_arrays(TRAIN["status"], TRAIN["years"])
    for model in (
        make_pipeline(SimpleImputer(), CoxPHSurvivalAnalysis()),
        RandomSurvivalForest(5, random_state=1),
    ):
        curves = model.fit(TRAIN[PREDICTORS], outcome).predict_survival_function(FRAME[PREDICTORS])
        assert_allclose(get_predictions(FRAME, model, SURVIVAL).T, [1 - curve([2, 5]) for curve in curves])
        with pytest.raises(calslope.InputError, match="outside the model's fitted times"):
            get_predictions(FRAME, model, SURVIVAL | {"horizons": [50]})


def fit_classifier(model, status="status"):
    return model.fit(TRAIN[PREDICTORS], TRAIN[status])


@pytest.mark.parametrize(
    ("fit_model", "study", "message"),
    [
        (fit_cox, SURVIVAL | {"horizons": [50]}, "outside the model's fitted times"),
        (fit_cox, SURVIVAL | {"horizons": [1e-9]}, "outside the model's fitted times"),
        (fit_cox, BINARY, "cannot predict a binary outcome"),
        (lifelines.CoxPHFitter, SURVIVAL, "is not fitted"),
        (lambda: lifelines.KaplanMeierFitter().fit(TRAIN["years"]), SURVIVAL, "has no regression"),
        (LogisticRegression, BINARY, "is not fitted"),
        (lambda: fit_classifier(LinearSVC()), BINARY, "has no `predict_proba`"),
        (lambda: fit_classifier(LogisticRegression()), SURVIVAL, "cannot serve 2 horizons"),
        (lambda: fit_classifier(LogisticRegression()), CONTINUOUS, "a classifier cannot predict"),
        (lambda: fit_classifier(LogisticRegression(), "died"), BINARY, "classes, `Dead`, `Living`"),
        (lambda: LogisticRegression().fit(np.eye(2), [0, 1]), BINARY, "without column names"),
        (lambda: smf.ols("value ~ age", TRAIN), CONTINUOUS, "is not fitted"),
        (lambda: smf.ols("np.log(value) ~ age", TRAIN).fit(), CONTINUOUS, "a function of the outcome"),
        (lambda: smf.glm("value ~ age", TRAIN, offset=TRAIN["marker"]).fit(), CONTINUOUS, "has `offset`"),
        (lambda: smf.phreg("years ~ age", TRAIN, strata="site").fit(), SURVIVAL, "has `strata`"),
    ],
)
def test_validate_rejects_a_model_that_cannot_predict_the_outcome(fit_model, study, message):
    with pytest.raises(calslope.InputError, match=f"models.model: .*{message}"):
        get_predictions(FRAME, fit_model(), study)


@pytest.mark.parametrize(
    ("fit_model", "study"),
    [
        (lambda: fit_cox("age + site"), SURVIVAL),
        (lambda: fit_cox(strata=["site"]), SURVIVAL),
        (lambda: smf.logit("status ~ age + site", TRAIN).fit(disp=0), BINARY),
    ],
)
def test_validate_rejects_an_unknown_level_and_a_missing_column(fit_model, study):
    with pytest.raises(calslope.InputError, match="west"):
        get_predictions(FRAME.replace({"site": {"east": "west"}}), fit_model(), study)
    with pytest.raises(calslope.InputError, match="age"):
        get_predictions(FRAME.drop(columns="age"), fit_model(), study)
