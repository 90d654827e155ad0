"""What may leave a secure environment: every file of a real run's output directory, as its reader sees it."""

import base64
import csv
import io
import re
import shutil
import subprocess

import docx
import lxml.etree
import lxml.html
import numpy as np
import pandas as pd
import pytest

from calslope.results import TABLE_COLUMNS, ColumnKind
from tests.support.project import Project, invoke_cli, read_files
from tests.support.report_files import require_program
from tests.support.report_studies import read_gbsg

RARE_SUBGROUP = "kind=scarce"
STUDY = {
    "subgroups": ["kind"],
    "centre": "site",
    "characteristics": ["age", "meno"],
    "thresholds": [0.3],
    "report": {},
}
COUNTS = {
    column for table in TABLE_COLUMNS.values() for column, kind in table.items() if kind is ColumnKind.COUNT
}
CITATION_NUMBERS = {*range(2000, 2030), 1105, 4051}  # the references' years and pages


def build_cohort():
    """Large enough that a count is seldom some other number. The scarce subgroup has 3 cases."""
    frame = pd.concat([read_gbsg()] * 9, ignore_index=True).assign(
        id=lambda f: f.index, site=lambda f: f.index % 3
    )
    cases, controls = frame.query("status == 1 and years < 3").index, frame.query("years > 3").index
    frame["kind"] = np.where(frame.index.isin([*cases[:3], *controls[:41]]), "scarce", "usual")
    frame.loc[controls[-7:], "risk_3"] = np.nan
    return frame


pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A copy of the directory before disclosure control is turned on, and the project afterwards."""
    project = Project(tmp_path_factory.mktemp("release"))
    project.write(build_cohort(), **STUDY).run()
    before = shutil.copytree(project.output, project.directory / "before")
    project.write(**STUDY, disclosure={"min_count": 10, "round_to": 5}).run()
    return before, project


def read_svg_lines(content):
    return [*lxml.etree.fromstring(content).itertext("{http://www.w3.org/2000/svg}text")]


def read_html_lines(content):
    page = lxml.html.fromstring(content.decode())
    blocks = page.xpath("//tr | //p | //li | //figcaption | //pre | //h1 | //h2 | //h3")
    images = (base64.b64decode(source.partition(",")[2]) for source in page.xpath("//img/@src"))
    texts = (line for image in images for line in read_svg_lines(image))
    return [*(" ".join(block.itertext()) for block in blocks), *page.xpath("//@alt"), *texts]


def read_word_lines(content):
    body = docx.Document(io.BytesIO(content)).element.body
    blocks = body.xpath("//w:tr | //w:p")
    return [*(" ".join(t.text or "" for t in b.iter("{*}t")) for b in blocks), *body.xpath("//@descr")]


def read_pdf_lines(content):
    process = subprocess.run(
        [require_program("pdftotext"), "-", "-"], input=content, capture_output=True, check=True
    )
    return process.stdout.decode().splitlines()


def read_csv_lines(content):
    return [" ".join(row) for row in csv.reader(io.StringIO(content.decode("utf-8-sig")))]


def read_text_lines(content):
    return content.decode().splitlines()


# A file of any other kind fails the scan. A PNG holds no text: the last test covers it.
READERS = {
    "svg": read_svg_lines,
    "html": read_html_lines,
    "docx": read_word_lines,
    "pdf": read_pdf_lines,
    "csv": read_csv_lines,
}
READERS |= dict.fromkeys(("tex", "txt", "json"), read_text_lines) | {"png": lambda content: []}


def find_files(directory, is_match):
    files = read_files(directory).items()
    return {name for name, content in files if any(map(is_match, READERS[name.split(".")[-1]](content)))}


def list_suffixes(names):
    return {name.split(".")[-1] for name in names}


def collect_counts(directory):
    tables = [pd.read_csv(path) for path in (*directory.glob("*.csv"), *directory.glob("[df]*/*.csv"))]
    return {int(n) for table in tables for column in COUNTS & {*table} for n in table[column].dropna()}


def test_run_publishes_no_unrounded_count(runs):
    before, project = runs
    exact = {count for count in collect_counts(before) if count > 1000 and count % 5} - CITATION_NUMBERS

    def is_match(line):
        numbers = re.findall(r"(?<![\w.,-])\d,?\d{3}(?![\w-]|\.\d)", line)
        return any(int(number.replace(",", "")) in exact for number in numbers)

    assert list_suffixes(find_files(before, is_match)) >= {"html", "docx", "tex", "txt", "csv", "svg", "pdf"}
    assert "changes.html" in read_files(project.output)
    assert find_files(project.output, is_match) == set()
    assert [count for count in collect_counts(project.output) if count < 10 or count % 5] == []


def test_run_publishes_no_estimate_for_a_subgroup_of_three_events(runs):
    before, project = runs

    def is_match(line):
        return bool(re.search(r"kind(=|: )scarce.*(?<![\w.])\d+\.\d", line))

    assert pd.read_csv(before / "results.csv").query("subgroup == @RARE_SUBGROUP")["cases"].eq(3).all()
    assert list_suffixes(find_files(before, is_match)) == {"html", "docx", "tex", "csv"}
    assert find_files(project.output, is_match) == set()


def test_report_rebuilds_every_file_from_the_released_tables(runs, tmp_path):
    output = runs[1].output
    shutil.copytree(output / "data", tmp_path / "released/data")
    shutil.copy(output / "results.csv", tmp_path / "released")
    invoke_cli("report", tmp_path / "released")
    rebuilt, original = (
        read_files(tmp_path / "released"),
        read_files(output, ["provenance.json", "changes.html"]),
    )
    assert "png" in list_suffixes(rebuilt)
    assert [name for name in original if rebuilt.get(name) != original[name]] == []
