"""`verify`, `diff` and `report` on stored results, including those of earlier format versions.

tests/data/formats/N holds an output directory and a history as format version N wrote them: the small study,
run on its first 300 subjects and then on 400. A sample is never regenerated.
"""

import json
import re
import shutil

import pandas as pd
import pytest

from calslope.results import FORMAT_VERSION, read_results
from calslope.storage.files import hash_file
from tests.support.project import COHORT, ROOT, Project, collapse_whitespace, invoke_cli, read_files

pytestmark = pytest.mark.e2e


@pytest.fixture(params=sorted((ROOT / "tests/data/formats").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    project = Project(tmp_path)
    shutil.copytree(request.param / "output", project.output)
    shutil.copytree(request.param / "kept", project.work)
    return project


def test_diff_verify_and_report_read_every_format(stored):
    assert read_results(stored.output)["results"]["estimate"].equals(stored.results["estimate"])
    assert "Validation 300 400" in collapse_whitespace(invoke_cli("diff", stored.history[0], stored.output))
    assert "The extract differs" in invoke_cli("verify", stored.write(COHORT[:500]).study, status=1)
    invoke_cli("report", stored.output)
    assert "400 people" in (stored.output / "report.html").read_text("utf-8")


def test_verify_reproduces_every_format_and_finds_an_edited_number(stored):
    # The sample predates the release's bias correction of the lower limits of ici, e50 and e90.
    table, provenance = stored.output / "results.csv", stored.output / "provenance.json"
    old_hash = hash_file(table)
    table.write_bytes(re.sub(rb".*,primary,all,(ici|e50|e90),.*\n", b"", table.read_bytes()))
    provenance.write_text(provenance.read_text().replace(old_hash, hash_file(table)))
    assert "results are reproduced" in invoke_cli("verify", stored.write(COHORT[:400]).study)
    slope = repr(float(stored.results["estimate"][0]))
    table.write_text(table.read_text().replace(slope, "1.01"))
    assert "slope estimate 1.01" in collapse_whitespace(invoke_cli("verify", stored.study, status=1))


def test_run_refreshes_every_format(stored):
    before = read_files(stored.output)
    output = collapse_whitespace(stored.write(COHORT[50:500]).run())
    assert "Added 100 Removed 50 In both 350" in output and "Validation 400 450" in output
    assert "not shown" not in output.split("Other results")[0]
    assert read_files(stored.history[1]) == before
    assert pd.read_csv(stored.history[0] / "results.csv")["n"][0] == 300


def test_report_rejects_a_later_format(stored):
    about = stored.output / "data/about.json"
    about.write_text(json.dumps(json.loads(about.read_bytes()) | {"format_version": FORMAT_VERSION + 1}))
    assert "Upgrade calslope" in invoke_cli("report", stored.output, status=1)


def test_verify_needs_no_work_directory_and_writes_nothing(completed):
    shutil.rmtree(completed.work)
    before = read_files(completed.directory)
    assert "agree exactly" in invoke_cli("verify", completed.study)
    assert read_files(completed.directory) == before


def test_verify_finds_an_edited_number(completed):
    slope = repr(float(completed.results.query("measure == 'slope'")["estimate"].iloc[0]))
    table = completed.output / "results.csv"
    table.write_text(table.read_text().replace(slope, "1.01"))
    output = collapse_whitespace(invoke_cli("verify", completed.study, status=1))
    assert f"mine, 3, primary, all, slope estimate 1.01 {slope}" in output


def test_verify_names_a_changed_extract_setting_and_file(completed):
    completed.write(COHORT[:600], at_horizon="unknown")
    (completed.output / "report.html").write_text("edited")
    output = collapse_whitespace(invoke_cli("verify", completed.study, status=1))
    for expected in (
        "extract differs",
        "at_horizon event_free unknown",
        "written report.html",
        "not reproduced",
    ):
        assert expected in output


def test_verify_and_run_name_an_empty_provenance_file(completed):
    (completed.output / "provenance.json").write_text("")
    output = invoke_cli("verify", completed.study, status=1)
    assert "provenance.json (missing, empty or corrupt)" in output and "Move them out of" in output
    assert "provenance.json is empty, corrupt" in invoke_cli("run", completed.study, status=1)


def test_verify_rejects_and_run_replaces_a_provenance_with_another_extract(completed):
    provenance = completed.output / "provenance.json"
    provenance.write_text(provenance.read_text().replace('"name": "cohort.csv"', '"name": "other.csv"'))
    assert "written\nprovenance.json" in invoke_cli("verify", completed.study, status=1)
    completed.run()
    assert completed.job_counts == {"publish": 1} and "other.csv" not in provenance.read_text()


def test_diff_of_identical_results_reports_no_change(baseline, tmp_path):
    output = invoke_cli("diff", baseline.output, baseline.output, "--html", tmp_path / "page.html")
    assert "No estimate changed." in output
    assert "No estimate changed." in (tmp_path / "page.html").read_text("utf-8")
