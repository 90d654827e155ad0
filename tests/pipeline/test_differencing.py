"""No one subject's data follows from the default output by subtraction.

To cover a new table, add its additive columns to SUBTRACTABLE, or its cumulative counts to CURVES.
"""

import numpy as np
import pandas as pd
import pytest

from tests.support.studies import (
    DIABETES,
    GLUCOSE,
    SMALL,
    get_single_row,
    read_cohort,
    run_study,
    select_rows,
)

pytestmark = pytest.mark.slow
SEEDS = range(3)
BINARY = {"outcome": {"type": "binary", "status": "status", "event": 1}, "models": SMALL["models"]}
CONTINUOUS = {
    "outcome": {"type": "continuous", "value": "years"},
    "models": {"base": {"prediction": "risk_5"}},
}
SURVIVAL = SMALL | {"tipping_point": False}
TWO_MODELS = {"models": {"base": {"risk": "risk_5"}, "other": {"risk": "other"}}}
ADDITIVE_MEASURES = ["observed", "expected", "oe_ratio", "brier", "mean_error", "rmse", "harrell_c", "uno_c"]
ADDITIVE_MEASURES += [
    f"{name}_0.4"
    for name in ("net_benefit", "treat_all", "treated", "sensitivity", "specificity", "ppv", "npv")
]
SUBTRACTABLE = {
    "results": ["estimate", "lower", "upper", "cases"],
    "centres": ["estimate", "lower", "upper", "cases", "controls"],
    "differences": ["estimate", "cases", "model_estimate", "reference_estimate"],
    "shifts": ["estimate"],
    "risk_groups": ["n", "expected", "observed", "cases"],
    "group_incidence": ["at_risk", "incidence"],
    "analyses": ["cases", "controls", "lost"],
    "groups": ["people", "events"],
    "codes": ["people"],
    "incidence": ["at_risk", "events", "incidence"],
    "decisions": ["treated", "net_benefit", "treat_all", "sensitivity", "specificity"],
    "histograms": ["people", "observed"],
}
# For each curve: the columns that identify it, and its cumulative counts.
CURVES = {
    "decisions": (["model"], ["treated"]),
    "incidence": ([], ["at_risk", "events", "competing_events"]),
    "censoring": (["model", "group"], ["lost"]),
    "group_incidence": (["model", "group"], ["at_risk"]),
}


def simulate_twin_cohort(seed, censoring_rate=1e-9, size=150):
    """Subjects 0 and 1 have equal risks and opposite outcomes, and are in the largest level of `sex`."""
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.05, 0.9, size)
    risk[1] = risk[0]
    event_time, censoring_time = (
        rng.exponential(5 / -np.log1p(-risk)),
        rng.exponential(1 / censoring_rate, size),
    )
    years = np.minimum(np.minimum(event_time, censoring_time), 6)
    frame = pd.DataFrame({"years": years, "status": (years == event_time).astype(int), "risk_5": risk})
    frame = frame.assign(other=risk**1.3, age=rng.normal(60, 9, size), sex=rng.choice([*"FFM"], size))
    frame.loc[:1, ["years", "status", "sex"]] = [[2.5, 1, "F"], [6, 0, "F"]]
    return frame


def swap_outcomes(frame):
    """No total changes, so only a part of the cohort can show which of subjects 0 and 1 had the event."""
    frame = frame.copy()
    frame.loc[[0, 1], ["years", "status"]] = frame.loc[[1, 0], ["years", "status"]].to_numpy()
    return frame


def flip_outcome(frame):
    frame = frame.copy()
    frame.loc[0, ["years", "status"]] = 6, 0
    return frame


def get_subtractable_numbers(frame, study):
    tables = run_study(frame, study).tables
    tables = {n: t[t["measure"].isin(ADDITIVE_MEASURES)] if "measure" in t else t for n, t in tables.items()}
    return {name: tables[name][columns].astype(float) for name, columns in SUBTRACTABLE.items()}


