"""Internal validation as Snakemake jobs."""

import pandas as pd
import pytest

import calslope
from tests.support.project import COHORT, STUDY, Project

pytestmark = pytest.mark.e2e
KEYS = {"models": {"mine": {"fit": "rcs(age, 3) + log(risk_3)"}}, "internal_validation": {"replicates": 70}}


def test_run_gives_same_bytes_on_any_core_count_and_matches_validate(tmp_path):
    projects = [Project(tmp_path / name).write(COHORT, **KEYS) for name in ("one", "two")]
    for core_count, project in enumerate(projects, start=1):
        project.run("--cores", str(core_count))
        assert project.job_counts["resample"] == 2
    assert projects[0].published == projects[1].published
    expected = calslope.validate(pd.read_csv(projects[0].extract), **STUDY | KEYS).table
    assert projects[0].results["estimate"].tolist() == pytest.approx(
        expected["estimate"].tolist(), nan_ok=True
    )
