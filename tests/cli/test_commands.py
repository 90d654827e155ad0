"""The commands that run no job."""

import json
import os
import sys

import pytest

from calslope.cli import main
from calslope.cli.scaffold import write_demo
from calslope.common.errors import InputError
from calslope.common.terminal import OutputBlock, describe_error, print_blocks
from calslope.storage.paths import read_keys, resolve_paths
from tests.support.project import (
    COHORT,
    ROOT,
    STUDY,
    Project,
    collapse_whitespace,
    invoke_cli,
    read_files,
    run_command,
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project").write(COHORT)


@pytest.mark.e2e
def test_help_imports_no_large_library(tmp_path):
    output = run_command([sys.executable, "-X", "importtime", "-m", "calslope", "--help"], tmp_path)
    imported = {line.split("|")[-1].strip() for line in output.splitlines()}
    assert "click" in imported and not imported & {"numpy", "pandas", "pydantic", "snakemake", "rich"}


def test_commands_page_lists_every_command_and_option():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, command in main.commands.items():
        assert f"calslope {name}" in page
        assert all(parameter.opts[0] in page for parameter in command.params if parameter.opts[0][0] == "-")


def test_check_shows_the_counts_at_each_horizon_and_writes_nothing(project):
    years, is_event = COHORT["years"].astype(float), COHORT["status"] == "1"
    case_count, censored_count = (is_event & (years <= 3)).sum(), (~is_event & (years < 3)).sum()
    output = collapse_whitespace(invoke_cli("check", project.study))
    assert f"mine 3 686 0 {case_count} {686 - case_count - censored_count} {censored_count}" in output
    assert sorted(path.name for path in project.directory.iterdir()) == ["cohort.csv", "study.yaml"]


def test_check_lists_every_error_at_once(project):
    project.write(
        COHORT.assign(years="-1", risk_3="50"), work=".", output="../out", censoring={"strata": ["sex"]}
    )
    output = invoke_cli("check", project.study, status=1)
    assert all(expected in output for expected in ("negative", "percent", "sex", "calslope did not write"))


RISK = COHORT["risk_3"].astype(float)


@pytest.mark.parametrize(
    ("cohort", "keys", "status", "expected"),
    [
        (COHORT.assign(risk_3=1 - RISK), {}, 0, "Higher predictions go with fewer events"),
        (COHORT.assign(risk_3=RISK / 10), {}, 0, "times the expected"),
        (COHORT.assign(risk_3=RISK.mask(RISK.index < 30)), {}, 0, "no prediction"),
        (
            COHORT.assign(risk_30=RISK),
            {"horizons": [3, 30], "models": {"mine": {"risk": "risk_{horizon}"}}},
            0,
            "Not estimable - mine at 30",
        ),
        (COHORT.assign(risk_3="0.3"), {}, 1, "No primary slope could be estimated"),
        (COHORT.assign(risk_3=RISK.mask(RISK.index < 1, 0)), {}, 1, "boundary: exclude"),
    ],
    ids=["survival_as_risk", "scale", "exclusion", "horizon", "no_slope", "boundary"],
)
def test_check_reports_what_run_would(project, cohort, keys, status, expected):
    assert expected in collapse_whitespace(
        invoke_cli("check", project.write(cohort, **keys).study, status=status)
    )


@pytest.mark.slow
def test_check_finds_an_error_in_a_template(project):
    (project.directory / "templates").mkdir()
    (project.directory / "templates/report.html").write_text("{% if %}")
    assert "report.html" in invoke_cli(
        "check", project.write(report={"templates": "templates"}).study, status=1
    )


@pytest.mark.parametrize("command", ["check", "run"])
def test_check_and_run_reject_a_read_only_output_directory(project, monkeypatch, command):
    project.output.mkdir(parents=True)
    monkeypatch.setattr(os, "access", lambda path, mode: path != project.output)  # chmod does not bind root
    monkeypatch.setattr("calslope.workflow.launcher.configure_process", lambda: None)
    assert f"output: {project.output} is not a writable" in invoke_cli(command, project.study, status=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"work": "mine"}, "contains files that calslope did not write"),
        ({"output": "mine"}, "results.csv exists and is not listed"),
        ({"output": "mine/results.csv"}, "is a file"),
        ({"output": "out", "work": "out/work"}, "contains the other"),
        ({"data": "missing.csv"}, "there is no file"),
        ({"report": STUDY["report"] | {"templates": "missing"}}, "there is no directory"),
    ],
)
def test_run_rejects_invalid_paths_before_writing(project, keys, message):
    (project.directory / "mine").mkdir()
    (project.directory / "mine/results.csv").write_text("mine")
    before = read_files(project.write(**keys).directory)
    assert message in invoke_cli("run", project.study, status=1)
    assert read_files(project.directory) == before


@pytest.mark.parametrize("options", [["--cores", "many"], ["--cores", "0"], ["second.yaml"]])
def test_run_rejects_invalid_arguments_before_writing(project, options):
    assert options[0] in invoke_cli("run", project.study, *options, status=2)
    assert not project.work.exists()


def test_verify_requires_results(project):
    assert "no results" in invoke_cli("verify", project.study, status=1)


def test_init_does_not_overwrite_a_file(project):
    draft = project.directory / "plans/draft.yaml"
    assert "calslope check" in invoke_cli("init", project.extract, "--output", draft)
    assert "../cohort.csv" in draft.read_text("utf-8")
    draft.write_text("mine")
    assert "already exists" in invoke_cli("init", project.extract, "--output", draft, status=1)
    assert draft.read_text() == "mine"


@pytest.mark.parametrize("command", [["report"], ["diff", "."], ["run"], ["check"], ["verify"], ["init"]])
def test_commands_name_a_missing_path_and_do_not_create_it(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "absent" in invoke_cli(command[0], "absent", *command[1:], status=1)
    assert not list(tmp_path.iterdir())


def test_schema_and_profile_write_their_content(tmp_path):
    assert "horizons" in json.loads(invoke_cli("schema"))["properties"]
    invoke_cli("profile", tmp_path / "slurm")
    assert "executor: slurm" in (tmp_path / "slurm/config.yaml").read_text()


def test_write_demo_uses_its_own_directory_and_keeps_edits(tmp_path):
    study_file, edited = write_demo(tmp_path)
    paths = resolve_paths(study_file, read_keys(study_file, {}))
    assert not edited and paths.output_directory.is_relative_to(tmp_path)
    assert paths.work_directory.is_relative_to(tmp_path)
    study_file.write_text("mine")
    assert write_demo(tmp_path) == (study_file, [study_file]) and study_file.read_text() == "mine"


def test_write_demo_rejects_a_directory_with_another_study(tmp_path):
    (tmp_path / "study.yaml").write_text("mine")
    with pytest.raises(InputError, match="your own"):
        write_demo(tmp_path)


def test_print_blocks_escapes_control_characters_and_markup(capsys):
    text = "[red]a[/] :smile: \x1b[2J\r\u202e"
    print_blocks(OutputBlock(text, [text], [text], [[text]]))
    assert capsys.readouterr().out.count(r"[red]a[/] :smile: \x1b[2J\r\u202e") == 4


@pytest.mark.parametrize("name", [".calslope.lock", ".partial-0f57"])
def test_describe_error_names_the_directory_of_a_hidden_file(tmp_path, name):
    error = PermissionError(13, "Permission denied", str(tmp_path / name))
    assert describe_error(error) == [f"The directory {tmp_path} is not writable: Permission denied."]
