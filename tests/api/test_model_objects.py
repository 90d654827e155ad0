import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import calslope
from tests.api.support import BINARY, SURVIVAL, get_predictions, simulate_predictors
from tests.support.studies import get_single_row, read_cohort, run_study

FRAME = simulate_predictors(20)
RISK = pd.Series(np.linspace(0.1, 0.5, 20), FRAME.index)


@pytest.mark.parametrize(
    "model",
    [
        RISK.to_numpy(),
        RISK.to_numpy()[:, np.newaxis],
        RISK.to_list(),
        pl.Series(RISK.to_numpy()),
        RISK.sort_index(),
        RISK.sort_index().to_frame(),
        pd.concat([pd.Series({99: 0.9}), RISK]),
        {"risk": RISK, "label": "Scores"},
        lambda frame, horizon: RISK.sort_index(),
    ],
)
def test_validate_matches_values_to_rows(model):
    assert_allclose(get_predictions(FRAME, model, BINARY), RISK)


@pytest.mark.parametrize(
    "model",
    [
        RISK.mask(RISK > 0.4).astype("Float64"),
        np.ma.masked_greater(RISK.to_numpy(), 0.4),
        [None if r > 0.4 else r for r in RISK],
    ],
)
def test_validate_reads_missing_predictions(model):
    assert_allclose(get_predictions(FRAME, model, BINARY), RISK.mask(RISK > 0.4))


@pytest.mark.parametrize(
    "model",
    [
        {5: RISK * 1.5, 2: RISK * 0.6},
        {"survival": {2: 1 - RISK * 0.6, 5: 1 - RISK * 1.5}},
        lambda frame, horizon: RISK * 0.3 * horizon,
    ],
)
def test_validate_takes_predictions_for_each_horizon(model):
    assert_allclose(get_predictions(FRAME, model, SURVIVAL), [RISK * 0.6, RISK * 1.5])


def test_validate_combines_objects_with_columns_without_mutating_the_frame():
    frame = read_cohort("gbsg").assign(**{"array risk 5": 0.5})
    before = frame.copy()
    models = {
        "column": {"risk": "risk_5"},
        "array": {"risk": frame["risk_5"].to_numpy() * 100, "percent": True},
        "function": lambda frame, horizon: frame[f"risk_{horizon}"],
    }
    table = run_study(frame, models=models).table
    for name in models:
        assert get_single_row(table, model=name, measure="slope")["estimate"] == pytest.approx(
            0.773046287, abs=1e-6
        )
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("model", "study", "message"),
    [
        (RISK.iloc[1:], BINARY, "lacks 1 of the 20 labels"),
        (RISK.rename(str), BINARY, "lacks 20 of the 20 labels"),
        (pd.concat([RISK, RISK]), BINARY, "a label is duplicated"),
        (RISK.to_numpy()[1:], BINARY, "each of the 20 rows"),
        (np.c_[1 - RISK, RISK], BINARY, "event's column of `predict_proba`"),
        (["high"] * 20, BINARY, "expected a model, a function or numbers"),
        (RISK, SURVIVAL, "cannot serve 2 horizons"),
        ({5: RISK}, SURVIVAL, "no predictions for horizon 2"),
    ],
)
def test_validate_rejects_values_that_do_not_match_the_rows_or_horizons(model, study, message):
    with pytest.raises(calslope.InputError, match=f"models.model: .*{message}"):
        get_predictions(FRAME, model, study)


def test_validate_accepts_duplicate_labels_only_in_an_identical_index():
    frame, risk = (data.set_axis(np.arange(20) // 2) for data in (FRAME, RISK))
    assert_allclose(get_predictions(frame, risk, BINARY), RISK)
    with pytest.raises(calslope.InputError, match="a label is duplicated"):
        get_predictions(frame, risk[::-1], BINARY)
