"""Count, match and label the levels of a categorical column."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from calslope.common import limits
from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.common.text import format_count, join_first_items
from calslope.readers import Levels

type Rows = IntArray | BoolArray | slice
ALL_ROWS = slice(None)
EMPTY_LEVEL = -1


def count_levels(levels: Levels, rows: Rows) -> IntArray:
    """Count the `rows` at each of `levels`."""
    return np.bincount(levels.codes[rows] + 1, minlength=len(levels.names) + 1)[1:]


def find_present_levels(levels: Levels, rows: Rows) -> IntArray:
    """Return the indices of the `levels` that occur in `rows`."""
    return np.flatnonzero(count_levels(levels, rows))


def get_level_label(levels: Levels, level: int) -> str:
    """Return the label of index `level` in `levels`, or its value if it has no label."""
    return levels.labels[level] or levels.names[level]


def get_unique_labels(levels: Levels, indices: IntArray) -> list[str]:
    """Label the `levels` at `indices`, with both value and label where one would be ambiguous."""
    labels = {index: get_level_label(levels, index) for index in indices}
    counts = Counter(labels.values())
    return [label if counts[label] == 1 else levels.format_level(index) for index, label in labels.items()]


def format_level_counts(levels: Levels, rows: Rows = ALL_ROWS) -> str:
    """Format the `levels` with their counts in `rows`, for a terminal message."""
    sizes = count_levels(levels, rows)
    items = (
        f"{levels.format_level(i)} in {format_count(sizes[i], 'row')}" for i in np.flatnonzero(sizes).tolist()
    )
    return join_first_items(items) or "no values"


def is_empty_code(code: str | bool) -> bool:
    """Return whether `code` denotes an empty cell."""
    return not str(code).strip()


def find_levels(levels: Levels, code: str | bool) -> list[int]:
    """Return the indices of the `levels` that `code` denotes; "" denotes `EMPTY_LEVEL`."""
    return [EMPTY_LEVEL] if is_empty_code(code) else levels.find_indices(code)


def match_codes(
    levels: Levels, codes: Sequence[str | bool], name: str, hint: str = "Choose from these."
) -> BoolArray:
    """Return the mask of rows whose `levels` match one of `codes`.

    An unknown code is probably misspelled: raise InputError with the column's `name` and `hint`.
    """
    matches = [find_levels(levels, code) for code in codes]
    if unknown := [repr(code) for code, indices in zip(codes, matches, strict=True) if not indices]:
        raise InputError(
            f"`{name}` never holds {join_first_items(unknown)}. It holds {format_level_counts(levels)}. "
            + hint
        )
    return np.isin(levels.codes, np.concatenate(matches)) & ((levels.codes >= 0) | levels.is_empty)


def has_few_values(values: FloatArray, max_count: int = limits.LEVELS) -> bool:
    """Return whether `values` has at most `max_count` distinct non-missing values."""
    # The first 1,000 rows reject a continuous column without a full sort.
    return all(len(np.unique(part[~np.isnan(part)])) <= max_count for part in (values[:1000], values))


def is_infinite(values: FloatArray) -> BoolArray:
    """Mask the `values` whose square can overflow, such as Stata's raw missing value 9e307."""
    return np.abs(values) > 1e100


def build_indicators(codes: IntArray, indices: IntArray) -> list[FloatArray]:
    """Build an indicator column of `codes` for each of the level `indices`, with NaN where missing."""
    missing = np.where(codes < 0, np.nan, 0.0)
    return [missing + (codes == level) for level in indices]
