import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import calslope
from tests.api.support import PREDICTORS, simulate_predictors

FRAME = simulate_predictors()
FEATURES = FRAME[PREDICTORS]


@pytest.mark.parametrize(
    ("measure", "scoring", "model", "column"),
    [
        ("auc", "roc_auc", LogisticRegression(), "died"),
        ("auc", "roc_auc", DecisionTreeClassifier(random_state=1), "status"),
        ("brier", "neg_brier_score", LogisticRegression(), "status"),
        ("rmse", "neg_root_mean_squared_error", Ridge(), "value"),
    ],
)
def test_make_scorer_matches_scikit_learn(measure, scoring, model, column):
    scorer = pickle.loads(pickle.dumps(calslope.make_scorer(measure)))
    actual, expected = (cross_val_score(model, FEATURES, FRAME[column], scoring=s) for s in (scorer, scoring))
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("row_count", [30, 300])
def test_make_scorer_scores_the_distance_from_perfect_calibration(row_count):
    model, frame = (
        LogisticRegression().fit(FEATURES[:row_count], FRAME["died"][:row_count]),
        simulate_predictors(seed=2),
    )
    logit, risk = -model.decision_function(frame[PREDICTORS]), model.predict_proba(frame[PREDICTORS])[:, 0]
    slope = sm.Logit(frame["status"].to_numpy(), sm.add_constant(logit)).fit(disp=0).params[1]
    expected = {"slope": -abs(slope - 1), "oe_ratio": -abs(np.log(frame["status"].mean() / risk.mean()))}
    actual = {
        name: calslope.make_scorer(name, event="Dead")(model, frame[PREDICTORS], frame["died"])
        for name in expected
    }
    assert actual == pytest.approx(expected, abs=1e-6)


def test_make_scorer_matches_scikit_survival_in_a_grid_search():
    pytest.importorskip("sksurv")
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import cumulative_dynamic_auc
    from sksurv.util import Surv

    outcome, scorer = Surv.from_arrays(FRAME["status"], FRAME["years"]), calslope.make_scorer("slope", 5)
    search = GridSearchCV(
        CoxPHSurvivalAnalysis(), {"alpha": [1e3, 1]}, scoring=scorer, cv=3, error_score="raise"
    )
    assert search.fit(FEATURES, outcome).best_params_ == {"alpha": 1}
    expected = cumulative_dynamic_auc(outcome, outcome, search.predict(FEATURES), 5)[1]
    scorer = calslope.make_scorer("auc", 5, censoring={"risk_strata": 1})
    assert scorer(search, FEATURES, outcome) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["acu"], "has no `acu`"),
        (["observed"], "does not rank models"),
        (["rmse", 5], "has no `rmse`"),
        (["auc", 0], "above 0"),
    ],
)
def test_make_scorer_rejects_invalid_arguments_before_the_search(arguments, message):
    with pytest.raises(calslope.InputError, match=message):
        calslope.make_scorer(*arguments)
