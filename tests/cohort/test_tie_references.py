"""Synthetic cohorts whose ties are split by round-off. The expected values are those with exact ties."""

import pandas as pd
import pytest

import calslope
from tests.support.cohorts import DATA


def get_estimates(name, measure, time, **keys):
    outcome = {"time": time, "unit": time, "status": "status", "event": 1}
    frame = pd.read_csv(DATA / name, float_precision="round_trip")
    table = calslope.validate(frame, outcome=outcome, sensitivity={}, tipping_point=False, **keys).table
    return table.loc[table["measure"] == measure, "estimate"].tolist()


@pytest.mark.slow
def test_validate_matches_survfit_timefix():
    keys = {"horizons": [5], "censoring": {"risk_strata": 1}, "models": {"m": {"risk": "risk"}}}
    estimates = get_estimates("near_tied_times.csv", "observed", "years", **keys)
    assert estimates == pytest.approx([0.610346], abs=1e-6)


@pytest.mark.slow
def test_validate_ties_scores_in_any_term_order():
    terms, baseline = {"a": 0.3, "b": 0.6, "c": 0.9, "d": 1.2}, {"baseline_survival": {1000: 0.67}}
    models = {
        order: {"coefficients": {name: terms[name] for name in order}, "intercept": -1.5} | baseline
        for order in ("abcd", "dcba")
    }
    estimates = get_estimates("near_tied_scores.csv", "auc", "days", horizons=[1000], models=models, id="id")
    assert estimates == pytest.approx([0.763255] * 2, abs=1e-6)
