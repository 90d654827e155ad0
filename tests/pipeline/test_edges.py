"""Degenerate cohorts, and features that meet."""

import numpy as np
import pandas as pd
import pytest

from calslope.pipeline.centres import summarise_centres
from calslope.results import build_table
from calslope.stats.measures.registry import list_measures
from tests.support.studies import (
    DIABETES,
    GLUCOSE,
    INTERVAL_COLUMNS,
    get_single_row,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)


@pytest.mark.parametrize("people", [1, 2])
@pytest.mark.slow
def test_validate_gives_no_number_for_under_three_subjects(people):
    frame = simulate_cohort()
    frame.loc[people:, "risk_5"] = np.nan
    result = run_study(frame, sensitivity=None)
    assert result.table[[*INTERVAL_COLUMNS, "cases"]].isna().all(axis=None)
    assert set(result.table["note"]) == {"too small: fewer than 3 people"}
    for name in ("histograms", "decisions", "weights", "tipping", "refits"):
        assert result.tables[name].empty, name


def test_validate_fits_a_line_to_three_subjects():
    frame = pd.DataFrame({"glucose": [14, 20, 26], "predicted_glucose": [10, 20, 30]})
    assert get_single_row(run_study(frame, GLUCOSE).table, measure="slope")["estimate"] == pytest.approx(0.6)


@pytest.mark.slow
def test_explore_ignores_clusters_that_equal_centres():
    frame = simulate_cohort().assign(site=lambda f: f.index % 4)
    plain, clustered = (
        run_study(frame, centre="site").tables,
        run_study(frame, centre="site", cluster="site").tables,
    )
    assert list(clustered["centre_summary"]["centres"]) == [4, 4, 4, 4]
    pd.testing.assert_frame_equal(clustered["centres"], plain["centres"])


def test_summarise_centres_excludes_a_round_off_standard_error():
    rows = {"measure": ["citl"] * 3, "estimate": [3.0, 0.1, 0.1], "se": [1e-17, 0.2, 0.2]}
    summary = get_single_row(summarise_centres(build_table("centres", rows), list_measures("binary"), 0.95))
    assert (summary["centres"], summary["estimate"]) == (2, pytest.approx(0.1))


@pytest.mark.slow
def test_validate_applies_the_cut_off_rule_to_curves():
    def run_until(end):
        frame = simulate_cohort()
        frame.loc[frame["years"] > 4.998, ["years", "status"]] = end, 0
        return run_study(frame).tables

    short, exact = run_until(4.998), run_until(5)
    assert select_rows(short["censoring"], time=5)["uncensored"].min() > 0.7
    for name in ("censoring", "incidence"):
        pd.testing.assert_frame_equal(short[name], exact[name])


def test_describe_outcomes_ends_incidence_at_the_marginal_risk():
    result = run_study(simulate_cohort(), horizons=[4.9], censoring={"risk_strata": 1})
    last = result.tables["incidence"].iloc[-1]
    assert last["time"] == 4.9
    assert last["incidence"] == pytest.approx(get_single_row(result.table, measure="observed")["estimate"])


def test_bootstrap_gives_no_interval_without_events():
    frame = read_cohort("pima").assign(
        kind=lambda f: np.where((f["diabetes"] == "No") & (f.index < 30), "a", "b")
    )
    result = run_study(
        frame, DIABETES, subgroups=["kind"], uncertainty={"method": "bootstrap", "replicates": 100}
    )
    observed = get_single_row(result.table, subgroup="kind=a", measure="observed")
    assert observed["estimate"] == 0
    assert observed[["lower", "upper"]].isna().all()


@pytest.mark.slow
def test_explore_refits_when_clipping_changes_interior_risks():
    refits = select_rows(
        run_study(simulate_cohort(), boundary={"clip": 0.1}).tables["refits"], key="boundary"
    )
    unclipped = get_single_row(run_study(simulate_cohort()).table, measure="slope")["estimate"]
    assert get_single_row(refits, setting="exclude")["estimate"] == pytest.approx(unclipped)


def stack_imputations(*sets):
    return pd.concat([frame.assign(imp=number + 1) for number, frame in enumerate(sets)], ignore_index=True)


def test_pool_retains_between_set_variance_at_zero_risk():
    frame = pd.DataFrame({"risk": np.linspace(0.1, 0.5, 40), "diabetes": "No"})
    other = frame.assign(diabetes=["No", "No", "No", "Yes"] * 10)
    observed = get_single_row(
        run_study(stack_imputations(frame, other), DIABETES, imputation="imp").table, measure="observed"
    )
    within, between = (0 + 0.25 * 0.75 / 40) / 2, 0.25**2 / 2
    assert list(observed[["estimate", "se"]]) == pytest.approx([0.125, np.sqrt(within + 1.5 * between)])


@pytest.mark.parametrize(("study", "table"), [(DIABETES, "recalibrated"), (GLUCOSE, "lines")])
@pytest.mark.slow
def test_pool_reproduces_the_band_of_identical_sets(study, table):
    frame = read_cohort("pima").head(60)
    pooled = run_study(stack_imputations(frame, frame), study, imputation="imp").tables[table]
    pd.testing.assert_frame_equal(pooled, run_study(frame, study).tables[table])


def test_pool_gives_no_interval_with_two_clusters():
    frame = read_cohort("pima").assign(site=lambda f: f.index % 2)
    sets = stack_imputations(frame, frame.assign(risk=frame["risk"] ** 1.2))
    slope = get_single_row(run_study(sets, DIABETES, imputation="imp", cluster="site").table, measure="slope")
    assert list(slope[INTERVAL_COLUMNS].isna()) == [False, False, True, True]


def test_describe_outcomes_limits_the_grid_to_follow_up():
    frame = simulate_cohort(6000).assign(years=lambda f: f["years"].clip(upper=4.93))
    times = run_study(frame, horizons=[60]).tables["incidence"]["time"]
    assert list(times) == pytest.approx(np.arange(0, 4.9, 0.2))
