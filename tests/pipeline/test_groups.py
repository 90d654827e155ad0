"""Subgroups and centres."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from calslope.pipeline.centres import summarise_centres
from calslope.results import build_table
from calslope.stats.measures.registry import list_measures
from tests.support.studies import (
    DIABETES,
    GLUCOSE,
    INTERVAL_COLUMNS,
    SMALL,
    get_single_row,
    get_warning_text,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)


@pytest.mark.parametrize(
    ("data", "study", "changes"),
    [
        ("gbsg", SMALL, {"sensitivity": None}),
        ("gbsg", SMALL, {"censoring": {"model": "cox", "covariates": ["size"]}, "cluster": "family"}),
        ("gbsg", SMALL, {"uncertainty": {"method": "bootstrap", "replicates": 40}}),
        ("pima", DIABETES, {}),
        ("pima", GLUCOSE, {}),
    ],
)
@pytest.mark.slow
def test_estimate_analyses_a_subgroup_as_its_own_cohort(data, study, changes):
    frame = read_cohort(data).assign(old=lambda f: np.where(f["age"] > f["age"].median(), "yes", "no"))
    frame["family"] = np.arange(len(frame)) // 3
    within = select_rows(run_study(frame, study, subgroups=["old"], **changes).table, subgroup="old=yes")
    alone = run_study(frame[frame["old"] == "yes"], study, **changes).table
    assert alone["lower"].notna().any()
    pd.testing.assert_frame_equal(within.assign(subgroup="all").reset_index(drop=True), alone, rtol=1e-9)


@pytest.mark.slow
def test_compare_uses_a_wald_test():
    result = run_study(simulate_cohort(20_000).assign(arm=lambda f: np.arange(len(f)) % 2), subgroups=["arm"])
    a, b = (get_single_row(result.table, subgroup=f"arm={level}", measure="slope") for level in (0, 1))
    statistic = (a["estimate"] - b["estimate"]) ** 2 / (a["se"] ** 2 + b["se"] ** 2)
    test = get_single_row(result.tables["tests"], across="subgroups", measure="slope")
    # The small-sample correction has all but vanished at this size.
    assert (test["statistic"], test["df"]) == pytest.approx((statistic, 1), rel=0.01)
    assert test["p"] == pytest.approx(chi2.sf(statistic, 1), abs=0.005)


@pytest.mark.slow
def test_compare_accounts_for_clusters_across_subgroups():
    # Twins differ in a few outcomes only, so the difference is far more precise than either slope.
    first = simulate_cohort(500).assign(twin=1, pair=range(500))
    second = first.assign(twin=2, years=np.where(first["pair"] < 20, 6, first["years"]))
    frame = pd.concat([first, second])
    paired, unpaired = (
        get_single_row(run_study(frame, subgroups=["twin"], **k).tables["tests"], measure="slope")
        for k in ({"cluster": "pair"}, {})
    )
    assert paired["statistic"] > 10 * unpaired["statistic"]


@pytest.mark.slow
def test_validate_gives_no_estimate_for_a_level_under_ten():
    frame = simulate_cohort().assign(site=["tiny"] * 9 + ["a"] * 291 + ["b"] * 297 + [None] * 3)
    result = run_study(frame, subgroups=["site"], centre="site")
    tiny = [
        select_rows(result.table, subgroup="site=(rare levels)"),
        select_rows(result.tables["centres"], centre="(rare levels)"),
    ]
    for rows in tiny:
        assert set(rows["reason"]) == {"small_group"}
        assert set(rows["n"]) == {9}
        assert rows[[*INTERVAL_COLUMNS, "cases"]].isna().all(axis=None)
    assert (
        get_single_row(result.tables["analyses"], subgroup="site=(rare levels)")[
            ["cases", "controls", "lost"]
        ]
        .isna()
        .all()
    )
    assert set(result.tables["centre_summary"]["centres"]) == {2}
    assert "no value of site (3)" in get_warning_text(result, "left_out")


@pytest.mark.slow
def test_explore_analyses_a_centre_as_its_own_cohort():
    frame = read_cohort("gbsg")
    centres = select_rows(run_study(frame, centre="size").tables["centres"], centre="medium").set_index(
        "measure"
    )
    alone = run_study(frame[frame["size"] == "medium"]).table.set_index("measure")
    assert list(centres.index) == ["slope", "citl", "oe_ratio", "auc"]
    pd.testing.assert_frame_equal(
        centres[INTERVAL_COLUMNS], alone.loc[centres.index, INTERVAL_COLUMNS], rtol=1e-9
    )


def test_summarise_centres_matches_metafor_on_the_log_scale():
    centres = {"measure": "oe_ratio", "estimate": [0.7, 1.2, 1.05, 0.9], "se": [0.07, 0.09, 0.2, 0.06]}
    summary = get_single_row(
        summarise_centres(build_table("centres", centres), list_measures("binary"), 0.95)
    )
    actual = summary[["estimate", "lower", "upper", "prediction_lower", "prediction_upper"]].astype(float)
    assert list(np.log(actual)) == pytest.approx(
        [-0.06257272, -0.44952556, 0.32438012, -0.85551323, 0.73036778], abs=1e-6
    )
    assert summary["tau"] == pytest.approx(0.21747869, abs=1e-6)
