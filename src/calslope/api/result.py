"""The result of `validate`, and the files and figures that it produces."""

import html
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from calslope import report
from calslope.common.errors import InputError
from calslope.report.summary import build_results_summary
from calslope.results import Results, write_results
from calslope.storage import output
from calslope.storage.files import hash_files, hash_json, write_atomically, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OWNER = "python"  # in provenance.json, where a study file's run has a hash of its path


@dataclass(frozen=True, repr=False)
class Result:
    """The `results` of `validate`: aggregates only."""

    results: Results

    @property
    def table(self) -> pd.DataFrame:
        """results.csv as a DataFrame."""
        return _convert_counts(self.results["results"])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every aggregate table, by name."""
        return {name: _convert_counts(table) for name, table in self.results.tables.items()}

    @property
    def warnings(self) -> list[str]:
        """As on the report's first screen: the warnings, then the exclusions."""
        summary = build_results_summary(self.results)
        return [*summary.warnings, *(f"Excluded: {text}." for text in summary.exclusions)]

    def get_figure(self, name: str) -> Figure:
        """Return the report's figure `name`, such as "calibration", as a new matplotlib figure."""
        return report.build_figure(self.results, name)

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write the report to `path` as HTML, Word or LaTeX, for the suffix .html, .docx or .tex."""
        path = Path(path).expanduser()
        suffix = ".html" if path.suffix.lower() in ("", ".htm") else path.suffix.lower()
        if suffix not in (".html", ".docx", ".tex"):
            raise InputError(f"write_report: {path.name} must have the suffix .html, .docx or .tex.")
        if path.is_dir():
            raise InputError(f"write_report: {path} is a directory. Name a file, or call write_output.")
        if suffix == ".tex":
            report.write_latex(self.results, path)
            return
        content = report.render_report(self.results, suffix, self._templates)
        with write_atomically(path.resolve()) as temporary_path:
            temporary_path.write_bytes(content)

    def write_output(self, directory: str | PathLike[str]) -> None:
        """Write the files of `calslope run` to `directory`, replacing those of an earlier call."""
        directory = Path(directory).expanduser()
        if directory.is_file():
            raise InputError(f"write_output: {directory} is a file. Name a directory.")
        with tempfile.TemporaryDirectory() as scratch_name, output.lock_output(directory):
            previous, scratch_directory = _find_replaceable_output(directory), Path(scratch_name)
            hashes = self._write_files(scratch_directory)
            replaced = previous.list_existing_files() if previous else []
            output.require_no_conflict(directory, sorted({*hashes, output.PROVENANCE}.difference(replaced)))
            if previous:
                previous.remove_files()
            output.install_files([scratch_directory], directory)

    def _write_files(self, directory: Path) -> dict[str, str]:
        write_results(self.results, directory)
        report.write_report(self.results, directory, self._templates)
        hashes, time = hash_files(directory), datetime.now(UTC).isoformat(timespec="seconds")
        run = {"time": time, "fingerprint": hash_json(hashes), "cohort": "", "owner": _OWNER}
        write_json(directory / output.PROVENANCE, self.results.metadata | {"run": run, "files": hashes})
        return hashes

    @property
    def _templates(self) -> Path | None:
        templates = self.results.study.report.templates
        return Path(templates) if templates else None

    def _repr_html_(self) -> str:
        # An iframe isolates the report's CSS from the notebook's.
        page = html.escape(report.render_html(self.results, self._templates))
        style = "width:100%;height:50rem;border:0"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        summary = build_results_summary(self.results)
        lines = [summary.title, *(f"{lead}: {text}" for lead, text in summary.design)]
        for label, rows in summary.estimates:
            lines += ["", label, pd.DataFrame(rows, columns=summary.header).to_string(index=False)]
        for lead, sentences in [*summary.findings, ("Warnings", summary.warnings or ["None."])]:
            lines += ["", lead, *sentences]
        return "\n".join(lines)


def _find_replaceable_output(directory: Path) -> output.Publication | None:
    """There is no history to archive to, so results of a study file and edited files are never replaced."""
    if not (previous := output.read_publication(directory)):
        return None
    if previous.run["owner"] != _OWNER:
        raise InputError(
            f"write_output: {directory} holds the results of a study file. Name another directory."
        )
    if edited := [name for name in previous.list_modified_files() if (directory / name).exists()]:
        raise InputError(
            f"write_output: {directory / edited[0]} was edited. Move it, or name another directory."
        )
    return previous


def _convert_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Convert the counts of `table` to the types that pandas infers from its CSV."""
    counts = table.select_dtypes("Int64")
    return table.astype({name: "float64" if counts[name].hasnans else "int64" for name in counts})