BY_SEX = {"subgroups": ["sex"], "centre": "sex"}
BY_AGE = {"censoring": {"model": "cox", "covariates": ["age"]}}
# The study, the cell that isolates subject 0, and the change of outcome that must not show.
SCENARIOS = {
    "rare_level": (SURVIVAL | BY_SEX, ("sex", "X"), swap_outcomes),
    "missing_level": (BINARY | BY_SEX | {"thresholds": [0.4]}, ("sex", None), swap_outcomes),
    "continuous": (CONTINUOUS | BY_SEX, ("sex", "X"), swap_outcomes),
    "missing_prediction": (SURVIVAL, ("risk_5", np.nan), flip_outcome),
    "one_model_lacks_it": (
        BINARY | TWO_MODELS | BY_SEX | {"thresholds": [0.4]},
        ("other", np.nan),
        flip_outcome,
    ),
    "boundary": (BINARY | TWO_MODELS | {"boundary": "exclude"}, ("other", 1.0), flip_outcome),
    "left_out": (SURVIVAL | {"sampling_weight": "age"}, ("age", np.nan), flip_outcome),
    "variant_excludes": (SURVIVAL | {"sensitivity": {"age": BY_AGE}}, ("age", np.nan), swap_outcomes),
    "primary_excludes": (
        SURVIVAL | BY_AGE | {"sensitivity": {"plain": {"censoring": {}}}},
        ("age", np.nan),
        flip_outcome,
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_validate_gives_every_subtraction_the_same_result_for_either_outcome(scenario, seed):
    study, (column, value), change_outcome = SCENARIOS[scenario]
    frame = simulate_twin_cohort(seed)
    frame.loc[0, column] = value
    actual, expected = (get_subtractable_numbers(f, study) for f in (frame, change_outcome(frame)))
    assert actual["results"]["estimate"].notna().any()
    for name in SUBTRACTABLE:
        pd.testing.assert_frame_equal(actual[name], expected[name], rtol=1e-9, obj=name)


def assert_safe_differences(counts):
    differences = np.abs(np.subtract.outer(*[np.asarray(counts, float)] * 2))
    assert not ((differences > 0) & (differences < 5)).any(), counts


@pytest.mark.parametrize("seed", SEEDS)
def test_validate_leaves_no_step_of_under_five_subjects(seed):
    frame = simulate_twin_cohort(seed, censoring_rate=0.12, size=400)
    study = SURVIVAL | {"thresholds": [0.333], "sensitivity": {"own": {"thresholds": [0.555, 0.895]}}}
    tables = run_study(frame, study).tables
    for name, (keys, columns) in CURVES.items():
        assert len(tables[name]) > 5
        for _, curve in tables[name].groupby(keys or np.zeros(len(tables[name]))):
            for column in columns:
                assert_safe_differences(curve[column])
    for name in ("histograms", "weights"):
        assert_safe_differences([0, *tables[name]["people"].cumsum()])
    assert_safe_differences(
        [*tables["decisions"]["treated"], *(400 - tables["histograms"]["people"].cumsum())]
    )
    measures = tables["results"].dropna(subset="estimate")["measure"]
    thresholds = measures.str.extract("net_benefit_(.+)")[0].dropna().astype(float)
    known_risks = frame.loc[(frame["status"] == 1) | (frame["years"] >= 5), "risk_5"]
    group_edges = np.sort(frame["risk_5"])[tables["risk_groups"]["n"].cumsum().to_numpy()[:-1]]
    cut_points = (0, 1, *thresholds, *group_edges, *tables["decisions"]["threshold"])
    assert_safe_differences([(known_risks >= t).sum() for t in cut_points])
    for size, (_, curve) in zip(
        tables["risk_groups"]["n"], tables["group_incidence"].groupby("group"), strict=True
    ):
        assert_safe_differences((curve["incidence"].loc[lambda risk: risk < 1] * size).round(9))


def test_validate_hides_the_outcomes_that_the_pima_decision_curve_had():
    frame = read_cohort("pima")
    decisions = run_study(frame, DIABETES).tables["decisions"]
    assert len(decisions) > 50
    assert_safe_differences([0, len(frame), *decisions["treated"]])
    for row in decisions.itertuples():
        gain = ((frame["diabetes"] == "Yes") - row.threshold) / (1 - row.threshold)
        assert row.net_benefit == pytest.approx((gain * (frame["risk"] >= row.threshold)).mean())


def test_validate_suppresses_a_threshold_that_isolates_a_subject_and_its_complement():
    frame = simulate_twin_cohort(0).assign(risk_5=lambda f: f["risk_5"] / 2)
    frame.loc[[*frame.index[frame["sex"] == "F"][:8], frame.index[frame["sex"] == "M"][0]], "risk_5"] = 0.8
    rows = select_rows(
        run_study(frame, BINARY, subgroups=["sex"], thresholds=[0.7]).table, measure="net_benefit_0.7"
    )
    assert list(rows["estimate"].isna()) == [False, True, True]
    assert list(rows["reason"]) == ["", "suppressed_difference", "suppressed_difference"]


def test_validate_drops_a_score_point_whose_complement_is_one_subject():
    risks = np.repeat([0.2, 0.5, 0.9], [110, 20, 1])
    tables = run_study(pd.DataFrame({"risk_5": risks, "status": np.arange(131) % 2}), BINARY).tables
    assert list(tables["curves"]["risk"]) == [0.2]
    assert_safe_differences([0, 131, *tables["decisions"]["treated"]])


def test_validate_merges_bins_with_their_means():
    frame = read_cohort("pima")
    bins = run_study(frame, GLUCOSE).tables["histograms"]
    assert_safe_differences([0, *bins["people"].cumsum()])
    groups = frame.groupby(np.searchsorted(bins["from"], frame["predicted_glucose"], "right") - 1)["glucose"]
    expected = groups.mean().where(groups.size() >= 10).reindex(bins.index)
    np.testing.assert_allclose(bins["observed"], expected)


def test_validate_rounds_only_the_additive_results_of_the_largest_level():
    frame = simulate_twin_cohort(0, censoring_rate=0.05, size=400)
    frame.loc[0, "sex"] = "X"
    results = run_study(frame, SURVIVAL, subgroups=["sex"]).table.set_index("measure")
    largest, other = (select_rows(results, subgroup=f"sex={level}") for level in "FM")
    largest_alone, other_alone = (
        run_study(frame[frame["sex"] == s], SURVIVAL).table.set_index("measure") for s in "FM"
    )
    pd.testing.assert_frame_equal(other.assign(subgroup="all"), other_alone, check_dtype=False)
    assert largest.loc["slope", "estimate"] == pytest.approx(
        largest_alone.loc["slope", "estimate"], rel=1e-12
    )
    for measure in ("observed", "expected", "oe_ratio", "brier"):
        row, exact = largest.loc[measure], largest_alone.loc[measure]
        assert row["reason"] == "rounded" and row["note"].startswith("rounded")
        assert row["estimate"] == pytest.approx(exact["estimate"], abs=exact["se"] / 2)
    assert largest["cases"].iloc[0] == pytest.approx(largest_alone["cases"].iloc[0], abs=3)


def test_validate_does_not_describe_the_complement_of_one_censored_subject():
    frame = simulate_twin_cohort(0)
    frame.loc[0, "status"] = 0
    tables = run_study(frame, SURVIVAL, characteristics=["age", "sex"]).tables
    assert get_single_row(tables["groups"], group="lost")["people"] == 1
    assert set(tables["characteristics"]["group"]) == {"validation"}


def test_validate_names_no_rare_level():
    frame = simulate_twin_cohort(0, censoring_rate=0.1).assign(site="York")
    frame.loc[:39, "site"] = [f"secret {index // 2}" for index in range(40)]
    frame["status"] = frame["status"].astype(str).mask(frame.index == 1, "secret")
    keys = {"subgroups": ["site"], "centre": "site", "characteristics": ["site"]}
    tables = run_study(frame, SURVIVAL, outcome=SMALL["outcome"] | {"censored": [0, "secret"]}, **keys).tables
    assert [name for name, table in tables.items() if "secret" in table.to_csv()] == []
    assert (
        get_single_row(tables["characteristics"], group="validation", level="(rare levels)")["people"] == 40
    )
    assert get_single_row(tables["analyses"], subgroup="site=(rare levels)")["n"] == 40
    assert tables["codes"]["people"].sum() == len(frame)
