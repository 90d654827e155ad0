import lifelines
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import calslope
from calslope.results import read_results
from tests.api.support import BINARY, CONTINUOUS, PREDICTORS, SURVIVAL, simulate_predictors
from tests.support.studies import YEARS, get_single_row

FRAME = simulate_predictors(200).assign(weight=np.tile([1, 3], 100))
FOLDS = {"internal_validation": {"method": "cross_validation", "folds": 3, "repeats": 2}}
BOOTSTRAP = {"internal_validation": {"replicates": 20}}
SPLIT = {"split": {"column": "site", "validation": "north"}}
ONE_HORIZON = SURVIVAL | {"horizons": [3], "tipping_point": False}


def get_estimates(result, model, variant="primary"):
    rows = result.table.query("model == @model and variant == @variant")
    return rows.set_index("measure")["estimate"].filter(["slope", "auc", "brier", "rmse"])


def create_logistic():
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    # scikit-survival pins scikit-learn 1.9, which has no `alpha`.
    return model.set_params(**({"alpha": 0} if "alpha" in model.get_params() else {"C": np.inf}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "study"),
    [
        (create_logistic(), {"outcome": {"type": "binary", "status": "died", "event": "Dead"}} | BOOTSTRAP),
        (make_pipeline(StandardScaler(), create_logistic()), BINARY | FOLDS | {"sampling_weight": "weight"}),
        (LinearRegression(), CONTINUOUS | FOLDS | {"data": {"where": {"site": ["north", "east"]}}}),
    ],
)
def test_validate_corrects_an_estimator_like_the_equivalent_formula(estimator, study):
    frame = FRAME.assign(age=FRAME["age"].mask(np.arange(200) == 5))
    models = {"estimator": {"fit": estimator, "predictors": PREDICTORS}, "formula": {"fit": PREDICTORS}}
    result = calslope.validate(frame, models=models, **study)
    for variant in ("primary", "apparent"):
        actual, expected = (get_estimates(result, name, variant) for name in models)
        assert actual.notna().sum() >= 2
        pd.testing.assert_series_equal(actual, expected, rtol=1e-6)
    assert get_estimates(result, "estimator")["slope"] != pytest.approx(1, abs=1e-4)
    assert not hasattr(estimator, "n_features_in_")


def assert_matches_fitted_model(estimator, fitted, predictors):
    models = {"unfitted": {"fit": estimator, "predictors": predictors}, "fitted": fitted}
    result = calslope.validate(
        FRAME.assign(group=FRAME["weight"].astype(str)), models=models, **ONE_HORIZON, **SPLIT, **FOLDS
    )
    actual, expected = (get_estimates(result, name) for name in models)
    assert actual.notna().sum() == get_estimates(result, "unfitted", "internal").notna().sum() == 3
    pd.testing.assert_series_equal(actual, expected, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("strata", [None, "group"])
def test_validate_fits_a_lifelines_estimator_to_the_development_set(strata):
    train = FRAME.assign(group=FRAME["weight"].astype(str)).query("site != 'north'")
    formula = "age" if strata else "age + group"
    fitted = lifelines.CoxPHFitter(penalizer=0.1, strata=strata).fit(
        train, "years", "status", formula=formula
    )
    assert_matches_fitted_model(lifelines.CoxPHFitter(penalizer=0.1, strata=strata), fitted, ["age", "group"])


@pytest.mark.slow
def test_validate_fits_a_scikit_survival_estimator_to_the_development_set():
    pytest.importorskip("sksurv")
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    train = FRAME.query("site != 'north'")
    fitted = CoxPHSurvivalAnalysis().fit(train[PREDICTORS], Surv.from_arrays(train["status"], train["years"]))
    assert_matches_fitted_model(CoxPHSurvivalAnalysis(), fitted, PREDICTORS)


@pytest.mark.slow
def test_validate_finds_no_discrimination_in_a_forest_fitted_to_noise(tmp_path):
    frame = FRAME.assign(status=np.random.default_rng(3).integers(0, 2, 200))
    models = {"forest": {"fit": RandomForestClassifier(10, min_samples_leaf=4), "predictors": PREDICTORS}}
    keys = BINARY | {"models": models, "report": {"exports": False}, "boundary": {"clip": 0.001}}
    result, repeated = (calslope.validate(frame, **keys) for _ in range(2))
    assert get_estimates(result, "forest", "apparent")["auc"] > 0.8
    assert get_single_row(result.table, variant="primary", measure="auc")["estimate"] == pytest.approx(
        0.5, abs=0.1
    )
    pd.testing.assert_frame_equal(result.table, repeated.table)
    assert result.results.study.models["forest"].get_binding() is None
    result.write_output(tmp_path)
    assert "we fitted RandomForestClassifier(min_samples_leaf=4" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    assert read_results(tmp_path).study.models["forest"].predictors == PREDICTORS


@pytest.mark.parametrize(
    ("model", "study", "message"),
    [
        ({"fit": LogisticRegression(), "predictors": []}, BINARY, "needs its columns"),
        (
            {"fit": LogisticRegression(), "predictors": ["age", "status"]},
            BINARY,
            "`status` is part of the outcome",
        ),
        ({"fit": LogisticRegression(), "predictors": ["height"]}, BINARY, "`height` is not a column"),
        ({"fit": LogisticRegression(), "predictors": ["site"]}, BINARY, "cannot be fitted"),
        ({"fit": LogisticRegression}, BINARY, "an instance of"),
        ({"fit": LogisticRegression()}, ONE_HORIZON, "has no survival function"),
        ({"fit": lifelines.CoxPHFitter()}, BINARY, "cannot fit a binary outcome"),
        ({"fit": KNeighborsRegressor()}, CONTINUOUS | {"sampling_weight": "weight"}, "sample_weight"),
        ({"learner": "Ridge()"}, CONTINUOUS, "only records a Python estimator"),
    ],
)
def test_validate_rejects_an_estimator_that_cannot_be_fitted(model, study, message):
    with pytest.raises(calslope.InputError, match=f"models.model: .*{message}"):
        calslope.validate(FRAME, models={"model": {"predictors": PREDICTORS} | model}, **study)


def test_validate_rejects_a_survival_estimator_with_competing_events():
    frame = FRAME.assign(status=np.where(np.arange(200) % 5, FRAME["status"], 2))
    models = {"cox": {"fit": lifelines.CoxPHFitter(), "predictors": PREDICTORS}}
    with pytest.raises(calslope.InputError, match="would censor the competing events"):
        calslope.validate(frame, models=models, outcome=YEARS | {"competing": 2}, horizons=3)


def test_validate_rejects_the_recalibration_of_an_estimator():
    models = {
        "base": {"fit": LogisticRegression(), "predictors": PREDICTORS},
        "updated": {"recalibrate": "base"},
    }
    with pytest.raises(calslope.InputError, match="cannot be recalibrated"):
        calslope.validate(FRAME, models=models, **BINARY)
