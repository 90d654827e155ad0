"""xlsx, xls and ods workbooks."""

from contextlib import suppress
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import python_calamine as calamine

from calslope.common.errors import InputError
from calslope.common.text import join_first_items
from calslope.readers.column import build_error_column, convert_objects
from calslope.readers.formats.body import BodyParser
from calslope.readers.formats.header import HEAD_ROW_COUNT, NO_HEADER_MESSAGE, Header, find_header
from calslope.readers.formats.sheet_xml import SheetDetails, read_sheet_details
from calslope.readers.names import NameIndex
from calslope.readers.normalization import MISSING_TOKENS, SPREADSHEET_ERROR_PATTERN, is_blank
from calslope.readers.table import ReadOptions, Row, Table, translate_library_errors

_RESAVE_HINT = "Open it in Excel or LibreOffice, and save it again as .xlsx, without a password"
_translate_errors = partial(translate_library_errors, "a workbook", _RESAVE_HINT)


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the sheet and columns that `options` selects from the workbook at `path`."""
    with _translate_errors(), _open_workbook(path) as workbook:
        sheet, header = _select_sheet(workbook, options, path.suffix.lower() != ".ods")
        grid, details = _read_grid(sheet), read_sheet_details(path, sheet.name)
        with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
            details.merged_ranges += sheet.merged_cell_ranges
        is_sheet_inferred = len(workbook.sheet_names) > 1 and options.sheet is None
        _fill_cells(grid, details, header)
    rows = starmap(Row, enumerate(grid[header.number :], header.number + 1))
    table = BodyParser(header, "row").build_table(
        rows, options.select_indices(header.names), list, lambda chunks: convert_objects([*chain(*chunks)])
    )
    for index, error in _find_column_errors(grid, details, header, table).items():
        if index in table.columns:
            table.columns[index] = build_error_column(error)
    if is_sheet_inferred:
        table.notes.append(f"The sheet {sheet.name!r} was read, as the only one that holds the columns.")
    return table


def _open_workbook(path: Path) -> calamine.CalamineWorkbook:
    try:
        with path.open("rb") as file:  # detects the format from the content, whatever the extension
            return calamine.CalamineWorkbook.from_filelike(file)
    except calamine.CalamineError:
        return calamine.CalamineWorkbook.from_path(path)  # raises the specific reason


def _select_sheet(
    workbook: calamine.CalamineWorkbook, options: ReadOptions, load_merged_cells: bool
) -> tuple[calamine.CalamineSheet, Header]:
    worksheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [s.name for s in worksheets if options.sheet or s.visible == calamine.SheetVisibleEnum.Visible]
    if options.sheet:
        if not (indices := NameIndex(names).find_indices(options.sheet)):
            choices = join_first_items(map(repr, names), 20)
            raise InputError(f"There is no sheet {options.sheet!r}. Choose one of {choices}.")
        names = [names[i] for i in indices]
    candidates = []
    for sheet in (workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names):
        if header := find_header(starmap(Row, enumerate(_read_grid(sheet, HEAD_ROW_COUNT), 1)), options):
            has_data = bool(sheet.end and sheet.end[0] >= header.number)
            candidates.append(((header.match_count, has_data), sheet, header))
    if not candidates:
        raise InputError(NO_HEADER_MESSAGE)
    best = [(sheet, header) for score, sheet, header in candidates if score == max(c[0] for c in candidates)]
    if len(best) > 1:
        choices = join_first_items((repr(sheet.name) for sheet, _ in best), 20)
        raise InputError(
            f"It is ambiguous which sheet is the extract: {choices}. "
            f"Choose one, as in {options.format_setting('sheet', best[0][0].name)}."
        )
    return best[0]


def _read_grid(sheet: calamine.CalamineSheet, max_rows: int | None = None) -> list[list[Any]]:
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=max_rows, preserve_errors=True)
    for cells in grid:
        if calamine.CellError in map(type, cells):
            cells[:] = [_format_error(c.value) if isinstance(c, calamine.CellError) else c for c in cells]
    return grid


def _format_error(text: str) -> str:
    """Return text that Extract recognizes as an error value, whatever the application calls it."""
    is_standard = (
        text in MISSING_TOKENS[1:] or pc.match_substring_regex(text, SPREADSHEET_ERROR_PATTERN).as_py()
    )
    return text if is_standard else "#ERROR!"


def _fill_cells(grid: list[list[Any]], details: SheetDetails, header: Header) -> None:
    """Insert ODS error values, and repeat a cell merged down one column, which only its first row stores."""
    for (row, column), text in details.error_cells.items():
        if row < len(grid) and column < len(grid[row]):
            grid[row][column] = _format_error(text)
    for (top, left), (bottom, right) in details.merged_ranges:
        if (
            header.number <= top < len(grid)
            and left < len(grid[top])
            and not any(header.names[left + 1 : right + 1])
        ):
            for cells in grid[top + 1 : bottom + 1]:
                cells[left] = grid[top][left]


def _find_column_errors(
    grid: list[list[Any]], details: SheetDetails, header: Header, table: Table
) -> dict[int, str]:
    errors = {
        column: f"has a formula with no stored value in row {row + 1}. Open the workbook in Excel or "
        "LibreOffice, recalculate it, and save it"
        for row, column in reversed(details.uncomputed_cells)
        if row >= header.number
    }
    data_rows = set((np.asarray(table.row_numbers) - 1).tolist()) if details.merged_ranges else set()
    for (top, left), (_, right) in details.merged_ranges:
        if top in data_rows and any(header.names[left + 1 : right + 1]) and not is_blank(grid[top][left]):
            error = f"has a cell merged across columns in row {top + 1}. Unmerge it, and fill in each cell"
            errors = dict.fromkeys(range(left, right + 1), error) | errors
    return errors
