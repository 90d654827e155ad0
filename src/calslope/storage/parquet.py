"""Intermediate results as Parquet files."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from calslope.common.arrays import ArrayDict
from calslope.results import Tables, build_table

# Each file is written once and read once or twice, so compression costs more time than it saves.
_WRITE_OPTIONS = {"compression": "none", "use_dictionary": False, "write_statistics": False}
_LEVELS_KEY = b"levels"


class ParquetStore:
    """Named arrays by key, in `directory`, with one file for each array length.

    If `is_cached`, each key is read once, and the threads of a process share the arrays.
    """

    def __init__(self, directory: Path, is_cached: bool = False) -> None:
        self._directory, self._is_cached = directory, is_cached
        self._cache: dict[str, ArrayDict] = {}

    def __contains__(self, key: object) -> bool:
        return (self._directory / str(key)).is_dir()

    def __setitem__(self, key: str, arrays: ArrayDict) -> None:
        by_length: defaultdict[int, ArrayDict] = defaultdict(dict)
        for name, array in arrays.items():
            by_length[len(array)][name] = array
        (self._directory / key).mkdir(parents=True)
        for length, columns in by_length.items():
            # nullable=False saves the time of encoding definition levels.
            fields = [pa.field(n, pa.from_numpy_dtype(a.dtype), nullable=False) for n, a in columns.items()]
            table = pa.table(columns, schema=pa.schema(fields))
            _write_table(table, self._directory / key / f"{length}.parquet")

    def __getitem__(self, key: str) -> ArrayDict:
        if key in self._cache:
            return self._cache[key]
        if key not in self:
            raise KeyError(key)
        tables = [_read_table(path) for path in sorted((self._directory / key).glob("[0-9]*.parquet"))]
        arrays = {name: _convert_column(table[name]) for table in tables for name in table.column_names}
        return self._cache.setdefault(key, arrays) if self._is_cached else arrays


def _convert_column(column: pa.ChunkedArray) -> NDArray[Any]:
    return np.asarray(column.chunk(0) if column.num_chunks == 1 else column)


def _write_table(table: pa.Table, path: Path, has_checksums: bool = False) -> None:
    sizes = {"row_group_size": max(len(table), 1), "write_batch_size": 1 << 16}
    pq.write_table(table, path, write_page_checksum=has_checksums, **sizes, **_WRITE_OPTIONS)


def _read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
        return file.read(columns, use_threads=False, use_pandas_metadata=True)  # a job has one core


def write_frame(frame: pd.DataFrame, path: Path, has_checksums: bool = False) -> None:
    """Write `frame` to `path`. With `has_checksums`, reading a corrupt page raises an error."""
    # Parquet's own dictionary type drops unused levels and reorders the others.
    categorical = {name: column.cat for name, column in frame.items() if column.dtype == "category"}
    columns = {name: categorical[name].codes if name in categorical else c for name, c in frame.items()}
    table = pa.Table.from_pandas(pd.DataFrame(columns, index=frame.index, copy=False), nthreads=1)
    levels = json.dumps({name: column.categories.tolist() for name, column in categorical.items()})
    table = table.replace_schema_metadata(table.schema.metadata | {_LEVELS_KEY: levels})
    _write_table(table, path, has_checksums)


def read_frame(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    """Read those of `columns` that the file at `path` has; by default, all."""
    table = _read_table(path, columns)
    frame: pd.DataFrame = table.to_pandas(use_threads=False, split_blocks=True)
    for name, levels in json.loads(table.schema.metadata[_LEVELS_KEY]).items():
        if name in frame:
            frame[name] = pd.Categorical.from_codes(frame[name].to_numpy(), levels)
    return frame


def write_tables(tables: Tables, directory: Path) -> None:
    """Write each of the aggregate `tables` to a file in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_frame(table, directory / f"{name}.parquet")


def read_tables(directory: Path) -> Tables:
    """Read the aggregate tables in `directory`."""
    return {p.stem: build_table(p.stem, read_frame(p)) for p in sorted(directory.glob("[a-z]*.parquet"))}
