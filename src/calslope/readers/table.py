"""The input and output types of the format readers, and their shared errors."""

import codecs
import json
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from calslope.common import limits
from calslope.common.arrays import IntArray
from calslope.common.errors import InputError
from calslope.readers.column import Column
from calslope.readers.names import NameIndex


class Row(NamedTuple):
    """The `cells` of a line or a sheet row, with its 1-based `number`."""

    number: int
    cells: Sequence[Any]


@dataclass(frozen=True)
class ReadOptions:
    """The `required` (None for all) and `optional` columns to read, and the `sheet` and `encoding`."""

    required: Collection[str] | None
    optional: Collection[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    has_study_file: bool = True

    def select_indices(self, names: Sequence[str]) -> list[int]:
        """Return the indices in `names` of the columns to read."""
        check_size(column_count=len(names))
        if self.required is None:
            return [index for index, name in enumerate(names) if name]
        matches = map(NameIndex(names).find_indices, (*self.required, *self.optional))
        return sorted({indices[0] for indices in matches if len(indices) == 1})

    def format_setting(self, key: str, value: str) -> str:
        """Format `key` and `value` as the user enters them: in the study file, or on the command line."""
        if self.has_study_file:
            return f"`{key}: {json.dumps(value, ensure_ascii=False)}` under `data`"
        return f"`--{key} {shlex.quote(value)}`"

    def build_encoding_error(self, location: str = "The text in the file") -> InputError:
        """Return the error for undecodable text at `location`. It never suggests the current encoding."""
        current = self.encoding and codecs.lookup(self.encoding).name
        settings = [self.format_setting("encoding", name) for name in ("utf-8", "cp1252") if name != current]
        return InputError(
            f"{location} cannot be decoded{f' as {self.encoding}' if current else ''}. Set the encoding that "
            f"it was saved in, such as {' or '.join(settings)}, or export it again as UTF-8."
        )


@dataclass
class Table:
    """All column `names` of a file, the `columns` that were read (by index), and `notes` for the report."""

    names: list[str]
    columns: dict[int, Column]
    row_count: int
    notes: list[str] = field(default_factory=list)
    # The remaining fields apply to text files and sheets.
    row_noun: str = "row"
    row_numbers: IntArray | range | None = None
    header_number: int | None = None
    head_rows: list[Row] = field(default_factory=list)  # the first data rows, with all their cells
    stub_columns: list[Column] = field(default_factory=list)  # the leftmost columns, used or not
    delimiter: str | None = None

    def select_rows(self, rows: IntArray) -> Table:
        """Return the table at the indices `rows`, which keep their row numbers."""
        numbers = rows + 1 if self.row_numbers is None else np.asarray(self.row_numbers)[rows]
        columns = {index: column.select_rows(rows) for index, column in self.columns.items()}
        return replace(self, columns=columns, row_count=len(rows), row_numbers=numbers, stub_columns=[])

    def format_location(self, row: int) -> str:
        """Format the index `row` as a location in the file, such as "line 12"."""
        return f"{self.row_noun} {row + 1 if self.row_numbers is None else self.row_numbers[row]}"


def check_size(row_count: int = 0, column_count: int = 0) -> None:
    """Raise InputError if `row_count` or `column_count` exceeds its limit."""
    if row_count > limits.ROWS:
        raise InputError(f"The extract has more than {limits.ROWS:,} rows, the limit. Export a sample of it.")
    if column_count > limits.COLUMNS:
        raise InputError(
            f"The extract has {column_count:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Export only those that the study uses."
        )


def build_corrupt_file_error(format_name: str, reason: str) -> InputError:
    """Return the error for a file in `format_name` that `reason` proves to be invalid."""
    return InputError(f"The {format_name} file is truncated or corrupt: {reason}. Export or copy it again.")


@contextmanager
def translate_library_errors(format_name: str, resave_hint: str) -> Iterator[None]:
    """Raise a library's failure to read `format_name` as InputError, with `resave_hint` for a valid file."""
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:  # a Rust panic is not an Exception
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"The file cannot be read as {format_name} ({reason}). {resave_hint}. If that fails, the file is "
            "truncated or its extension is wrong: export or copy it again."
        ) from None
