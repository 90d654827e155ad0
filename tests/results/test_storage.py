import json

import pandas as pd
import pytest

from calslope import InputError
from calslope.results import read_results, write_csv, write_results
from tests.support.studies import read_cohort, run_study

NAMES = ["=1+1", "'quoted", "NA", "-", "Zürich 研究", 'a "b", c']


@pytest.fixture(scope="module")
def results():
    models = {name: {"risk": "risk_5"} for name in NAMES[:2]}
    return run_study(
        read_cohort("gbsg"), models=models, sensitivity={name: {} for name in NAMES[2:]}, subgroups=["meno"]
    ).results


@pytest.mark.slow
def test_read_results_round_trips_exactly(results, tmp_path):
    write_results(results, tmp_path)
    again = read_results(tmp_path)
    assert again.metadata == results.metadata
    for name, table in results.tables.items():
        pd.testing.assert_frame_equal(again[name], table, check_exact=True, obj=name)


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    write_csv(
        pd.DataFrame({"@name": ["=1+1", "-x", "plain"], "value": [-1.5, 5.0, None]}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text() == "'@name,value\n'=1+1,-1.5\n'-x,5\nplain,\n"


def test_read_results_rejects_a_later_format(results, tmp_path):
    write_results(results, tmp_path)
    (tmp_path / "data/about.json").write_text(json.dumps(results.metadata | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade calslope"):
        read_results(tmp_path)


def test_read_results_names_missing_and_changed_tables(results, tmp_path):
    write_results(results, tmp_path)
    (tmp_path / "results.csv").write_text("model;horizon\n")
    with pytest.raises(InputError, match="were changed"):
        read_results(tmp_path)
    (tmp_path / "results.csv").unlink()
    with pytest.raises(InputError, match=r"results\.csv cannot be read"):
        read_results(tmp_path)
