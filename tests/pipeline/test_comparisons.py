"""Models against differences other, variants against the primary analysis, and refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import KaplanMeierFitter
from scipy.special import logit

import calslope
from tests.support.studies import (
    DIABETES,
    GLUCOSE,
    INTERVAL_COLUMNS,
    SMALL,
    get_single_row,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)

TWO = {"base": {"risk": "risk_5"}, "pgr": {"risk": "pgr_risk_5"}}


@pytest.mark.parametrize(("data", "study"), [("gbsg", SMALL), ("pima", DIABETES), ("pima", GLUCOSE)])
@pytest.mark.slow
def test_explore_gives_zero_difference_for_identical_models(data, study):
    twice = dict.fromkeys(["base", "again"], study["models"]["base"])
    differences = run_study(read_cohort(data), study, models=twice).tables["differences"]
    assert len(differences) >= 5
    assert (differences[INTERVAL_COLUMNS] == 0).all(axis=None)


def compute_stratified_weights(frame, score):
    """By lifelines, for times without ties."""
    strata = np.floor(round(len(frame) ** (1 / 3)) * (score.rank(method="min") - 1) / len(frame))
    weights = pd.Series(0.0, frame.index)
    for _, subjects in frame.groupby(strata):
        uncensored = KaplanMeierFitter().fit(subjects["years"], subjects["status"] == 0)
        known = subjects[(subjects["status"] == 1) | (subjects["years"] > 5)]
        weights[known.index] = (
            1 / uncensored.survival_function_at_times(np.minimum(known["years"], 5)).to_numpy()
        )
    return weights


def fit_weighted_slope(frame, column, weights):
    case = (frame["status"] == 1) & (frame["years"] <= 5)
    fit = sm.GLM(case, sm.add_constant(logit(frame[column])), sm.families.Binomial(), freq_weights=weights)
    return fit.fit(tol=1e-12).params.iloc[1]


def simulate_two_models():
    frame = simulate_cohort(800)
    noise = np.random.default_rng(2).normal(0, 0.7, len(frame))
    frame["pgr_risk_5"] = 1 / (1 + np.exp(-logit(frame["risk_5"]) - noise))
    frame.loc[:19, "risk_5"] = frame.loc[30:39, "pgr_risk_5"] = np.nan
    return frame


@pytest.mark.slow
def test_explore_compares_models_on_common_subjects_and_strata():
    frame = simulate_two_models()
    both = frame.dropna()
    weights = compute_stratified_weights(both, (logit(both["risk_5"]) + logit(both["pgr_risk_5"])) / 2)
    expected = fit_weighted_slope(both, "pgr_risk_5", weights) - fit_weighted_slope(both, "risk_5", weights)
    result = run_study(frame, models=TWO)
    actual = get_single_row(result.tables["differences"], measure="slope", model="pgr", reference="base")
    assert (actual["estimate"], actual["n"]) == pytest.approx((expected, 770), abs=1e-7)
    assert list(result.tables["analyses"]["no_prediction"]) == [20, 10]


def test_estimate_shares_strata_under_risk_from():
    frame = simulate_two_models()
    both = frame.dropna()
    expected = fit_weighted_slope(both, "pgr_risk_5", compute_stratified_weights(both, both["risk_5"]))
    result = run_study(frame, models=TWO, censoring={"risk_from": "base"})
    assert get_single_row(result.table, model="pgr", measure="slope")["estimate"] == pytest.approx(
        expected, abs=1e-7
    )
    assert get_single_row(result.tables["analyses"], model="pgr")["no_covariate"] == 20


@pytest.mark.parametrize("cluster", [None, "family"])
@pytest.mark.slow
def test_explore_gives_a_paired_standard_error(cluster):
    frame = read_cohort("pima").assign(other=lambda f: f["risk"] ** 2, family=lambda f: f.index // 4)
    models = {"base": {"risk": "risk"}, "other": {"risk": "other"}}
    actual = get_single_row(
        run_study(frame, DIABETES, models=models, cluster=cluster).tables["differences"], measure="brier"
    )
    case = frame["diabetes"] == "Yes"
    differences = (case - frame["other"]) ** 2 - (case - frame["risk"]) ** 2
    units = (differences - differences.mean()).groupby(frame["family"] if cluster else frame.index).sum()
    assert (actual["estimate"], actual["se"]) == pytest.approx(
        (differences.mean(), np.hypot.reduce(units) / len(frame))
    )


def test_compare_pairs_a_variant_with_the_primary_analysis():
    variants = {"same": {}, "marginal": {"censoring": {"risk_strata": 1}}}
    shifts = run_study(read_cohort("gbsg"), sensitivity=variants).tables["shifts"]
    assert list(get_single_row(shifts, measure="slope", variant="same")[INTERVAL_COLUMNS]) == [0, 0, 0, 0]
    assert get_single_row(shifts, measure="slope", variant="marginal")["estimate"] == pytest.approx(
        0.987244412 - 0.773046287, abs=1e-6
    )


@pytest.mark.slow
def test_select_excludes_a_missing_covariate_only_where_needed():
    frame = read_cohort("gbsg")
    frame.loc[:11, "age"] = np.nan
    censoring = {"model": "cox", "covariates": ["age"]}
    variants = {"plain": {"censoring": {}}, "unadjusted": {"estimator": "complete_case"}}
    result = run_study(frame, censoring=censoring, sensitivity=variants)
    assert result.tables["analyses"][["n", "no_covariate"]].to_numpy().tolist() == [
        [674, 12],
        [686, 0],
        [686, 0],
    ]
    alone = run_study(frame.dropna(), censoring=censoring).table
    pd.testing.assert_frame_equal(select_rows(result.table, variant="primary"), alone)


@pytest.mark.slow
def test_explore_refits_with_half_and_twice_the_strata():
    frame = read_cohort("gbsg")
    refits = run_study(frame).tables["refits"]
    assert list(refits["setting"]) == ["4", "18"]
    for row in refits.itertuples():
        direct = get_single_row(
            run_study(frame, censoring={"risk_strata": row.setting}).table, measure="slope"
        )
        assert row.estimate == direct["estimate"]


def simulate_boundary_risks():
    frame = simulate_cohort()
    frame.loc[:2, "risk_5"] = [0, 0, 1]
    return frame


def test_validate_rejects_boundary_risks_with_count_and_options():
    with pytest.raises(
        calslope.InputError, match=r"3 of the risks.*`boundary: exclude`.*`boundary: \{clip"
    ) as error:
        run_study(simulate_boundary_risks(), sensitivity=None)
    assert len(error.value.problems) == 1


@pytest.mark.slow
def test_explore_refits_with_other_boundary_rules():
    frame = simulate_boundary_risks()

    def estimate_slope(subjects):
        return get_single_row(run_study(subjects).table, measure="slope")["estimate"]

    clipped = run_study(frame, boundary={"clip": 0.001})
    refits = select_rows(clipped.tables["refits"], key="boundary").set_index("setting")["estimate"]
    assert list(refits.index) == ["exclude", "clip 0.0001", "clip 0.01"]
    assert refits["exclude"] == pytest.approx(estimate_slope(frame[3:]))
    by_hand = estimate_slope(frame.assign(risk_5=frame["risk_5"].clip(0.001, 0.999)))
    assert get_single_row(clipped.table, measure="slope")["estimate"] == pytest.approx(by_hand)
    excluded = run_study(frame, boundary="exclude")
    assert list(get_single_row(excluded.tables["analyses"])[["n", "excluded_boundary"]]) == [597, 3]
    assert get_single_row(excluded.tables["refits"], setting="clip 0.001")["estimate"] == pytest.approx(
        by_hand
    )


@pytest.mark.slow
def test_validate_skips_expensive_analyses_by_cohort_size():
    small, large = run_study(simulate_cohort(1000)), run_study(simulate_cohort(50_001))
    assert len(small.tables["tipping"]) > 0
    assert np.isfinite(get_single_row(small.table, measure="ici")["upper"])
    assert large.tables["tipping"].empty
    assert np.isnan(get_single_row(large.table, measure="ici")["upper"])
    assert len(run_study(simulate_cohort(50_001), tipping_point=True).tables["tipping"]) > 0


@pytest.mark.slow
def test_bootstrap_replaces_intervals_and_retains_se():
    frame = simulate_cohort(2000)
    plain = get_single_row(run_study(frame).table, measure="slope")
    result = run_study(frame, uncertainty={"method": "bootstrap", "replicates": 400})
    bootstrapped = get_single_row(result.table, measure="slope")
    assert list(bootstrapped[["estimate", "se"]]) == list(plain[["estimate", "se"]])
    assert bootstrapped["lower"] != plain["lower"]
    assert list(bootstrapped[["lower", "upper"]]) == pytest.approx(
        list(plain[["lower", "upper"]]), abs=plain["se"] / 2
    )
    assert list(get_single_row(result.tables["analyses"])[["replicates", "failed_replicates"]]) == [400, 0]
