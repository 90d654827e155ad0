import json

import docx
import pandas as pd
import pytest
from matplotlib.figure import Figure

import calslope
from calslope.results import read_results
from calslope.storage.output import read_publication
from tests.support.studies import read_cohort, run_study

pytestmark = pytest.mark.slow
FRAME = read_cohort("gbsg")


@pytest.fixture(scope="module")
def result():
    return run_study(FRAME, id="id", models={"base": FRAME["risk_5"]}, report={"exports": False})


def test_write_report_selects_the_format_by_suffix(result, tmp_path):
    result.write_report(tmp_path / "report.DOCX")
    result.write_report(tmp_path / "latex" / "report.tex")
    assert any("0.77" in paragraph.text for paragraph in docx.Document(tmp_path / "report.DOCX").paragraphs)
    assert "\\documentclass" in (tmp_path / "latex" / "report.tex").read_text("utf-8")
    with pytest.raises(calslope.InputError, match="must have the suffix"):
        result.write_report(tmp_path / "report.pdf")


def test_write_output_writes_readable_aggregates_only(result, tmp_path):
    result.write_output(tmp_path)
    assert read_publication(tmp_path).list_modified_files() == []
    pd.testing.assert_frame_equal(read_results(tmp_path)["results"], result.results["results"])
    text = "".join(path.read_text("utf-8") for path in tmp_path.rglob("*.*"))
    assert [value for value in FRAME["id"] if f",{value}," in text or f"\n{value}," in text] == []
    unique_risks = FRAME["risk_5"].drop_duplicates(keep=False)  # a shared risk can be a group's mean
    assert len(unique_risks) == 23
    assert [value for value in unique_risks if str(value) in text] == []


def test_write_output_replaces_only_its_own_unedited_files(result, tmp_path):
    (tmp_path / "results.csv").write_text("user's file")
    with pytest.raises(calslope.InputError, match=r"results\.csv exists"):
        result.write_output(tmp_path)
    (tmp_path / "results.csv").rename(tmp_path / "notes.txt")
    result.write_output(tmp_path)
    result.write_output(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "user's file"
    (tmp_path / "report.html").write_text("edited")
    with pytest.raises(calslope.InputError, match=r"report\.html was edited"):
        result.write_output(tmp_path)
    provenance = json.loads((tmp_path / "provenance.json").read_bytes())
    provenance["run"]["owner"] = "0123abcd"
    (tmp_path / "provenance.json").write_text(json.dumps(provenance))
    with pytest.raises(calslope.InputError, match="results of a study file"):
        result.write_output(tmp_path)


def test_get_figure_returns_a_matplotlib_figure(result):
    assert isinstance(result.get_figure("calibration"), Figure)
    with pytest.raises(calslope.InputError, match=r"Its figures are: .*calibration"):
        result.get_figure("unknown")
