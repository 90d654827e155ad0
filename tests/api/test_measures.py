import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import calslope
from tests.support.studies import DATA, read_cohort

STATUS, RISK = [0, 0, 1, 0, 1, 1], [0, 0.2, 0.3, 0.4, 0.7, 1]


@pytest.mark.parametrize(("name", "time", "horizon"), [("gbsg", "years", 5), ("mgus", "months", 120)])
def test_compute_measures_matches_r_for_a_survival_outcome(name, time, horizon):
    frame = read_cohort(name)
    table = calslope.compute_measures(
        time=frame[time], status=frame["status"], risk=frame[f"risk_{horizon}"], horizon=horizon
    )
    expected = pd.read_csv(DATA / "values.csv").query(
        "study == @name and model == 'base' and variant == 'primary' and horizon == @horizon"
    )
    expected = expected.set_index("measure").loc[["slope", "citl", "oe_ratio", "brier", "auc", "ici"]]
    assert list(table.columns) == ["estimate", "se", "lower", "upper", "note"]
    np.testing.assert_allclose(table.loc[expected.index, "estimate"], expected["estimate"], atol=1e-6)
    np.testing.assert_allclose(table.loc["slope", "se"], expected.loc["slope", "se"], rtol=1e-3)


def test_compute_measures_accepts_boundary_risks_if_no_measure_uses_the_logit():
    table = calslope.compute_measures(status=STATUS, risk=RISK, measures=["brier", "auc", "sensitivity_0.5"])
    assert table["estimate"].to_dict() == pytest.approx(
        {"brier": 0.78 / 6, "auc": 8 / 9, "sensitivity_0.5": 2 / 3}
    )


def test_compute_measures_matches_scikit_learn_for_a_continuous_outcome():
    frame = read_cohort("pima").dropna(subset=["glucose", "predicted_glucose"])
    value, prediction = frame["glucose"], frame["predicted_glucose"]
    estimates = calslope.compute_measures(value=value, prediction=prediction)["estimate"]
    assert estimates["rmse"] == pytest.approx(metrics.root_mean_squared_error(value, prediction))
    assert estimates["slope"] == pytest.approx(np.polyfit(prediction, value, 1)[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"measures": "slope"}, "2 of the risks are exactly 0 or 1"),
        ({"measures": "uno_c"}, "binary outcome has no `uno_c`"),
        ({"status": [0, 0, 1, 0, 2, 1]}, "without `time`"),
        ({"horizon": 5}, "Pass `status` and `risk`"),
        ({"risk": None}, "Pass `status` and `risk`"),
        ({"time": range(6)}, "horizon: found None"),
        ({"estimator": "pseudo"}, "estimator: a binary outcome has none"),
    ],
)
def test_compute_measures_rejects_invalid_arguments(change, message):
    with pytest.raises(calslope.InputError, match=message):
        calslope.compute_measures(**({"status": STATUS, "risk": RISK, "measures": "auc"} | change))
