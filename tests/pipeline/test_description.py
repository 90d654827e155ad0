import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter

from calslope.pipeline.grids import build_round_grid
from calslope.results import TABLE_COLUMNS, ColumnKind
from tests.support.studies import (
    GLUCOSE,
    SMALL,
    YEARS,
    get_single_row,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)


def test_describe_outcomes_matches_lifelines():
    frame = simulate_cohort(drop_out=0.2)
    frame.loc[(frame["status"] == 1) & (frame.index % 4 == 0), "status"] = 2
    tables = run_study(frame, outcome=YEARS | {"competing": 2}).tables
    for status, column in [(1, "incidence"), (2, "competing_incidence")]:
        curve = AalenJohansenFitter(calculate_variance=False).fit(frame["years"], frame["status"], status)
        expected = curve.cumulative_density_.iloc[:, 0].asof(tables["incidence"]["time"].to_numpy())
        np.testing.assert_allclose(tables["incidence"][column], expected, atol=1e-12)
    median = KaplanMeierFitter().fit(frame["years"], frame["status"] == 0).median_survival_time_
    assert get_single_row(tables["groups"], group="validation")["follow_up"] == pytest.approx(
        median, abs=0.005
    )


def test_describe_compares_censored_and_excluded_subjects():
    frame = read_cohort("gbsg")
    frame.loc[:29, "status"] = np.nan
    table = run_study(frame, characteristics=["age", "size"]).tables["characteristics"]
    retained = frame[30:]
    lost = (retained["status"] == 0) & (retained["years"] < 5)
    for group, values, reference in [
        ("lost", retained[lost], retained[~lost]),
        ("left_out", frame[:30], retained),
    ]:
        row = get_single_row(table, group=group, characteristic="age")
        difference = (values["age"].mean() - reference["age"].mean()) / np.sqrt(
            (values["age"].var() + reference["age"].var()) / 2
        )
        assert list(row[["people", "median", "difference"]]) == pytest.approx(
            [len(values), values["age"].median(), difference]
        )
        assert (
            get_single_row(table, group=group, level="large")["people"] == (values["size"] == "large").sum()
        )


def test_describe_omits_a_single_excluded_subject():
    frame = read_cohort("gbsg")
    frame.loc[0, "status"] = np.nan
    tables = run_study(frame, characteristics=["age", "size"]).tables
    assert select_rows(tables["characteristics"], group="left_out").empty
    assert get_single_row(tables["groups"], group="left_out").drop(["group", "people"]).isna().all()


@pytest.mark.parametrize("continuous", [False, True])
def test_validate_publishes_no_individual_time_or_prediction(continuous):
    frame = simulate_cohort().assign(glucose=lambda f: f["years"], predicted_glucose=lambda f: f["risk_5"])
    tables = run_study(frame, GLUCOSE if continuous else SMALL, characteristics=["years"]).tables
    values = frame[["years", "risk_5"]].to_numpy().ravel()
    for name, kinds in TABLE_COLUMNS.items():
        numbers = tables[name][[column for column, kind in kinds.items() if kind is not ColumnKind.TEXT]]
        assert not np.isin(numbers.to_numpy(float), values).any(), name
    assert tables["histograms"]["people"].sum() == len(frame)


@pytest.mark.parametrize(
    ("ends", "grid"),
    [
        ((0, 5, 5), [0, 1, 2, 3, 4, 5]),
        ((0.13, 0.58, 5), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        ((-3, 1, 2), [-4, -2, 0, 2]),
    ],
)
def test_round_grid_covers_the_range(ends, grid):
    assert list(build_round_grid(*ends)) == grid


@pytest.mark.parametrize("at_horizon", ["unknown", None])
def test_validate_counts_the_censored_alike_in_all_tables(at_horizon):
    frame = simulate_cohort(drop_out=0.1)
    frame.loc[frame.index[frame["years"] > 5][:40], ["years", "status"]] = 5, 0
    expected = ((frame["status"] == 0) & (frame["years"] < 5)).sum() + (40 if at_horizon else 0)
    tables = run_study(frame, characteristics=["risk_5"], at_horizon=at_horizon).tables
    assert get_single_row(tables["analyses"])["lost"] == expected
    assert get_single_row(tables["groups"], group="lost")["people"] == expected
    assert get_single_row(tables["characteristics"], group="lost")["people"] == expected
    assert select_rows(tables["censoring"], time=5)["lost"].sum() == expected
