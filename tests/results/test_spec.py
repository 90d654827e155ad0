"""A table is declared once, and the declaration drives storage, pooling and disclosure control."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from calslope.pipeline.assembly import assemble_results
from calslope.results import TABLE_SPECS, ColumnKind, TableSpec, build_table, read_results, write_results
from calslope.results.spec import DifferencingRule, Pooling, PoolingRule, SuppressionRule
from calslope.study import Study, parse_section
from tests.support.studies import SMALL

FORMAT_1 = Path(__file__).parents[1] / "data/formats/1"
TRIAL = TableSpec(
    name="trial",
    key_columns="time",
    columns={"time": ColumnKind.FIXED, "people": ColumnKind.COUNT}
    | dict.fromkeys(["estimate", "se", "lower", "upper", "undeclared"], ColumnKind.NUMBER),
    pooling_rule=PoolingRule(Pooling.RUBIN),
    suppression_rule=SuppressionRule(support={"estimate se lower upper": "people"}),
    differencing_rule=DifferencingRule(series="people"),
    since_version=2,
)


@pytest.fixture(autouse=True)
def register_trial_table(monkeypatch):
    monkeypatch.setitem(TABLE_SPECS, "trial", TRIAL)


@pytest.mark.parametrize("directory", ["output", "kept/history/0001"])
def test_read_results_opens_format_1_despite_a_new_table_and_column(directory, monkeypatch):
    flow = TABLE_SPECS["flow"]
    extended = replace(flow, columns=flow.columns | {"rows": ColumnKind.COUNT}, column_versions={"rows": 2})
    monkeypatch.setitem(TABLE_SPECS, "flow", extended)
    results = read_results(FORMAT_1 / directory)
    assert results["trial"].empty and results["flow"]["rows"].isna().all()
    for path in [FORMAT_1 / directory / "results.csv", *(FORMAT_1 / directory).glob("data/*.csv")]:
        stored = (
            pd.read_csv(path, float_precision="round_trip").select_dtypes("number").dropna(axis=1, how="all")
        )
        pd.testing.assert_frame_equal(
            results[path.stem][stored.columns].astype(float),
            stored.astype(float),
            check_exact=True,
            check_index_type=False,
            check_column_type=False,
        )


def test_read_results_maps_format_1_notes_to_reason_codes(tmp_path):
    directory = (FORMAT_1 / "output").copy(tmp_path / "output")
    notes = ["no cases", "separation, in some imputed sets", "withheld: too few people lost", ""]
    pd.read_csv(directory / "results.csv")[:4].assign(note=notes).to_csv(
        directory / "results.csv", index=False
    )
    results = read_results(directory)["results"]
    assert list(results["reason"]) == ["no_events", "separation", "suppressed_censored", ""]
    assert list(results["note"]) == notes


def test_assemble_pools_thins_suppresses_and_stores_a_trial_table(tmp_path):
    rows = [
        {"set": number, "time": time, "people": people, "estimate": estimate, "se": 1, "undeclared": 7}
        for number, estimate in ((1, 1), (2, 3))
        for time, people in enumerate([6, 20, 22, 40])
    ]
    parts = {
        "trial": build_table("trial", rows),
        "facts": build_table("facts", [{"name": "imputed_sets", "value": 2}]),
    }
    write_results(assemble_results(parse_section(Study, SMALL | {"disclosure": {}}), [parts], {}), tmp_path)
    trial = read_results(tmp_path)["trial"]
    assert list(trial["time"]) == [0, 1, 3]
    assert trial.loc[0, ["estimate", "se"]].isna().all() and trial["undeclared"].isna().all()
    assert list(trial.loc[1, ["estimate", "se"]]) == [2, 2]  # the variance is 1 + (1 + 1/2) · 2


def test_assemble_suppresses_a_result_that_declares_no_support():
    keys = {"model": "base", "horizon": 5, "variant": "primary", "subgroup": "all", "analysis_support": 50}
    rows = [
        keys | {"measure": "trial", "estimate": 1},
        keys | {"measure": "auc", "estimate": 0.7, "support": 50},
    ]
    results = assemble_results(
        parse_section(Study, SMALL | {"disclosure": {}}), [{"results": build_table("results", rows)}], {}
    )
    assert list(results["results"]["estimate"].isna()) == [True, False]


def test_assemble_unnames_the_terms_of_rare_levels():
    terms = {"age": None, "site=a": 10, "site=b": 9, "site=c": 1}
    rows = [
        {"model": "base", "term": term, "estimate": 1, "level_size": size} for term, size in terms.items()
    ]
    table = assemble_results(
        parse_section(Study, SMALL), [{"coefficients": build_table("coefficients", rows)}], {}
    )["coefficients"]
    assert list(table["term"]) == ["age", "site=a", "(rare levels)"]
    assert list(table["estimate"].isna()) == [False, False, True]
