"""Dates, durations, labels and encodings in the formats that store types."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from calslope.readers import read_extract, read_frame
from tests.readers.support import (
    assert_floats_equal,
    count_days,
    get_error_message,
    get_level_names,
    read_content,
)

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
SAS_DAYS = 19_408  # 2013-02-19


def read_formatted_value(directory, extension, display_format, value):
    path = directory / f"x.{extension}"
    WRITERS[extension](
        pd.DataFrame({"x": [value, np.nan], "y": 1}), path, variable_format={"x": display_format}
    )
    return read_extract(path, None)


@pytest.mark.parametrize(
    ("extension", "display_format", "value", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", -1, "1959-12-31"),
        ("dta", "%d", 366, "1961-01-01"),
        ("dta", "%tc", SAS_DAYS * 86_400e3, "2013-02-19"),
        ("dta", "%tC", SAS_DAYS * 86_400e3 + 25_000, "2013-02-19"),  # 25 leap seconds by then
        ("dta", "%tw", 53, "1961-01-08"),
        ("dta", "%tw", -1, "1959-12-24"),
        ("dta", "%tm", -197, "1943-08-01"),
        ("dta", "%-tmMon_CCYY", 13, "1961-02-01"),
        ("dta", "%tq", 5, "1961-04-01"),
        ("dta", "%th", -1, "1959-07-01"),
        ("dta", "%ty", 2013, "2013-01-01"),
        *(("sav", f, 86_400, "1582-10-15") for f in ("EDATE10", "JDATE7", "MOYR8", "QYR8", "YMDHMS20")),
        *(("xpt", f, SAS_DAYS, "2013-02-19") for f in ("YEAR4", "YYQR6", "MONNAME9", "WEEKV9", "DEUDFDD8")),
        *(("xpt", f, SAS_DAYS * 86_400, "2013-02-19") for f in ("DTMONYY7", "DTYEAR4", "E8601DT19")),
    ],
)
def test_read_extract_converts_date_formats(extension, display_format, value, expected, tmp_path):
    extract = read_formatted_value(tmp_path, extension, display_format, value)
    assert extract.infer_type("x") == "date"
    assert_floats_equal(extract.parse_dates("x"), [count_days(expected), np.nan])


@pytest.mark.parametrize(
    ("extension", "display_format", "expected"),
    [
        *(("sav", f, "holds durations") for f in ("DTIME10", "TIME8", "MTIME8")),
        *(("xpt", f, "holds durations") for f in ("TIME8", "HHMM5", "HOUR4", "MMSS5", "TOD8", "E8601TM8")),
        ("dta", "%tbsimple", "business-calendar"),
    ],
)
def test_read_extract_rejects_unconvertible_formats_on_use(extension, display_format, expected, tmp_path):
    extract = read_formatted_value(tmp_path, extension, display_format, 86_400)
    assert expected in get_error_message(extract.parse_numbers, "x")
    assert_floats_equal(extract.parse_numbers("y"), [1, 1])


@pytest.mark.parametrize(
    ("extension", "display_format"), [("dta", "%tg"), ("sav", "MONTH3"), ("xpt", "BEST12")]
)
def test_read_extract_keeps_numeric_formats(extension, display_format, tmp_path):
    assert_floats_equal(
        read_formatted_value(tmp_path, extension, display_format, 3).parse_numbers("x"), [3, np.nan]
    )


def test_read_extract_reads_int96_beyond_nanosecond_range(tmp_path):
    table = pa.table({"x": [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1)]})
    pq.write_table(table, tmp_path / "x.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    days = read_extract(tmp_path / "x.parquet", None).parse_dates("x")
    assert_floats_equal(days, [count_days("9999-12-31"), count_days("1500-01-01")])


def test_parse_numbers_rejects_pandas_periods(tmp_path):
    frame = pd.DataFrame({"x": pd.period_range("2013-02", periods=2, freq="M")})
    frame.to_parquet(tmp_path / "x.parquet")
    for extract in (read_frame(frame, None), read_extract(tmp_path / "x.parquet", None)):
        assert "to_timestamp" in get_error_message(extract.parse_numbers, "x")


def test_read_extract_converts_r_time_classes():
    """r_times.rds has two rows, saved by R. Each POSIXct column starts at 2020-01-01 00:00 local time."""
    extract = read_extract(Path(__file__).with_name("r_times.rds"), None)
    assert_floats_equal(extract.parse_dates("posix_zone"), [count_days("2020-01-01"), np.nan])
    assert_floats_equal(extract.parse_numbers("coded"), [1, np.nan])
    assert extract.get_variable_label("coded") == "Tumour grade"
    for name in ("infinite_date", "infinite_time"):
        assert "an infinite date in 1 row (row 2" in get_error_message(extract.parse_dates, name)
    assert "unknown time zone" in get_error_message(extract.parse_dates, "unknown_zone")
    assert "as.Date()" in get_error_message(extract.parse_numbers, "month")
    assert "holds durations" in get_error_message(extract.parse_numbers, "clock")


def test_read_extract_explains_how_to_resave_unsupported_rds():
    """r_terms.rds is a valid model frame, whose formula refers to an environment that rdata cannot parse."""
    message = get_error_message(read_extract, Path(__file__).with_name("r_terms.rds"), None)
    assert "saveRDS(data.frame(x" in message
    assert "corrupt" not in message


@pytest.mark.parametrize("extension", WRITERS)
def test_get_variable_label_and_value_labels(extension, tmp_path):
    path, labels = tmp_path / f"x.{extension}", {} if extension == "xpt" else {1: "Yes", 2: "No"}
    arguments = {"variable_value_labels": {"x": labels}} if labels else {}
    WRITERS[extension](pd.DataFrame({"x": [1, 1], "y": 1}), path, column_labels=["Smoker", None], **arguments)
    extract = read_extract(path, None)
    assert (extract.get_variable_label("X"), extract.get_variable_label("y")) == ("Smoker", "")
    assert extract.get_value_labels("x") == {str(code): label for code, label in labels.items()}


@pytest.mark.parametrize(
    ("encoding", "text"), [("latin-1", "Zürich"), ("mac_roman", "Zürich"), ("euc_kr", "서울"), ("U8", "Łódź")]
)
def test_read_extract_accepts_any_python_codec_name(encoding, text, tmp_path):
    placeholder = "Q" * len(text.encode(encoding))
    pyreadstat.write_xport(
        pd.DataFrame({"x": [placeholder]}), tmp_path / "x.xpt", column_labels=[placeholder]
    )
    content = (tmp_path / "x.xpt").read_bytes().replace(placeholder.encode(), text.encode(encoding))
    extract = read_content(tmp_path, content, None, "x.xpt", encoding=encoding)
    assert (get_level_names(extract, "x"), extract.get_variable_label("x")) == ([text], text)


def test_read_extract_suggests_an_encoding_that_works(tmp_path):
    path = tmp_path / "x.dta"
    pyreadstat.write_dta(pd.DataFrame({"x": [1]}), path, version=13, variable_value_labels={"x": {1: "“no”"}})
    message = get_error_message(read_extract, path, None, encoding="windows-1252")
    assert '`encoding: "utf-8"`' in message
    assert "cp1252" not in message
    assert read_extract(path, None, encoding="utf-8").parse_levels("x").labels == ["“no”"]
