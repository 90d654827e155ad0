"""The synthetic cohort, parsed without calslope, and helpers that write it in other formats."""

import csv
import datetime as dt
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from calslope.common.errors import InputError
from calslope.readers import read_extract, read_frame

EXTRACTS_DIRECTORY = Path(__file__).parents[1] / "data" / "extracts"
COLUMN_NAMES, *DATA_ROWS = csv.reader(
    (EXTRACTS_DIRECTORY / "cohort.csv").read_text(encoding="utf-8").splitlines()
)
EXPECTED_COLUMNS = dict(zip(COLUMN_NAMES, map(list, zip(*DATA_ROWS, strict=True)), strict=True))
STATUS_LABELS = {"0": "Censored", "1": "Event", "2": "Death"}


def count_days(text):
    return (dt.date.fromisoformat(text) - dt.date(1970, 1, 1)).days


def format_csv(rows=(COLUMN_NAMES, *DATA_ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def read_content(directory, content, required=COLUMN_NAMES, name="extract.csv", **options):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_extract(path, required, **options)


def write_workbook(directory, edit=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(workbook)
    workbook.save(directory / "extract.xlsx")
    return directory / "extract.xlsx"


def build_extract(cells, **options):
    """Return an extract whose column x holds `cells`."""
    return read_frame(pd.DataFrame({"x": pd.Series(cells, dtype=object)}), ["x"], **options)


def get_level_names(extract, name):
    levels = extract.parse_levels(name)
    return [levels.names[code] if code >= 0 else None for code in levels.codes]


def assert_floats_equal(actual, expected):
    np.testing.assert_array_equal(actual, np.array(expected, float))


def assert_is_cohort(extract):
    """Assert that `extract` has exactly the values of cohort.csv."""
    assert extract.row_count == 60
    assert extract.parse_identifiers("id").tolist() == EXPECTED_COLUMNS["id"]
    for name in ("time", "risk_5", "bmi"):
        assert_floats_equal(
            extract.parse_numbers(name),
            [np.nan if cell == "NA" else float(cell) for cell in EXPECTED_COLUMNS[name]],
        )
    assert_floats_equal(
        extract.parse_dates("entry_date"),
        [np.nan if cell == "NA" else count_days(cell) for cell in EXPECTED_COLUMNS["entry_date"]],
    )
    for name in ("sex", "centre"):
        assert get_level_names(extract, name) == [
            None if cell in ("NA", "") else cell for cell in EXPECTED_COLUMNS[name]
        ]
    status = extract.parse_levels("status")
    for code, label in STATUS_LABELS.items():
        indices = status.find_indices(label) or status.find_indices(code)
        assert np.isin(status.codes, indices).tolist() == [
            cell == code for cell in EXPECTED_COLUMNS["status"]
        ]


def get_error_message(function, *arguments, **options):
    with pytest.raises(InputError) as exception_info:
        function(*arguments, **options)
    return str(exception_info.value)
