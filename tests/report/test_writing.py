"""The written files: their numbers, their bytes, and users' text in them."""

import csv
import os
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import docx
import matplotlib as mpl
import pandas as pd
import pytest
import yaml
from PIL import Image

import calslope
from calslope import InputError
from calslope.report import build_figure, render_html, render_page, render_report, write_report
from calslope.report.document import Paragraph, Section, Table
from calslope.report.writing import build_document
from calslope.results import merge_tables, read_results, write_results
from calslope.study import ReportOptions
from tests.support.report_files import get_output_directory, parse_page, read_all_files
from tests.support.report_studies import HOSTILE, ROOT, get_results, read_gbsg, validate_gbsg

pytestmark = pytest.mark.slow


def find_performance_file(name, suffix):
    return next(get_output_directory(name).glob(f"tables/table-0*-performance.{suffix}"))


def read_html_rows(name):
    rows = parse_page(name).xpath(f"//*[@id='{find_performance_file(name, 'csv').stem}']//tr")
    return [[cell.text_content() for cell in row] for row in rows]


def read_word_rows(name):
    index = int(find_performance_file(name, "csv").stem.split("-")[1]) - 1
    table = docx.Document(get_output_directory(name) / "report.docx").tables[index]
    return [[cell.text for cell in row.cells] for row in table.rows]


def read_latex_rows(name):
    code = find_performance_file(name, "tex").read_text(encoding="utf-8")
    return [line.split(" \\\\")[0].split(" & ") for line in code.splitlines()]


