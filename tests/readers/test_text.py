import csv
import re

import pytest

from tests.readers.support import (
    COLUMN_NAMES,
    DATA_ROWS,
    assert_floats_equal,
    assert_is_cohort,
    format_csv,
    get_error_message,
    get_level_names,
    read_content,
)

CLEAN_CSV = format_csv()
LINES = CLEAN_CSV.splitlines(keepends=True)
QUOTED_CSV = format_csv(quoting=csv.QUOTE_ALL)
DECIMAL_COMMA_ROWS = [[cell.replace(".", ",") for cell in row] for row in (COLUMN_NAMES, *DATA_ROWS)]
R_ROW_NAMES = [COLUMN_NAMES, *([str(i), *row] for i, row in enumerate(DATA_ROWS, 1))]


def insert_line(number, line, lines=LINES):
    return "".join([*lines[: number - 1], line, *lines[number - 1 :]])


VALID_LAYOUTS = {
    "semicolons and decimal commas": format_csv(DECIMAL_COMMA_ROWS, delimiter=";"),
    "quoted decimal commas": format_csv(DECIMAL_COMMA_ROWS),
    "tabs": format_csv(delimiter="\t"),
    "pipes": format_csv(delimiter="|"),
    "write.table": format_csv(R_ROW_NAMES, delimiter=" ", quoting=csv.QUOTE_ALL),
    "write.table with tabs": format_csv(R_ROW_NAMES, delimiter="\t"),
    "write.csv": format_csv([["", *COLUMN_NAMES], *R_ROW_NAMES[1:]]),
    "UTF-16": format_csv(delimiter="\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN_CSV).encode("utf-16-be"),
    "cp1252": CLEAN_CSV.encode("cp1252"),
    "byte-order mark": QUOTED_CSV.encode("utf-8-sig"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "CR CR LF": CLEAN_CSV.replace("\n", "\r\r\n"),
    "no last line break": CLEAN_CSV.rstrip(),
    "end-of-file mark": CLEAN_CSV + "\x1a",
    "title": "Registry export; all centres, 2020\n\n" + CLEAN_CSV,
    "title with a column's name": "time,12:00\n" + CLEAN_CSV,
    "padded title": "Registry export,,,,,,,\n,,,,,,,\n" + CLEAN_CSV,
    "sep line": "sep=;\n" + format_csv(delimiter=";"),
    "empty rows": insert_line(9, "\n,,,,,,,\n  \n,,\n") + ",,,,,,,\n\n",
    "ruled line": insert_line(2, "--,----,---,---,---,---,---,---\n"),
    "footnotes": CLEAN_CSV + "\nSource: registry, 2020\n* BMI at entry\n(60 rows affected)\n",
    "legend": CLEAN_CSV + "\nstatus,1 = died, 0 = alive\nrisk_5,from the 2020 model,,,,,,\n",
    "padded footnote": CLEAN_CSV + "Exported by the data centre,,,,,,,\n",
    "names in capitals and spaces": " ID ,Time,STATUS,Risk  5,Sex,Centre,Entry date,BMI\n"
    + "".join(LINES[1:]),
    "spaces around cells": CLEAN_CSV.replace(",", " , "),
    "spaces before quotes": QUOTED_CSV.replace(",", ", "),
    "a separator after each row": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "a separator after the header": LINES[0].replace("\n", ",\n") + "".join(LINES[1:]),
    "line breaks in a cell": format_csv(
        [[*COLUMN_NAMES, "note"], *([*row, 'a, "b"\nc'] for row in DATA_ROWS)]
    ),
    "an unused name twice": format_csv([[*COLUMN_NAMES, "n", "n"], *([*row, "1", "2"] for row in DATA_ROWS)]),
    "ids as formulas": re.sub(r"(?m)^(\d{5})", r'="\1"', CLEAN_CSV),
    "codes with decimals": format_csv(
        [COLUMN_NAMES, *([*row[:2], row[2] + ".0", *row[3:]] for row in DATA_ROWS)]
    ),
}


@pytest.mark.parametrize("case", VALID_LAYOUTS)
@pytest.mark.parametrize("required", [COLUMN_NAMES, None], ids=["named", "all"])
def test_read_extract_reads_text_layouts(case, required, tmp_path):
    assert_is_cohort(read_content(tmp_path, VALID_LAYOUTS[case], required))


@pytest.mark.parametrize(
    ("case", "output"),
    [
        ("cp1252", "cp1252"),
        ("title", "above the header"),
        ("footnotes", "below the table"),
        ("quoted decimal commas", "decimal commas"),
        ("no last line break", "truncated"),
    ],
)
def test_read_extract_notes_inferences(case, output, tmp_path):
    (note,) = read_content(tmp_path, VALID_LAYOUTS[case]).notes
    assert output in note
    assert read_content(tmp_path, CLEAN_CSV).notes == []


def format_total_row(first):
    sums = [f"{sum(float(row[i]) for row in DATA_ROWS):.2f}" for i in (1, 2, 3)]
    return format_csv([[first, *sums, "", "", "", ""]])


MEANS = format_csv([["", *(sum(float(row[i]) for row in DATA_ROWS) / 60 for i in (1, 2, 3)), "", "", "", ""]])
INVALID_FILES = {
    "a short row": (insert_line(14, "00999,1,0\n"), "Line 14 is ragged"),
    "a long row": (insert_line(14, "00999,1,5,0,0.2,M,Leeds,2013-02-19,\n"), "Line 14 is ragged"),
    "after a title": ("Title\n\n" + insert_line(14, "00999,1,0\n"), "Line 16 is ragged"),
    "unquoted decimal commas": ("id,time,status\n1,4,9,0\n2,3,1,1\n3,0,5,1\n", "Line 2 is ragged"),
    "truncated in a row": (CLEAN_CSV[:-20], "Line 61 is ragged.*truncated"),
    "truncated in the first cell": (CLEAN_CSV + "004", "Line 62 is ragged.*truncated"),
    "truncated in a quote": (QUOTED_CSV[:-3], "Line 61 has an unclosed quote.*truncated"),
    "a quote in the last column": (
        CLEAN_CSV.replace(",29.1\n", ',"29.1\n', 1),
        "Line 3 has an unclosed quote",
    ),
    "a quote among quotes": (QUOTED_CSV.replace('"29.1"\n', '"29.1\n', 1), "Line 3 has an unclosed quote"),
    "a quote in the header": ('"' + CLEAN_CSV, "Line 1 has an unclosed quote"),
    "ditto marks": (CLEAN_CSV.replace(",Leeds,", ',",', 2), "Line 2 has an unclosed quote"),
    "totals": (CLEAN_CSV + format_total_row("Total"), "Line 62 is a summary row"),
    "totals with no word": (CLEAN_CSV + "\n" + format_total_row(""), "Line 63 is a summary row.*'time'"),
    "totals with a count": (
        CLEAN_CSV + format_total_row("60") + "Source: registry\n",
        "Line 62 is a summary row",
    ),
    "totals on top": (insert_line(2, format_total_row("Everyone")), "Line 2 is a summary row"),
    "short totals": (CLEAN_CSV + "Total,60\n", "Line 62 is a summary row"),
    "means": (CLEAN_CSV + MEANS, "Line 62 is a summary row"),
    "a heading inside": (insert_line(30, "Second wave,,,,,,,\n"), "Line 30 holds text in the middle"),
    "no header": ("".join(LINES[1:]), "is a header"),
    "NUL bytes": (CLEAN_CSV + "\0" * 50, "Line 62 holds a NUL byte"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_read_extract_reports_cause_and_line(case, tmp_path):
    content, expected = INVALID_FILES[case]
    assert re.search("extract.csv: .*" + expected, get_error_message(read_content, tmp_path, content))


@pytest.mark.parametrize(
    "rows",
    [
        "Partial,1\nTotal,2\nPartial,4\nTotal,9\n",  # a kind of surgery
        "a,1\nb,2\nc,3\nd,6\n",
        "".join(f"p{i},{2**i}\n" for i in range(14)),
        "Ann Lee,1\nBo Chan,2\nCy Diaz,\n",
    ],
)
def test_read_extract_keeps_rows_resembling_totals_or_footnotes(rows, tmp_path):
    assert read_content(tmp_path, "who,x\n" + rows, ["who", "x"]).row_count == rows.count("\n")


def test_read_extract_rejects_truncated_name(tmp_path):
    assert "Line 4 is ragged" in get_error_message(
        read_content, tmp_path, "who,x\nAnn Lee,1\nBo Chan,2\nCy Di", ["who", "x"]
    )


def test_read_extract_keeps_row_with_no_required_value(tmp_path):
    extract = read_content(tmp_path, "id,x,y\n1,2,3\n2,,\n3,4,5\n", ["x", "y"])
    assert_floats_equal(extract.parse_numbers("x"), [2, float("nan"), 4])


def test_format_location_gives_physical_line_numbers(tmp_path):
    extract = read_content(tmp_path, 'Title\n\nx,note\n1,"two\nlines"\n\nbad,a\n', ["x"])
    assert [extract.format_location(0), extract.format_location(1)] == ["line 4", "line 7"]
    assert "(line 7: 'bad')" in get_error_message(extract.parse_numbers, "x")
    assert read_content(tmp_path, "Title\n" + CLEAN_CSV).format_location(59) == "line 62"


def test_has_rejects_duplicate_name(tmp_path):
    extract = read_content(tmp_path, "Title\ntime,x,time,Age,age\n1,2,3,4,5\n", ["time", "x", "age", "AGE"])
    assert "line 2 has the name 'time' twice (column 1: 'time', column 3: 'time')" in get_error_message(
        extract.has_column, "time"
    )
    assert_floats_equal(extract.parse_numbers("age"), [5])
    assert "twice" in get_error_message(extract.parse_numbers, "AGE")


def test_parse_numbers_lists_columns_for_unknown_name(tmp_path):
    assert "Its columns are 'id', 'time'" in get_error_message(
        read_content(tmp_path, CLEAN_CSV, ["years"]).parse_numbers, "years"
    )


def test_read_extract_applies_encoding(tmp_path):
    content = "town,x\nŁódź,1\n".encode("cp1250")
    assert get_level_names(read_content(tmp_path, content, None, encoding="cp1250"), "town") == ["Łódź"]
    assert "Line 2 cannot be decoded as utf-8" in get_error_message(
        read_content, tmp_path, content, None, encoding="utf-8"
    )
    assert "not a Python text codec" in get_error_message(
        read_content, tmp_path, content, None, encoding="latin-99"
    )


@pytest.mark.parametrize("word", ["é", "Ã©x", "µ±²", "研究", "Дана", "😀", "€"])
def test_read_extract_prefers_utf_8_to_cp1252(word, tmp_path):
    assert get_level_names(read_content(tmp_path, f"town,x\n{word},1\n", None), "town") == [word]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_parse_numbers_rejects_point_among_decimal_commas(delimiter, tmp_path):
    text = format_csv([["days", "risk"], ["365", "0,2"], ["1.826", "0,31"]], delimiter=delimiter)
    output = get_error_message(read_content(tmp_path, text, ["days"]).parse_numbers, "days")
    assert "an ambiguous number in 1 row (line 3: '1.826')" in output
    assert_floats_equal(
        read_content(tmp_path, text, ["days"], decimal=",").parse_numbers("days"), [365, 1826]
    )
    assert_floats_equal(
        read_content(tmp_path, text, ["days"], decimal=".").parse_numbers("days"), [365, 1.826]
    )


def test_parse_numbers_infers_separator_from_file(tmp_path):
    def read_numbers(text):
        return read_content(tmp_path, text, ["x"]).parse_numbers("x")

    assert_floats_equal(read_numbers("x,y\n1.826,1\n"), [1.826])
    assert_floats_equal(read_numbers("x;y\n1.826;0.5\n"), [1.826])
    assert_floats_equal(read_numbers("x;y\n1,826;0,5\n"), [1.826])
    assert_floats_equal(read_numbers('x,y\n"1,826",0.5\n'), [1826])
    for text in ("x;y\n1.826;1\n", "x;y\n1,826;0.5\n", 'x,y\n"1,826",1\n'):
        assert "ambiguous" in get_error_message(read_numbers, text)


def test_read_extract_reads_long_and_wide_files(tmp_path):
    rows = "".join(f"{i},{i}.5\n" for i in range(50_000))
    for ending in ("", "\nSource: registry\n"):
        extract = read_content(tmp_path, "id,x\n" + rows + ending, ["id", "x"])
        assert_floats_equal(extract.parse_numbers("x"), [i + 0.5 for i in range(50_000)])
        assert extract.format_location(49_999) == "line 50001"
    wide = format_csv([[f"v{i}" for i in range(5_000)], range(5_000), range(5_000)])
    assert_floats_equal(read_content(tmp_path, wide, ["v1", "v4999"]).parse_numbers("v4999"), [4999, 4999])


def test_read_extract_keeps_sparse_row_after_empty_row(tmp_path):
    assert read_content(tmp_path, CLEAN_CSV + "\n00999,,,,F,,,\n").row_count == 61
