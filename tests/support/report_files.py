"""Access to a report's files and text, and to the external programs that some tests require."""

import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import lxml.html
import pytest

from calslope.report import write_report
from calslope.report.document import Items, Paragraph, Table
from calslope.report.writing import build_document
from calslope.results import write_results
from tests.support.report_studies import get_results


def require_dependency(location, name):
    if not location:
        (pytest.fail if os.environ.get("CALSLOPE_ALL_TESTS") else pytest.skip)(f"{name} is not installed")
    return location


def require_program(name):
    return require_dependency(shutil.which(name), name)


@cache
def _write_output(name):
    directory = tempfile.TemporaryDirectory(prefix="calslope-report-")
    write_results(get_results(name), Path(directory.name))
    write_report(get_results(name), Path(directory.name))
    return directory


def get_output_directory(name):
    """Return the output directory of the study `name`, which is written once and is read-only."""
    return Path(_write_output(name).name)


def parse_page(name):
    return lxml.html.fromstring((get_output_directory(name) / "report.html").read_text(encoding="utf-8"))


def read_all_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def extract_text(results, *sections):
    """Return the paragraphs, lists and tables of `sections`, or of the whole report of `results`."""
    selection = [s for s in build_document(results).sections if not sections or s.key in sections]
    return "\n".join(text for section in selection for block in section.blocks for text in _list_texts(block))


def _list_texts(block):
    if isinstance(block, Table):
        return [block.title, *(" | ".join(row) for row in (block.header, *block.rows)), block.note]
    return block.items if isinstance(block, Items) else [block.text] if isinstance(block, Paragraph) else []


def find_table(results, key):
    return next(table for table in build_document(results).tables if table.key.split("-", 2)[2] == key)
