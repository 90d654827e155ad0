"""Subjects in the order of a prediction. Each prediction is sorted once, and later stages select rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calslope.cohort import format_prediction_column
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.outcomes import OUTCOME_COLUMNS
from calslope.study import Design


class Store(Protocol):
    """A stage's arrays by key: a dict in Python, a directory of Parquet files in the workflow."""

    def __getitem__(self, key: str, /) -> ArrayDict: ...
    def __setitem__(self, key: str, arrays: ArrayDict, /) -> None: ...
    def __contains__(self, key: str, /) -> bool: ...


@dataclass(frozen=True)
class Ranking:
    """`arrays` of one length: `rows` of the validation set, their ascending `prediction`, and the outcome."""

    arrays: ArrayDict

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> IntArray:
        return self.arrays["rows"]

    @property
    def prediction(self) -> FloatArray:
        return self.arrays["prediction"]

    def select_rows(self, index: IntArray | BoolArray) -> Self:
        """Return the subjects at `index`."""
        return type(self)({name: values[index] for name, values in self.arrays.items()})

    def drop_rows(self, mask: BoolArray) -> Self:
        """Return the subjects outside `mask`, without copying if that is all of them."""
        return self.select_rows(~mask) if mask.any() else self

    def with_arrays(self, **arrays: NDArray[Any]) -> Self:
        """Return the ranking with `arrays` added or replaced."""
        return type(self)(self.arrays | arrays)

    def split_by_code(self, codes: IntArray, code_count: int) -> Iterator[Self]:
        """Yield the ranking for each of `code_count` codes. `codes` is by cohort row; −1 is none."""
        ranked_codes = codes[self.rows]
        order = np.argsort(ranked_codes, kind="stable")
        edges = np.searchsorted(ranked_codes[order], np.arange(code_count + 1))
        return (self.select_rows(order[edges[code] : edges[code + 1]]) for code in range(code_count))


def rank_predictions(design: Design, subjects: pd.DataFrame, rankings: Store) -> None:
    """Store in `rankings` the `subjects` who have a prediction, for each target of `design` by its index."""
    outcome = {name: subjects[name].to_numpy() for name in OUTCOME_COLUMNS if name in subjects}
    for index, target in enumerate(design.targets):
        prediction = subjects[format_prediction_column(*target)].to_numpy()
        rows = _sort_non_missing(prediction)
        arrays = {name: values.take(rows) for name, values in {"prediction": prediction, **outcome}.items()}
        rankings[str(index)] = {"rows": rows.astype(np.int32)} | arrays


def _sort_non_missing(prediction: FloatArray) -> IntArray:
    is_missing = np.isnan(prediction)
    if not is_missing.any():
        return find_sort_order(prediction)
    rows = np.flatnonzero(~is_missing)
    return rows[find_sort_order(prediction[rows])]
