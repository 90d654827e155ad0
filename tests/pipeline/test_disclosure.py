import re

import numpy as np
import pandas as pd
import pytest

from calslope.pipeline.disclosure import protect_count
from calslope.results import TABLE_COLUMNS, ColumnKind
from calslope.study import Disclosure
from tests.support.studies import (
    DIABETES,
    INTERVAL_COLUMNS,
    get_single_row,
    get_warning_text,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)


def add_small_subgroup():
    """`rare` holds 3 cases and 40 others."""
    frame = read_cohort("gbsg").assign(kind="common")
    case = (frame["status"] == 1) & (frame["years"] <= 5)
    frame.loc[[*frame.index[case][:3], *frame.index[~case][:40]], "kind"] = "rare"
    return frame


KEYS = {"subgroups": ["kind"], "centre": "kind", "characteristics": ["kind", "age"], "sensitivity": None}


@pytest.fixture(scope="module")
def protected():
    return run_study(add_small_subgroup(), disclosure={"min_count": 10, "round_to": 5}, **KEYS).tables


@pytest.mark.parametrize(
    ("count", "expected"), [(0, None), (9, None), (10, 10), (12, 10), (13, 15), (686, 685)]
)
def test_protect_count_matches_hand_calculation(count, expected):
    assert protect_count(count, Disclosure()) == expected


@pytest.mark.slow
def test_validate_suppresses_a_whole_analysis_with_few_events(protected):
    unprotected = run_study(add_small_subgroup(), **KEYS).tables
    assert (
        get_single_row(unprotected["results"], variant="primary", subgroup="kind=rare", measure="observed")[
            "cases"
        ]
        == 3
    )
    for rows in (
        select_rows(protected["results"], subgroup="kind=rare"),
        select_rows(protected["centres"], centre="rare"),
    ):
        assert len(rows) > 0
        assert rows[[*INTERVAL_COLUMNS, "cases"]].isna().all(axis=None)
    assert (
        select_rows(protected["analyses"], subgroup="kind=rare")[["cases", "controls", "lost"]]
        .isna()
        .all(axis=None)
    )
    assert protected["tests"][["statistic", "df", "p"]].isna().all(axis=None)
    assert protected["centre_summary"]["estimate"].isna().all()


def test_validate_rounds_every_count_and_estimate(protected):
    for name, kinds in TABLE_COLUMNS.items():
        for column, kind in kinds.items():
            values = protected[name][column].dropna()
            if kind is ColumnKind.COUNT:
                assert ((values >= 10) & (values % 5 == 0)).all(), (name, column)
            elif kind is ColumnKind.NUMBER and column != "estimate":
                assert all(float(f"{value:.2e}") == value for value in values), (name, column)
    slope = get_single_row(protected["results"], variant="primary", subgroup="all", measure="slope")
    assert list(slope[["estimate", "se", "n", "cases"]]) == [0.773, 0.14, 685, 285]


def test_validate_rounds_effective_n_as_a_count(protected):
    # 406 people have a known status at 5 years.
    assert (
        get_single_row(protected["results"], variant="complete_case", subgroup="all", measure="effective_n")[
            "estimate"
        ]
        == 405
    )


def test_validate_suppresses_curve_points_with_low_support(protected):
    for name, number, count in [
        ("incidence", "incidence", "events"),
        ("censoring", "uncensored", "lost"),
    ]:
        table = protected[name]
        assert table[count].isna().any()
        assert table[number].isna().equals(table[count].isna())


def test_validate_drops_tables_of_a_suppressed_primary_analysis():
    frame = simulate_cohort(200)
    frame.loc[frame.index[frame["status"] == 1][7:], "status"] = 0
    result = run_study(frame, disclosure={}, sensitivity=None)
    assert result.table[INTERVAL_COLUMNS].isna().all(axis=None)
    for name in ("curves", "recalibrated", "decisions", "shifts", "refits", "tipping", "tipping_points"):
        assert result.tables[name].empty, name
    assert "withheld" in get_warning_text(result, "not_estimable")


def test_find_warnings_rounds_counts():
    frame = read_cohort("gbsg").assign(risk_5=lambda f: f["risk_1"])
    assert re.search(r"\b56 events", get_warning_text(run_study(frame, horizons=[1]), "few_outcomes"))
    assert "about 55 events" in get_warning_text(
        run_study(frame, horizons=[1], disclosure={}), "few_outcomes"
    )


