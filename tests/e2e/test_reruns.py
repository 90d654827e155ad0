"""Which jobs each kind of change reruns, and which commands change no file."""

import json
import os
import re
import shutil
import sys
from hashlib import sha256

import pytest

from calslope.workflow.session import Session
from tests.support.project import (
    COHORT,
    ENVIRONMENT,
    ROOT,
    STUDY,
    collapse_whitespace,
    invoke_cli,
    read_files,
    run_command,
)

pytestmark = pytest.mark.e2e
REPORT_JOBS = {"report": 1, "publish": 1}
VARIANT_JOBS = {"fit_censoring": 1, "weights": 1, "estimate": 1, "compare": 1}


def test_run_reruns_nothing_in_a_copy_with_other_modification_times(baseline, completed):
    for path in (completed.extract, *completed.work.glob("jobs/*/subjects.parquet")):
        path.touch()
    before = read_files(completed.directory)
    command = [sys.executable, "-X", "importtime", "-m", "calslope", "run", "study.yaml"]
    output = run_command(command, completed.directory)
    imported = {line.split("|")[-1].strip() for line in output.splitlines() if line.startswith("import time")}
    assert "yaml" in imported and not imported & {"numpy", "pandas", "snakemake"}
    assert (
        baseline.stdout[baseline.stdout.index("A small study") : baseline.stdout.index("\nReport:")] in output
    )
    assert "Nothing to be done" in completed.run_snakemake()
    assert read_files(completed.directory, [".snakemake"]).items() <= before.items()


def test_run_reruns_only_the_report_for_a_new_title(baseline, completed):
    output = completed.write(title="Another [bold]title").run()
    assert completed.job_counts == REPORT_JOBS
    assert b"Another [bold]title" in completed.published["report.html"] and "Another [bold]title" in output
    assert "No estimate changed." in output and "People in the" not in output
    assert [read_files(entry) for entry in completed.history] == [read_files(baseline.output)]


def test_run_adds_and_prunes_only_the_jobs_of_a_variant(baseline, completed):
    completed.write(sensitivity=STUDY["sensitivity"] | {"by_meno": {"censoring": {"strata": ["meno"]}}}).run()
    assert completed.job_counts == {"columns": 1} | VARIANT_JOBS | REPORT_JOBS
    assert "by_meno" in set(completed.results["variant"])

    completed.write().run_snakemake()
    assert completed.job_counts == REPORT_JOBS and completed.published == baseline.published
    for name in ("jobs", "manifests"):
        assert read_files(completed.work / name).keys() == read_files(baseline.work / name).keys()


def test_run_reruns_everything_for_an_extract_of_equal_size_and_older_date(baseline, completed):
    size = completed.extract.stat().st_size
    completed.write(
        COHORT.assign(status=["1", *COHORT["status"][1:]], years=["0.032169747", *COHORT["years"][1:]])
    )
    os.utime(completed.extract, (1e9, 1e9))
    assert completed.extract.stat().st_size == size
    completed.run_snakemake()
    assert completed.job_counts == baseline.job_counts
    assert completed.results["cases"][0] == baseline.results["cases"][0] + 1
    page = (completed.output / "changes.html").read_text("utf-8").split("</style>")[-1]
    assert "fewer than 5 people" in page and "<td>Outcome changed" not in page and "Events" not in page


def test_hash_software_covers_the_source_code(completed, tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "checkout/src")
    script = "import pathlib, calslope.workflow.session as s\n"
    script += "print(s.Session(pathlib.Path('study.yaml')).pending_jobs)"
    options = {
        "env": ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "checkout/src")},
        "cwd": completed.directory,
    }
    assert run_command([sys.executable, "-c", script], **options).strip() == "[]"
    with (tmp_path / "checkout/src/calslope/common/limits.py").open("a") as file:
        file.write("# changed\n")
    assert "stage='split'" in run_command([sys.executable, "-c", script], **options)


@pytest.mark.parametrize(
    "options",
    [
        "--dry-run",
        "--unlock",
        "--list-input-changes",
        "--executor dryrun",
        "--touch",
        "--summary",
        "--until split",
        "--omit-from report",
    ],
)
def test_run_changes_no_file_when_no_job_runs(completed, options):
    before = read_files(completed.write(title="Another title").directory, [".snakemake"])
    completed.run("--", *options.split())
    assert read_files(completed.directory, [".snakemake"]) == before


@pytest.mark.parametrize("option", ["--rulegraph", "--dry-run"])
def test_snakemake_inspection_of_an_invalid_study_changes_no_file(completed, option):
    before = read_files(completed.write(disclosur={}).directory, [".snakemake"])
    assert "did you mean `disclosure`?" in completed.run_snakemake(option, status=1)
    assert read_files(completed.directory, [".snakemake"]) == before


