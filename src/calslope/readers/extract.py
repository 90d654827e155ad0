"""The Extract: a table whose columns are parsed on demand, as the type that the study needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.common.text import format_count, join_first_items
from calslope.readers.column import Column, InvalidCellsError, UniqueValues
from calslope.readers.date_literals import DateOrder, collect_date_orders, parse_date_literal
from calslope.readers.dates import cast_iso_dates, normalize_date_format, parse_dates
from calslope.readers.identifiers import parse_identifiers
from calslope.readers.labels import NUMERIC_LABELS_HINT, find_unknown_codes, has_numeric_labels
from calslope.readers.levels import Levels, parse_levels
from calslope.readers.missing import MissingValues, mask_missing_values
from calslope.readers.names import NameIndex
from calslope.readers.normalization import (
    NUMERIC_MISSING_TOKENS,
    SPREADSHEET_ERROR_PATTERN,
    normalize_cells,
    quote_cell,
)
from calslope.readers.number_literals import NumberFormat, collect_separators, parse_number_literal
from calslope.readers.numbers import cast_plain_numbers, is_number, parse_numbers
from calslope.readers.summary_rows import check_summary_rows
from calslope.readers.table import Table

type ColumnType = Literal["number", "date", "text"]
_NUMERIC_DATE_PATTERN = r"^\s*\d\d?[-/. ]+\d\d?[-/. ]+\d{4}"
_MAX_REPORTED_ROWS = 5
_SAMPLE_ROW_COUNT = 200
_MAX_FACTOR_LEVELS = 20  # a factor with more numeric levels is a measurement that was once read as text


class Extract:
    """Typed access to `table` under the study's `decimal`, `date_format`, `missing_values` and
    `similar_levels`. `notes` grows as columns are parsed; it is published, so it holds no value or count.
    """

    def __init__(
        self,
        table: Table,
        decimal: str | None,
        date_format: str | None,
        missing_values: MissingValues,
        similar_levels: str | None,
    ) -> None:
        if not table.row_count:
            raise InputError("The extract has column names but no rows. Export it again with its data.")
        self.row_count, self.notes = table.row_count, table.notes
        self.column_names = [name for name in table.names if name]  # R's row names have no header
        self._table, self._name_index, self._similar_levels = table, NameIndex(table.names), similar_levels
        self._date_pattern = None if date_format is None else normalize_date_format(date_format)
        separators = collect_separators(map(parse_number_literal, self._sample_text_cells()))
        self._number_format = NumberFormat(decimal, table.delimiter, separators)
        if self._number_format.is_decimal(","):
            self._add_note("Numbers were read with decimal commas.")
        mask_missing_values(table, missing_values, self._number_format)
        check_summary_rows(table, self._number_format)

    def select_rows(self, mask: BoolArray, note: str) -> Extract:
        """Return the rows in `mask`, with `note` added. They keep the whole file's number format."""
        subset = copy(self)
        subset._table = self._table.select_rows(np.flatnonzero(mask))
        subset.row_count, subset.notes = subset._table.row_count, [*self.notes, note]
        return subset

    def has_column(self, name: str) -> bool:
        """Return whether the file has the column `name`."""
        return self._find_index(name) is not None

    def resolve_name(self, name: str) -> str:
        """Return the file's spelling of the column `name`, or raise InputError if there is none."""
        self._get_column(name)
        return self._table.names[self._find_index(name) or 0]

    def format_location(self, row: int) -> str:
        """Format the index `row` as a location in the file, such as "line 12"."""
        return self._table.format_location(row)

    def get_variable_label(self, name: str) -> str:
        """Return the variable label of column `name` in a Stata, SPSS, SAS or R file, or ""."""
        return " ".join(self._get_column(name).variable_label.split())

    def get_value_labels(self, name: str) -> dict[str, str]:
        """Return the value labels of column `name` by formatted value, such as {"1": "Yes"}."""
        column = self._get_column(name)
        return {column.format_value(code): label for code, label in column.value_labels.items()}

    def parse_numbers(self, name: str) -> FloatArray:
        """Parse column `name` as numbers, with NaN where missing. 12% is 0.12."""
        with self._report_invalid_cells(name) as column:
            if column.is_date:
                raise InputError(
                    f"Column {name!r} holds dates where numbers are needed. Name another column, or for "
                    "follow-up give the dates as `start` and `end` under `outcome`."
                )
            if has_numeric_labels(column):
                labels = join_first_items(
                    [f"{code} as {text!r}" for code, text in self.get_value_labels(name).items()], 3
                )
                raise InputError(f"Column {name!r} is ambiguous: it labels {labels}. {NUMERIC_LABELS_HINT}")
            values, notes = parse_numbers(column, self._number_format)
        if unknown_codes := find_unknown_codes(column, values):
            values[np.isin(values, unknown_codes)] = np.nan
            notes.append("a code whose label says that it is unknown was read as missing")
        for note in notes:
            self._add_note(f"In column {name!r}, {note}.")
        return values

    def is_percent(self, name: str) -> bool:
        """Return whether column `name` has % signs, so that its parsed numbers are already fractions."""
        column = self._get_column(name)
        return column.is_text and bool(pc.any(pc.match_substring(column.cells, "%")).as_py())

    def parse_dates(self, name: str) -> FloatArray:
        """Parse column `name` as days since 1970-01-01, with NaN where missing."""
        with self._report_invalid_cells(name) as column:
            days = parse_dates(column, self._date_pattern, self._collect_date_orders)
        self.raise_if_invalid(
            name, np.isinf(days), "an infinite date", "Replace it with a date or a missing value."
        )
        return days

    def parse_levels(self, name: str, max_levels: int | None = None) -> Levels:
        """Parse column `name` as levels. Raise InputError if it has more than `max_levels` of them."""
        with self._report_invalid_cells(name) as column:
            self._check_spreadsheet_errors(name)
            # Reject an id column without parsing it: no level has 100 spellings.
            if max_levels is None or len(column.cells.unique()) <= 100 * (max_levels + 1):
                levels, has_merged = parse_levels(column, self._number_format, self._similar_levels)
                if max_levels is None or len(levels.names) <= max_levels:
                    if has_merged:
                        self._add_note(f"In column {name!r}, different spellings of a level were merged.")
                    return levels
        raise InputError(
            f"Column {name!r} has more than {max_levels:,} different values, the limit for its use. "
            "Name a column of groups, not an id or a measurement, or group its values first."
        )

    def parse_identifiers(self, name: str) -> pd.Series[str]:
        """Parse column `name` as strings, so that 007 and 7 differ, with NA where missing."""
        with self._report_invalid_cells(name) as column:
            self._check_spreadsheet_errors(name)
            return parse_identifiers(column)

    def infer_type(self, name: str) -> ColumnType:
        """Infer the type of most cells in column `name`. A categorical column is "text"."""
        column = self._get_column(name)
        if column.is_date:
            return "date"
        if _is_categorical(column) or has_numeric_labels(column):
            return "text"
        is_numeric = not column.is_text or cast_plain_numbers(column, self._number_format) is not None
        return "number" if is_numeric else _infer_text_type(column)

    def raise_if_invalid(self, name: str, is_invalid: BoolArray, problem: str, hint: str) -> None:
        """If any row `is_invalid`, raise "Column `name` has `problem` in 2 rows (line 4: …). `hint`"."""
        if len(rows := np.flatnonzero(is_invalid)):
            column = self._get_column(name)
            cells = {
                r: column.format_value(column.cells[r].as_py()) for r in rows[:_MAX_REPORTED_ROWS].tolist()
            }
            examples = [
                f"{self.format_location(row)}: {quote_cell(text.strip())}" for row, text in cells.items()
            ]
            locations = ", ".join(examples + ["…"] * (len(rows) > len(examples)))
            raise InputError(
                f"Column {name!r} has {problem} in {format_count(len(rows), 'row')} ({locations}). {hint}"
            )

    def _find_index(self, name: str) -> int | None:
        if len(indices := self._name_index.find_indices(name)) > 1:
            number = self._table.header_number
            header = "The extract" if number is None else f"The header on {self._table.row_noun} {number}"
            columns = join_first_items([f"column {i + 1}: {self._table.names[i]!r}" for i in indices], 5)
            times = "twice" if len(indices) == 2 else f"{len(indices)} times"
            raise InputError(f"{header} has the name {name!r} {times} ({columns}). Rename all but one.")
        return indices[0] if indices else None

    def _get_column(self, name: str) -> Column:
        if (index := self._find_index(name)) is None:
            raise InputError(f"The extract has no column {name!r}. {self._name_index.suggest_name(name)}")
        if index not in self._table.columns:
            raise LookupError(f"Column {name!r} was not read: it is neither required nor optional.")
        if (column := self._table.columns[index]).error:
            raise InputError(f"Column {name!r} {column.error}.")
        return column

    @contextmanager
    def _report_invalid_cells(self, name: str) -> Iterator[Column]:
        try:
            yield self._get_column(name)
        except InvalidCellsError as error:
            self._check_spreadsheet_errors(name)
            self.raise_if_invalid(name, error.mask, error.problem, error.hint)
            raise

    def _check_spreadsheet_errors(self, name: str) -> None:
        column = self._get_column(name)
        if column.is_text and any(pc.any(pc.starts_with(column.cells, s)).as_py() for s in ("#", "Err:")):
            is_error = pc.match_substring_regex(normalize_cells(column.cells), SPREADSHEET_ERROR_PATTERN)
            hint = "Correct the formula, or clear the cell."
            self.raise_if_invalid(
                name, is_error.fill_null(False).to_numpy(), "a spreadsheet error value", hint
            )

    def _add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _sample_text_cells(self) -> set[str]:
        """Sample every column, read or not, to infer the file's number format."""
        cells = [cell for row in self._table.head_rows for cell in row.cells]
        for column in self._table.columns.values():
            if (head := column.select_rows(slice(_SAMPLE_ROW_COUNT))).is_text:
                cells += (
                    head.cells if head.is_typed is None else head.cells.filter(~head.is_typed)
                ).to_pylist()
        return {cell.strip() for cell in cells if isinstance(cell, str)}

    def _collect_date_orders(self) -> set[DateOrder]:
        columns = [column.cells for column in self._table.columns.values() if column.is_text]
        dates = (c.filter(pc.match_substring_regex(c, _NUMERIC_DATE_PATTERN)).unique() for c in columns)
        return collect_date_orders(parse_date_literal(text) for cells in dates for text in cells.to_pylist())


def _is_categorical(column: Column) -> bool:
    """Require three levels: with two, a number and an indicator give the same model."""
    if not (column.is_factor or column.value_labels):
        return False
    values = column.cells.unique().drop_null().to_pylist()
    if column.is_factor:
        return 2 < len(values) <= _MAX_FACTOR_LEVELS
    return len(values) > 2 and all(value in column.value_labels for value in values)


def _infer_text_type(column: Column) -> ColumnType:
    text = normalize_cells(column.cells)
    if text.null_count < len(text) and cast_iso_dates(text) is not None:
        return "date"
    unique = UniqueValues(text)
    pairs = zip(unique.values, unique.count_rows().tolist(), strict=True)
    counts = {value: count for value, count in pairs if value.lower() not in NUMERIC_MISSING_TOKENS}
    half = sum(counts.values()) / 2
    if not counts or sum(count for value, count in counts.items() if is_number(value)) > half:
        return "number"
    return "date" if sum(n for value, n in counts.items() if parse_date_literal(value)) > half else "text"
