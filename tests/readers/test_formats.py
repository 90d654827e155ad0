import datetime as dt
import gzip
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from calslope.common import limits
from calslope.readers import read_extract, read_frame
from tests.readers.support import (
    COLUMN_NAMES,
    EXTRACTS_DIRECTORY,
    assert_floats_equal,
    assert_is_cohort,
    count_days,
    format_csv,
    get_error_message,
    get_level_names,
    read_content,
)

FILES = sorted(EXTRACTS_DIRECTORY.glob("cohort*"))
BINARY_FILES = [path for path in FILES if path.suffix != ".csv"]
NAN = np.nan
parametrize_files = pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)


@parametrize_files
@pytest.mark.parametrize("required", [COLUMN_NAMES, None], ids=["named", "all"])
def test_read_extract_gives_equal_values_in_every_format(path, required):
    extract = read_extract(path, required)
    assert_is_cohort(extract)
    assert [extract.infer_type(name) for name in ("time", "centre", "entry_date")] == [
        "number",
        "text",
        "date",
    ]


@parametrize_files
def test_read_extract_reports_missing_column_on_use(path):
    extract = read_extract(path, ["TIME", "risk5"], optional=["sex", ".imp"])
    assert extract.column_names == COLUMN_NAMES
    assert (extract.has_column("bmi"), extract.has_column(".imp"), extract.row_count) == (True, False, 60)
    assert extract.parse_levels("sex").names == ["F", "M"]
    assert (
        get_error_message(extract.parse_numbers, "risk5")
        == "The extract has no column 'risk5'. Did you mean 'risk_5'?"
    )


@parametrize_files
def test_read_extract_enforces_size_limits(path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 59)
    assert "more than 59 rows" in get_error_message(read_extract, path, COLUMN_NAMES)
    monkeypatch.setattr(limits, "ROWS", 60)
    assert read_extract(path, COLUMN_NAMES).row_count == 60
    monkeypatch.setattr(limits, "COLUMNS", 7)
    assert "the limit is 7" in get_error_message(read_extract, path, COLUMN_NAMES)


@pytest.mark.parametrize("path", BINARY_FILES, ids=lambda path: path.name)
@pytest.mark.parametrize("retained_fraction", [0.3, 0.8, 0.99])
def test_read_extract_rejects_truncated_file(path, retained_fraction, tmp_path):
    content = path.read_bytes()
    assert "truncated" in get_error_message(
        read_content, tmp_path, content[: int(len(content) * retained_fraction)], name=path.name
    )


def test_read_extract_rejects_xport_truncated_at_record_boundary(tmp_path):
    content = (EXTRACTS_DIRECTORY / "cohort_v8.xpt").read_bytes()
    assert "middle of a row" in get_error_message(read_content, tmp_path, content[:-160], name="x.xpt")


def test_read_extract_decompresses_gzip(tmp_path):
    compressed = gzip.compress(format_csv(delimiter="\t").encode())
    assert_is_cohort(read_content(tmp_path, compressed, name="Extract.TSV.gz"))
    assert "truncated" in get_error_message(read_content, tmp_path, compressed[:-20], name="extract.tsv.gz")


def test_read_extract_rejects_unreadable_files(tmp_path):
    assert "cannot be opened" in get_error_message(read_extract, tmp_path / "none.csv", COLUMN_NAMES)
    assert "cannot be opened" in get_error_message(read_extract, tmp_path, COLUMN_NAMES)
    assert "is empty" in get_error_message(read_content, tmp_path, "")
    assert "no rows" in get_error_message(read_content, tmp_path, format_csv([COLUMN_NAMES]))
    assert ".parquet" in get_error_message(read_content, tmp_path, "{}", name="extract.json")
    assert "its extension is wrong" in get_error_message(
        read_content, tmp_path, format_csv(), name="extract.xlsx"
    )
    assert "workbook" in get_error_message(
        read_content, tmp_path, (EXTRACTS_DIRECTORY / "cohort.xlsx").read_bytes()
    )


@pytest.mark.e2e
def test_read_extract_imports_format_libraries_lazily():
    script = (
        "import sys, pathlib; from calslope.readers import read_extract;"
        "read_extract(pathlib.Path(sys.argv[1]), None);"
        "print({'pyreadstat', 'rdata', 'python_calamine'} & set(sys.modules))"
    )
    stdout = subprocess.check_output(
        [sys.executable, "-c", script, EXTRACTS_DIRECTORY / "cohort.csv"], text=True
    )
    assert stdout.strip() == "set()"


def test_parse_levels_has_stata_value_labels():
    status = read_extract(EXTRACTS_DIRECTORY / "cohort_factor.dta", ["status"]).parse_levels("status")
    assert [status.format_level(i) for i in range(3)] == ["1 (Censored)", "2 (Event)", "3 (Death)"]
    assert status.find_indices(" event") == status.find_indices(2) == [1]


def test_read_extract_reads_stata_special_missing_values(tmp_path):
    frame = pd.DataFrame({"x": [1.5, "a", "z"], "at": [dt.datetime(2013, 2, 19, 6)] * 3})
    pyreadstat.write_dta(frame, tmp_path / "x.dta", missing_user_values={"x": ["a", "z"]})
    extract = read_extract(tmp_path / "x.dta", None)
    assert_floats_equal(extract.parse_numbers("x"), [1.5, NAN, NAN])
    assert_floats_equal(extract.parse_dates("at"), [count_days("2013-02-19") + 0.25] * 3)


