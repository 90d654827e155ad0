"""Read the subgroup, centre and characteristic columns."""

import numpy as np
import pandas as pd

from calslope.cohort.bands import read_bands
from calslope.cohort.cohort_rows import CohortRows
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.names import format_characteristic_column, format_descriptive_column
from calslope.cohort.sentinels import raise_if_sentinel_number, read_finite_numbers, read_measurement
from calslope.cohort.study_extract import StudyExtract
from calslope.common import limits
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import count_levels, find_present_levels, get_unique_labels, has_few_values
from calslope.readers import Levels
from calslope.study import Design, Subgroup

type DescriptiveColumns = dict[str, pd.Categorical | FloatArray]
_MAX_NUMERIC_LEVELS = 5
_MAX_UNCHECKED_LEVELS = 10


def read_descriptive_columns(
    extract: StudyExtract, design: Design, cohort_rows: CohortRows, diagnostics: DiagnosticCollector
) -> DescriptiveColumns:
    """Read the descriptive columns of `design` for all rows of `extract`, by their name in the cohort.

    `cohort_rows` selects the rows that define the levels. Errors are collected in `diagnostics`.
    """
    groupings = {subgroup.column: ("subgroups", subgroup, limits.LEVELS) for subgroup in design.subgroups}
    if design.centre:
        groupings.setdefault(design.centre, ("centre", Subgroup(column=design.centre), limits.CENTRES))
    columns: DescriptiveColumns = {}
    for name, (key, subgroup, max_levels) in groupings.items():
        is_characteristic = name in design.characteristics and not subgroup.is_ordered
        mask = cohort_rows.imputations.is_retained if is_characteristic else cohort_rows.is_validation
        with diagnostics.collect_errors(key):
            columns[format_descriptive_column(name)] = (
                _build_categorical(read_bands(extract, subgroup, mask), mask).as_ordered()
                if subgroup.is_ordered
                else _read_categorical(extract, name, mask, cohort_rows, max_levels)
            )
    for name in design.characteristics:
        if name not in groupings or name in design.ordered_subgroups:
            with diagnostics.collect_errors("characteristics"):
                values = _read_characteristic(extract, name, cohort_rows)
                columns[format_characteristic_column(name, design)] = values
    return columns


def _read_characteristic(
    extract: StudyExtract, name: str, cohort_rows: CohortRows
) -> pd.Categorical | FloatArray:
    kind, mask = extract.infer_type(name), cohort_rows.imputations.is_retained
    if kind != "text":
        values = (
            read_measurement(extract, name, mask) if kind == "date" else read_finite_numbers(extract, name)
        )
        # A grade or a flag is categorical; the ages of a very small cohort are not.
        max_levels = min(_MAX_NUMERIC_LEVELS, int(np.sum(~np.isnan(values))) // 3)
        if kind == "date" or not max_levels or not has_few_values(values, max_levels):
            raise_if_sentinel_number(extract, name, values, mask)
            return values
    return _read_categorical(extract, name, mask, cohort_rows, limits.LEVELS)


def _read_categorical(
    extract: StudyExtract, name: str, mask: BoolArray, cohort_rows: CohortRows, max_levels: int
) -> pd.Categorical:
    levels = extract.parse_levels(name, max_levels=max_levels)
    level_counts = count_levels(levels, mask)
    sizes = level_counts[level_counts > 0] / cohort_rows.imputations.set_count
    if len(sizes) > _MAX_UNCHECKED_LEVELS and np.count_nonzero(sizes <= 1) > sizes.sum() / 2:
        raise InputError(
            f"most values of `{name}` are unique to one person, so the column identifies people. "
            "Group its values, or name another column."
        )
    return _build_categorical(levels, mask)


def _build_categorical(levels: Levels, mask: BoolArray) -> pd.Categorical:
    present = find_present_levels(levels, mask)
    renumbered = np.full(len(levels.names) + 1, -1, np.int16)
    renumbered[present] = np.arange(len(present))
    labels = pd.Index(get_unique_labels(levels, present), dtype=object)
    return pd.Categorical.from_codes(renumbered[levels.codes], labels)
