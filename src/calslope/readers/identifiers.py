"""Parse a column as identifiers, which are compared as exact text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray
from calslope.readers.column import Column, InvalidCellsError
from calslope.readers.normalization import normalize_cells


def parse_identifiers(column: Column) -> pd.Series[str]:
    """Return `column` as strings, in which 7.0 is "7" and 007 keeps its zeros."""
    cells = column.cells
    if column.is_text:
        cells = _strip_zero_fraction(normalize_cells(cells))
    elif pa.types.is_floating(cells.type):
        values = column.to_floats()
        _raise_if_rounded(np.abs(values) > 2.0**53)  # above this, float64 cannot represent every integer
        floats = pa.chunked_array([pa.array(values, from_pandas=True)])
        cells = floats.cast(pa.int64(), safe=False).cast(pa.large_string())
        if (has_fraction := values % 1 > 0).any():
            cells = pc.if_else(has_fraction, floats.cast(pa.large_string()), cells)
    return pd.Series(pd.arrays.ArrowStringArray(cells.cast(pa.large_string())))  # type: ignore[call-arg,no-any-return,unused-ignore]


def _strip_zero_fraction(text: pa.ChunkedArray) -> pa.ChunkedArray:
    if not any(pc.any(pc.match_substring(text, separator)).as_py() for separator in ".,"):
        return text
    _raise_if_rounded(pc.match_substring_regex(text, r"^\d[.,]\d{1,5}E\+\d\d$").fill_null(False).to_numpy())
    return pc.replace_substring_regex(text, r"^(0|-?[1-9]\d*)[.,]0{1,2}$", r"\1")


def _raise_if_rounded(is_rounded: BoolArray) -> None:
    if is_rounded.any():
        hint = "Its last digits are lost. Export the extract again with this column as text."
        raise InvalidCellsError(is_rounded, "an id that was saved as a rounded number", hint)
