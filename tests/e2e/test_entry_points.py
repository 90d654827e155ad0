"""The command, plain Snakemake, a cluster, the wheel and `validate` give the same results."""

import getpass
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import calslope
from calslope.results import read_results
from tests.support.project import (
    CALSLOPE,
    COHORT,
    ENVIRONMENT,
    ROOT,
    STUDY,
    Project,
    collapse_whitespace,
    read_files,
    run_command,
)

pytestmark = pytest.mark.e2e
CLUSTER = ("--executor", "cluster-generic", "--cluster-generic-submit-cmd", "bash", "--jobs", "4")
FAST_POLLING = ("--seconds-between-status-checks", "1")


def test_run_prints_the_slope_and_the_report_path(baseline):
    slope = baseline.results.query("variant == 'primary' and measure == 'slope'").iloc[0]
    reference = pd.read_csv(ROOT / "tests/data/values.csv").query(
        "study == 'gbsg' and model == 'base' and horizon == 3 and variant == 'primary' and measure == 'slope'"
    )
    assert slope.estimate == pytest.approx(reference["estimate"].item(), abs=1e-6)
    assert f"{slope.estimate:.2f} ({slope.lower:.2f} to {slope.upper:.2f})" in baseline.stdout
    assert baseline.stdout.endswith("Report: reports/study/report.html\n")
    assert "jobid" not in baseline.stdout and "jobid" in (baseline.work / "logs/snakemake.log").read_text()


def test_snakemake_gives_the_same_bytes_without_merging_the_example(baseline, new_project):
    assert "Report: reports/study/report.html" in new_project.run_snakemake()
    assert new_project.published == baseline.published
    assert not any(b"pgr" in text or b"GBSG" in text for text in read_files(new_project.output).values())
    assert "Nothing to be done" in new_project.run_snakemake()


GBSG, PIMA = (pd.read_csv(ROOT / name) for name in ("config/gbsg.csv", "tests/data/pima.csv"))
NO_HORIZON_KEYS = {"id": None, "horizons": [], "sensitivity": {}}
STUDIES = {
    "survival": (
        GBSG.assign(size=GBSG["size"].mask(GBSG.index < 9), site=GBSG.index % 3, family=GBSG.index // 2),
        {
            "models": {"supplied": {"risk": "risk_3"}, "fitted": {"fit": "grade3 + log(nodes + 1)"}},
            "split": {"fraction": 0.7},
            "sensitivity": {"by_size": {"censoring": {"model": "cox", "covariates": ["size", "age"]}}},
            **{
                "subgroups": ["size"],
                "characteristics": ["age", "size"],
                "centre": "site",
                "cluster": "family",
            },
        },
    ),
    "imputed binary": (
        pd.concat([PIMA.assign(m=m, risk=PIMA["risk"] ** (1 + m / 10)) for m in (1, 2)]),
        NO_HORIZON_KEYS
        | {
            "outcome": {"type": "binary", "status": "diabetes", "event": "Yes"},
            "models": {"m": {"risk": "risk"}},
            "imputation": "m",
        },
    ),
    "continuous": (
        PIMA,
        NO_HORIZON_KEYS
        | {
            "outcome": {"type": "continuous", "value": "glucose"},
            "models": {"m": {"prediction": "predicted_glucose"}},
        },
    ),
}


@pytest.mark.parametrize("outcome_type", STUDIES)
def test_validate_gives_the_same_tables(tmp_path, outcome_type):
    frame, keys = STUDIES[outcome_type]
    project = Project(tmp_path).write(frame, **keys)
    project.run("--cores", "4")
    stored = read_results(project.output)
    in_memory = calslope.validate(frame, **STUDY | keys).results
    assert stored["results"]["estimate"].notna().sum() > 5
    for name, table in stored.tables.items():
        pd.testing.assert_frame_equal(
            table, in_memory[name].reset_index(drop=True), check_exact=True, obj=name
        )


def test_run_on_a_cluster_gives_the_same_bytes_with_special_characters_in_paths(tmp_path):
    keys = {
        "data": "é {x}/my {data}.csv",
        "title": "$(touch made) `touch made`",
        "uncertainty": {"method": "bootstrap", "replicates": 260},
        "censoring": {"model": "cox", "covariates": ["age"]},
        "sensitivity": {},
        "output": "out {0} ü",
        "work": "wörk {key} & more",
    }
    projects = Project(tmp_path / "local"), Project(tmp_path / "Zürich {a} 研究")
    for project in projects:
        project.study, project.extract = (
            project.directory / "my {é} study.yaml",
            project.directory / keys["data"],
        )
        project.output, project.work = project.directory / keys["output"], project.directory / keys["work"]
        project.extract.parent.mkdir(parents=True)
        project.write(COHORT, **keys)
    projects[0].run()
    output = projects[1].run("--", *CLUSTER, *FAST_POLLING)
    assert projects[1].published == projects[0].published
    assert projects[1].job_counts["bootstrap"] == 2
    assert "Provided remote nodes: 4" in output
    assert not list(tmp_path.rglob("made"))


def test_snakemake_reports_an_input_error_from_a_cluster_job(new_project):
    new_project.write(COHORT.assign(status=COHORT["status"].replace("0", "7")))
    assert "Error: outcome.status" in new_project.run_snakemake(*CLUSTER, *FAST_POLLING, status=1)


def test_run_on_a_cluster_rejects_shell_characters_in_the_work_directory(new_project):
    new_project.write(work="$(touch made)")
    assert "shell would interpret" in new_project.run("--", *CLUSTER, status=1)
    assert "shell would interpret" in new_project.run_snakemake(*CLUSTER, status=1)
    assert not list(new_project.directory.rglob("made"))


def test_demo_runs_from_the_wheel(tmp_path):
    run_command([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "home").mkdir()
    options = {"cwd": tmp_path / "home", "env": ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "site")}}
    assert "Report: demo/reports/gbsg/report.html" in run_command([*CALSLOPE, "demo", "demo"], **options)
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["demo"]
    log = (tmp_path / "home/demo/work/gbsg/logs/snakemake.log").read_text()
    assert str(tmp_path / "site/calslope/bundle/Snakefile") in log

    # `report` reproduces the exports from the released tables alone.
    output, released = tmp_path / "home/demo/reports/gbsg", tmp_path / "released"
    shutil.copytree(output / "data", released / "data")
    shutil.copy(output / "results.csv", released)
    run_command([*CALSLOPE, "report", released], **options)
    assert read_files(released) == read_files(output, exclude=["provenance.json"])
    assert "report.docx" in read_files(released)


