import doctest
import re
import shutil

import pytest
import yaml

from calslope.common import limits
from calslope.pipeline.warning_rules import WARNING_RULES
from calslope.results import TABLE_COLUMNS
from calslope.study import Censoring, Study, parse_section
from tests.support.project import SNAKEMAKE, run_command
from tests.support.studies import ROOT, SMALL, read_cohort, run_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_python_page_passes_doctest(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False, encoding="utf-8")
    assert result.attempted > 5
    assert result.failed == 0


@pytest.mark.slow
def test_study_file_page_has_valid_examples():
    example, *_, defaults = map(
        yaml.safe_load, re.findall(r"```yaml\n(.*?)```", read_page("study-file"), re.DOTALL)
    )
    assert set(run_study(read_cohort("gbsg"), example).table["variant"]) == {
        "primary",
        "covariates",
        "sicker_lost",
    }
    assert (
        parse_section(Study, SMALL | defaults).variants
        == parse_section(Study, SMALL | {"sensitivity": None}).variants
    )


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("study-file", [*Study.model_fields, *Censoring.model_fields]),
        ("results", [*WARNING_RULES, *set(TABLE_COLUMNS) - {"results"}]),
    ],
)
def test_pages_document_every_key_table_and_warning(name, terms):
    assert [term for term in terms if f"`{term}`" not in read_page(name)] == []


def test_study_file_page_lists_every_limit():
    section = read_page("study-file").split("## Limits")[1]
    assert [
        name for name, limit in vars(limits).items() if name.isupper() and f"| {limit:,} " not in section
    ] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_pages_link_to_existing_files(path):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_architecture_page_names_existing_modules():
    paths = re.findall(r"`([\w/]+\.py)`", read_page("architecture"))
    assert paths and [path for path in paths if not (ROOT / "src/calslope" / path).exists()] == []


@pytest.mark.e2e
def test_architecture_page_shows_the_current_rule_graph():
    output = run_command([*SNAKEMAKE, "--rulegraph", "mermaid-js"], ROOT)
    rules, edge_pattern = dict(re.findall(r"(id\d+)\[(\w+)\]", output)), r"(\w+) --> (\w+)"
    edges = {(rules[source], rules[target]) for source, target in re.findall(edge_pattern, output)}
    assert edges and edges == set(re.findall(edge_pattern, read_page("architecture")))
