import numpy as np
import pandas as pd
import pytest

from calslope.readers import Levels, read_frame
from tests.readers.support import build_extract, get_error_message, get_level_names


def test_parse_levels_merges_equal_numbers():
    levels = build_extract(["10", "1.0", "1", "01", " 1", "2.50", "NA", "-0"]).parse_levels("x")
    assert levels.names == ["0", "1", "2.5", "10"]
    assert levels.codes.tolist() == [3, 1, 1, 1, 1, 2, -1, 0]
    assert levels.codes.dtype == np.int32
    assert levels.find_indices(1) == levels.find_indices(1.0) == levels.find_indices("01") == [1]
    assert levels.find_indices(7) == []
    assert build_extract(["1,0", "2,5"]).parse_levels("x").names == ["1", "2.5"]


def test_parse_levels_uses_most_frequent_spelling_in_any_row_order():
    cells = ["site 10", "SITE  2", "Site 2", "Site 2 ", "Zu\u0308rich", "Zürich", "f", "F", "f.", "None"]
    for order in (cells, cells[::-1]):
        assert build_extract(order).parse_levels("x").names == ["F", "None", "Site 2", "site 10", "Zürich"]


def test_parse_levels_separates_large_integers_and_exponent_codes():
    cells = ["9007199254740993", "9007199254740992", "1E2", "100"]
    assert get_level_names(build_extract(cells), "x") == cells


@pytest.mark.parametrize("cells", [["No", "Yes"], ["n", "Y"], ["FALSE", "TRUE"], [False, True], [0, 1]])
def test_find_matches_boolean_codes(cells):
    levels = build_extract(cells).parse_levels("x")
    assert (levels.find_indices(False), levels.find_indices(True)) == ([0], [1])


def test_find_equates_true_and_1_only_in_boolean_column():
    assert read_frame(pd.DataFrame({"x": [True, False]}), None).parse_levels("x").find_indices(1) == [1]
    assert build_extract([0, 1, 2]).parse_levels("x").find_indices(True) == []
    assert build_extract(["No", "Yes"]).parse_levels("x").find_indices(1) == []


def test_find_matches_value_labels():
    levels = Levels(np.int32([0, 1]), ["1", "2"], ["Yes", "No"])
    assert levels.find_indices(True) == levels.find_indices("yes") == levels.find_indices(1) == [0]
    factor = Levels(np.int32([0, 1]), ["1", "2"], ["0", "1"])  # R's factor(0:1), saved to Stata
    assert "could mean 1 (0) or 2 (1)" in get_error_message(factor.find_indices, 1)


@pytest.mark.parametrize("count", [4, 5_000])
def test_parse_levels_enforces_level_limit(count):
    extract = build_extract(range(count))
    assert "more than 3 different values" in get_error_message(extract.parse_levels, "x", max_levels=3)
    assert len(extract.parse_levels("x", max_levels=count).names) == count


def test_parse_identifiers_preserves_text():
    ids = build_extract(["007", "7", " a1 ", "A1", "8.0", "1.10", "NA"]).parse_identifiers("x")
    assert ids.dropna().tolist() == ["007", "7", "a1", "A1", "8", "1.10"]
    assert ids.isna().tolist() == [False] * 6 + [True]
    assert ids.dtype == "string[pyarrow]"
    assert build_extract([7.0, 1.5, 123456789012345.0]).parse_identifiers("x").tolist() == [
        "7",
        "1.5",
        "123456789012345",
    ]


@pytest.mark.parametrize("cell", ["1.23457E+15", 1.2345678901234568e17])
def test_parse_identifiers_rejects_rounded_numbers(cell):
    assert "rounded number" in get_error_message(build_extract([cell]).parse_identifiers, "x")


@pytest.mark.parametrize(
    "cells", [["AA", "Aa", "aa"], ["250.01", "250.1", "250.10"], ["C10E.", "C10e."], ["AaBB", "AaBb"]]
)
def test_parse_levels_requires_a_choice_for_similar_codes(cells):
    assert "`similar_levels: separate`" in get_error_message(build_extract(cells).parse_levels, "x")
    separate = build_extract(cells, similar_levels="separate")
    assert get_level_names(separate, "x") == cells
    assert [separate.parse_levels("x").find_indices(cell) for cell in cells] == [
        [i] for i in range(len(cells))
    ]
    assert separate.notes == []
    assert len(set(get_level_names(build_extract(cells, similar_levels="merge"), "x")[-2:])) == 1


@pytest.mark.parametrize("cells", [["Male", "MALE"], ["m", "M"], ["1", "1.0", "01"], ["III", "iii"]])
def test_parse_levels_notes_merged_spellings(cells):
    extract = build_extract(cells, similar_levels="separate")
    assert len(extract.parse_levels("x").names) == 1
    assert extract.notes == ["In column 'x', different spellings of a level were merged."]
