"""Locate the header among the first rows of a text file or a sheet."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from calslope.readers.column import format_cell
from calslope.readers.names import normalize_name
from calslope.readers.normalization import ZERO_WIDTH_CHARACTERS, is_blank
from calslope.readers.number_literals import parse_number_literal
from calslope.readers.table import ReadOptions, Row

HEAD_ROW_COUNT = 200
NO_HEADER_MESSAGE = (
    f"None of the first {HEAD_ROW_COUNT} rows is a header. The extract needs a row of column names, "
    "with one row for each person below it."
)


@dataclass(frozen=True)
class Header:
    """The row `number` and column `names` of a header, its `match_count` of required names, and `notes`."""

    number: int
    names: list[str]
    match_count: int
    notes: list[str]

    @cached_property
    def named_indices(self) -> list[int]:
        """The indices of the columns that have a name."""
        return [index for index, name in enumerate(self.names) if name]

    @property
    def stub_indices(self) -> range:
        """The first named column and any unnamed one before it, where a summary row has its label."""
        return range(max(0, self.named_indices[0] - 1), self.named_indices[0] + 1)


def find_header(head_rows: Iterable[Row], options: ReadOptions) -> Header | None:
    """Return the row of `head_rows` with most names that `options` requires, or the first row of words."""
    rows = [row for row in head_rows if not all(map(is_blank, row.cells))]
    required = {normalize_name(name) for name in options.required or ()}
    counts = [
        len(required.intersection(map(normalize_name, _format_names(row)))) if required else 0 for row in rows
    ]
    max_count = max(counts, default=0)
    candidates = [row for row, count in zip(rows, counts, strict=True) if count == max_count]
    # A title has few cells and a data row has numbers. The margin allows for unnamed columns.
    word_counts = [len(set(filter(is_word, row.cells))) for row in candidates]
    for row, word_count in zip(candidates, word_counts, strict=True):
        if word_count >= 0.8 * max(word_counts):
            cells = [cell for cell in row.cells if not is_blank(cell)]
            notes = ["Text above the header was skipped."] * (row is not rows[0])
            is_header = max_count or 2 * sum(map(is_word, cells)) > len(cells) > 1
            return Header(row.number, _format_names(row), max_count, notes) if is_header else None
    return None


def is_word(cell: Any) -> bool:
    """Return whether `cell` is text that has a letter and is not a number."""
    return isinstance(cell, str) and any(map(str.isalpha, cell)) and not parse_number_literal(cell.strip())


def _format_names(row: Row) -> list[str]:
    return [format_cell(cell).strip(ZERO_WIDTH_CHARACTERS).strip() for cell in row.cells]