def test_read_extract_reads_spss_user_missing_values(tmp_path):
    frame = pd.DataFrame(
        {"x": [1, 9, 97, 2], "s": ["a", "?", "b", "a"], "at": [dt.datetime(2013, 2, 19, 6)] * 4}
    )
    missing = {"x": [9, {"lo": 90, "hi": 99}], "s": ["?"]}
    pyreadstat.write_sav(frame, tmp_path / "x.sav", missing_ranges=missing, row_compress=True)
    extract = read_extract(tmp_path / "x.sav", None)
    assert_floats_equal(extract.parse_numbers("x"), [1, NAN, NAN, 2])
    assert get_level_names(extract, "s") == ["a", None, "b", "a"]
    assert_floats_equal(extract.parse_dates("at"), [count_days("2013-02-19") + 0.25] * 4)


def test_read_extract_reads_sas_special_missing_values_and_zero(tmp_path):
    frame = pd.DataFrame({"x": [0.0, NAN, 2.0], "at": [dt.datetime(2013, 2, 19, 6)] * 3})
    pyreadstat.write_xport(frame, tmp_path / "x.xpt", file_format_version=5)
    head, missing, tail = (tmp_path / "x.xpt").read_bytes().rpartition(b"." + bytes(7))
    assert missing
    extract = read_content(tmp_path, head + b"A" + bytes(7) + tail, None, "x.xpt")  # .A
    assert_floats_equal(extract.parse_numbers("x"), [0, NAN, 2])
    assert_floats_equal(extract.parse_dates("at"), [count_days("2013-02-19") + 0.25] * 3)


def test_read_extract_decodes_xport_with_encoding(tmp_path):
    content = (EXTRACTS_DIRECTORY / "cohort_v8.xpt").read_bytes()
    for town in ("Besançon", "Málaga", "Zürich"):
        content = content.replace(town.encode(), town.encode("cp1252") + b" ")
    assert '`encoding: "cp1252"`' in get_error_message(read_content, tmp_path, content, name="x.xpt")
    assert_is_cohort(read_content(tmp_path, content, name="x.xpt", encoding="cp1252"))


def test_read_extract_converts_r_classes():
    """r_classes.rds is a tibble of three rows, saved by R with a column of each class."""
    extract = read_extract(Path(__file__).with_name("r_classes.rds"), None)
    assert_floats_equal(extract.parse_dates("day"), [count_days("2013-02-19"), NAN, -1])
    assert_floats_equal(
        extract.parse_dates("moment"), [count_days("2013-07-01"), count_days("2013-01-01") + 0.5, NAN]
    )  # in Zürich
    numbers = {"gap": [10, 20.5, NAN], "flag": [1, NAN, 0], "count": [1, NAN, 3], "row": [1, 2, 3]}
    for name, values in (
        numbers | {"grade": [3, NAN, 10], "scaled": [-1, 0, 1], "coded": [1, NAN, 2]}
    ).items():
        assert_floats_equal(extract.parse_numbers(name), values)
    assert get_level_names(extract, "town") == ["Málaga", None, None]
    assert extract.parse_levels("coded").labels == ["Alive", "Dead"]
    assert extract.notes == ["Column 'gap' holds time differences in days."]
    assert all(
        "a list or a matrix" in get_error_message(extract.parse_numbers, name) for name in ("pair", "nested")
    )


def test_read_extract_rejects_r_list():
    assert "not a data frame" in get_error_message(read_extract, Path(__file__).with_name("r_list.rds"), None)


def test_read_extract_converts_parquet_types(tmp_path):
    columns = {
        "single": pa.array([4.9, None], pa.float32()),
        "decimal": [Decimal("0.3024"), None],
        "date": [dt.date(2013, 2, 19), None],
        "nothing": [None, None],
        "big": [2**53 + 1, 2**53],
        "list": [[1], [2]],
    }
    pq.write_table(pa.table(columns), tmp_path / "x.parquet")
    extract = read_extract(tmp_path / "x.parquet", None)
    assert_floats_equal(extract.parse_numbers("single"), [4.9, NAN])
    assert_floats_equal(extract.parse_numbers("decimal"), [0.3024, NAN])
    assert_floats_equal(extract.parse_dates("date"), [count_days("2013-02-19"), NAN])
    assert_floats_equal(extract.parse_numbers("nothing"), [NAN, NAN])
    assert extract.parse_identifiers("big").tolist() == ["9007199254740993", "9007199254740992"]
    assert "several values" in get_error_message(extract.parse_numbers, "list")


@pytest.mark.parametrize("backend", ["numpy", "numpy_nullable", "pyarrow", "category", "object"])
def test_from_frame_accepts_any_dtype_and_index(backend):
    frame = pd.read_csv(EXTRACTS_DIRECTORY / "cohort.csv", dtype={"id": str}, parse_dates=["entry_date"])
    if backend in ("category", "object"):
        frame = frame.astype(backend)
    elif backend != "numpy":
        frame = frame.convert_dtypes(dtype_backend=backend)
    frame = frame.set_index("id")
    before = frame.copy(deep=True)
    extract = read_frame(frame, COLUMN_NAMES)
    assert_is_cohort(extract)
    extract.parse_numbers("time")[:] = 0
    pd.testing.assert_frame_equal(frame, before)
    assert_is_cohort(extract)
    assert extract.format_location(0) == "row 1"


def test_from_frame_rejects_durations_duplicate_names_and_no_rows():
    frame = pd.DataFrame({"gap": pd.to_timedelta([1, 2], unit="D"), 5: [0.1, 0.2]})
    extract = read_frame(frame, None)
    assert "pd.Timedelta(days=1)" in get_error_message(extract.parse_numbers, "gap")
    assert_floats_equal(extract.parse_numbers("5"), [0.1, 0.2])
    assert "twice" in get_error_message(read_frame(frame[[5, 5]], ["5"]).parse_numbers, "5")
    assert "no rows" in get_error_message(read_frame, frame[:0], None)
