"""pandas data frames."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from calslope.readers.column import Column, convert_arrow_array, convert_objects
from calslope.readers.table import ReadOptions, Table, check_size


def convert_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    """Convert the columns of `frame` that `options` selects. A named index level counts as a column."""
    check_size(row_count=len(frame))
    levels = [i for i, name in enumerate(frame.index.names) if name is not None and name not in frame.columns]
    names = [str(name) for name in (*frame.columns, *(frame.index.names[i] for i in levels))]
    width, columns = frame.shape[1], {}
    for i in options.select_indices(names):
        series = frame.iloc[:, i] if i < width else pd.Series(frame.index.get_level_values(levels[i - width]))
        columns[i] = _convert_series(series)
    return Table(names, columns, len(frame))


def _convert_series(series: pd.Series[Any]) -> Column:
    # Arrow would coerce mixed objects to one type, and truncate a datetime among dates.
    if series.dtype != object or pd.api.types.infer_dtype(series) == "string":
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return convert_arrow_array(pa.array(series, from_pandas=True))
    return replace(convert_objects(series.tolist()), is_factor=isinstance(series.dtype, pd.CategoricalDtype))
