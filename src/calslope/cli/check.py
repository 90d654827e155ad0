"""`calslope check`: validate a study, its directories and its extract without writing a file."""

from pathlib import Path

import pandas as pd

from calslope.common.errors import ErrorCollector, InputError
from calslope.common.progress import show_task_progress
from calslope.common.terminal import (
    OutputBlock,
    make_list_blocks,
    print_blocks,
    print_message,
    quote_argument,
)
from calslope.pipeline.check import CheckResult, check_study
from calslope.report import render_html
from calslope.storage import paths as study_paths
from calslope.storage.output import find_published_results
from calslope.storage.work import require_ownership
from calslope.workflow.session import NOT_ESTIMABLE_MESSAGE
from calslope.workflow.summary import has_estimable_slope, list_findings


def check_study_file(study_file: Path) -> None:
    """Print the counts and warnings of `study_file`, or raise one InputError with all of its errors."""
    keys, problems = study_paths.read_keys(study_file, {}), ErrorCollector()
    with problems.catch_errors():
        _check_directories(study_paths.resolve_paths(study_file, keys), problems)
    with problems.catch_errors():
        result = _check_inputs(study_file, keys, problems)
    problems.raise_if_any()
    tables = {"Status codes": result.codes, "Counts for each model and horizon": result.horizon_counts}
    notes = result.results["notes"].loc[lambda table: table["kind"] == "note", "text"]
    print_blocks(
        *(_format_table(title, table) for title, table in tables.items() if len(table)),
        *make_list_blocks("Notes", list(notes)),
        *list_findings(result.results),
    )
    if not has_estimable_slope(result.results):
        raise InputError(NOT_ESTIMABLE_MESSAGE)
    verdict = (
        "No error found, but review the warnings" if len(result.results["warnings"]) else "No problem found"
    )
    print_message(f"\n{verdict}. Next: calslope run {quote_argument(study_file)}")


def _check_directories(paths: study_paths.StudyPaths, problems: ErrorCollector) -> None:
    with problems.catch_errors():
        require_ownership(paths)
        study_paths.require_writable("work", paths.work_directory)
    find_published_results(paths)
    study_paths.require_writable("output", paths.output_directory)


def _check_inputs(study_file: Path, keys: dict[str, object], problems: ErrorCollector) -> CheckResult:
    (study, extract_path), templates = study_paths.read_study(study_file, keys), None
    with problems.catch_errors():
        templates = study_paths.resolve_templates(study_file, study)
    study_paths.identify_extract(extract_path)
    with show_task_progress("Checking the extract") as report_progress:
        result = check_study(study, extract_path, report_progress)
        if templates:  # only rendering finds an error in a custom template
            render_html(result.results, templates)
    return result


def _format_table(title: str, table: pd.DataFrame) -> OutputBlock:
    cells = table.astype(object).where(table.notna(), "")
    cells = cells.loc[:, (cells != "").any()]
    rows = [[cell if isinstance(cell, str) else f"{cell:,.12g}" for cell in row] for row in cells.to_numpy()]
    return OutputBlock(title, [], [str(name).capitalize() for name in cells], rows)
