"""The aggregate result tables: the report's only input, and the only data that leave the work directory."""

from calslope.results.schema import (
    FULL_COHORT,
    REFERENCE_GROUPS,
    TABLE_COLUMNS,
    TABLE_SPECS,
    TERTILES,
    Tables,
    build_table,
    get_reason_columns,
    merge_tables,
)
from calslope.results.spec import ColumnKind, TableSpec
from calslope.results.spreadsheet import write_csv
from calslope.results.storage import FORMAT_VERSION, Results, read_results, write_results

__all__ = [
    "FORMAT_VERSION",
    "FULL_COHORT",
    "REFERENCE_GROUPS",
    "TABLE_COLUMNS",
    "TABLE_SPECS",
    "TERTILES",
    "ColumnKind",
    "Results",
    "TableSpec",
    "Tables",
    "build_table",
    "get_reason_columns",
    "merge_tables",
    "read_results",
    "write_csv",
    "write_results",
]
