"""Render a run's results as the report's files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from calslope.common.errors import InputError
from calslope.report.context import ReportContext
from calslope.report.document import Document, Figure, number_sections
from calslope.report.figures.rendering import render_figure
from calslope.report.formats import html, latex, text
from calslope.report.sections import SECTIONS
from calslope.report.summary import build_summary
from calslope.results import Results, write_csv

if TYPE_CHECKING:
    import matplotlib.figure

_MANUSCRIPT_SECTIONS = ("summary", "findings", "methods")


def build_document(results: Results) -> Document:
    """Return the report of `results`, with its figures not yet rendered."""
    context = ReportContext(results)
    summary = build_summary(context)
    sections = number_sections(build_section(context) for build_section in SECTIONS)
    footer = f"Made by calslope {results.versions.get('calslope', '')} from aggregate tables alone."
    return Document(summary.title, sections, summary.setting, footer)


def render_html(results: Results, templates: Path | None = None) -> str:
    """Return the report of `results` as one self-contained page, with the overrides in `templates`."""
    return html.render_document(_render_figures(build_document(results), ["svg"]), templates)


def render_report(results: Results, suffix: str, templates: Path | None = None) -> bytes:
    """Return the report of `results` as a file with `suffix`, .html or .docx. `templates` apply to HTML."""
    if suffix == ".html":
        return render_html(results, templates).encode()
    if suffix != ".docx":
        raise ValueError(f"suffix must be '.html' or '.docx', not {suffix!r}.")
    from calslope.report.formats import word

    return word.render_document(_render_figures(build_document(results), ["png"]))


def write_latex(results: Results, path: Path) -> None:
    """Write the report of `results` to `path`, and its figures and tables to <stem>-files beside it."""
    # TeX cannot read every character in a path. Distinct stems keep distinct directories.
    directory_name = re.sub(r"[^A-Za-z0-9_-]", lambda match: f"+{ord(match[0]):x}+", path.stem) + "-files"
    document = _render_figures(build_document(results), ["pdf"])
    _write_blocks(document, path.parent / directory_name)
    path.write_bytes(latex.render_document(document, f"{directory_name}/").encode())


def write_report(
    results: Results,
    directory: Path,
    templates: Path | None = None,
    report_step: Callable[[], None] | None = None,
) -> None:
    """Write report.html for `results` to `directory`, with the exports unless the study disables them.

    `templates` overrides the HTML templates, and `report_step` is called after each figure.
    """
    has_exports = results.study.report.exports
    formats = ["svg", "pdf", "png"] if has_exports else ["svg"]
    document = _render_figures(build_document(results), formats, report_step, has_exports)
    (directory / "report.html").write_bytes(html.render_document(document, templates).encode())
    if has_exports:
        from calslope.report.formats import word

        _write_blocks(document, directory)
        (directory / "report.tex").write_bytes(latex.render_document(document).encode())
        (directory / "report.docx").write_bytes(word.render_document(document))
        manuscript = text.render_sections(document, _MANUSCRIPT_SECTIONS)
        (directory / "manuscript.txt").write_bytes(manuscript.encode())


def build_figure(results: Results, name: str) -> matplotlib.figure.Figure:
    """Return an editable figure of `results`. `name` is its file's stem, with or without "figure-NN-".

    Of several figures with one short name, the first is returned.
    """
    from calslope.report.figures.editable import create_figure  # loads matplotlib

    figures = _list_figures(build_document(results))
    short_names = [re.sub(r"^figure-(s?\d+-)?", "", figure.key) for figure in figures]
    for figure, short_name in zip(figures, short_names, strict=True):
        if name in (figure.key, short_name):
            return create_figure(figure.draw())
    available = ", ".join(dict.fromkeys(short_names)) or "none"
    raise InputError(f"The report has no figure named {name!r}. Its figures are: {available}.")


def _list_figures(document: Document) -> list[Figure]:
    return [each for figure in document.figures for each in (figure, *figure.panels)]


def _render_figures(
    document: Document,
    formats: Sequence[str],
    report_step: Callable[[], None] | None = None,
    has_panels: bool = False,
) -> Document:
    rendered = {}
    for figure in _list_figures(document) if has_panels else document.figures:
        rendered[figure.key] = render_figure(figure, formats)
        if report_step:
            report_step()
    return replace(document, pictures=rendered)


def _write_blocks(document: Document, directory: Path) -> None:
    """Write the rendered figures and the tables of `document` under `directory`, each with its CSV file."""
    for name in ("figures", "tables"):
        (directory / name).mkdir(parents=True, exist_ok=True)
    for figure in _list_figures(document):
        if rendered := document.pictures.get(figure.key):
            write_csv(figure.data, directory / f"figures/{figure.key}.csv")
            for suffix, content in rendered.files.items():
                (directory / f"figures/{figure.key}.{suffix}").write_bytes(content)
    for table in document.tables:
        cells = pd.DataFrame([*table.rows], columns=[*table.header], dtype=object)
        write_csv(cells, directory / f"tables/{table.key}.csv")
        (directory / f"tables/{table.key}.tex").write_bytes(latex.render_table(table).encode())
