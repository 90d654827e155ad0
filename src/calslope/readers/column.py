"""The format-independent representation of a column, and conversions to it."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray, FloatArray, IntArray

EPOCH = dt.datetime(1970, 1, 1)
_TICKS_PER_DAY = {"s": 86_400.0, "ms": 86_400e3, "us": 86_400e6}
DURATION_ERROR = "holds durations or times of day. Convert it to plain numbers in the study's unit"
_PANDAS_DURATION_ERROR = f"{DURATION_ERROR} (in pandas: column / pd.Timedelta(days=1))"
PERIOD_ERROR = "holds pandas periods. Convert it to dates with column.dt.to_timestamp()"


@dataclass(frozen=True)
class Column:
    """The `cells` of one column (text, float64, integer or Boolean), with their metadata."""

    cells: pa.ChunkedArray
    is_date: bool = False  # the cells are days since 1970-01-01
    is_factor: bool = False
    variable_label: str = ""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    # In a text column, the cells that the file stored as numbers or dates; Python formatted them.
    is_typed: BoolArray | None = None
    is_declared_missing: BoolArray | None = None  # the cells that `data.missing_values` set to null
    error: str = ""  # completes "Column 'x' …"; raised only if the column is used

    @property
    def is_text(self) -> bool:
        """Whether the cells are strings."""
        return self.cells.type in (pa.string(), pa.large_string())

    def to_floats(self) -> FloatArray:
        """Return non-text cells as a writable array, with NaN for null."""
        return np.require(pc.cast(self.cells, pa.float64(), safe=False).to_numpy(), np.float64, "W")

    def select_rows(self, rows: IntArray | slice) -> Column:
        """Return the cells at `rows`."""
        if self.error:
            return self
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows)
        is_typed, is_missing = (
            m if m is None else m[rows] for m in (self.is_typed, self.is_declared_missing)
        )
        return replace(self, cells=cells, is_typed=is_typed, is_declared_missing=is_missing)

    def format_value(self, value: Any) -> str:
        """Format the cell `value` as a level name or for a message."""
        if isinstance(value, float) and self.is_date:
            return _format_date(value)
        return "" if value is None else format_cell(value)


class InvalidCellsError(Exception):
    """The rows in `mask` have `problem`, which `hint` resolves. Extract adds the column name and the rows."""

    def __init__(self, mask: BoolArray, problem: str, hint: str) -> None:
        self.mask, self.problem, self.hint = mask, problem, hint


class UniqueValues:
    """The dictionary encoding of `cells`, so that each distinct value is parsed once."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        encoded = pc.dictionary_encode(cells).combine_chunks()
        self.values: list[Any] = encoded.dictionary.to_pylist()
        self.codes: IntArray = encoded.indices.fill_null(
            len(self.values)
        ).to_numpy()  # len(values) where null

    def count_rows(self) -> IntArray:
        """Return the row count of each value."""
        return np.bincount(self.codes, minlength=len(self.values) + 1)[:-1]

    def expand_floats(self, numbers: Sequence[float]) -> FloatArray:
        """Map `numbers`, one per value, to the rows; NaN where null."""
        return np.array([*numbers, np.nan])[self.codes]

    def expand_mask(self, flags: Sequence[bool]) -> BoolArray:
        """Map `flags`, one per value, to the rows; False where null."""
        return np.array([*flags, False])[self.codes]

    def raise_if_invalid(self, is_invalid: Sequence[bool], problem: str, hint: str) -> None:
        """Raise InvalidCellsError with `problem` and `hint` if any value `is_invalid`."""
        if any(is_invalid):
            raise InvalidCellsError(self.expand_mask(is_invalid), problem, hint)


def build_date_column(days: FloatArray) -> Column:
    """Return a date column from `days` since 1970-01-01."""
    return replace(convert_arrow_array(pa.array(days, from_pandas=True)), is_date=True)


def build_error_column(error: str) -> Column:
    """Return a column that reports `error` when it is used."""
    return Column(pa.chunked_array([], pa.float64()), error=error)


def convert_arrow_array(array: pa.Array | pa.ChunkedArray) -> Column:
    """Convert an `array` of any Arrow type to a Column."""
    cells = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    dtype, types = cells.type, pa.types
    if types.is_dictionary(dtype):
        return replace(convert_arrow_array(cells.cast(dtype.value_type)), is_factor=True)
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return Column(_convert_to_local_days(cells), is_date=True)
    if types.is_float32(dtype) or types.is_decimal(dtype):
        # Cast through the shortest decimal, so that float32 4.9 is 4.9 and not 4.900000095.
        return Column(cells.cast(pa.string()).cast(pa.float64()))
    if types.is_floating(dtype) or types.is_null(dtype):
        return Column(cells.cast(pa.float64()))
    if types.is_integer(dtype) or types.is_boolean(dtype) or Column(cells).is_text:
        return Column(cells)
    if types.is_duration(dtype) or types.is_time(dtype):
        return build_error_column(_PANDAS_DURATION_ERROR)
    if getattr(dtype, "extension_name", "") == "pandas.period":
        return build_error_column(PERIOD_ERROR)
    return convert_objects(cells.to_pylist())


def convert_objects(values: Sequence[Any]) -> Column:
    """Convert `values` of mixed Python types, as in a sheet or a pandas object column, to a Column."""
    values = [None if v is pd.NA or v is pd.NaT or (isinstance(v, str) and not v) else v for v in values]
    types = set(map(type, values)) - {type(None)}
    if types == {float}:
        return convert_arrow_array(pa.array(values, pa.float64()))
    if types and all(issubclass(cls, dt.timedelta | dt.time | np.timedelta64) for cls in types):
        return build_error_column(_PANDAS_DURATION_ERROR)
    if any(issubclass(cls, list | dict | tuple | set | np.ndarray) for cls in types):
        return build_error_column("holds several values in a cell. Split it into one column per value")
    text = pa.array([None if value is None else format_cell(value) for value in values], pa.large_string())
    is_typed = np.array([isinstance(v, float | np.floating | Decimal | dt.date) for v in values], bool)
    return Column(pa.chunked_array([text]), is_typed=is_typed if is_typed.any() else None)


def format_cell(value: Any) -> str:
    """Format a `value` of any type as valid UTF-8 text."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e22 else repr(float(value))
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).encode(errors="backslashreplace").decode()


def _format_date(days: float) -> str:
    try:
        return format_cell(EPOCH + dt.timedelta(seconds=round(days * 86_400)))
    except OverflowError, ValueError:
        return repr(days)


def _convert_to_local_days(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Use local time, so that daylight saving time does not change a follow-up by an hour."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if cells.type.tz:
        cells = pc.local_timestamp(cells)
    if cells.type.unit == "ns":
        cells = cells.cast(pa.timestamp("us"), safe=False)
    return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS_PER_DAY[cells.type.unit])
