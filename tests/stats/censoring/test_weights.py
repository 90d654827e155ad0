"""Censoring weights against hand calculations, identities and direct implementations of their definitions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from calslope.common.errors import InputError, NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.strata import merge_strata
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.horizon import classify_at_horizon
from tests.support.samples import (
    build_ordered_sample,
    build_sample,
    compute_aalen_johansen,
    estimate_measures,
    estimate_weights,
    jitter_times,
    replace_outcome,
    simulate_tied_sample,
)


def count_subjects(sample):
    return classify_at_horizon(sample, AnalysisOptions()).count_subjects()


def get_failure_reason(sample, **options):
    with pytest.raises(NotEstimable) as error:
        estimate_weights(sample, **options)
    return error.value.reason


def test_weights_put_events_before_tied_censorings():
    sample = build_ordered_sample([1, 2, 2, 4], [1, 1, 0, 0], 3)
    assert estimate_weights(sample, risk_strata=1).tolist() == [1, 1, 0, 2]


def test_weights_follow_at_horizon_option():
    sample = build_ordered_sample([1, 3, 3, 4, 5], [0, 1, 0, 0, 1], 3)
    assert estimate_weights(sample, risk_strata=1).tolist() == [0, 1.25, 1.25, 1.25, 1.25]
    assert estimate_weights(sample, risk_strata=1, at_horizon="unknown").tolist() == [
        0,
        1.25,
        0,
        1.875,
        1.875,
    ]


def test_weights_keep_time_zero():
    sample = build_ordered_sample([0, -0.0, 1, 4], [1, 0, 1, 0], 3)
    assert estimate_weights(sample, risk_strata=1).tolist() == [1, 0, 1.5, 1.5]


def test_classify_at_horizon_tolerates_single_precision():
    sample = build_ordered_sample(
        [1.1 * (1 - 5e-7), 1.1 * (1 + 5e-7), 1.1 * (1 + 5e-6), 2], [0, 1, 1, 0], 1.1
    )
    assert count_subjects(sample) == {
        "n": 4,
        "cases": 1,
        "controls": 3,
        "competing": 0,
        "lost": 0,
        "at_cut_off": 0,
    }


@pytest.mark.parametrize(
    ("horizon", "cut_off"), [(1826.25, 1825), (1826.25, 1826), (1826.25, 1827), (365.25, 365)]
)
def test_weights_ignore_cut_off_at_horizon(horizon, cut_off):
    sample = simulate_tied_sample(1, 300)
    time, status = np.floor(sample.outcome.time * horizon / 3.2), sample.outcome.status
    uncut = replace(replace_outcome(sample, time=time), horizon=horizon, day_length=1.0)
    cut = replace_outcome(uncut, time=np.minimum(time, cut_off), status=np.where(time > cut_off, 0, status))
    np.testing.assert_array_equal(estimate_weights(cut), estimate_weights(uncut))
    assert count_subjects(cut)["at_cut_off"] == (cut_off < horizon) * (time > cut_off).sum()


def test_classify_at_horizon_keeps_censoring_if_follow_up_continues():
    assert count_subjects(build_ordered_sample([1825, 1900], [0, 0], 1826.25, day_length=1.0))["lost"] == 1


@pytest.mark.parametrize(
    ("strata", "expected"),
    [
        ("FFF", [0, 1, 2]),
        ("FFU", [0, 1, 1]),
        ("F-U", [0, 0, 0]),
        ("FUF-", [0, 0, 1, 2]),
        ("U-FF", [0, 0, 0, 1]),
        ("UFUF", [0, 0, 0, 1]),
        ("-UF-", [0, 0, 0, 1]),
    ],
)
def test_merge_strata_joins_unsupported(strata, expected):
    """F has follow-up to the horizon, U has censoring without it, and - has neither."""
    kinds = np.array(list(strata))
    assert merge_strata(np.array([0, len(kinds)]), kinds == "U", kinds == "F").tolist() == expected


@pytest.mark.parametrize(
    "options", [{}, {"censoring_model": "cox"}, {"estimator": "complete_case"}, {"estimator": "pseudo"}]
)
def test_weights_reject_horizon_after_follow_up(options):
    sample = build_ordered_sample([1, 2, 3, 4], [1, 0, 2, 1], 9)
    assert get_failure_reason(sample, **options) is Reason.NO_FOLLOW_UP


@pytest.mark.parametrize("model", ["kaplan_meier", "cox"])
def test_weights_never_merge_censoring_groups(model):
    sample = build_ordered_sample([1, 2, 4, 4], [1, 0, 0, 1], 3, censoring_group=[5, 5, 9, 9])
    assert get_failure_reason(sample, censoring_model=model) is Reason.NO_FOLLOW_UP_IN_STRATUM


def redistribute_weights(sample, stratum, delta):
    """From the last censoring time to the first, give the weight of the censored to the survivors."""
    time, status = sample.outcome.time, sample.outcome.status
    is_censored = (status == 0) & (time < 3)
    weight, odds = 1.0 - is_censored, np.where((status == 1) & (time <= 3), delta, 1)
    for censoring_time, code in sorted(
        set(zip(time[is_censored], stratum[is_censored], strict=True)), reverse=True
    ):
        proportion = weight * odds * ((time > censoring_time) & (stratum == code))
        weight += (
            (is_censored & (time == censoring_time) & (stratum == code)).sum() * proportion / proportion.sum()
        )
    return weight


@pytest.mark.parametrize("delta", [1, 1 + 1e-12, 0.3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_odds_ratio_weights_match_definition(seed, delta):
    sample = simulate_tied_sample(seed, 400, optional=["censoring_group", "censoring_score"])
    scores = pd.Series(sample.censoring_score).groupby(sample.censoring_group)
    tertile = (3 * (scores.rank(method="min") - 1) // scores.transform("size")).to_numpy()
    expected = redistribute_weights(sample, 10 * sample.censoring_group + tertile, delta)
    np.testing.assert_allclose(estimate_weights(sample, risk_strata=3, lost_odds_ratio=delta), expected)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "options", [{}, {"risk_strata": 500}, {"at_horizon": "unknown"}, {"lost_odds_ratio": 5}]
)
def test_kaplan_meier_weights_sum_to_n(seed, options):
    sample = simulate_tied_sample(seed, optional=["censoring_group"])
    assert estimate_weights(sample, **options).sum() == pytest.approx(120)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("at_horizon", ["event_free", "unknown"])
def test_marginal_weights_give_aalen_johansen_risk(seed, at_horizon):
    sample = simulate_tied_sample(seed)
    observed = estimate_measures(sample, risk_strata=1, at_horizon=at_horizon)["observed"]
    assert observed.estimate == pytest.approx(
        compute_aalen_johansen(sample.outcome.time, sample.outcome.status)
    )


@pytest.mark.parametrize(
    "options", [{}, {"censoring_model": "cox"}, {"lost_odds_ratio": 2}, {"truncate_weights": 0.5}]
)
def test_weights_equal_one_without_censoring(options):
    sample = simulate_tied_sample(0, optional=["covariates"])
    uncensored = replace_outcome(sample, status=np.maximum(sample.outcome.status, 1))
    assert (estimate_weights(uncensored, **options) == 1).all()


def test_truncate_weights_caps_at_quantile_of_positive_weights():
    sample, options = simulate_tied_sample(2), {"censoring_model": "cox", "truncate_weights": 0.9}
    uncapped = estimate_weights(sample, censoring_model="cox")
    cap = np.quantile(uncapped[uncapped > 0], 0.9)
    np.testing.assert_allclose(estimate_weights(sample, **options), np.minimum(uncapped, cap))
    diagnostics = analyse_sample(sample, AnalysisOptions(**options)).diagnostics
    assert (diagnostics["cap"], diagnostics["capped"]) == (pytest.approx(cap), (uncapped > cap).sum())


def test_cox_weights_match_lifelines():
    from lifelines import CoxPHFitter

    sample = jitter_times(
        simulate_tied_sample(3, 300, optional=["covariates"])
    )  # lifelines' baseline is Breslow's
    time = sample.outcome.time
    is_censored = (sample.outcome.status == 0) & (time < 3)
    frame = pd.DataFrame(sample.covariates, columns=["a", "b"])
    frame = frame.assign(x=logit(sample.prediction), t=np.minimum(time, 3), censored=is_censored)
    fit = CoxPHFitter().fit(frame, "t", "censored", fit_options={"precision": 1e-12, "r_precision": 1e-15})
    hazard = fit.predict_cumulative_hazard(frame, times=frame["t"]).to_numpy().diagonal()
    np.testing.assert_allclose(
        estimate_weights(sample, censoring_model="cox"), np.exp(hazard) * ~is_censored, rtol=1e-6
    )


def test_cox_weights_ignore_redundant_covariates():
    sample = simulate_tied_sample(4, optional=["covariates", "censoring_group"])
    redundant = [np.full(120, 0.1), 1 - sample.covariates[:, 1], sample.censoring_group]
    padded = replace(sample, covariates=np.column_stack([sample.covariates, *redundant]))
    np.testing.assert_allclose(*(estimate_weights(each, censoring_model="cox") for each in (padded, sample)))


def test_cox_weights_reject_monotone_likelihood():
    only_highest_censored = build_ordered_sample([4, 2, 4, 4, 1], [0, 1, 0, 1, 0], 3)
    sample = simulate_tied_sample(5)
    is_never_censored = (sample.outcome.time > 3) & (np.arange(120) % 4 == 0)
    for separated in (only_highest_censored, replace(sample, covariates=is_never_censored[:, None] * 1.0)):
        assert get_failure_reason(separated, censoring_model="cox") is Reason.CENSORING_NO_OPTIMUM


def test_odds_ratio_weights_require_kaplan_meier():
    with pytest.raises(InputError, match="needs Kaplan–Meier weights"):
        estimate_weights(simulate_tied_sample(0), censoring_model="cox", lost_odds_ratio=2)


def test_weights_keep_precision_with_tiny_sampling_weights():
    time, status = [1, 2, 4, 4] * 2, [0, 1, 0, 1] * 2
    sample = build_sample([0.1] * 4 + [0.5] * 4, status, time, 3, sampling_weight=[1e-9] * 4 + [1e9] * 4)
    np.testing.assert_allclose(
        estimate_weights(sample, risk_strata=2), [0, 4 / 3, 4 / 3, 4 / 3] * 2, rtol=1e-14
    )