def read_csv_rows(name):
    with find_performance_file(name, "csv").open(encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("read_rows", [read_html_rows, read_word_rows, read_latex_rows, read_csv_rows])
@pytest.mark.parametrize("name", ["example", "binary", "continuous"])
def test_write_report_prints_the_slopes_of_results_csv(name, read_rows):
    table = pd.read_csv(get_output_directory(name) / "results.csv")
    slopes = table.query("measure == 'slope' and variant == 'primary' and subgroup == 'all'")
    text = " ".join(" ".join(row) for row in read_rows(name) if "Calibration slope" in row)
    printed = re.findall(r"(\S+) \((\S+) to (\S+)\)", text)
    for texts, slope in zip(printed, slopes.itertuples(), strict=True):
        for text, number in zip(texts, (slope.estimate, slope.lower, slope.upper), strict=True):
            assert text == f"{number:.{max(2, len(text.split('.')[1]))}f}"


def test_write_report_exports_every_figure_panel_and_table():
    directory, page = get_output_directory("example"), parse_page("example")
    figures, tables = (page.xpath(f"//figure[{child}]/@id") for child in ("img", ".//table"))
    panels = [
        panel.key for figure in build_document(get_results("example")).figures for panel in figure.panels
    ]
    assert len(panels) == 8  # 2 models at 4 horizons
    expected = {
        f"figures/{key}.{suffix}" for key in figures + panels for suffix in ("svg", "pdf", "png", "csv")
    }
    expected |= {f"tables/{key}.{suffix}" for key in tables for suffix in ("csv", "tex")}
    assert {
        name for name in read_all_files(directory) if name.startswith(("figures/", "tables/"))
    } == expected
    for key in figures + panels:
        with Image.open(directory / f"figures/{key}.png") as image:
            assert round(image.info["dpi"][0]) == 300
            assert round(image.width / 300 * 25.4) in (85, 170)
        assert len(pd.read_csv(directory / f"figures/{key}.csv"))
    assert len(docx.Document(directory / "report.docx").inline_shapes) == len(figures)


def test_write_report_is_reproducible_under_any_settings(tmp_path, monkeypatch):
    expected = read_all_files(get_output_directory("protected"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    monkeypatch.setattr("time.localtime", lambda *_: (2001, 2, 3, 4, 5, 6, 0, 1, 0))
    results = read_results(get_output_directory("protected"))
    write_results(results, tmp_path)
    with mpl.rc_context({"font.size": 30, "pdf.fonttype": 3, "savefig.bbox": "tight", "text.usetex": True}):
        write_report(results, tmp_path)
        assert mpl.rcParams["font.size"] == 30
    actual = read_all_files(tmp_path)
    assert [name for name in expected | actual if actual.get(name) != expected.get(name)] == []


@pytest.mark.e2e
def test_write_report_is_reproducible_in_another_process(tmp_path):
    code = "import sys, pathlib, calslope.report as r, calslope.results as t; "
    code += "r.write_report(t.read_results(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2]))"
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    directory = get_output_directory("binary")
    subprocess.run([sys.executable, "-c", code, directory, tmp_path], env=environment, check=True)
    actual, expected = read_all_files(tmp_path), read_all_files(directory)
    assert len(actual) > 20
    assert [name for name in actual if actual[name] != expected[name]] == []


def test_write_report_writes_the_main_text_as_a_manuscript():
    lines = (get_output_directory("continuous") / "manuscript.txt").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if line.isupper()] == ["ABSTRACT", "RESULTS", "METHODS"]


def test_write_report_without_exports_writes_only_the_page(tmp_path):
    results, calls = get_results("continuous"), []
    study = results.study.model_copy(update={"report": ReportOptions(exports=False)})
    write_report(replace(results, study=study), tmp_path, report_step=lambda: calls.append(1))
    assert list(read_all_files(tmp_path)) == ["report.html"]
    assert len(calls) == (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") > 0


@pytest.mark.parametrize("name", ["example", "binary", "continuous"])
def test_write_report_accepts_empty_tables(name, tmp_path):
    write_report(replace(get_results(name), tables=merge_tables([])), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'id="summary"' in page
    assert not re.search(r"\b(nan|None people)\b", page)


def test_write_report_escapes_user_text_in_html_and_word():
    page, word = parse_page("hostile"), docx.Document(get_output_directory("hostile") / "report.docx")
    assert page.xpath("//script | //img[@src='x'] | //b") == []
    titles = {page.xpath("//h1")[0].text, page.xpath("//title")[0].text, word.paragraphs[0].text}
    assert titles == {" ".join(HOSTILE)}
    assert [paragraph.text for paragraph in page.xpath("//*[@id='introduction']/p")] == HOSTILE
    assert set(HOSTILE) <= set(page.xpath("//th/text()"))
    assert set(HOSTILE) <= set(word.element.xpath("//w:tc//w:t/text()"))


def test_write_report_escapes_user_text_in_figures_csv_and_file_names():
    directory = get_output_directory("hostile")
    root = ElementTree.parse(next(directory.glob("figures/*subgroups.svg")))
    assert set(HOSTILE) <= {element.text for element in root.findall("{*}text")}
    cells = set()
    for path in directory.glob("[ft]*/*.csv"):
        with path.open(encoding="utf-8") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert all(re.fullmatch(r"(\w+/)?[a-z0-9_-]+\.[a-z]+", name) for name in read_all_files(directory))


@pytest.mark.parametrize("suffix", [".html", ".docx"])
def test_render_report_equals_the_written_file(suffix):
    expected = (get_output_directory("binary") / f"report{suffix}").read_bytes()
    assert render_report(get_results("binary"), suffix) == expected


def test_render_report_rejects_another_suffix():
    with pytest.raises(ValueError, match=r"not '\.pdf'"):
        render_report(get_results("binary"), ".pdf")


@pytest.mark.parametrize(
    ("name", "panel_count"), [("calibration", 2), ("calibration-2", 1), ("summary-calibration", 1)]
)
def test_build_figure_returns_an_axes_for_each_panel(name, panel_count):
    assert len(build_figure(get_results("example"), name).axes) == panel_count


def test_build_figure_lists_the_names_for_an_unknown_one():
    with pytest.raises(InputError, match=r"no figure named 'curve'.* calibration,"):
        build_figure(get_results("binary"), "curve")


def test_render_html_size_is_independent_of_the_cohort_size():
    frames = (pd.concat([read_gbsg()] * n, ignore_index=True).reset_index() for n in (10, 100))
    small, large = (len(render_html(validate_gbsg(frame, id="index"))) for frame in frames)
    assert large < 1.1 * small


@pytest.mark.parametrize("name", ["competing", "fitted", "imputed", "hopeless", "points", "many_centres"])
def test_render_html_emits_no_warning(name):
    results = get_results(name)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert "<img" in render_html(results)


def test_render_html_extends_templates(tmp_path):
    (tmp_path / "custom.css").write_text("h1 { color: teal; }")
    (tmp_path / "report.html").write_text(
        '{% extends "calslope/report.html" %}{% block footer %}Unit for {{ document.title }}{% endblock %}'
    )
    page = render_html(get_results("binary"), tmp_path)
    assert "color: teal" in page
    assert "<footer>Unit for Diabetes in Pima women</footer>" in page
    assert "Calibration slope" in page


@pytest.mark.parametrize(
    ("name", "template", "message"),
    [
        ("reprot.html", "", "not a directory with any of report.html"),
        ("report.html", "\n{% if %}", "report.html, line 2"),
        ("report.html", "{{ missing }}", "'missing' is undefined"),
        ("report.html", "{{ document.__class__ }}", "unsafe"),
        ("report.html", '{% extends "report.html" %}', "extends itself"),
    ],
)
def test_render_html_explains_an_invalid_template(tmp_path, name, template, message):
    (tmp_path / name).write_text(template)
    with pytest.raises(InputError, match=message):
        render_html(get_results("continuous"), tmp_path)


def test_render_page_escapes_and_numbers_blocks():
    blocks = [Paragraph("<b>"), Table("changes", "Changes", ["Name", "Change"], [["{{ 7*7 }}", "1"]])]
    page = render_page("<i>", [Section("one", "One", blocks), Section("two", "Empty", [])])
    assert all(text in page for text in ("&lt;b&gt;", "&lt;i&gt;", "{{ 7*7 }}", "Table 1."))
    assert "Empty" not in page


def test_citation_names_the_current_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == calslope.__version__
