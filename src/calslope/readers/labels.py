"""Value labels that change the meaning of a numeric column."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from calslope.common.arrays import FloatArray
from calslope.readers.column import Column, UniqueValues
from calslope.readers.number_literals import parse_number_literal

NUMERIC_LABELS_HINT = (
    "A factor saved to Stata or SPSS is numbered from 1, and its original values become labels. Set "
    "`numeric_labels: labels` or `numeric_labels: codes` under `data`."
)
_UNKNOWN_LABEL_PATTERN = re.compile(
    r"(?i)missing|unknown|refused|no answer|^n/?a$|do(n.t| not) know|"
    r"not (known|recorded|measured|done|applicable|available)"
)


def has_numeric_labels(column: Column) -> bool:
    """Return whether `column` labels a code with a different number, such as 1 with "0"."""
    literals = ((code, parse_number_literal(label.strip())) for code, label in column.value_labels.items())
    return not column.is_text and any(n and float(n.to_python_literal()) != code for code, n in literals)


def resolve_numeric_labels(column: Column, numeric_labels: str | None) -> Column:
    """Return `column` with its "labels" or its "codes" as the values, as `numeric_labels` selects."""
    if numeric_labels is None or not has_numeric_labels(column):
        return column
    if numeric_labels == "codes":
        return replace(column, value_labels={})
    unique = UniqueValues(column.cells)
    labels = [column.value_labels.get(value) or column.format_value(value) for value in unique.values]
    cells = pa.chunked_array([pa.array([*labels, None], pa.string()).take(unique.codes)])
    return replace(column, cells=cells, is_factor=True, value_labels={})


def find_unknown_codes(column: Column, values: FloatArray) -> list[float]:
    """Return the codes among the measurements `values` that `column` labels as unknown, such as 999."""
    codes = [code for code, label in column.value_labels.items() if _UNKNOWN_LABEL_PATTERN.search(label)]
    if column.is_text or not codes:
        return []
    observed = set(np.unique(values[~np.isnan(values)]))
    # If nearly every value has a label, the column is categorical and Unknown is one of its levels.
    return (
        [code for code in codes if code in observed] if len(observed - set(column.value_labels)) > 1 else []
    )
