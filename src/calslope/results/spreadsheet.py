"""CSV at full precision, with text escaped against spreadsheet formula injection."""

import csv
import re
from pathlib import Path

import pandas as pd

# Text that already starts with the apostrophe gets another, so that reading can always remove one.
_FORMULA_PREFIX = re.compile(r"[=+\-@\t\r']")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path` as UTF-8, with an apostrophe before text that could start a formula."""
    cells = table.astype("object").where(table.notna(), "")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_format_cell, table.columns))
        writer.writerows(map(_format_cell, row) for row in cells.to_numpy().tolist())


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA_PREFIX.match(value) else value
    return str(value).removesuffix(".0")


def read_csv(path: Path) -> pd.DataFrame:
    """Read all cells of `path` as text, removing the apostrophe that write_csv adds."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(lambda cell: cell.removeprefix("'"))
