"""The collection of rows for the result tables."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from calslope.results import TABLE_COLUMNS, Tables, build_table, get_reason_columns
from calslope.stats.inference.intervals import Estimate

_ESTIMATE_COLUMNS = ("estimate", "se", "lower", "upper", "corrected_se", "df")


class RowCollector:
    """Rows by the name of their table."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)

    def add_row(self, table: str, *parts: Mapping[str, Any], **values: Any) -> None:
        """Add to `table` the row that merges `parts` and `values`."""
        self._rows[table].append(
            {column: value for part in (*parts, values) for column, value in part.items()}
        )

    def add_columns(self, table: str, keys: Mapping[str, Any], columns: Mapping[str, Any]) -> None:
        """Add to `table` one row for each element of the arrays in `columns`, all with the same `keys`."""
        for values in zip(*columns.values(), strict=True):
            self.add_row(table, keys, dict(zip(columns, values, strict=True)))

    def add_estimate(self, table: str, keys: Mapping[str, Any], estimate: Estimate, **values: Any) -> None:
        """Add to `table` the row of `estimate`, with `keys` and any other `values`."""
        reason = get_reason_columns(estimate.reason) if "note" in TABLE_COLUMNS[table] else {}
        self.add_row(
            table, keys, {name: getattr(estimate, name) for name in _ESTIMATE_COLUMNS}, reason, values
        )

    def build_tables(self) -> Tables:
        """Return the tables that have rows."""
        return {name: build_table(name, pd.DataFrame(rows)) for name, rows in self._rows.items()}
