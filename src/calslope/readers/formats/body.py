"""Separate the data rows below a header from empty rows, footnotes and legends."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any

import numpy as np

from calslope.common.errors import InputError
from calslope.readers.column import Column
from calslope.readers.formats.header import HEAD_ROW_COUNT, Header, is_word
from calslope.readers.names import normalize_name
from calslope.readers.normalization import is_filler, quote_cell
from calslope.readers.summary_rows import build_summary_row_error, is_summary_label
from calslope.readers.table import Row, Table, check_size

_BATCH_SIZE = 500  # rows; larger batches increase garbage-collection time
_FOOTNOTE_PATTERN = re.compile(r"\s*([#*†‡©(\[].*[^\W\d_]{2}|[^\W\d_].*:(\s|$))")
_PROSE_PATTERN = re.compile(r"[^\W\d_]{2}\S*\s+\S|\S\s+[^\W\d_]{2}")


class BodyParser:
    """A one-pass parser of the rows below `header`. `row_noun` is "line" in a text file, else "row"."""

    def __init__(self, header: Header, row_noun: str) -> None:
        self._header, self._row_noun = header, row_noun
        self._footer_rows: list[Row] = []

    def build_table[Chunk](
        self,
        rows: Iterable[Row],
        indices: list[int],
        build_chunk: Callable[[list[Any]], Chunk],
        build_column: Callable[[list[Chunk]], Column],
    ) -> Table:
        """Read the columns `indices` of `rows`: `build_chunk` packs a batch, `build_column` joins them."""
        header = self._header
        chunks: dict[int, list[Chunk]] = {index: [] for index in (*indices, *header.stub_indices)}
        row_numbers, head_rows = array("q"), list[Row]()
        for batch in batched(self._iterate_data_rows(rows), _BATCH_SIZE, strict=False):
            row_numbers.extend(row.number for row in batch)
            head_rows += batch[: HEAD_ROW_COUNT - len(head_rows)]
            check_size(row_count=len(row_numbers))
            for index, column_chunks in chunks.items():
                column_chunks.append(build_chunk([row.cells[index] for row in batch]))
        columns = {index: build_column(column_chunks) for index, column_chunks in chunks.items()}
        notes = header.notes + ["Text below the table was skipped."] * bool(self._footer_rows)
        table = Table(header.names, {i: columns[i] for i in indices}, len(row_numbers), notes, self._row_noun)
        table.row_numbers, table.header_number, table.head_rows = (
            np.array(row_numbers),
            header.number,
            head_rows,
        )
        table.stub_columns = [columns[i] for i in header.stub_indices]
        return table

    def _iterate_data_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        previous, width = Row(self._header.number, []), len(self._header.names)
        first, last = self._header.named_indices[0], self._header.named_indices[-1]
        for row in rows:
            is_ragged = len(row.cells) != width
            if is_ragged or is_filler(row.cells[first]) or is_filler(row.cells[last]) or first == last:
                cells = row.cells if is_ragged else row.cells[: last + 1]  # ignore notes beside the table
                if not (filled := [index for index, cell in enumerate(cells) if not is_filler(cell)]):
                    continue
                if self._is_footnote(row, filled, previous) or self._is_legend(row, filled, previous):
                    self._footer_rows.append(row)
                    continue
            if self._footer_rows:
                raise InputError(
                    f"{self._row_noun.capitalize()} {self._footer_rows[0].number} holds text in the middle "
                    f"of the table ({quote_cell(_get_first_cell(self._footer_rows[0]))}). Delete it, so that "
                    "the rows below the header are one table."
                )
            if is_ragged:
                raise _build_ragged_row_error(row, width)
            previous = row
            yield row

    def _is_footnote(self, row: Row, filled: list[int], previous: Row) -> bool:
        """Match isolated text that is unlike the cell above it: similar text may be a subject's name."""
        text, is_ragged = row.cells[filled[0]], len(row.cells) != len(self._header.names)
        if (
            not isinstance(text, str)
            or len(self._header.named_indices) == 1
            or (filled[1:] and not is_ragged)
        ):
            return False
        text_above = str(previous.cells[filled[0]]) if filled[0] < len(previous.cells) else ""
        if _FOOTNOTE_PATTERN.match(text) and not _FOOTNOTE_PATTERN.match(text_above):
            return True
        follows_gap = row.number > previous.number + 1
        if filled[1:] and not follows_gap:
            return False
        is_isolated = follows_gap and not filled[1:]
        if _PROSE_PATTERN.search(text):
            return is_isolated or not _PROSE_PATTERN.search(text_above)
        return is_isolated and text.strip().isalpha() and not text_above.isalpha()

    def _is_legend(self, row: Row, filled: list[int], previous: Row) -> bool:
        """Match a term and its definition, below a footnote or an empty row."""
        if not 1 < len(filled) < min(4, len(self._header.named_indices)) or not is_word(
            row.cells[filled[-1]]
        ):
            return False
        term = str(row.cells[filled[0]])
        is_term = normalize_name(term) in map(normalize_name, self._header.names) or bool(
            _FOOTNOTE_PATTERN.match(term)
        )
        # A subject's row has its identifier first, and no prose in a numeric column.
        cell_above = previous.cells[filled[1]] if filled[1] < len(previous.cells) else ""
        is_numeric = not is_word(cell_above) and not is_filler(cell_above)
        is_definition = is_numeric and bool(_PROSE_PATTERN.search(str(row.cells[filled[1]])))
        is_entry = is_term or (is_definition and not re.search(r"\d", term))
        return bool(self._footer_rows) or (row.number > previous.number + 1 and is_entry)


def _get_first_cell(row: Row) -> str:
    return str(next(cell for cell in row.cells if not is_filler(cell)))


def _build_ragged_row_error(row: Row, width: int) -> InputError:
    reason = f"it starts with {quote_cell(_get_first_cell(row))}"
    if is_summary_label(_get_first_cell(row)):
        return build_summary_row_error(f"line {row.number}", reason)
    hint = "Complete or delete the line. If it is the last, the file is truncated: export it again."
    if len(row.cells) > width:
        hint = "A cell that contains the delimiter, such as a decimal comma, needs double quotes."
    return InputError(
        f"Line {row.number} is ragged: the table has {width} columns, and it has {len(row.cells)} "
        f"({reason}). {hint}"
    )
