"""Detect summary rows (totals, subtotals, means, minima…), which would be analysed as extreme subjects.

A label alone is not proof: Max is a first name, and Total a type of surgery. The label must stand among
identifiers, or the row's values must equal that statistic of other rows too closely for chance.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.readers.column import Column, InvalidCellsError
from calslope.readers.normalization import quote_cell
from calslope.readers.number_literals import NumberFormat
from calslope.readers.numbers import parse_numbers
from calslope.readers.table import Table

# The first group of labels is never a personal name.
_RESERVED_LABELS = (
    r"(grand |sub-? ?)?(total[est]?|totaal|totaux)|(zwischen|gesamt)?summe|gesamt(ergebnis)?|insgesamt|"
    r"overall|average|mittelwert|moyenne|median|minimum|maximum|std\.? ?dev|standard deviation|variance"
)
_LABELS = _RESERVED_LABELS + r"|sum|somme|suma|ergebnis|mean|avg|min|max|sd|std|stdev|count|n|range|iqr"
_LABEL_PATTERN = rf"(?i)(^|\s)({_LABELS})($|[\s:.(=])"
_STATISTICS: dict[str, Callable[[FloatArray], float]] = {
    **{"sum": np.sum, "mean": np.mean, "count": len, "median": np.median, "min": np.min, "max": np.max},
    "sd": lambda values: float(np.std(values, ddof=1)),
}
# A row labelled Total often mixes sums, means and counts.
_STATISTIC_GROUPS = (("sum", "mean", "count"), ("median",), ("min",), ("max",), ("sd",))
_MAX_CANDIDATE_FRACTION = 0.25  # a more frequent label is a level
_MAX_TESTED_ROWS = 10  # from each end of the candidates
_MAX_CHANCE_PROBABILITY = 1e-3
_NEIGHBOUR_COUNT = 1_000


def check_summary_rows(table: Table, number_format: NumberFormat) -> None:
    """Raise InputError for the first summary row found in `table`, whose numbers are in `number_format`."""
    is_candidate = np.zeros(table.row_count, bool)
    stubs = table.stub_columns or list(table.columns.values())[:1]
    for column in {id(c.cells): c for c in (*stubs, *table.columns.values()) if not c.error}.values():
        is_stub = any(column.cells is stub.cells for stub in stubs)
        is_labelled = _match_labels(column, is_stub)
        if is_stub and is_labelled.any():
            _check_identifier_labels(table, column, is_labelled)
        for mask in [is_labelled, *([_match_empty(column)] if is_stub else [])]:
            if mask.sum() <= max(2, _MAX_CANDIDATE_FRACTION * table.row_count):
                is_candidate |= mask
    candidates = np.flatnonzero(is_candidate)
    rows = [row for row in (table.row_count - 1, 0) if _has_local_maximum(table, row, number_format)]
    rows += [*candidates[:_MAX_TESTED_ROWS].tolist(), *candidates[-_MAX_TESTED_ROWS:].tolist()]
    if rows:
        matcher = _StatisticMatcher(_parse_numeric_columns(table, slice(None), number_format), is_candidate)
        for row in dict.fromkeys(rows):
            if matcher.is_summary(row, _MAX_CHANCE_PROBABILITY / max(1, len(candidates))):
                names = ", ".join(repr(name) for name in matcher.get_filled_names(row)[:3])
                raise build_summary_row_error(table.format_location(row), f"it aggregates others in {names}")


def build_summary_row_error(location: str, reason: str) -> InputError:
    """Return the error for the row at `location`, which `reason` shows to be a summary."""
    return InputError(
        f"{location.capitalize()} is a summary row, not a person: {reason}. "
        "Delete it and any other totals, subtotals or statistics."
    )


def is_summary_label(text: str, labels: str = _RESERVED_LABELS) -> bool:
    """Return whether all of `text` is one of `labels` (a regular expression), with an optional count."""
    return bool(re.fullmatch(rf"(?i)\W*({labels})\W*(n\W*\d+\W*)?", text))


def _match_labels(column: Column, is_stub: bool) -> BoolArray:
    if column.is_text:
        # Outside the stub, skip the cells that start with a digit and search each distinct value once.
        cells = column.cells if is_stub else column.cells.filter(pc.greater_equal(column.cells, "A")).unique()
        if len(labels := cells.filter(pc.match_substring_regex(cells, _LABEL_PATTERN))):
            return np.asarray(pc.is_in(column.cells, labels.unique()).to_numpy())
    return np.zeros(len(column.cells), bool)


def _match_empty(column: Column) -> BoolArray:
    is_empty = pc.equal(column.cells, "").fill_null(True) if column.is_text else column.cells.is_null()
    return np.asarray(is_empty.to_numpy())


def _check_identifier_labels(table: Table, column: Column, is_labelled: BoolArray) -> None:
    others = column.cells.filter(~is_labelled & ~_match_empty(column)).unique()
    if len(others) < 3 or len(others) <= min(100, table.row_count / 2):
        return
    is_id_column = pc.all(pc.match_substring_regex(others, r"\d")).as_py()
    is_id_column &= not pc.any(
        pc.match_substring_regex(others, r"^-?\d+[.,]\d*[1-9]$")
    ).as_py()  # measurements
    labels = column.cells.filter(is_labelled).unique()
    for label in labels[:_NEIGHBOUR_COUNT].to_pylist():
        if is_summary_label(label, rf"(\D+ )?({_LABELS})( \D+)?" if is_id_column else _RESERVED_LABELS):
            row = pc.index(column.cells, pa.scalar(label, column.cells.type)).as_py()
            raise build_summary_row_error(table.format_location(row), f"it starts with {quote_cell(label)}")


def _has_local_maximum(table: Table, row: int, number_format: NumberFormat) -> bool:
    """Screen the first or last `row` for an unlabelled sum, without parsing whole columns."""
    window = slice(max(0, row - _NEIGHBOUR_COUNT), row + _NEIGHBOUR_COUNT)
    index = row - window.start
    columns = _parse_numeric_columns(table, window, number_format).values()
    return any(np.count_nonzero(values >= values[index]) == 1 and values[index] > 1 for values in columns)


def _parse_numeric_columns(table: Table, rows: slice, number_format: NumberFormat) -> dict[str, FloatArray]:
    columns = {}
    for index, column in table.columns.items():
        with suppress(InvalidCellsError):  # reported if the column is used as numbers
            if not (column.is_date or column.error):
                parse_numbers(column.select_rows(slice(100)), number_format)  # fail early on a text column
                values = parse_numbers(column.select_rows(rows), number_format)[0]
                columns[table.names[index]] = np.where(np.abs(values) < 1e100, values, np.nan)
    return columns


class _StatisticMatcher:
    """Compares a row of `columns` with statistics of the whole table and of the adjacent blocks of rows."""

    def __init__(self, columns: dict[str, FloatArray], is_candidate: BoolArray) -> None:
        self._columns, self._is_candidate = columns, is_candidate
        self._candidates, self._ordinary_rows = np.flatnonzero(is_candidate), np.flatnonzero(~is_candidate)
        self._get_statistic = cache(self._compute_statistic)

    def get_filled_names(self, row: int) -> list[str]:
        return [name for name, values in self._columns.items() if not np.isnan(values[row])]

    def is_summary(self, row: int, max_probability: float) -> bool:
        ranges = self._list_ranges(row)
        chances = (self._estimate_chance(row, *r, group) for r in ranges for group in _STATISTIC_GROUPS)
        return any(chance < max_probability for chance in chances)

    def _list_ranges(self, row: int) -> list[tuple[int, int, bool]]:
        """Return (start, stop, skips candidates) for each range of rows that `row` may summarize."""
        row_count = len(self._is_candidate)
        ranges = [(int(row == 0), row_count - (row > 0), False)] * (row in (0, row_count - 1))
        if self._is_candidate[row]:
            ranges.append((0, row_count, True))
            bounds, index = np.r_[-1, self._candidates, row_count], np.searchsorted(self._ordinary_rows, row)
            for neighbour in self._ordinary_rows[max(0, index - 1) : index + 1]:
                end = np.searchsorted(bounds, neighbour)
                ranges.append((int(bounds[end - 1]) + 1, int(bounds[end]), True))
        return ranges

    def _compute_statistic(self, name: str, statistic: str, start: int, stop: int, skips: bool) -> float:
        values = self._columns[name][start:stop]
        values = values[~np.isnan(values) & ~(self._is_candidate[start:stop] & skips)]
        min_count = 15 if statistic in ("median", "min", "max") else 3  # a short block ties by chance
        return float(_STATISTICS[statistic](values)) if len(values) >= min_count else np.nan

    def _estimate_chance(self, row: int, start: int, stop: int, skips: bool, group: tuple[str, ...]) -> float:
        """Estimate the probability that a subject's values would match the statistics in `group`."""
        tolerances = {}
        for name in (names := self.get_filled_names(row)):
            value = float(self._columns[name][row])
            # The row shows rounded statistics, and a sum may be of values that were rounded afterwards.
            decimal_count = len(np.format_float_positional(value).partition(".")[2])
            rounding_error = min(0.5 * 10.0**-decimal_count, 0.02 * abs(value))
            tolerance = max(rounding_error, (1e-3 if "sum" in group else 1e-9) * abs(value))
            if any(abs(value - self._get_statistic(name, s, start, stop, skips)) <= tolerance for s in group):
                tolerances[name] = tolerance
        if not tolerances or len(others := self._ordinary_rows[self._ordinary_rows != row]) < 3:
            return 1.0
        # Keyed by the matching subjects, so that correlated columns, such as one model's risks, count once.
        probabilities, is_twin = {}, np.ones(len(others), bool)
        for name, tolerance in tolerances.items():
            if np.all(np.diff(self._columns[name]) == 1):  # the middle of a running number is its mean
                continue
            value, values = self._columns[name][row], np.nan_to_num(self._columns[name][others])
            is_sum = "sum" in group and value > np.abs(values).max()
            if is_sum and value > 2 * values.max() and np.count_nonzero(values) >= 10 and stop - start >= 10:
                return 0.0
            is_close = np.abs(values - value) <= tolerance
            probability = min((is_close.sum() + 1) / (len(others) + 1), 0.01 if is_sum else 1)
            if "sum" not in group and is_close.sum() <= 1:  # an exact tie is rare among distinct values
                probability *= 1 - len(np.unique(values)) / (len(values) + 1)
            probabilities[(values == value).tobytes() if value in values else name] = probability
            is_twin &= is_close
        is_lone = self._is_candidate[max(0, row - 1) : row + 2].sum() <= 1
        is_plausible = len(tolerances) < max(2, len(names)) or (is_lone and is_twin.sum() > 1)
        return 1.0 if is_plausible else float(np.prod(list(probabilities.values())))
