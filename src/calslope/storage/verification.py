"""Compare stored results with those recomputed from the study file and its extract."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from calslope.common.errors import InputError
from calslope.common.terminal import OutputBlock
from calslope.pipeline.study_runner import analyse_study
from calslope.results import FORMAT_VERSION, TABLE_COLUMNS, ColumnKind, Results, read_results
from calslope.results.schema import TABLE_SPECS
from calslope.storage.files import read_json_object
from calslope.storage.output import ABOUT, PROVENANCE, read_publication
from calslope.storage.paths import guard_extract, identify_extract, read_keys, read_study, resolve_paths
from calslope.storage.settings import diff_settings, diff_versions

_TOLERANCE = 1e-9  # relative: another processor or library may sum in another order
_MAX_LISTED_CELLS = 10
_ROW_KEYS = ["model", "horizon", "variant", "subgroup", "measure"]
_STORED_NOW = ["Stored", "Now"]


def verify_results(study_file: Path) -> tuple[bool, list[OutputBlock]]:
    """Return whether the stored results of `study_file` are reproduced, and why. Nothing is written."""
    keys = read_keys(study_file, {})
    directory = resolve_paths(study_file, keys).output_directory
    study, extract_path = read_study(study_file, keys)
    if not (directory / "results.csv").exists():
        raise InputError(f"There are no results in {directory} to verify. `calslope run` writes them.")
    stored, extract = read_results(directory), identify_extract(extract_path)
    with guard_extract(extract_path, extract):
        recomputed = analyse_study(study, extract_path, extract)
    format_version = read_json_object(directory / ABOUT)["format_version"]
    is_migrated = format_version < FORMAT_VERSION
    differences = (
        {"results": _diff_migrated_results(stored, recomputed, format_version)}
        if is_migrated
        else {name: _diff_table(name, stored[name], recomputed[name]) for name in TABLE_COLUMNS}
    )
    blocks = _find_failures(stored, recomputed, directory, {n: b for n, b in differences.items() if b})
    failures = [block for block in blocks if block.lines or block.rows]
    versions = diff_versions(stored, recomputed)
    notes = [OutputBlock("Versions that differ", [], ["Software", *_STORED_NOW], versions)] * bool(versions)
    if failures:
        verdict = _describe_failure(stored, recomputed, directory)
    else:
        verdict = _describe_success(stored, recomputed, is_migrated)
    return not failures, [*failures, *notes, OutputBlock(lines=[verdict])]


def _diff_migrated_results(stored: Results, recomputed: Results, format_version: int) -> OutputBlock | None:
    """Compare the rows and columns of `format_version`. A later release adds rows and rewords notes."""
    spec, table = TABLE_SPECS["results"], stored["results"]
    columns = [name for name in spec.columns if spec.column_versions.get(name, 1) <= format_version]
    matches = table[_ROW_KEYS].merge(recomputed["results"], "left", _ROW_KEYS)
    return _diff_table("results", table[columns].drop(columns="note"), matches)


def _find_failures(
    stored: Results, recomputed: Results, directory: Path, blocks: dict[str, OutputBlock]
) -> Iterator[OutputBlock]:
    if stored.extract["sha256"] != recomputed.extract["sha256"]:
        rows = [[key, stored.extract[key], recomputed.extract[key]] for key in ("name", "sha256")]
        yield OutputBlock("The extract differs", [], ["", *_STORED_NOW], rows)
    yield OutputBlock("Settings that differ", [], ["Key", *_STORED_NOW], diff_settings(stored, recomputed))
    published = read_publication(directory)
    modified = published.list_modified_files() if published else [f"{PROVENANCE} (missing, empty or corrupt)"]
    yield OutputBlock("Files edited or deleted since they were written", modified)
    if "results" in blocks:
        yield blocks.pop("results")
    yield from (
        [OutputBlock("Other tables that differ", [", ".join(blocks)])] if len(blocks) > 2 else blocks.values()
    )


def _diff_table(name: str, stored: pd.DataFrame, recomputed: pd.DataFrame) -> OutputBlock | None:
    title, columns = f"Where {name}.csv differs", [c for c in TABLE_COLUMNS[name] if c in stored]
    if len(stored) != len(recomputed):
        return OutputBlock(title, [f"It has {len(stored):,} rows, and now there are {len(recomputed):,}."])
    is_equal = np.column_stack([_is_equal(stored[c], recomputed[c], TABLE_COLUMNS[name][c]) for c in columns])
    cells = np.argwhere(~is_equal)
    rows = [
        [str(row + 2), _format_row_key(stored, row), columns[column]]
        + [str(table[columns[column]].iloc[row]) for table in (stored, recomputed)]
        for row, column in cells[:_MAX_LISTED_CELLS].tolist()
    ]
    lines = [f"These are the first {len(rows)} of {len(cells):,} cells."] if len(cells) > len(rows) else []
    return OutputBlock(title, lines, ["Line", "Row", "Column", *_STORED_NOW], rows) if rows else None


def _is_equal(stored: pd.Series, recomputed: pd.Series, kind: ColumnKind) -> np.ndarray:
    if kind is ColumnKind.TEXT:
        return np.asarray(stored.to_numpy() == recomputed.to_numpy())
    old, new = (column.to_numpy(float, na_value=np.nan) for column in (stored, recomputed))
    return np.isclose(old, new, rtol=_TOLERANCE, atol=1e-12, equal_nan=True)


def _format_row_key(table: pd.DataFrame, row: int) -> str:
    keys = table.filter(_ROW_KEYS).iloc[row].dropna()
    return ", ".join(str(key).removesuffix(".0") for key in keys)


def _describe_failure(stored: Results, recomputed: Results, directory: Path) -> str:
    verdict, published = "\nThe stored results are not reproduced.", read_publication(directory)
    if published is None:
        return f"{verdict} Move them out of {directory}, and `calslope run` writes new ones."
    has_same_inputs = (stored.extract, stored.versions) == (recomputed.extract, recomputed.versions)
    is_current = has_same_inputs and not (
        diff_settings(stored, recomputed) or published.list_modified_files()
    )
    command = "calslope run STUDY.yaml -- --forceall" if is_current else "calslope run"
    return f"{verdict} `{command}` replaces them, and keeps them in the history."


def _describe_success(stored: Results, recomputed: Results, is_migrated: bool) -> str:
    source = f"recomputed from {recomputed.extract['name']} (SHA-256 {recomputed.extract['sha256']})"
    if is_migrated:
        return (
            f"The stored results are reproduced: the {len(stored['results']):,} rows of results.csv were "
            f"{source}, and agree to 9 significant digits. The tables in data/ have an earlier format, "
            "so only their checksums were verified."
        )
    is_exact = all(stored[name].equals(recomputed[name].reset_index(drop=True)) for name in TABLE_COLUMNS)
    return (
        f"The stored results are reproduced: {len(stored['results']):,} results and all other tables were "
        f"{source}, and agree "
        f"{'exactly' if is_exact else 'to 9 significant digits'}."
    )
