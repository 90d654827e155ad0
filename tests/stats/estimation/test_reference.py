"""Estimates against R, other packages and published results."""

import numpy as np
import pytest

from tests.support.samples import (
    build_continuous_sample,
    build_sample,
    estimate_measures,
    load_sample,
    read_data,
)

VARIANTS = {
    "primary": {},
    "marginal": {"risk_strata": 1},
    "cox": {"censoring_model": "cox"},
    "covariates": {"censoring_model": "cox"},
    "truncated": {"truncate_weights": 0.99},
    "complete_case": {"estimator": "complete_case"},
    "sicker_lost": {"lost_odds_ratio": 2},
    "pseudo": {"estimator": "pseudo"},
    "cox_estimator": {"estimator": "cox"},
}
R_VALUES = dict(
    list(read_data("values").fillna({"horizon": 0}).groupby(["study", "model", "horizon", "variant"]))
)
PEER_VALUES = dict(
    list(read_data("peers").query("study in ['gbsg', 'mgus']").groupby(["study", "horizon", "analysis"]))
)


def estimate_study(study, model, horizon, variant):
    pima = read_data("pima")
    if study == "glucose":
        return estimate_measures(build_continuous_sample(pima["predicted_glucose"], pima["glucose"]))
    if study == "diabetes":
        return estimate_measures(build_sample(pima["risk"], pima["diabetes"] == "Yes"))
    return estimate_measures(load_sample(study, horizon, model, variant == "covariates"), **VARIANTS[variant])


def assert_estimates_match(estimates, expected_rows, estimate_tolerance, se_tolerance):
    for row in expected_rows.itertuples():
        actual = estimates[row.measure]
        assert actual.estimate == pytest.approx(row.estimate, abs=estimate_tolerance, rel=0), row.measure
        if not np.isnan(row.se):
            assert actual.se == pytest.approx(row.se, rel=se_tolerance), row.measure


@pytest.mark.parametrize("key", R_VALUES, ids=str)
def test_estimates_match_r(key):
    assert_estimates_match(estimate_study(*key), R_VALUES[key], estimate_tolerance=1e-6, se_tolerance=1e-3)


@pytest.mark.parametrize("key", PEER_VALUES, ids=str)
def test_estimates_match_other_packages(key):
    study, horizon, variant = key
    estimates = estimate_study(study, "base", horizon, variant)
    assert_estimates_match(estimates, PEER_VALUES[key], estimate_tolerance=1e-5, se_tolerance=1e-2)


def test_estimates_match_mclernon_et_al():
    estimates = estimate_study("gbsg", "base", 5, "marginal")
    assert round(estimates["oe_ratio"].estimate, 4) == 1.0174
    assert [round(estimates[name].estimate, 2) for name in ("auc", "brier", "scaled_brier")] == [
        0.68,
        0.22,
        0.10,
    ]
    slope = estimate_study("gbsg", "base", 5, "cox_estimator")["slope"]
    assert np.round([slope.estimate, slope.lower, slope.upper], 4).tolist() == [1.0562, 0.8159, 1.2965]
