import datetime as dt
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from calslope.readers import read_extract
from tests.readers.support import (
    COLUMN_NAMES,
    DATA_ROWS,
    EXTRACTS_DIRECTORY,
    assert_floats_equal,
    assert_is_cohort,
    count_days,
    get_error_message,
    get_level_names,
    write_workbook,
)


def parse_cell(name, text):
    if text == "NA":
        return None
    if name == "entry_date":
        return dt.date.fromisoformat(text)
    return float(text) if name in ("time", "status", "risk_5", "bmi") else text


TABLE = [
    COLUMN_NAMES,
    *([parse_cell(name, text) for name, text in zip(COLUMN_NAMES, row, strict=True)] for row in DATA_ROWS),
]
SUMS = [sum(row[i] for row in TABLE[1:]) for i in (1, 2, 3)]
VALID_LAYOUTS = {
    "title and footnotes": [["Registry export"], [], *TABLE, [], ["Confidential"], ["* BMI at entry"]],
    "away from the corner": [[], *([None, None, *row] for row in TABLE)],
    "empty rows": [*TABLE[:9], [], [" "], *TABLE[9:]],
    "legend below a heading": [*TABLE, [], ["Notes on the extract"], ["status", "1 = died"], [0, "alive"]],
    "legend with no heading": [*TABLE, [], ["Abbreviation", "What it means"], ["BMI", "body mass index"]],
    "all as text": [COLUMN_NAMES, *DATA_ROWS],
    "some as text": [COLUMN_NAMES, *DATA_ROWS[:30], *TABLE[31:]],
    "a reminder at the side": [*TABLE, [None] * 9 + ["checked", 3]],
}


@pytest.mark.parametrize("case", VALID_LAYOUTS)
@pytest.mark.parametrize("required", [COLUMN_NAMES, None], ids=["named", "all"])
def test_read_extract_reads_sheet_layouts(case, required, tmp_path):
    assert_is_cohort(read_extract(write_workbook(tmp_path, Data=VALID_LAYOUTS[case]), required))


@pytest.mark.parametrize("first", ["Total", "Gesamt:", None])
def test_read_extract_rejects_total_row_in_sheet(first, tmp_path):
    path = write_workbook(tmp_path, Data=[["Title"], *TABLE, [], [first, *SUMS]])
    assert "Row 64 is a summary row" in get_error_message(read_extract, path, COLUMN_NAMES)


def test_read_extract_selects_sheet_with_required_columns(tmp_path):
    codebook = [["name", "meaning"], *([name, "…"] for name in COLUMN_NAMES)]
    extract = read_extract(
        write_workbook(tmp_path, Codebook=codebook, Empty=[], Patients=TABLE), COLUMN_NAMES
    )
    assert_is_cohort(extract)
    assert "'Patients'" in extract.notes[0]


def test_read_extract_rejects_ambiguous_sheets(tmp_path):
    path = write_workbook(tmp_path, Old=TABLE[:5], Patients=TABLE)
    assert "ambiguous which sheet is the extract: 'Old', 'Patients'" in get_error_message(
        read_extract, path, COLUMN_NAMES
    )
    assert "ambiguous" in get_error_message(read_extract, path, None)
    assert_is_cohort(read_extract(path, COLUMN_NAMES, sheet="patients"))
    assert "one of 'Old', 'Patients'" in get_error_message(read_extract, path, COLUMN_NAMES, sheet="New")


def read_single_column(tmp_path, cells, edit=None, **options):
    rows = [["Title"], ["id", "x"], *([f"p{i}", value] for i, value in enumerate(cells))]
    return read_extract(write_workbook(tmp_path, edit, Data=rows), ["id", "x"], **options)


def test_read_extract_rejects_error_values(tmp_path):
    assert_floats_equal(read_single_column(tmp_path, [1.5, "#N/A"]).parse_numbers("x"), [1.5, np.nan])
    extract = read_single_column(tmp_path, [1.5, "#DIV/0!"])
    for read in (extract.parse_numbers, extract.parse_levels, extract.parse_dates, extract.parse_identifiers):
        assert "a spreadsheet error value in 1 row (row 4: '#DIV/0!')" in get_error_message(read, "x")


def test_parse_numbers_rejects_date_cell(tmp_path):
    extract = read_single_column(tmp_path, [2.25, 3.0, dt.date(2020, 5, 1)])
    assert extract.infer_type("x") == "number"
    assert "a date instead of a number in 1 row (row 5: '2020-05-01')" in get_error_message(
        extract.parse_numbers, "x"
    )


def test_parse_numbers_trusts_numeric_cells(tmp_path):
    assert_floats_equal(
        read_single_column(tmp_path, [1.826, "0,5", "NA"]).parse_numbers("x"), [1.826, 0.5, np.nan]
    )
    assert_floats_equal(
        read_single_column(tmp_path, [1.826, "0,5"], decimal=",").parse_numbers("x"), [1.826, 0.5]
    )
    assert_floats_equal(read_single_column(tmp_path, [0.3, "12%"]).parse_numbers("x"), [0.3, 0.12])


