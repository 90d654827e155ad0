"""Entry points: read a file or a data frame into an Extract."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path

import pandas as pd

from calslope.common.errors import InputError
from calslope.readers.extract import Extract
from calslope.readers.formats.frame import convert_frame
from calslope.readers.labels import resolve_numeric_labels
from calslope.readers.missing import MissingValues
from calslope.readers.table import ReadOptions

# Each module in formats/ is imported on first use, because it imports its format's library.
_MODULE_BY_EXTENSION = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".csv.gz", ".tsv.gz", ".txt.gz"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "spreadsheet"),
    **{".dta": "stata", ".sav": "spss", ".zsav": "spss", ".sas7bdat": "sas", ".xpt": "sas", ".rds": "rds"},
}


def read_extract(
    path: Path,
    required: Collection[str] | None,
    *,
    optional: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    numeric_labels: str | None = None,
    missing_values: MissingValues = (),
    similar_levels: str | None = None,
    has_study_file: bool = True,
) -> Extract:
    """Read the `required` (None for all) and `optional` columns of `path`. A missing column fails on use.

    `sheet`, `encoding`, `decimal`, `date_format`, `numeric_labels`, `missing_values` and `similar_levels` are
    the study's `data` keys. Unless `has_study_file`, error messages suggest command-line options instead.
    """
    options = ReadOptions(required, optional, sheet, encoding, has_study_file)
    try:
        _check_readable(path, encoding)
        table = import_module(f"calslope.readers.formats.{_get_module_name(path)}").read_table(path, options)
        table.columns = {i: resolve_numeric_labels(c, numeric_labels) for i, c in table.columns.items()}
        return Extract(table, decimal, date_format, missing_values, similar_levels)
    except InputError as error:
        raise InputError(*(f"{path.name}: {problem}" for problem in error.problems)) from None


def read_frame(
    frame: pd.DataFrame,
    required: Collection[str] | None,
    *,
    optional: Collection[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    missing_values: MissingValues = (),
    similar_levels: str | None = None,
) -> Extract:
    """Read the `required` (None for all) and `optional` columns of `frame`, without modifying it.

    `decimal`, `date_format`, `missing_values` and `similar_levels` are the study's `data` keys.
    """
    table = convert_frame(frame, ReadOptions(required, optional))
    return Extract(table, decimal, date_format, missing_values, similar_levels)


def _get_module_name(path: Path) -> str:
    for extension, module_name in _MODULE_BY_EXTENSION.items():
        if path.name.lower().endswith(extension):
            return module_name
    raise InputError(f"Unknown file extension. Save the extract as one of {', '.join(_MODULE_BY_EXTENSION)}.")


def _check_readable(path: Path, encoding: str | None) -> None:
    try:
        with path.open("rb") as file:
            first_byte = file.read(1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"The extract {path} cannot be opened ({reason}). Check its path.") from None
    if not first_byte:
        raise InputError("The file is empty. Export or copy it again.")
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        raise InputError(f"`encoding` is {encoding!r}, not a Python text codec such as cp1250.") from None
