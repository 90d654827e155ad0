"""r_coefficients.csv holds the estimates of R's coxph and glm for `simulate_sample`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calslope import InputError
from calslope.models.design import FactorTerm, LinearTerm, SplineTerm
from calslope.models.fitting import RegressionSpec
from calslope.stats.outcomes import BinaryOutcome, SurvivalOutcome
from tests.models.samples import simulate_sample

R_COEFFICIENTS = pd.read_csv(Path(__file__).with_name("r_coefficients.csv"))
SPEC = RegressionSpec((LinearTerm("a"), LinearTerm("b")))


def fit_sample(sample, family, spec=SPEC):
    time, status, y = (sample[name].to_numpy() for name in ("time", "status", "y"))
    outcome = SurvivalOutcome(time, status) if family == "cox" else BinaryOutcome(y)
    return spec.fit_model(sample, outcome, sample["weight"].to_numpy())


@pytest.mark.parametrize(("scenario", "seed", "family", "a", "b"), R_COEFFICIENTS.to_numpy().tolist())
def test_fit_model_matches_r_on_difficult_predictors(scenario, seed, family, a, b):
    equation = fit_sample(simulate_sample(scenario, seed), family).equations[0]
    np.testing.assert_allclose(equation.coefficients, [a, b], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["rare", "strong", "ties"])
def test_fit_model_matches_lifelines(scenario):
    from lifelines import CoxPHFitter

    sample = simulate_sample(scenario, 0)
    options = {"step_size": 0.3, "precision": 1e-9, "r_precision": 1e-14}
    expected = CoxPHFitter().fit(sample[["a", "b", "time", "status"]], "time", "status", fit_options=options)
    equation = fit_sample(sample, "cox").equations[0]
    np.testing.assert_allclose(equation.coefficients, expected.params_, rtol=1e-4)
    np.testing.assert_allclose(equation.standard_errors, expected.standard_errors_, rtol=1e-4)


@pytest.mark.parametrize("family", ["cox", "logistic"])
@pytest.mark.parametrize("terms", [SPEC.terms, SPEC.terms[1:]])
@pytest.mark.parametrize("pattern", ["event_free", "earliest", "complete"])
@pytest.mark.parametrize("seed", range(3))
def test_fit_model_names_separating_term(family, terms, pattern, seed):
    sample = simulate_sample("rare", seed).assign(y=lambda frame: frame["status"])
    b = {
        "event_free": sample.index.isin(sample.query("status == 0").index[:5]),
        "earliest": sample["time"] == sample["time"][sample["status"] == 1].min(),
        "complete": -sample["time"] if family == "cox" else sample["y"],
    }[pattern]
    with pytest.raises(InputError, match=r"separation.* b predicts"):
        fit_sample(sample.assign(b=b * 1.0), family, RegressionSpec(terms))


def test_fit_model_takes_knots_and_levels_from_its_sample(tmp_path):
    sample = simulate_sample("strong", 0).assign(group=pd.Categorical(["x", "y", "z", "x"] * 250))
    sample.to_parquet(tmp_path / "sample.parquet")
    subset = pd.read_parquet(tmp_path / "sample.parquet").query("a > 0 and group != 'x'")
    model = fit_sample(subset, "cox", RegressionSpec((SplineTerm("a", 3), FactorTerm("group"))))
    assert min(model.terms[0].knots) > 0
    assert model.terms[1].levels == ("y", "z")
    reordered = subset.assign(group=subset["group"].cat.set_categories(["z", "y"]))
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(
        restored.predict_outcome(reordered, 500), model.predict_outcome(subset, 500)
    )