def test_parse_dates_requires_epoch_for_serial_numbers(tmp_path):
    assert "a number instead of a date" in get_error_message(
        read_single_column(tmp_path, [41324]).parse_dates, "x"
    )
    assert_floats_equal(
        read_single_column(tmp_path, [41324], date_format="excel").parse_dates("x"),
        [count_days("2013-02-19")],
    )


def test_parse_dates_rejects_partially_converted_column(tmp_path):
    swapped = read_single_column(tmp_path, [dt.date(2020, 3, 4), "19/02/2013"])
    assert "probably swapped" in get_error_message(swapped.parse_dates, "x")
    consistent = read_single_column(tmp_path, [dt.date(2020, 3, 14), "19/02/2013"])
    assert_floats_equal(consistent.parse_dates("x"), [count_days("2020-03-14"), count_days("2013-02-19")])


def test_read_extract_fills_vertical_merge(tmp_path):
    def merge_cells(workbook):
        workbook["Data"].merge_cells("B3:B4")

    assert get_level_names(read_single_column(tmp_path, ["Leeds", None, None], merge_cells), "x") == [
        "Leeds",
        "Leeds",
        None,
    ]


def edit_archive(path, member, old, new):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    members[member] = members[member].replace(old, new, 1)
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("error", ["#FIELD!", "#BUSY!", "#GETTING_DATA", "#PYTHON!", "#¡VALOR!", "#new"])
def test_parse_levels_rejects_every_error_type(error, tmp_path):
    path = write_workbook(tmp_path, Data=[["id", "x"], [1, "a"], [2, "#REF!"]])
    edit_archive(path, "xl/worksheets/sheet1.xml", b"#REF!", error.encode())
    assert "error value in 1 row (row 3" in get_error_message(
        read_extract(path, ["id", "x"]).parse_levels, "x"
    )


@pytest.mark.parametrize(("stored_value", "is_valid"), [(b"", False), (b"0", False), (b"2", True)])
def test_parse_numbers_rejects_uncomputed_formula(stored_value, is_valid, tmp_path):
    path = write_workbook(tmp_path, Notes=[["=1+1"]], Data=[["id", "x"], [1, 5], [2, "=1+1"]])
    edit_archive(path, "xl/worksheets/sheet2.xml", b"</f><v>", b"</f><v>" + stored_value)
    extract = read_extract(path, ["id", "x"])
    assert_floats_equal(extract.parse_numbers("id"), [1, 2])
    if is_valid:
        assert_floats_equal(extract.parse_numbers("x"), [5, 2])
    else:
        assert "formula with no stored value in row 3" in get_error_message(extract.parse_numbers, "x")


@pytest.mark.parametrize("cell_range", ["B2:C3", "B2:C2"])
def test_parse_levels_rejects_merge_across_columns(cell_range, tmp_path):
    rows = [["id", "a", "b"], [1, "A"], [2], [3, "A", "B"]]
    extract = read_extract(
        write_workbook(tmp_path, lambda w: w["Data"].merge_cells(cell_range), Data=rows), None
    )
    assert_floats_equal(extract.parse_numbers("id"), [1, 2, 3])
    assert all(
        "merged across columns in row 2" in get_error_message(extract.parse_levels, name) for name in "ab"
    )


def test_read_extract_skips_merged_footnote(tmp_path):
    rows = [*TABLE, [], ["Exported by the data centre"]]
    path = write_workbook(tmp_path, lambda workbook: workbook["Data"].merge_cells("A63:D64"), Data=rows)
    assert_is_cohort(read_extract(path, COLUMN_NAMES))


def test_read_extract_reads_ods_merges_errors_and_formulas(tmp_path):
    path = Path(shutil.copy(EXTRACTS_DIRECTORY / "cohort.ods", tmp_path))
    cell = b'<table:table-cell office:value-type="string" office:string-value="%s"><text:p>%s</text:p>'
    calcext = b'xmlns:c="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    error = (
        b'<table:table-cell table:formula="of:=1/0" %s c:value-type="error"><text:p>#DIV/0!</text:p>'
        % calcext
    )
    edit_archive(path, "content.xml", cell % (b"Leeds", b"Leeds"), error)
    edit_archive(
        path, "content.xml", cell % (b"00007", b"00007"), b'<table:table-cell table:formula="of:=1">'
    )
    edit_archive(path, "content.xml", cell % (b"F", b"F"), b"<table:table-cell>")
    edit_archive(path, "content.xml", b'string-value="M"', b'string-value="M" table:number-rows-spanned="2"')
    extract = read_extract(path, COLUMN_NAMES)
    assert "error value in 1 row (row 2: '#DIV/0!')" in get_error_message(extract.parse_levels, "centre")
    assert "no stored value in row 2" in get_error_message(extract.parse_identifiers, "id")
    assert get_level_names(extract, "sex")[:2] == ["M", "M"]


def test_read_extract_gives_library_reason_for_inconsistent_zip(tmp_path):
    path = write_workbook(tmp_path, Data=TABLE)
    content = bytearray(path.read_bytes())
    content[content.index(b"_rels/.rels") - 20] ^= 1  # the modification time in the local file header
    path.write_bytes(content)
    message = get_error_message(read_extract, path, COLUMN_NAMES)
    assert "time mismatch" in message
    assert "save it again" in message
