"""Concordance, classification, risk groups, and the comparisons that use them, in whole studies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from tests.support.samples import compute_aalen_johansen
from tests.support.studies import (
    DATA,
    DIABETES,
    GBSG,
    MGUS,
    get_single_row,
    get_warning_text,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)

CLASSIFICATION = dict(list(pd.read_csv(DATA / "classification.csv").groupby(["study", "horizon"])))
FAST = {"sensitivity": {}, "tipping_point": False}
TWO_MODELS = GBSG | FAST | {"horizons": [5]}


@pytest.mark.parametrize(("name", "horizon"), CLASSIFICATION)
@pytest.mark.slow
def test_validate_matches_r_classification(name, horizon):
    expected = CLASSIFICATION[name, horizon].set_index("measure")
    threshold = float(expected.index[2].rpartition("_")[2])
    study = (
        (GBSG if name == "gbsg" else MGUS)
        | FAST
        | {"horizons": [horizon], "thresholds": [threshold], "risk_groups": 5}
    )
    tables = run_study(read_cohort(name), study).tables
    groups = tables["risk_groups"].assign(
        estimate=lambda t: t["observed"], measure=lambda t: t["group"].map("observed_in_fifth_{:.0f}".format)
    )
    actual = (
        select_rows(pd.concat([tables["results"], groups]), model="base")
        .set_index("measure")
        .loc[expected.index]
    )
    np.testing.assert_allclose(actual["estimate"], expected["estimate"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(actual["se"], expected["se"], rtol=0.01)


def test_validate_gives_concordance_for_primary_analysis_only():
    table = run_study(simulate_cohort(), sensitivity={"marginal": {"censoring": {"risk_strata": 1}}}).table
    assert select_rows(table, measure="uno_c")["variant"].tolist() == ["primary"]


@pytest.mark.parametrize("uncertainty", [{}, {"method": "bootstrap", "replicates": 20}])
@pytest.mark.slow
def test_validate_gives_equal_decisions_equal_net_benefit(uncertainty):
    frame = read_cohort("gbsg")
    assert frame[["risk_5", "pgr_risk_5"]].min().min() > 0.2
    tables = run_study(
        frame, TWO_MODELS, thresholds=[0.2, 0.5], subgroups=["meno"], uncertainty=uncertainty
    ).tables
    rows = tables["results"].query("measure in ['net_benefit_0.2', 'treat_all_0.2']")
    np.testing.assert_allclose(rows.groupby("subgroup")["estimate"].agg(np.ptp), 0, atol=1e-12)
    curves = select_rows(tables["decisions"], threshold=0.2)[["net_benefit", "treat_all"]]
    np.testing.assert_allclose(curves, np.full((2, 2), rows["estimate"].iloc[0]))
    difference = get_single_row(tables["differences"], measure="net_benefit_0.5")
    values = select_rows(tables["results"], measure="net_benefit_0.5", subgroup="all").set_index("model")[
        "estimate"
    ]
    assert difference["estimate"] == pytest.approx(values["pgr"] - values["base"])
    assert difference["lower"] < difference["estimate"] < difference["upper"]


def test_validate_compares_net_benefit_on_subjects_with_every_prediction():
    frame = read_cohort("pima").assign(other=lambda f: (f["risk"] ** 1.2).mask(f.index < 30))
    models = {"base": {"risk": "risk"}, "other": {"risk": "other"}}
    row = get_single_row(
        run_study(frame, DIABETES, models=models, thresholds=[0.3]).table,
        model="base",
        measure="net_benefit_0.3",
    )
    benefit = ((frame["diabetes"] == "Yes") - 0.3) / 0.7 * (frame["risk"] >= 0.3)
    assert (row["estimate"], row["n"]) == (pytest.approx(benefit[30:].mean()), 302)


def test_validate_stores_both_values_of_each_difference():
    differences = run_study(read_cohort("gbsg"), TWO_MODELS).tables["differences"]
    assert {"harrell_c", "uno_c"} <= set(differences["measure"])
    np.testing.assert_allclose(
        differences["estimate"], differences["model_estimate"] - differences["reference_estimate"]
    )


def test_risk_groups_follow_cut_points_and_merge_small_groups():
    frame = read_cohort("pima")
    assert 0 < (frame["risk"] >= 0.98).sum() < 10
    groups = run_study(frame, DIABETES, risk_groups=[0.1, 0.4, 0.98]).tables["risk_groups"]
    expected = frame.assign(y=frame["diabetes"] == "Yes").groupby(np.digitize(frame["risk"], [0.1, 0.4]))
    assert groups[["from", "to"]].to_numpy().tolist() == [[0, 0.1], [0.1, 0.4], [0.4, 1]]
    assert groups["n"].tolist() == expected.size().tolist()
    np.testing.assert_allclose(groups[["expected", "observed"]], expected[["risk", "y"]].mean())


@pytest.mark.slow
def test_risk_groups_average_twenty_events_by_default():
    groups = run_study(read_cohort("gbsg"), GBSG | FAST, horizons=[1, 5]).tables["risk_groups"]
    assert select_rows(groups, model="base").groupby("horizon").size().tolist() == [
        2,
        10,
    ]  # 56 and 285 events


def test_risk_groups_suppress_few_events_under_disclosure():
    frame = read_cohort("pima")
    outcomes = pd.crosstab(5 * (frame["risk"].rank(method="min") - 1) // len(frame), frame["diabetes"])
    groups = run_study(frame, DIABETES, risk_groups=5, disclosure={}).tables["risk_groups"]
    assert groups["observed"].isna().tolist() == (outcomes.min(axis=1) < 10).tolist() != [False] * 5


def test_group_incidence_is_within_rounding_of_aalen_johansen():
    frame = simulate_cohort(3000)
    curve = select_rows(
        run_study(frame, tipping_point=False, risk_groups=[0.4]).tables["group_incidence"], group=2
    )
    time, status = frame.loc[frame["risk_5"] >= 0.4, ["years", "status"]].to_numpy().T
    expected = [compute_aalen_johansen(time, status, t) for t in curve["time"]]
    np.testing.assert_allclose(curve["incidence"], expected, atol=2.5 / len(time))
    np.testing.assert_allclose(curve["at_risk"], [(time >= t).sum() for t in curve["time"]], atol=2)


def test_validate_pools_risk_groups_and_concordance_of_identical_imputations():
    frame = simulate_cohort(300)
    single = run_study(frame, tipping_point=False).tables
    pooled = run_study(pd.concat([frame.assign(imp=number) for number in (1, 2)]), imputation="imp").tables
    columns = ["n", "expected", "observed", "se"]
    pd.testing.assert_frame_equal(pooled["risk_groups"][columns], single["risk_groups"][columns])
    actual, expected = (
        get_single_row(tables["results"], measure="uno_c")[["estimate", "se"]] for tables in (pooled, single)
    )
    assert actual.tolist() == pytest.approx(expected.tolist())


def test_subgroup_tests_match_wald_tests_on_each_scale():
    frame = read_cohort("pima")
    tables = run_study(frame, DIABETES, subgroups=[{"column": "age", "breaks": [25, 35]}]).tables
    for measure, transform, derivative in (
        ("oe_ratio", np.log, lambda x: 1 / x),
        ("auc", logit, lambda x: 1 / (x * (1 - x))),
    ):
        rows = select_rows(tables["results"], measure=measure).query("subgroup != 'all'")
        values, weights = transform(rows["estimate"]), (rows["se"] * derivative(rows["estimate"])) ** -2
        scores = np.arange(3) - np.average(np.arange(3), weights=weights)
        equality = weights @ (values - np.average(values, weights=weights)) ** 2
        trend = (weights * scores @ values) ** 2 / (weights @ scores**2)
        tests = select_rows(tables["tests"], measure=measure).set_index("across")
        assert tests["statistic"].to_dict() == pytest.approx({"subgroups": equality, "trend": trend})
        assert tests["df"].tolist() == [2, 1]
        assert tests.loc["trend", "p"] >= stats.chi2.sf(trend, 1)  # F is more conservative


@pytest.mark.slow
def test_warning_miscalibrated_level_names_tripled_odds():
    frame = read_cohort("gbsg")
    assert not get_warning_text(run_study(frame, TWO_MODELS), "miscalibrated_level")
    frame["pgr_risk_5"] = expit(logit(frame["pgr_risk_5"]) + np.log(3))
    assert "too high on average for the model pgr at 5 years" in get_warning_text(
        run_study(frame, TWO_MODELS), "miscalibrated_level"
    )


def test_warning_censoring_model_names_shift_in_oe_ratio():
    rng = np.random.default_rng(0)
    risk, is_frail = rng.uniform(0.2, 0.5, 4000), rng.random(4000) < 0.5
    event = rng.exponential(5 / -np.log1p(-risk * np.where(is_frail, 1.6, 0.4)))
    censoring = rng.exponential(np.where(is_frail, 3, 50))
    frame = pd.DataFrame(
        {
            "years": np.minimum(event, censoring),
            "status": 1 * (event <= censoring),
            "risk_5": risk,
            "frail": 1 * is_frail,
        }
    )
    result = run_study(
        frame, tipping_point=False, sensitivity={"frail": {"censoring": {"strata": ["frail"]}}}
    )
    assert "observed/expected ratio at 5 years depends on the censoring model" in get_warning_text(
        result, "censoring_model"
    )
    primary, variant = select_rows(result.table, measure="oe_ratio")["estimate"]
    assert get_single_row(result.tables["shifts"], measure="oe_ratio")["estimate"] == pytest.approx(
        variant - primary
    )
    assert (primary < 0.92, variant) == (True, pytest.approx(1, abs=0.07))
