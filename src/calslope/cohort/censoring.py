"""Read the strata and covariates of a censoring model."""

import numpy as np
import pandas as pd

from calslope.cohort.covariate_screening import is_outcome_proxy
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.names import format_covariate_column
from calslope.cohort.sentinels import read_measurement
from calslope.cohort.study_extract import StudyExtract
from calslope.common import limits
from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.models.categories import build_indicators, find_present_levels
from calslope.study import Censoring

_MAX_SCREENED_TERMS = 40


def read_censoring_columns(
    extract: StudyExtract, censoring: Censoring, rows: IntArray, subjects: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Read the columns of `censoring` for `rows` of `extract`. Screening uses the outcomes of `subjects`.

    The result has `group` (−1 if missing) if there are strata, then the covariates' terms.
    """
    diagnostics, group = DiagnosticCollector(), np.zeros(len(rows), np.int32)
    for name in censoring.strata:
        with diagnostics.collect_errors("censoring.strata"):
            group = _combine_strata(group, extract, name, rows)
    covariates: ArrayDict = {}
    for name in censoring.covariates:
        with diagnostics.collect_errors("censoring.covariates"):
            terms = (
                _screen_covariate(extract, name, rows, subjects, _MAX_SCREENED_TERMS - len(covariates))
                if censoring.screen_covariates
                else _read_covariate(extract, name, rows, limits.TERMS - len(covariates))
            )
            covariates |= {format_covariate_column(i, name): x for i, x in enumerate(terms, len(covariates))}
    diagnostics.raise_if_any()
    columns: ArrayDict = {"group": group} if censoring.strata else {}
    return pd.DataFrame(columns | covariates, index=pd.RangeIndex(len(rows)), copy=False)


def _combine_strata(group: IntArray, extract: StudyExtract, name: str, rows: IntArray) -> np.ndarray:
    levels = extract.parse_levels(name, max_levels=limits.STRATA_LEVELS)
    codes = levels.codes[rows]
    is_observed = (group >= 0) & (codes >= 0)
    keys = group[is_observed].astype(np.int64) * len(levels.names) + codes[is_observed]
    indices, combinations = pd.factorize(keys, sort=True)
    if len(combinations) > limits.STRATA_LEVELS:
        raise InputError(
            f"`{name}` makes {len(combinations):,} combinations, and the limit is {limits.STRATA_LEVELS:,}. "
            "Name fewer columns, or make them `covariates` of a Cox model."
        )
    combined = np.full(len(rows), -1, np.int32)
    combined[is_observed] = indices
    return combined


def _screen_covariate(
    extract: StudyExtract, name: str, rows: IntArray, subjects: pd.DataFrame | None, max_count: int
) -> list[FloatArray]:
    """Return the terms of `name` with an indicator for missing values, or none if it is unusable."""
    if subjects is None or extract.infer_type(name) == "date":  # a date can settle administrative censoring
        return []
    try:
        terms = _read_covariate(extract, name, rows, max_count)
    except InputError:
        return []
    is_missing = np.isnan(terms[0])
    if is_missing.all():
        return []
    indicators = [1.0 * is_missing] if is_missing.any() else []
    if any(is_outcome_proxy(term, subjects) for term in terms + indicators):
        return []
    return [np.where(is_missing, np.nanmedian(term), term) for term in terms] + indicators


def _read_covariate(extract: StudyExtract, name: str, rows: IntArray, max_count: int) -> list[FloatArray]:
    if extract.infer_type(name) != "text":
        columns = [read_measurement(extract, name, np.bincount(rows, minlength=extract.row_count) > 0)[rows]]
    else:
        levels = extract.parse_levels(name, max_levels=limits.LEVELS)
        present = find_present_levels(levels, rows)
        # With a single level, one column of zeros still records which rows are missing.
        contrasts = present[1:] if len(present) > 1 else np.array([len(levels.names)])
        columns = build_indicators(levels.codes[rows], contrasts[: max_count + 1])
    if len(columns) > max_count:
        raise InputError(f"the covariates exceed the limit of {limits.TERMS} terms. Name fewer columns.")
    return columns
