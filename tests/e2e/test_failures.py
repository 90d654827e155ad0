"""Invalid input, signals, a full disk and concurrent runs never leave a wrong report or lose an old one."""

import os
import random
import resource
import shutil
import signal
import time

import pytest

from tests.support.project import COHORT, Project, read_files

pytestmark = pytest.mark.e2e
# Fractions of the run time. CALSLOPE_KILLS=20 runs them all.
KILL_TIMES = [(i + random.Random(i).random()) / 20 for i in (17, 9, 19, *range(9), *range(10, 17), 18)]
KILL_COUNT = int(os.environ.get("CALSLOPE_KILLS", "3"))
REFRESHED_COHORT = COHORT[:650]
INTERRUPTED = "Interrupted. The same command resumes the run.\n"


@pytest.fixture(scope="module")
def refreshed(baseline, tmp_path_factory):
    """An uninterrupted run of `baseline` on REFRESHED_COHORT."""
    project = Project(shutil.copytree(baseline.directory, tmp_path_factory.mktemp("refreshed") / "copy"))
    start_time = time.monotonic()
    project.write(REFRESHED_COHORT).run()
    project.seconds = time.monotonic() - start_time
    return project


def assert_recovers(project, baseline, refreshed):
    if (project.output / "report.html").exists():
        visible = {name: content for name, content in project.published.items() if not name.startswith(".")}
        assert visible in (baseline.published, refreshed.published)
    project.run()
    assert read_files(project.output, ["provenance.json"]) == read_files(
        refreshed.output, ["provenance.json"]
    )
    assert [read_files(entry) for entry in project.history] == [read_files(baseline.output)]


@pytest.mark.parametrize("fraction", KILL_TIMES[:KILL_COUNT], ids="{:.2f}".format)
def test_run_recovers_after_it_is_killed(baseline, refreshed, completed, fraction):
    with completed.write(REFRESHED_COHORT).start() as process:
        time.sleep(fraction * refreshed.seconds)
        process.kill()
    assert_recovers(completed, baseline, refreshed)


def test_run_rejects_a_concurrent_run_and_stops_on_sigint(baseline, refreshed, completed):
    with completed.write(REFRESHED_COHORT).start_and_wait_for_split() as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert "Another run of calslope is using" in completed.run(status=1)
            assert "Another run of calslope is using" in completed.run_snakemake(status=1)
        finally:
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGCONT)
        assert process.stdout.read().endswith(INTERRUPTED)
    assert process.returncode == 130
    assert_recovers(completed, baseline, refreshed)
    assert "split" not in completed.job_counts


@pytest.mark.parametrize("options", [[], ["--", "--keep-going"]])
def test_run_exits_with_143_on_sigterm(new_project, options):
    with new_project.start_and_wait_for_split(*options) as process:
        process.send_signal(signal.SIGTERM)
        assert INTERRUPTED in process.stdout.read()
    assert process.returncode == 143 and not new_project.published


def test_run_publishes_nothing_if_the_extract_changes_meanwhile(baseline, refreshed, completed):
    with completed.write(COHORT[:600]).start_and_wait_for_split() as process:
        REFRESHED_COHORT.to_csv(completed.extract, index=False)
        assert "The extract changed during the run" in process.stdout.read()
    assert process.returncode == 1 and not completed.published
    assert_recovers(completed, baseline, refreshed)


def test_run_reports_a_full_disk_and_loses_nothing(baseline, refreshed, completed):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "The disk is full" in completed.write(REFRESHED_COHORT).run(status=1, preexec_fn=limit_file_size)
    assert_recovers(completed, baseline, refreshed)


@pytest.mark.parametrize("run", [Project.run, Project.run_snakemake])
def test_run_archives_the_report_when_the_extract_is_invalid(baseline, completed, run):
    output = run(completed.write(COHORT.assign(risk_3=["0", *COHORT["risk_3"][1:]])), status=1)
    assert output.count("boundary: exclude") == 1 and "moved to work/study/history/0001" in output
    assert not read_files(completed.output)
    assert [read_files(entry) for entry in completed.history] == [read_files(baseline.output)]


@pytest.mark.parametrize("run", [Project.run, Project.run_snakemake])
def test_run_archives_the_report_of_an_invalid_study_until_it_is_fixed(baseline, completed, run):
    assert "did you mean `disclosure`?" in run(completed.write(disclosur={}), status=1)
    assert not read_files(completed.output)
    completed.write().run()
    assert completed.job_counts == {"publish": 1}
    assert read_files(completed.output, ["provenance.json"]) == baseline.published


def test_run_writes_the_report_and_fails_when_no_slope_is_estimable(new_project):
    new_project.write(COHORT.assign(risk_3="0.3"), sensitivity={})
    for run in (new_project.run, new_project.run_snakemake, new_project.run):
        output = run(status=1)
        assert "No primary slope could be estimated" in output and "mine at 3: " in output
        assert "report.html" in new_project.published


def test_run_rejects_the_directories_of_another_study_until_adopted(baseline, completed):
    other = Project(completed.directory)
    other.study = other.directory / "other.yaml"
    assert "output: " in other.write(output="reports/study").run(status=1)
    assert "belongs to another study" in other.write(work="work/study").run(status=1)
    assert "unknown key" in other.write(output="reports/study", nonsense=1).run(status=1)
    assert read_files(completed.output) == read_files(baseline.output)

    other.write(output="reports/study", work="work/study").run("--adopt")
    assert other.job_counts == {"publish": 1} and other.published == baseline.published
    assert "belongs to another study" in completed.run(status=1)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--no-such-option"], 2, "--no-such-option"),
        (["--config", "work=other"], 1, "Set `work` in the study"),
    ],
)
def test_run_rejects_invalid_snakemake_options_and_writes_nothing(new_project, options, status, message):
    assert message in new_project.run("--", *options, status=status)
    assert sorted(path.name for path in new_project.directory.iterdir()) == ["cohort.csv", "study.yaml"]
