"""One cohort, saved in every format, gives one table of results."""

from functools import cache

import pandas as pd
import pytest

from calslope.pipeline.study_runner import analyse_study
from calslope.study import Study, parse_section
from tests.support.cohorts import DATA

CODES = {"event": 1, "censored": 0, "competing": 2}
LABELS = {"event": "Event", "censored": "Censored", "competing": "Death"}
FILES = sorted(path.name for path in (DATA / "extracts").iterdir() if path.name != "cohort.csv")
STUDIES = {
    "risk column": {
        "models": {"m": {"risk": "risk_5"}},
        "subgroups": ["sex"],
        "sensitivity": {"bmi": {"censoring": {"model": "cox", "covariates": ["bmi"]}}},
    },
    "date split": {
        "models": {
            "m": {"coefficients": {"bmi / 10": 0.2, "centre == 'Zürich'": 1}, "baseline_survival": {5: 0.9}}
        },
        "split": {"column": "entry_date", "from": "2011-01-01"},
    },
    "random split": {"models": {"m": {"risk": "risk_5"}}, "split": {"fraction": 0.8}},
}


@cache
def compute_results(name, study):
    outcome = {"time": "time", "unit": "years", "status": "status"} | (LABELS if "factor" in name else CODES)
    keys = {"id": "id", "outcome": outcome, "horizons": [5], "sensitivity": {}} | STUDIES[study]
    return analyse_study(parse_section(Study, keys), DATA / "extracts" / name, {"name": name, "sha256": ""})[
        "results"
    ]


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_analyse_gives_csv_results_for_every_format(name, study):
    expected = compute_results("cohort.csv", study)
    assert expected.query("measure == 'slope' and subgroup == 'all'")["estimate"].notna().all()
    pd.testing.assert_frame_equal(compute_results(name, study), expected, rtol=1e-6, atol=1e-9)
