import random

import numpy as np
import pandas as pd
import pytest

from calslope.readers import read_frame
from tests.readers.support import assert_floats_equal, build_extract, get_error_message

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1.5 ", "+2", "1e-3", ".5", "7.", "−3"], [1.5, 2, 0.001, 0.5, 7, -3]),
        (["1,5", "1,826", "2,5E-2"], [1.5, 1.826, 0.025]),
        (["1,234.5", "1,826", "2,000,000", "12,34,567"], [1234.5, 1826, 2e6, 1234567]),
        (["1.234,5", "1.826"], [1234.5, 1826]),
        (["1 826", "1\xa0234,5", "1'000"], [1826, 1234.5, 1000]),
        (["12%", "7.3 %", "0", "NA"], [0.12, 0.073, 0, NAN]),
        (["12,5%", "1,826%"], [0.125, 0.01826]),
        (["inf", "-Inf", "1"], [np.inf, -np.inf, 1]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        ([True, 2, 0.5, "3", None, pd.NA, NAN], [1, 2, 0.5, 3, NAN, NAN, NAN]),
    ],
)
def test_parse_numbers_parses_literals(cells, values):
    assert_floats_equal(build_extract(cells).parse_numbers("x"), values)


@pytest.mark.parametrize(
    "missing", ["", " ", "NA", "n/a", ".", "NULL", "NaN", ".A", ".z", "._", "\\N", "-", "None"]
)
def test_parse_numbers_reads_missing_tokens(missing):
    assert_floats_equal(build_extract(["1.5", missing]).parse_numbers("x"), [1.5, NAN])
    assert_floats_equal(build_extract(["1,5", missing]).parse_numbers("x"), [1.5, NAN])
    assert build_extract(["1", missing]).parse_levels("x").codes.tolist() == [0, -1]


def test_parse_numbers_rounds_correctly_on_every_code_path():
    rng = random.Random(1)
    texts = [f"0.{rng.randrange(10**25):025}" for _ in range(500)] + [
        "9007199254740993",
        "2.2250738585072011e-308",
    ]
    expected = [float(text) for text in texts]
    commas = [text.replace(".", ",") for text in texts]
    for cells in (texts, commas, [*texts, "-"], [*commas, "-"]):
        assert_floats_equal(build_extract(cells).parse_numbers("x")[: len(texts)], expected)
    assert_floats_equal(
        build_extract([f"{i / 10}%" for i in range(1000)]).parse_numbers("x"),
        [float(f"0.{i:03}") for i in range(1000)],
    )


def test_parse_numbers_reads_float32_as_shortest_decimal():
    frame = pd.DataFrame({"x": np.float32([4.9, 0.3024, NAN, 1826])})
    assert_floats_equal(read_frame(frame, None).parse_numbers("x"), [4.9, 0.3024, NAN, 1826])


@pytest.mark.parametrize(
    "invalid_cell", ["<0.01", "5 y", "1.2.3", "1,23,4", "1_000", "0x10", "(5)", "A", "%"]
)
def test_parse_numbers_reports_text_in_numeric_column(invalid_cell):
    extract = build_extract(["1", "2", invalid_cell, "4"])
    assert extract.infer_type("x") == "number"
    assert (
        f"Column 'x' has text that is not a number in 1 row (row 3: {invalid_cell!r})"
        in get_error_message(extract.parse_numbers, "x")
    )


def test_refuse_reports_count_and_first_rows():
    extract = build_extract(["a"] * 1200)
    output = get_error_message(extract.raise_if_invalid, "x", np.arange(1200) > 0, "a problem", "Correct it.")
    locations = ", ".join(f"row {row}: 'a'" for row in range(2, 7))
    assert output == f"Column 'x' has a problem in 1,199 rows ({locations}, …). Correct it."
    assert extract.raise_if_invalid("x", np.zeros(1200, bool), "a problem", "Correct it.") is None


def test_parse_numbers_rejects_mixed_percent_signs():
    assert build_extract(["12% ", "3%"]).is_percent("x")
    assert not build_extract(["12", "3"]).is_percent("x")
    assert "with and without a % sign in 1 row (row 3: '0.3')" in get_error_message(
        build_extract(["1%", "2%", "0.3"]).parse_numbers, "x"
    )


def test_parse_numbers_rejects_ambiguous_separators():
    assert "ambiguous number in 1 row (row 2: '1.826')" in get_error_message(
        build_extract(["0,5", "1.826"]).parse_numbers, "x"
    )
    assert "other than the study's ','" in get_error_message(
        build_extract(["0.5"], decimal=",").parse_numbers, "x"
    )


def test_parse_numbers_notes_thousands_separator():
    extract = build_extract(["1,234.5"])
    extract.parse_numbers("x")
    assert extract.notes == ["In column 'x', ',' was read as a thousands separator."]


def test_infer_type_infers_majority_type():
    assert build_extract(["1", "II", "III"]).infer_type("x") == "text"
    assert build_extract(["2020-01-01", "3 Feb 2020", "unknown"]).infer_type("x") == "date"
    assert build_extract(["NA", ""]).infer_type("x") == "number"
    frame = pd.DataFrame({"grade": [1, 2, 3] * 10, "flag": [0, 1] * 15, "age": [*map(str, range(29)), "old"]})
    factors = read_frame(frame.astype("category"), None)
    assert [factors.infer_type(name) for name in frame] == ["text", "number", "number"]
