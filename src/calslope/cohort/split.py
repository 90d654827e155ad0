"""Partition the rows into validation and development sets: by value, by date, or by a seeded id hash."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from calslope.cohort.hashing import hash_to_uniform
from calslope.cohort.imputations import Imputations
from calslope.cohort.sentinels import read_dates
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.models.categories import match_codes
from calslope.study import Design, Split

_HINTS = {
    "random": "Move `fraction` towards 0.5.",
    "date": "Choose a day for `from` that lies within the column's dates.",
    "column": "List some of the column's values under `validation`, but not all.",
}


@dataclass(frozen=True)
class Partition:
    """The masks `validation` and `development`. Neither has a row with no split value, or of imputation 0.

    They are equal if models are fitted without a split, and otherwise disjoint.
    """

    validation: BoolArray
    development: BoolArray

    @property
    def development_only(self) -> BoolArray:
        """The mask of the development rows that are not in the validation set."""
        return self.development & ~self.validation

    @classmethod
    def create_unsplit(cls, imputations: Imputations) -> Partition:
        """Assign every retained row of `imputations` to the validation set."""
        return cls(imputations.is_retained, np.zeros_like(imputations.is_retained))


def read_partition(extract: StudyExtract, design: Design, imputations: Imputations) -> Partition:
    """Partition the retained rows of `imputations` in `extract` by `design.split`."""
    split = design.split
    if split is None and design.fitted_models:
        return Partition(imputations.is_retained, imputations.is_retained)
    if split is None:
        return Partition.create_unsplit(imputations)
    if split.kind == "random":
        ids = extract.parse_identifiers(str(design.cluster or design.id))
        is_validation = hash_to_uniform(ids, split.seed) < (split.fraction or 0)
        is_observed = ids.notna().to_numpy()
    elif split.kind == "date":
        is_validation, is_observed = _split_by_date(extract, split, imputations.is_retained)
    else:
        levels = extract.parse_levels(str(split.column))
        is_validation = match_codes(levels, split.validation, str(split.column))
        is_observed = is_validation | (levels.codes >= 0)
    mask = is_observed & imputations.is_retained
    partition = Partition(is_validation & mask, ~is_validation & mask)
    if not partition.validation.any():
        raise InputError(f"the validation set is empty. {_HINTS[split.kind]}")
    if not partition.development.any() and design.fitted_models:
        raise InputError(f"the development set is empty, and `fit` requires one. {_HINTS[split.kind]}")
    return partition


def _split_by_date(extract: StudyExtract, split: Split, mask: BoolArray) -> tuple[BoolArray, BoolArray]:
    name, first_date = str(split.column), split.from_ or date.min
    if (years := read_years(extract, name)) is not None:
        if (first_date.month, first_date.day) != (1, 1):
            raise InputError(f"`{name}` holds years, so `from` must be a year, such as {first_date.year}.")
        return years >= first_date.year, ~np.isnan(years)
    days = read_dates(extract, name, mask)
    return days >= (first_date - date(1970, 1, 1)).days, ~np.isnan(days)


def read_years(extract: StudyExtract, name: str) -> FloatArray | None:
    """Return column `name` of `extract` if it holds calendar years, as registries export dates."""
    with suppress(InputError):
        values = extract.parse_numbers(name)
        return values if (np.isin(values, np.arange(1900, 2100)) | np.isnan(values)).all() else None
    return None


def check_partition(
    extract: StudyExtract, design: Design, imputations: Imputations, identity: ArrayDict, partition: Partition
) -> None:
    """Raise InputError if `partition` divides a cluster of `identity`, or differs between `imputations`.

    The message names the column of `design` and its rows in `extract`.
    """
    if design.split and "cluster" in identity:
        hint = (
            "The two sets would not be independent. Give all rows of a cluster one value in the split "
            "column, such as its first date, or split by `fraction`, which never divides a cluster. "
            "Hospitals that span both sets can be named as `centre` instead."
        )
        is_divided = _find_divided_groups(identity["cluster"], partition)
        extract.raise_if_invalid(str(design.cluster), is_divided, "a cluster that the split divides", hint)
    if design.resampling and (column := design.resampling.column):
        _check_held_out_levels(extract, column, identity, imputations.is_retained)
    if design.split and imputations.is_stacked:
        hint = "Split by a column that was not imputed."
        if "person" in identity:
            is_divided = _find_divided_groups(pd.factorize(identity["person"])[0], partition)
            extract.raise_if_invalid(
                str(design.id), is_divided, "an id whose assignment varies by imputed set", hint
            )
        if len({np.count_nonzero(partition.validation[rows]) for _, rows in imputations.iterate_sets()}) > 1:
            raise InputError(f"the validation set differs between imputed sets. {hint}")


def _check_held_out_levels(extract: StudyExtract, column: str, identity: ArrayDict, mask: BoolArray) -> None:
    codes = extract.parse_levels(column).codes[mask]
    if len(np.unique(codes[codes >= 0])) < 2:
        raise InputError(f"`leave_one_out` needs two or more levels of `{column}`; name another column.")
    if "cluster" in identity and pd.Series(codes).groupby(identity["cluster"][mask]).nunique().max() > 1:
        raise InputError(
            f"a cluster spans several levels of `{column}`, so `leave_one_out` would test a model on a "
            "cluster that it was fitted to. Give each cluster one level, or use `method: bootstrap`."
        )


def _find_divided_groups(groups: IntArray, partition: Partition) -> BoolArray:
    is_divided = (np.bincount(groups, partition.validation) > 0) & (
        np.bincount(groups, partition.development) > 0
    )
    return np.asarray(is_divided[groups] & (partition.validation | partition.development))
