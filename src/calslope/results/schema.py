"""The registry of result tables, and the construction of typed data frames from it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import pandas as pd

from calslope.common.reasons import Reason
from calslope.results.catalog import SPECS
from calslope.results.spec import INTERNAL_COLUMNS, ColumnKind

type Tables = dict[str, pd.DataFrame]
FULL_COHORT = "all"  # the `subgroup` of the full cohort
TERTILES = ("lowest", "middle", "highest")  # tertiles of predicted risk
REFERENCE_GROUPS = {"development": "validation", "left_out": "validation", "lost": "followed"}
TABLE_SPECS = {spec.name: spec for spec in SPECS}
TABLE_COLUMNS = {spec.name: spec.columns for spec in SPECS}


def build_table(
    name: str, rows: pd.DataFrame | Mapping[str, Any] | Iterable[Mapping[str, Any]] = ()
) -> pd.DataFrame:
    """Build table `name` with its declared columns and types from `rows`, or from a mapping of columns.

    Any INTERNAL_COLUMNS in `rows` are retained; another undeclared column raises KeyError.
    """
    provided = pd.DataFrame(rows if isinstance(rows, pd.DataFrame | dict) else list(rows))
    provided, kinds = provided.reset_index(drop=True), TABLE_SPECS[name].columns
    kinds = kinds | {c: ColumnKind.FIXED for c in INTERNAL_COLUMNS if c in provided and c not in kinds}
    if undeclared := set(provided) - set(kinds):
        raise KeyError(f"table {name} does not declare the columns {sorted(map(str, undeclared))}")
    missing = pd.Series(None, index=provided.index, dtype="object")
    return pd.DataFrame({c: _cast_column(provided.get(c, missing), kind) for c, kind in kinds.items()})


def _cast_column(values: pd.Series[Any], kind: ColumnKind) -> pd.Series[Any]:
    if kind is ColumnKind.TEXT:
        return values.astype("object").where(values.notna(), "")
    return values.astype("Int64") if kind is ColumnKind.COUNT else values.astype("float64")


def merge_tables(parts: Iterable[Tables]) -> Tables:
    """Return every declared table, with the rows of all `parts` concatenated in order."""
    frames: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
    for part in parts:
        for name, table in part.items():
            frames[name] += [table] if len(table) else []
    return {
        name: pd.concat(frames[name], ignore_index=True) if frames[name] else _build_empty_table(name).copy()
        for name in TABLE_SPECS
    }


@cache
def _build_empty_table(name: str) -> pd.DataFrame:
    return build_table(name)


def get_reason_columns(reason: Reason | None) -> dict[str, str]:
    """Return the values of the columns `note` and `reason` that record `reason`."""
    return {"note": reason.description, "reason": reason.value} if reason else {"note": "", "reason": ""}
