"""Any input, including a truncated or corrupt file, gives values or an InputError."""

import datetime as dt
import random
from contextlib import suppress
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calslope.common.errors import InputError
from calslope.readers import read_extract, read_frame
from calslope.readers.formats import text as text_reader
from tests.readers.support import (
    COLUMN_NAMES,
    EXTRACTS_DIRECTORY,
    assert_is_cohort,
    format_csv,
    get_error_message,
    read_content,
    write_workbook,
)

pytestmark = pytest.mark.slow
REQUIRED = ["a", "b", "c"]
EDGE_CASE_CELLS = [
    *(
        "",
        " ",
        "NA",
        ".",
        "-",
        "0",
        "1",
        "007",
        "1.826",
        "1,826",
        "0,5",
        "0.5",
        "1.234,5",
        "12%",
        "1e999",
        "inf",
    ),
    *("2020-04-03", "03/04/2020", "19/02/2013", "02/19/2013", "3-Apr-20", "9999-12-31 23:59:99", "41324"),
    *(
        "Total",
        "Source: registry",
        "two words",
        "TRUE",
        "#DIV/0!",
        '"',
        ' "x"',
        "\n",
        "\r",
        ",",
        ";",
        "a",
        "٣",
        "²",
    ),
]
words = st.sampled_from(EDGE_CASE_CELLS) | st.text("0123456789.,-/%e: ", max_size=10)
texts = words | st.text(max_size=4)
sheet_cells = words | st.floats(-1e300, 1e300) | st.integers(-9, 10**9) | st.booleans() | st.none()
sheet_cells |= st.dates() | st.datetimes() | st.times()
objects = sheet_cells | texts | st.floats() | st.integers() | st.binary(max_size=3) | st.timedeltas()
objects |= st.sampled_from([pd.NA, pd.NaT, Decimal("0.1"), Decimal("NaN"), np.float32(0.1), 1j, (1,), dt.UTC])
options = st.fixed_dictionaries(
    {
        "required": st.sampled_from([REQUIRED, REQUIRED[:1], None]),
        "decimal": st.sampled_from([None, None, ".", ","]),
        "date_format": st.sampled_from([None, None, "%d/%m/%Y", "%Y%m%d", "excel"]),
    }
)


def configure_hypothesis(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def build_table_strategy(cells):
    even = st.lists(st.lists(cells, min_size=3, max_size=3), max_size=7)
    return even | st.lists(st.lists(cells, max_size=4), max_size=7)


def describe_extract(read, *arguments, names=REQUIRED, **options):
    """Return every parsed value, error message and note of the extract that `read` returns."""
    try:
        extract = read(*arguments, **options)
    except InputError as error:
        return str(error)
    output = [extract.format_location(row) for row in range(extract.row_count)]
    for name in options.get("required") or names:
        for parse in (
            extract.parse_numbers,
            extract.parse_dates,
            extract.parse_identifiers,
            extract.parse_levels,
            extract.infer_type,
        ):
            try:
                result = parse(name)
            except InputError as error:
                output.append(str(error))
                continue
            output.append(repr(result))
            if parse == extract.parse_levels:
                assert len(result.codes) == extract.row_count
                with suppress(InputError):
                    assert all(i in result.find_indices(level) for i, level in enumerate(result.names))
            elif parse != extract.infer_type:
                assert len(result) == extract.row_count
    return output + extract.notes


@configure_hypothesis(400)
@given(
    build_table_strategy(texts),
    st.sampled_from(",;\t"),
    st.booleans(),
    st.sampled_from(["\n", "\r\n", "\r"]),
    options,
)
def test_read_extract_agrees_between_arrow_and_csv_parsers(
    tmp_path, rows, delimiter, quoting, ending, options
):
    rows = [REQUIRED, *rows]
    text = format_csv(rows, delimiter=delimiter, lineterminator=ending)
    text = text if quoting else ending.join(delimiter.join(row) for row in rows)
    arrow_result = describe_extract(read_content, tmp_path, text, **options)
    with patch.object(text_reader, "_parse_with_arrow", return_value=None):
        assert describe_extract(read_content, tmp_path, text, **options) == arrow_result


@configure_hypothesis(100)
@given(build_table_strategy(sheet_cells), options)
def test_read_extract_handles_arbitrary_sheet(tmp_path, rows, options):
    assert describe_extract(read_extract, write_workbook(tmp_path, Data=[REQUIRED, *rows]), **options)


@configure_hypothesis(400)
@given(st.lists(objects, max_size=5), st.sampled_from([object, None, "category"]), options)
def test_from_frame_handles_arbitrary_objects(cells, dtype, options):
    series = pd.Series(cells, dtype=object)
    with suppress(TypeError, ValueError, OverflowError):
        series = series.infer_objects() if dtype is None else series.astype(dtype)
    assert describe_extract(read_frame, pd.DataFrame({"a": series}), **options)


@pytest.mark.parametrize("path", sorted(EXTRACTS_DIRECTORY.glob("cohort*")), ids=lambda path: path.name)
def test_read_extract_handles_corrupt_bytes(path, tmp_path):
    rng = random.Random(1)
    for _ in range(5 if path.suffix == ".sav" else 20):
        content = bytearray(path.read_bytes())
        for _ in range(rng.choice([1, 3, 20])):
            content[rng.randrange(len(content))] = rng.choice([0, 255, rng.randrange(256)])
        assert describe_extract(read_content, tmp_path, bytes(content), names=COLUMN_NAMES, name=path.name)


@pytest.mark.parametrize("path", sorted(EXTRACTS_DIRECTORY.glob("cohort*")), ids=lambda path: path.name)
def test_read_extract_rejects_or_notes_any_truncation(path, tmp_path):
    content, rng = path.read_bytes(), random.Random(2)
    for _ in range(5 if path.suffix == ".sav" else 25):
        cut = content[: rng.randrange(len(content))]
        with suppress(InputError):
            extract = read_content(tmp_path, cut, name=path.name)
            if path.suffix != ".csv":
                assert_is_cohort(extract)
            elif not cut.endswith(b"\n"):
                assert any("truncated" in note for note in extract.notes)


def test_read_extract_survives_readstat_crash(tmp_path):
    content = bytearray((EXTRACTS_DIRECTORY / "cohort.sav").read_bytes())
    content[212] = 255  # the type of the second variable
    assert "corrupt" in get_error_message(read_content, tmp_path, bytes(content), name="x.sav")
