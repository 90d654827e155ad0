import datetime as dt

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from calslope.common.errors import InputError
from calslope.readers import read_extract, read_frame

NAN = np.nan


def build_extract(cells, missing_values, **options):
    return read_frame(pd.DataFrame({"x": cells}), ["x"], missing_values=missing_values, **options)


@pytest.mark.parametrize(
    "code_cell", [9999, 9999.0, "9999", " 9999.00 ", "09999", "9,999.0", "9.999e3", "UNK", "unk"]
)
def test_missing_values_match_any_representation(code_cell):
    extract = build_extract([999, code_cell, 99990], ["UNK", "9999"])
    np.testing.assert_array_equal(extract.parse_numbers("x"), [999, NAN, 99990])
    assert extract.parse_levels("x").codes.tolist() == [0, -1, 1]
    assert extract.parse_identifiers("x").isna().tolist() == [False, True, False]
    assert extract.infer_type("x") == "number"


def test_missing_values_respect_sign_and_decimal_separator():
    extract = build_extract(["-9,0", "9", "-9.000", "-0,9"], ["-9"], decimal=",")
    np.testing.assert_array_equal(extract.parse_numbers("x"), [NAN, 9, -9000, -0.9])


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime(["1970-01-02 00:00", "1900-01-01 12:00"]),
        [dt.date(1970, 1, 2), dt.date(1900, 1, 1)],
        ["1970-01-02", "1900-01-01 00:00:00"],
        ["02JAN1970", "01/01/1900"],
        [dt.date(1970, 1, 2), "UNK"],
    ],
)
def test_missing_values_match_dates(cells):
    np.testing.assert_array_equal(build_extract(cells, ["1900-01-01", "UNK"]).parse_dates("x"), [1, NAN])


def test_missing_values_by_column_are_noted(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("Age,nodes\n99,99\n50,NASK\n")
    extract = read_extract(path, ["age", "nodes"], missing_values={"nodes": ["99", "NASK", "UNK"]})
    assert extract.parse_numbers("age").tolist() == [99, 50]
    assert np.isnan(extract.parse_numbers("nodes")).all()
    assert extract.notes == ["In column 'nodes', these codes were read as missing: '99', 'NASK'."]
    with pytest.raises(InputError, match=r"data\.missing_values.*'node'.*Did you mean 'nodes'"):
        read_extract(path, ["age"], missing_values={"node": ["99"]})


def test_missing_values_match_value_labels(tmp_path):
    path = tmp_path / "data.dta"
    pyreadstat.write_dta(pd.DataFrame({"x": [1, 9]}), path, variable_value_labels={"x": {1: "Yes", 9: "UNK"}})
    assert read_extract(path, ["x"], missing_values=["UNK"]).parse_levels("x").codes.tolist() == [0, -1]


@pytest.mark.parametrize(("method", "cell"), [("parse_numbers", "1"), ("parse_dates", "2020-01-01")])
def test_extract_advises_missing_values_for_undeclared_text(method, cell):
    with pytest.raises(InputError, match=r"'UNK'.*`data\.missing_values`"):
        getattr(build_extract([cell, "UNK"], ()), method)("x")
