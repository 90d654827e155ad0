"""Split UTF-8 text into rows of cells, with their line numbers."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

from calslope.common.errors import InputError
from calslope.readers.table import Row


def iterate_lines(content: bytes) -> Iterator[str]:
    """Iterate over the lines of the UTF-8 `content`, with their line endings."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def parse_rows_leniently(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Parse `lines` up to the first syntax error, for a candidate `delimiter` that may be wrong."""
    reader, line_number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with suppress(csv.Error):
        for cells in reader:
            yield Row(line_number, cells)
            line_number = 1 + reader.line_num


def parse_rows(lines: Iterable[str], delimiter: str, line_number: int) -> Iterator[Row]:
    """Parse `lines`, numbered from `line_number`, with `delimiter`. An unclosed quote raises InputError."""
    row_lines: list[str] = []

    def record_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line
        row_lines.append("")  # only a row with an open quote reads past the last line

    try:
        for cells in csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1:
                _check_multiline_row(row_lines, delimiter, len(cells))
            yield Row(line_number, cells)
            line_number += len(row_lines)
            row_lines.clear()
    except csv.Error:  # also raised for a cell above the csv module's size limit
        raise InputError(
            f'Line {line_number} has an unclosed quote: a cell opens with " and continues past its row. '
            "Close or delete the quote. If this is the last line, the file is truncated: export it again."
        ) from None


def _check_multiline_row(lines: list[str], delimiter: str, width: int) -> None:
    """Raise csv.Error unless `lines` are one row with a multiline cell, not rows between stray quotes."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    if width >= 3 and all(line.count(delimiter) >= width - 1 for line in lines if line.strip()):
        raise csv.Error