def test_validate_suppresses_a_score_point_with_few_events():
    cases, sizes = [2, 30, 60], [100, 100, 100]
    outcome = np.concatenate([["Yes"] * c + ["No"] * (n - c) for c, n in zip(cases, sizes, strict=True)])
    frame = pd.DataFrame({"diabetes": outcome, "risk": np.repeat([0.05, 0.3, 0.6], sizes)})
    assert list(run_study(frame, DIABETES).tables["curves"]["observed"]) == pytest.approx([0.02, 0.3, 0.6])
    assert list(run_study(frame, DIABETES, disclosure={}).tables["curves"]["observed"].isna()) == [
        True,
        False,
        False,
    ]


def test_protect_count_never_rounds_to_zero():
    assert protect_count(4, Disclosure(min_count=3, round_to=10)) == 10


def test_validate_suppresses_net_benefit_with_few_treated_outcomes():
    frame = read_cohort("pima")
    result = run_study(frame, DIABETES, thresholds=[0.3, 0.8], disclosure={})
    decisions, case = result.tables["decisions"], frame["diabetes"] == "Yes"
    treated = [frame["risk"] >= threshold for threshold in decisions["threshold"]]
    is_unsupported = [
        min((is_treated & case).sum(), (is_treated & ~case).sum()) < 10 for is_treated in treated
    ]
    assert list(decisions["net_benefit"].isna()) == is_unsupported
    assert (frame["risk"] >= 0.8).sum() > 10 > ((frame["risk"] >= 0.8) & ~case).sum()
    assert get_single_row(result.table, measure="net_benefit_0.8")[INTERVAL_COLUMNS].isna().all()
    assert get_single_row(result.table, measure="net_benefit_0.3")[INTERVAL_COLUMNS].notna().all()


def test_validate_counts_support_without_sampling_weights():
    outcome = np.concatenate([["Yes"] * cases + ["No"] * (100 - cases) for cases in (2, 30, 60)])
    frame = pd.DataFrame({"diabetes": outcome, "risk": np.repeat([0.05, 0.3, 0.6], 100)})
    frame["weight"] = np.where(outcome == "Yes", 10, 1)
    curve = run_study(frame, DIABETES, sampling_weight="weight", disclosure={}).tables["curves"]
    assert list(curve["observed"].isna()) == [True, False, False]


def test_validate_suppresses_weight_diagnostics_with_few_censored():
    frame, keys = simulate_cohort(drop_out=0.001), {"estimator": "complete_case"}
    lost = ((frame["status"] == 0) & (frame["years"] < 5)).sum()
    assert 0 < lost < 10
    assert get_single_row(run_study(frame, **keys).table, measure="mean_weight")["estimate"] == pytest.approx(
        1 - lost / 600
    )
    assert np.isnan(
        get_single_row(run_study(frame, disclosure={}, **keys).table, measure="mean_weight")["estimate"]
    )


def test_validate_suppresses_a_standardised_difference_with_low_support():
    # Three of the validation part have the flag; half of each part has the other.
    frame = simulate_cohort().assign(part=np.repeat(["old", "new"], 300), flag="no", half=["a", "b"] * 300)
    frame.loc[[*range(60), 400, 401, 402], "flag"] = "yes"
    keys = {"split": {"column": "part", "validation": ["new"]}, "characteristics": ["flag", "half"]}
    table = select_rows(
        run_study(frame, disclosure={}, **keys).tables["characteristics"], group="development"
    )
    assert list(select_rows(table, characteristic="flag")["difference"].isna()) == [True, True]
    assert list(select_rows(table, characteristic="half")["difference"]) == [0, 0]


@pytest.mark.slow
def test_validate_suppresses_incidence_with_few_at_risk():
    incidence = run_study(simulate_cohort(drop_out=0.9), disclosure={}).tables["incidence"]
    sparse = incidence[incidence["at_risk"].isna()]
    assert len(sparse) > 0
    assert sparse["incidence"].isna().all()


@pytest.mark.slow
def test_validate_suppresses_coefficients_fitted_on_few_events():
    frame = read_cohort("pima").assign(part="new")
    case = frame["diabetes"] == "Yes"
    frame.loc[[*frame.index[case][:6], *frame.index[~case][:60]], "part"] = "old"
    keys = {"split": {"column": "part", "validation": ["new"]}, "models": {"own": {"fit": "glucose"}}}
    assert run_study(frame, DIABETES, **keys).tables["coefficients"]["estimate"].notna().all()
    assert run_study(frame, DIABETES, disclosure={}, **keys).tables["coefficients"]["estimate"].isna().all()


def test_validate_retains_exclusion_counts_of_a_suppressed_analysis():
    frame = simulate_cohort()
    frame.loc[15:, "risk_5"] = np.nan
    analysis = get_single_row(run_study(frame, disclosure={}).tables["analyses"])
    assert analysis["no_prediction"] == 585
    assert np.isnan(analysis["cases"])
