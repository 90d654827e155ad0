"""Delayed entry against R's survival 3.8, hand calculations, identities and finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from calslope.common.errors import InputError
from calslope.common.reasons import Reason
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.sample import AnalysisOptions
from calslope.stats.survival.life_table import LifeTable
from tests.support.samples import (
    add_delayed_entry,
    build_ordered_sample,
    differentiate_numerically,
    estimate_measures,
    estimate_weights,
    replace_outcome,
    simulate_tied_sample,
)

NAMES = ["slope", "citl", "observed", "expected", "oe_ratio", "brier", "auc", "treated_0.3", "ppv_0.3"]


def build_entry_sample(entry, time, status):
    return replace_outcome(build_ordered_sample(time, status, 3), entry=np.array(entry, float))


def test_estimates_match_r_survfit_coxph_and_concordance():
    sample = add_delayed_entry(simulate_tied_sample(1, 400, competing=False))
    estimates, cox = (
        estimate_measures(sample, risk_strata=1),
        estimate_measures(sample, estimator="cox")["slope"],
    )
    assert estimates["observed"].estimate == pytest.approx(0.345048728627, abs=1e-11)
    assert LifeTable(sample.outcome).compute_incidence(1, np.array([3.0])) == pytest.approx([0.345048728627])
    assert (cox.estimate, cox.se) == pytest.approx((1.093350577881, 0.173371068917), abs=1e-9)
    assert (estimates["harrell_c"].estimate, estimates["harrell_c"].se) == pytest.approx(
        (0.7060191594219, 0.0270217143616)
    )


def test_weights_match_hand_calculation():
    """S(1) = 3/4, so the late entrant has u = 4/3 and N = 16/3. Four are at risk at time 2."""
    sample = build_entry_sample([0, 0, 0, 0, 1.5], [1, 2, 2.5, 4, 4], [1, 1, 0, 0, 0])
    np.testing.assert_allclose(estimate_weights(sample, risk_strata=1), [4 / 3, 1, 0, 1.5, 1.5])
    expected = np.average(sample.prediction, weights=[1, 1, 1, 1, 4 / 3])
    assert estimate_measures(sample, risk_strata=1)["expected"].estimate == pytest.approx(expected)
    assert LifeTable(sample.outcome).count_at_risk(np.array([0, 1, 1.5, 2])).tolist() == [4, 4, 3, 4]


@pytest.mark.parametrize("options", [{}, {"risk_strata": 25}, {"at_horizon": "unknown"}])
@pytest.mark.parametrize("seed", range(3))
def test_zero_entry_gives_censoring_weights(seed, options):
    sample = simulate_tied_sample(seed, optional=["sampling_weight", "censoring_group"])
    sample = replace_outcome(sample, time=sample.outcome.time - 0.5)  # some exit at time 0
    with_entry = replace_outcome(sample, entry=np.zeros(len(sample)))
    np.testing.assert_allclose(estimate_weights(with_entry, **options), estimate_weights(sample, **options))
    actual, expected = (
        estimate_measures(each, ["slope"], **options)["slope"] for each in (with_entry, sample)
    )
    assert actual.se == pytest.approx(expected.se)


@pytest.mark.parametrize("options", [{}, {"risk_strata": 40}, {"at_horizon": "unknown"}])
@pytest.mark.parametrize("competing", [True, False])
def test_influence_matches_finite_difference(competing, options):
    sample = add_delayed_entry(
        simulate_tied_sample(2, 300, competing, ["sampling_weight", "censoring_group"])
    )
    names = NAMES + ["harrell_c"] * (not competing)

    def estimate_all(perturbed):
        return [estimate_measures(perturbed, names, thresholds=(0.3,), **options)[name] for name in names]

    influence = np.array([estimate.influence for estimate in estimate_all(sample)])
    for direction in np.random.default_rng(0).normal(size=(2, len(sample))):
        expected = differentiate_numerically(
            lambda s: np.array([e.estimate for e in estimate_all(s)]), sample, direction
        )
        np.testing.assert_allclose(influence @ direction, expected, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize(
    ("entry", "time", "status", "reason"),
    [
        ([1, 1, 1, 1], [2, 2, 4, 4], [1, 0, 0, 1], Reason.NO_EARLY_ENTRY),
        ([0, 0, 1.5, 1.5], [0.5, 1, 4, 4], [0, 1, 0, 0], Reason.SPARSE_RISK_SET),
        ([0, 0, 0, 1], [1, 2, 2, 2.5], [1, 0, 1, 0], Reason.NO_FOLLOW_UP),
    ],
)
def test_unsupported_cohort_is_not_estimable(entry, time, status, reason):
    assert estimate_measures(build_entry_sample(entry, time, status))["observed"].reason is reason


def test_unsupported_strata_are_merged():
    sample = build_entry_sample([0, 0, 0, 1, 1, 1], [1, 4, 4, 2, 4, 4], [1, 0, 0, 1, 0, 0])
    assert analyse_sample(sample, AnalysisOptions(risk_strata=2)).diagnostics["merged"] == 1
    np.testing.assert_allclose(
        estimate_weights(sample, risk_strata=2), estimate_weights(sample, risk_strata=1)
    )


@pytest.mark.parametrize(
    "options", [{"censoring_model": "cox"}, {"estimator": "pseudo"}, {"lost_odds_ratio": 2}]
)
def test_estimators_without_entry_support_are_rejected(options):
    with pytest.raises(InputError, match="delayed entry needs"):
        estimate_measures(add_delayed_entry(simulate_tied_sample(0)), **options)


def test_concordance_without_estimator_gives_reason():
    estimates = estimate_measures(add_delayed_entry(simulate_tied_sample(0)))
    assert [estimates[name].reason for name in ("harrell_c", "uno_c")] == [Reason.DELAYED_ENTRY] * 2


def test_bootstrap_replicate_equals_analysis_of_resample():
    sample, options = (
        add_delayed_entry(simulate_tied_sample(0, 200, decimals=9)),
        {"risk_strata": 1, "thresholds": (0.3,)},
    )
    rows, frequency = np.unique(
        np.random.default_rng([1, 0]).integers(len(sample), size=len(sample)), return_counts=True
    )
    expected = estimate_measures(
        replace(sample.select_rows(rows), sampling_weight=1.0 * frequency), **options
    )
    (replicate,) = bootstrap_measures(sample, AnalysisOptions(**options), NAMES, 1, range(1))
    np.testing.assert_allclose(replicate, [expected[name].estimate for name in NAMES], atol=1e-6)
