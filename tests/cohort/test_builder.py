import numpy as np
import pandas as pd
import pytest

from calslope import InputError
from calslope.cohort import format_descriptive_column, read_censoring_columns
from calslope.cohort.study_extract import StudyExtract
from calslope.readers import read_frame
from calslope.study import Censoring
from tests.support.cohorts import (
    DATA,
    OUTCOME,
    build_test_cohort,
    get_error_message,
    make_four_rows,
    simulate_cohort,
)


def test_build_cohort_reports_all_errors():
    frame = make_four_rows(
        id=[1, 1, 2, 3], time=[-1, 2, 3, 4], status=[1, 0, 7, 0], risk=[40, 30, 20, 10], w=[1, -1, 1, 1]
    )
    models = {"m": {"risk": "risk"}, "f": {"fit": "nodes + open(time)"}}
    split = {"column": "site", "validation": "B"}
    lines = get_error_message(
        frame, id="id", sampling_weight="w", models=models, split=split, subgroups="sex"
    ).splitlines()
    assert [line.split(":")[0] for line in lines] == [
        *("id", "sampling_weight", "outcome.time", "outcome.status", "split"),
        *("models.m", "models.f.fit", "models.f.fit", "subgroups"),
    ]


def test_build_cohort_round_trips_through_parquet(tmp_path):
    cohort = build_test_cohort(
        DATA / "extracts/cohort.dta",
        id="id",
        outcome=OUTCOME | {"competing": 2},
        models={"m": {"risk": "risk_5"}},
        split={"column": "entry_date", "from": "2012-01-01"},
        cluster="id",
        centre="centre",
        characteristics=["sex", "bmi", "entry_date", "status"],
    )
    for frame in (cohort.validation_set, cohort.other_rows):
        frame.to_parquet(tmp_path / "part.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "part.parquet"), frame)
    assert cohort.validation_set[format_descriptive_column("status")].cat.categories.tolist() == [
        "Censored",
        "Event",
        "Death",
    ]
    assert cohort.validation_set[format_descriptive_column("entry_date")][0] == pytest.approx(
        2013 + 49 / 365, abs=0.003
    )


def test_read_descriptive_columns_categorizes_few_numbers():
    people = build_test_cohort(
        simulate_cohort(30).assign(grade=[1, 2, 10] * 10), characteristics=["grade", "x"]
    ).validation_set
    assert people[format_descriptive_column("grade")].cat.categories.tolist() == ["1", "2", "10"]
    assert people[format_descriptive_column("x")].dtype == float
    assert (
        build_test_cohort(make_four_rows(age=[41, 52, 63, 74]), characteristics="age")
        .validation_set[format_descriptive_column("age")]
        .dtype
        == float
    )


def test_read_descriptive_columns_omits_development_centres():
    cohort = build_test_cohort(
        simulate_cohort(), centre="part", split={"column": "part", "validation": "new"}
    )
    assert cohort.validation_set[format_descriptive_column("part")].cat.categories.tolist() == ["new"]


@pytest.mark.parametrize("key", ["subgroups", "centre"])
def test_read_descriptive_columns_limits_levels(key):
    assert "the limit" in get_error_message(simulate_cohort(1001), **{key: "x"})


def test_read_descriptive_columns_rejects_identifying_column():
    frame = simulate_cohort(30).assign(name=[f"Patient {chr(65 + i % 26)}{i}" for i in range(30)])
    assert "identifies people" in get_error_message(frame, characteristics="name")


def test_read_clusters_ignores_row_order():
    frame = simulate_cohort(20).assign(family=list("abcde") * 4)
    forward, backward = (
        build_test_cohort(rows, cluster="family").validation_set["cluster"] for rows in (frame, frame[::-1])
    )
    assert forward.tolist() == backward.tolist()[::-1]
    assert sorted(set(forward)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("key", ["id", "cluster"])
def test_build_cohort_rejects_missing_id_or_cluster(key):
    assert "no value in 1 row" in get_error_message(
        make_four_rows(subject=["a", "b", None, "c"]), **{key: "subject"}
    )


def test_read_ids_keeps_leading_zeros():
    assert (
        build_test_cohort(make_four_rows(id=["7", "07", "007", "70"]), id="id")
        .validation_set["person"]
        .is_unique
    )


def read_test_columns(frame, rows, **keys):
    return read_censoring_columns(
        StudyExtract(read_frame(frame, list(frame)), {}, []), Censoring(**keys), np.array(rows)
    )


def test_censoring_columns_crosses_strata():
    frame = pd.DataFrame({"a": ["x", "y", "x", None, "x", "z"], "b": [2, 1, 1, 1, 2, 1]})
    assert read_test_columns(frame, range(5), strata=["a", "b"]).to_dict("list") == {
        "group": [1, 2, 0, -1, 1]
    }


def test_censoring_columns_expands_text_covariates():
    frame = pd.DataFrame({"a": ["a", "b", "c", None, "d"], "age": [50, 60, np.nan, 70, 80]})
    expected = [[0, 0, 60], [1, 0, np.nan], [np.nan, np.nan, 70], [0, 1, 80]]
    np.testing.assert_array_equal(
        read_test_columns(frame, [1, 2, 3, 4], model="cox", covariates=["a", "age"]), expected
    )


@pytest.mark.parametrize(
    "keys", [{"strata": ["id"]}, {"strata": ["a", "b"]}, {"model": "cox", "covariates": ["name"]}]
)
def test_censoring_columns_enforces_limits(keys):
    ids = np.arange(2000)
    frame = pd.DataFrame({"id": ids, "a": ids % 50, "b": ids // 50, "name": [f"p{i}" for i in ids]})
    with pytest.raises(InputError, match="the limit"):
        read_test_columns(frame, ids, **keys)


def test_build_cohort_reads_mixed_type_levels_as_categories():
    frame = simulate_cohort().assign(stage=["0", "1", "2", "0", "3+"] * 80)
    keys = {"models": {"m": {"fit": "x + stage"}}, "split": {"column": "part", "validation": "new"}}
    cohort = build_test_cohort(frame, characteristics="stage", **keys)
    assert cohort.validation_set[format_descriptive_column("stage")].cat.categories.tolist() == [
        "0",
        "1",
        "2",
        "3+",
    ]
    assert "stage == '3+'" in cohort.tables["coefficients"]["term"].tolist()
    assert read_test_columns(frame, range(400), model="cox", covariates=["stage"]).sum().tolist() == [
        80,
        80,
        80,
    ]


def test_build_cohort_rejects_text_in_a_measurement():
    frame = simulate_cohort().assign(age=["UNK", *map(str, range(399))])
    assert "data.missing_values" in get_error_message(frame, characteristics="age")