def test_snakefile_derives_the_stage_graph_and_a_dry_run_leaves_no_directory(new_project):
    bootstrap = {"uncertainty": {"method": "bootstrap", "replicates": 300}, "censoring": {"strata": ["meno"]}}
    output = new_project.write(sensitivity={"other": bootstrap}).run("--", "--dry-run")
    assert sorted(path.name for path in new_project.directory.iterdir()) == ["cohort.csv", "study.yaml"]

    plan, producers, inputs = Session(new_project.study).plan, {}, {}
    for rule, body in re.findall(r"^(?:local)?rule (?!all)(\w+):\n((?: .*\n)+)", output, re.MULTILINE):
        fields = {name: value.split(", ") for name, value in re.findall(r" +(\w+): (.*)", body)}
        key = plan.find_job(dict(item.split("=") for item in fields["wildcards"]), rule).key
        producers |= dict.fromkeys(fields["output"], key)
        inputs[key] = fields.get("input", [])
    actual = {key: sorted(producers[path] for path in paths) for key, paths in inputs.items()}
    expected = {
        k: sorted(s for sources in job.inputs.values() for s, _ in sources) for k, job in plan.jobs.items()
    }
    assert actual == expected and len({job.stage for job in plan.jobs.values()}) == 11


def test_forcerun_reaches_the_report(baseline, completed):
    assert "Nothing has changed" in completed.run("--", "--forcerun", "estimate")
    assert completed.job_counts == {"estimate": 2, "compare": 2} | REPORT_JOBS
    completed.write(title="Edited").run_snakemake("--forcerun", "weights")
    assert completed.job_counts == {"weights": 2, "estimate": 2, "compare": 2} | REPORT_JOBS
    assert b"Edited" in completed.published["report.html"]


def test_run_republishes_edited_output_and_keeps_other_files(baseline, completed):
    (completed.output / "results.csv").write_text("edited")
    (completed.output / "notes.txt").write_text("mine")
    completed.run()
    assert completed.job_counts == {"publish": 1}
    assert completed.published == baseline.published | {"notes.txt": b"mine"}
    assert (completed.history[0] / "results.csv").read_text() == "edited"


def test_run_recomputes_jobs_with_a_missing_truncated_or_altered_file(baseline, completed):
    next(completed.work.glob("jobs/*/explorations/*/refits.parquet")).unlink()
    next(completed.work.glob("jobs/*/description.tables/flow.parquet")).write_bytes(b"")
    weights = next(completed.work.glob("jobs/*/censoring/*/weights.arrays/*/686.parquet"))
    weights.write_bytes(weights.read_bytes()[:200] + b"\x3f" * 80 + weights.read_bytes()[280:])
    completed.write(title="Another title").run()
    assert {"explore": 1, "describe": 1, "weights": 1, "estimate": 1}.items() <= completed.job_counts.items()
    assert "split" not in completed.job_counts
    for name in ("results.csv", "data/refits.csv", "data/flow.csv"):
        assert completed.published[name] == baseline.published[name]


def test_run_succeeds_when_every_file_in_the_work_directory_is_corrupt(completed):
    completed.write(COHORT[:650]).run()
    for path in completed.work.rglob("*"):
        if path.is_file() and "0001" not in path.parts:
            path.write_bytes(b"\xff" if path.suffix == ".log" else b"")
    output = completed.write(COHORT[:600]).run()
    assert "no usable snapshot" in output and completed.results["n"][0] == 600
    assert len(completed.history) == 2


def test_run_archives_the_results_in_a_previous_output_directory(baseline, completed):
    output = completed.write(output="release", disclosure={}).run()
    assert "results in reports/study were moved to work/study/history/0001" in output
    assert not read_files(completed.output) and (completed.directory / "release/report.html").exists()
    assert read_files(completed.history[0]) == read_files(baseline.output)


def test_forceall_replaces_results_with_other_bytes(baseline, completed):
    table, provenance = completed.output / "results.csv", completed.output / "provenance.json"
    original = table.read_bytes()
    slope = repr(float(baseline.results.query("measure == 'slope'")["estimate"].iloc[0]))
    altered = original.replace(slope.encode(), b"1.01")
    table.write_bytes(altered)
    provenance.write_text(
        provenance.read_text().replace(sha256(original).hexdigest(), sha256(altered).hexdigest())
    )
    assert "-- --forceall` replaces them" in invoke_cli("verify", completed.study, status=1)
    output = completed.run("--", "--forceall")
    assert "1.010 (" in output and "Nothing has changed" not in output
    assert completed.published == baseline.published
    assert (completed.history[0] / "results.csv").read_bytes() == altered


def test_run_applies_config_overrides_and_names_the_history_entry(completed):
    output = completed.run("--", "--config", "title=From the command line")
    assert json.loads(completed.published["data/about.json"])["study"]["title"] == "From the command line"
    assert "title A small study From the command line" in collapse_whitespace(output)
    assert "The old results are history/0001" in (completed.output / "changes.html").read_text("utf-8")
    assert "Nothing to be done" in completed.run_snakemake("--config", "title=From the command line")


def test_run_leaves_no_unprotected_file_when_disclosure_is_enabled(completed, new_project):
    (completed.output / "report.html").write_text("Unprotected, with my comments")
    assert "Your edited file is kept" in invoke_cli("report", completed.output)
    (completed.output / "copy.html").write_text("mine")

    output = completed.write(COHORT[:680], disclosure={"round_to": 100}).run()
    new_project.write(COHORT[:680], disclosure={"round_to": 100}).run()
    assert completed.published == new_project.published | {"copy.html": b"mine"}
    assert "which are yours: copy.html" in output
    page = (completed.output / "changes.html").read_text("utf-8").split("</style>")[-1]
    for text in (page, output.split("People in the")[1]):
        assert "under 10" in text and "are not compared" in text
        assert not [count for count in (" 686", ">686", " 680", ">680") if count in text]
