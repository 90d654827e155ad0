"""CSV, TSV and other delimited text, optionally gzipped."""

import codecs
import gzip
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from calslope.common.decoding import detect_encoding
from calslope.common.errors import InputError
from calslope.readers.column import Column
from calslope.readers.formats.body import BodyParser
from calslope.readers.formats.csv_syntax import iterate_lines, parse_rows, parse_rows_leniently
from calslope.readers.formats.header import HEAD_ROW_COUNT, NO_HEADER_MESSAGE, Header, find_header
from calslope.readers.normalization import FILLER_CHARACTERS, is_blank, is_filler
from calslope.readers.table import ReadOptions, Row, Table, check_size, translate_library_errors

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAX_HEAD_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: Header
    body_line_number: int
    body_offset: int  # in bytes
    head_rows: list[Row]  # the first rows below the header


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the delimited text file at `path`."""
    content, notes = _read_as_utf8(path, options)
    layout = _detect_layout(content, options)
    indices = options.select_indices(layout.header.names)
    table = _parse_with_arrow(content, layout, indices) or _parse_with_csv_module(content, layout, indices)
    if len(table.names) - 1 in indices and not content.endswith((b"\n", b"\r")):
        notes.append("The last line has no line break. If the file was truncated, so was its last value.")
    return replace(table, delimiter=layout.delimiter, notes=notes + table.notes)


def _read_as_utf8(path: Path, options: ReadOptions) -> tuple[bytes, list[str]]:
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_SIGNATURES):
        raise InputError("The file is a workbook or an archive, not text. Rename it to .xlsx, or unpack it.")
    with translate_library_errors("gzip", "Decompress it"):
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    if (encoding := options.encoding or detect_encoding(content)) is None:
        setting = options.format_setting("encoding", "cp1250")
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or cp1252, or it is truncated. Save it as UTF-8, or set "
            f"its encoding, such as {setting}."
        )
    try:
        content = content.decode(encoding).encode() if options.encoding or encoding != "utf_8" else content
    except ValueError as error:
        line_number = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise options.build_encoding_error(f"Line {line_number}") from None
    if (offset := content.find(b"\0")) >= 0:
        raise InputError(
            f"Line {content.count(b'\n', 0, offset) + 1} holds a NUL byte. If the file is UTF-16 without a "
            f"byte-order mark, set {options.format_setting('encoding', 'utf-16-le')}; else export it again."
        )
    notes = ["The file was read as cp1252 (Western Windows text)."] * (
        encoding == "cp1252" != options.encoding
    )
    return content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a"), notes  # 0x1A is DOS's end of file


def _detect_layout(content: bytes, options: ReadOptions) -> _Layout:
    """Choose the delimiter whose header has the most required names, and then the most consistent rows."""
    lines, character_count = [], 0
    for line in islice(iterate_lines(content), 2 * HEAD_ROW_COUNT):
        lines.append(line)
        if (character_count := character_count + len(line)) > _MAX_HEAD_CHARACTERS and len(lines) > 10:
            break
    for delimiters in (",;\t|", " "):  # R's write.table uses spaces
        if layouts := [layout for d in delimiters if (layout := _build_layout(d, lines, options))]:
            layout = max(layouts, key=_score_layout)
            next(parse_rows(lines[layout.header.number - 1 :], layout.delimiter, layout.header.number))
            return replace(layout, header=replace(layout.header, names=_align_names(layout, lines)))
    next(parse_rows(lines, ",", 1), None)  # report an unclosed quote, if that is the cause
    raise InputError(NO_HEADER_MESSAGE)


def _build_layout(delimiter: str, lines: list[str], options: ReadOptions) -> _Layout | None:
    rows = list(parse_rows_leniently(lines, delimiter))
    if (header := find_header(rows[:HEAD_ROW_COUNT], options)) is None:
        return None
    body = [row for row in rows if row.number > header.number]
    line_number = body[0].number if body else header.number + 1
    offset = sum(len(line.encode()) for line in lines[: line_number - 1])
    return _Layout(
        delimiter, header, line_number, offset, [r for r in body if not all(map(is_filler, r.cells))]
    )


def _score_layout(layout: _Layout) -> tuple[int, bool, int]:
    header, width = layout.header, len(layout.header.names)
    aligned_count = sum(len(row.cells) > 1 and abs(len(row.cells) - width) <= 1 for row in layout.head_rows)
    return (
        header.match_count,
        aligned_count > len(layout.head_rows) / 2 and width > 1,
        len(header.named_indices),
    )


def _align_names(layout: _Layout, lines: list[str]) -> list[str]:
    """Pad or trim the header to the rows' width, for trailing delimiters and R's unnamed row names."""
    names, head_rows = layout.header.names, layout.head_rows
    width = mode(len(row.cells) for row in head_rows) if head_rows else len(names)
    rows = [row for row in head_rows if len(row.cells) == width]
    if width <= len(names) or len(rows) < 0.9 * len(head_rows):
        return names[:width] if layout.header.named_indices[-1] < width else names
    if all(is_blank(cell) for row in rows for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names))
    # An unquoted decimal comma also adds a cell, so comma-delimited row names must be quoted.
    is_quoted = all(lines[number - 1].startswith('"') for number in (layout.header.number, rows[0].number))
    has_row_names = len({row.cells[0] for row in rows}) == len(rows) and (
        is_quoted or layout.delimiter in "\t;|"
    )
    return ["", *names] if width == len(names) + 1 and has_row_names else names


def _parse_with_csv_module(content: bytes, layout: _Layout, indices: list[int]) -> Table:
    """Parse any file, and report the line of any error."""
    number = layout.header.number
    rows = parse_rows(islice(iterate_lines(content), number - 1, None), layout.delimiter, number)
    return BodyParser(layout.header, "line").build_table(
        islice(rows, 1, None),
        indices,
        lambda cells: pa.array(cells, pa.string()),
        lambda chunks: Column(pa.chunked_array(chunks, pa.string())),
    )


def _parse_with_arrow(content: bytes, layout: _Layout, indices: list[int]) -> Table | None:
    """Parse with Arrow, which is much faster, or return None unless every line is one data row."""
    header, end = layout.header, _find_body_end(content, layout)
    row_count = content.count(b"\n", layout.body_offset, end) + 1
    check_size(row_count=row_count)
    if len(indices) < 2 or not _is_arrow_compatible(content, layout.delimiter):
        return None
    types = {str(index): pa.string() for index in (*indices, *header.stub_indices)}
    try:
        cells = arrow_csv.read_csv(
            pa.py_buffer(content)[layout.body_offset : end],
            arrow_csv.ReadOptions(column_names=list(map(str, range(len(header.names)))), block_size=1 << 22),
            arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(include_columns=list(types), column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    columns = {int(name): Column(cells[name]) for name in types}
    if len(cells) != row_count or not _has_only_data_rows([columns[i] for i in indices]):
        return None
    numbers = range(layout.body_line_number, layout.body_line_number + row_count)
    last_line = content[content.rfind(b"\n", 0, end) + 1 : end].decode()
    next(parse_rows([last_line], layout.delimiter, numbers[-1]))  # Arrow accepts a final unclosed quote
    table = Table(header.names, {i: columns[i] for i in indices}, row_count, header.notes, "line", numbers)
    table.header_number, table.head_rows = header.number, layout.head_rows[:HEAD_ROW_COUNT]
    table.stub_columns = [columns[i] for i in header.stub_indices]
    return table


def _is_arrow_compatible(content: bytes, delimiter: str) -> bool:
    """Arrow keeps a quote that follows a space as text, and rows are counted by line feeds."""
    # The cheapest searches come first.
    has_padded_quote = (
        b'"' in content and b' "' in content and re.search(f'[{delimiter}\n] +"'.encode(), content)
    )
    has_bare_return = b"\r" in content and content.count(b"\r") > content.count(b"\r\n")
    return not (has_padded_quote or has_bare_return or delimiter == " ")


def _find_body_end(content: bytes, layout: _Layout) -> int:
    """Return the offset of the end of the last non-empty line."""
    end, padding = len(content), b" \r\n" + layout.delimiter.encode()
    while (start := content.rfind(b"\n", layout.body_offset, end)) >= 0 and not content[start:end].strip(
        padding
    ):
        end = start
    return max(end, layout.body_offset)


def _has_only_data_rows(columns: list[Column]) -> bool:
    """A row with two filled cells is neither empty nor a footnote."""
    filled_counts = np.zeros(len(columns[0].cells), np.int32)
    for column in columns:
        filled_counts += pc.not_equal(pc.utf8_trim(column.cells, FILLER_CHARACTERS), "").to_numpy()
        if filled_counts.min() >= 2:
            return True
    return False