def test_provenance_names_the_extract_and_every_file(baseline):
    provenance = json.loads((baseline.output / "provenance.json").read_text())
    sha256 = hashlib.sha256(baseline.extract.read_bytes()).hexdigest()
    assert provenance["extract"] == {"name": "cohort.csv", "sha256": sha256}
    assert provenance["study"]["at_horizon"] == "event_free"
    assert provenance["versions"]["pandas"] == pd.__version__
    assert provenance["files"] == {
        n: hashlib.sha256(text).hexdigest() for n, text in baseline.published.items()
    }
    assert sha256.encode() in baseline.published["report.html"]
    day = provenance["run"]["time"][:10].encode()
    assert not any(day in text for text in baseline.published.values())


def test_output_contains_no_subject_value_and_no_path(baseline):
    private = [
        str(baseline.directory),
        f"/{getpass.getuser()}/",
        *COHORT["years"][COHORT["years"].str.len() > 9][:50],
    ]
    for name, text in read_files(baseline.output).items():
        assert not [value for value in private if value.encode() in text], name


def test_work_directory_is_private_and_ignored_by_git(completed):
    completed.work.chmod(0o755)
    completed.run()
    assert stat.S_IMODE(completed.work.stat().st_mode) == 0o700
    subprocess.run(["git", "init", "-q"], cwd=completed.directory, check=True)
    untracked = run_command(["git", "status", "--porcelain", "-uall"], completed.directory)
    assert "reports/study/report.html" in untracked and "work/" not in untracked


def test_reruns_page_shows_the_actual_output(tmp_path):
    page = (ROOT / "docs/reruns.md").read_text("utf-8")
    shutil.copy(ROOT / "config/gbsg.csv", tmp_path)
    (tmp_path / "study.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    environment = ENVIRONMENT | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.S)).split("$ ")[1:]
    assert len(sessions) == 8
    for command, *expected_lines in map(str.splitlines, sessions):
        status = int("not reproduced" in "".join(expected_lines))
        output = collapse_whitespace(run_command(command, tmp_path, status, shell=True, env=environment))
        patterns = [re.escape(collapse_whitespace(line)).replace("…", ".*?") for line in expected_lines]
        assert [pattern for pattern in patterns if not re.search(pattern, output)] == [], output
