"""Cell properties that calamine does not report, and would otherwise be read as empty cells."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # 0-based (row, column) of the first and last cell
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALCEXT = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_FORMULA_CELL_PATTERN = re.compile(
    rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


@dataclass
class SheetDetails:
    """The (row, column) of `uncomputed_cells`; for ODS, also `error_cells` and `merged_ranges`."""

    uncomputed_cells: list[tuple[int, int]] = field(default_factory=list)
    error_cells: dict[tuple[int, int], str] = field(default_factory=dict)
    merged_ranges: list[CellRange] = field(default_factory=list)


def read_sheet_details(path: Path, sheet_name: str) -> SheetDetails:
    """Scan the XML of the sheet `sheet_name` in the workbook at `path`. An .xls file has none."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return _scan_xlsx(archive, sheet_name)
            if "content.xml" in archive.namelist():
                return _scan_ods(archive.read("content.xml"), sheet_name)
    return SheetDetails()


def _scan_xlsx(archive: ZipFile, sheet_name: str) -> SheetDetails:
    workbook, details = ElementTree.fromstring(archive.read("xl/workbook.xml")), SheetDetails()
    sheet = next(sheet for sheet in workbook.iterfind("{*}sheets/*") if sheet.get("name") == sheet_name)
    relation_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(relation.attrib["Target"] for relation in relations if relation.get("Id") == relation_id)
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    # XlsxWriter stores 0 for every formula, and asks the application to recalculate on load.
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in workbook.iterfind("{*}calcPr"))
    formulas = _FORMULA_CELL_PATTERN.findall(content) if re.search(rb"f>|<f ", content) else []
    placeholders = (b"", b"0") if is_stale and {value for _, value in formulas} <= {b"", b"0"} else (b"",)
    for attributes, value in formulas:
        reference = re.search(rb'\br="([A-Z]+)(\d+)"', attributes)
        if reference and value in placeholders and not re.search(rb'\bt="(str|inlineStr)"', attributes):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(reference[1])))
            details.uncomputed_cells.append((int(reference[2]) - 1, column - 1))
    return details


def _scan_ods(content: bytes, sheet_name: str) -> SheetDetails:
    details, row = SheetDetails(), 0
    if b"-spanned=" not in content and b":formula=" not in content:
        return details
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    for element in next(t for t in tables if t.get(f"{_TABLE}name") == sheet_name).iter(f"{_TABLE}table-row"):
        column = 0
        for cell in element:
            text = "".join(cell.itertext())
            if cell.get(f"{_CALCEXT}value-type") == "error":
                details.error_cells[row, column] = text
            elif cell.get(f"{_TABLE}formula") and not (len(cell) or cell.get(f"{_OFFICE}value-type")):
                details.uncomputed_cells.append((row, column))
            height, width = (
                int(cell.get(f"{_TABLE}number-{axis}-spanned", 1)) for axis in ("rows", "columns")
            )
            if height * width > 1:
                details.merged_ranges.append(((row, column), (row + height - 1, column + width - 1)))
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
    return details
