"""Stacked imputed sets, as mice, Stata, SAS and SPSS write them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.common import limits
from calslope.common.arrays import BoolArray, IntArray
from calslope.common.errors import InputError
from calslope.readers import Extract

# The last two are Stata's and SAS's names after R's read.csv.
IMPUTATION_COLUMNS = (".imp", "_mi_m", "_Imputation_", "Imputation_", "X_mi_m", "X_Imputation_")


@dataclass(frozen=True)
class Imputations:
    """The imputation `numbers` of the rows, and whether the extract `is_stacked`."""

    numbers: IntArray
    """0 for the original data, and for every row of an extract without imputation."""
    is_stacked: bool

    @classmethod
    def create_single(cls, row_count: int) -> Imputations:
        """Describe `row_count` rows without imputation."""
        return cls(np.zeros(row_count, np.int32), is_stacked=False)

    @cached_property
    def is_retained(self) -> BoolArray:
        """The mask of all rows but the original data of a stacked extract."""
        return self.numbers > 0 if self.is_stacked else np.ones(len(self.numbers), bool)

    @cached_property
    def _rows_by_set(self) -> dict[int, IntArray]:
        order = np.argsort(self.numbers, kind="stable")
        distinct, starts = np.unique(self.numbers[order], return_index=True)
        return {int(n): rows for n, rows in zip(distinct, np.split(order, starts[1:]), strict=True) if n}

    @property
    def set_count(self) -> int:
        """The number of imputed sets; 1 without imputation."""
        return len(self._rows_by_set) if self.is_stacked else 1

    def iterate_sets(self) -> Iterator[tuple[dict[str, int], IntArray | slice]]:
        """Yield each set's key in the result tables, and its rows in the extract."""
        if not self.is_stacked:
            yield {}, slice(None)
        else:
            yield from (({"set": number}, rows) for number, rows in self._rows_by_set.items())


def read_imputations(extract: Extract, name: str | None, diagnostics: DiagnosticCollector) -> Imputations:
    """Read the imputation column `name` of `extract`, if any, and add notes to `diagnostics`."""
    if name is None:
        _raise_if_undeclared(extract)
        return Imputations.create_single(extract.row_count)
    imputations = Imputations(_read_set_numbers(extract, name), is_stacked=True)
    _check_sizes(name, imputations.numbers)
    if not imputations.is_retained.all():
        diagnostics.add_note(f"Set 0 of `{name}`, the data before imputation, was excluded.")
    return imputations


def find_imputation_column(extract: Extract) -> str | None:
    """Return the conventional imputation column of `extract`, if it has several values."""
    # Match exactly apart from letter case: `.imp` must not match a trial's column IMP.
    known_names = {column.casefold() for column in IMPUTATION_COLUMNS}
    names = (name for name in extract.column_names if name.strip().casefold() in known_names)
    return next((name for name in names if np.ptp(extract.parse_levels(name).codes) > 0), None)


def _raise_if_undeclared(extract: Extract) -> None:
    if column := find_imputation_column(extract):
        raise InputError(
            f"the column `{column}` shows that the extract stacks imputed sets. Analysed as one cohort, they "
            f"would make every interval too narrow. Add `imputation: {column}` to the study."
        )


def _read_set_numbers(extract: Extract, name: str) -> IntArray:
    values = extract.parse_numbers(name)
    values = np.where(np.isnan(values), 0, values)
    is_invalid = (values < 0) | (values != np.floor(values)) | (values > np.iinfo(np.int32).max)
    extract.raise_if_invalid(
        name, is_invalid, "an invalid set number", "Number the sets from 1, and the original 0."
    )
    return values.astype(np.int32)


def _check_sizes(name: str, set_numbers: IntArray) -> None:
    numbers, sizes = np.unique(set_numbers[set_numbers > 0], return_counts=True)
    if len(numbers) > limits.IMPUTED_SETS:
        raise InputError(
            f"`{name}` numbers {len(numbers):,} sets, and the limit is {limits.IMPUTED_SETS}. "
            "Is it the column that numbers the imputed sets?"
        )
    if len(numbers) < 2:
        raise InputError(
            f"`{name}` numbers {'only one' if len(numbers) else 'no'} imputed set, and pooling needs two or "
            "more. Stack all the sets; or keep one row for each person and remove `imputation`."
        )
    if sizes.min() < sizes.max():
        raise InputError(
            f"set {numbers[sizes.argmin()]} has {sizes.min():,} rows and set {numbers[sizes.argmax()]} has "
            f"{sizes.max():,}. Every imputed set must hold the same people."
        )
    if (original_count := np.count_nonzero(set_numbers == 0)) > sizes[0]:
        raise InputError(
            f"the original has {original_count:,} rows and each set only {sizes[0]:,}, as in Stata's "
            "mlong style, which omits the complete cases from the sets. Run `mi convert flong` before "
            "saving; or, if the sets are complete, remove the original's rows."
        )
