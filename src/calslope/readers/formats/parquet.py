"""Parquet files."""

from pathlib import Path

import pyarrow.parquet as pq

from calslope.readers.column import PERIOD_ERROR, Column, build_error_column, convert_arrow_array
from calslope.readers.table import (
    ReadOptions,
    Table,
    build_corrupt_file_error,
    check_size,
    translate_library_errors,
)


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the Parquet file at `path`."""
    with (
        translate_library_errors("Parquet", "Open it in the program that wrote it, and save it as CSV"),
        # In the default unit, nanoseconds, an INT96 date after 2262 overflows silently.
        pq.ParquetFile(path, page_checksum_verification=True, coerce_int96_timestamp_unit="us") as file,
    ):
        names, row_count = file.schema_arrow.names, file.metadata.num_rows
        check_size(row_count=row_count)
        columns = {i: _read_column(file, names[i], row_count) for i in options.select_indices(names)}
    return Table(names, columns, row_count)


def _read_column(file: pq.ParquetFile, name: str, row_count: int) -> Column:
    table = file.read([name])
    if table.column_names.count(name) > 1:
        return build_error_column("has the same name as another column. Rename one of them")
    # Until pandas registers its extension type, Arrow returns the periods' ordinals as integers.
    if (table.field(name).metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return build_error_column(PERIOD_ERROR)
    table[name].validate(full=True)
    if len(table) != row_count:
        raise build_corrupt_file_error("Parquet", f"column {name!r} has {len(table)} of {row_count} rows")
    return convert_arrow_array(table[name])
