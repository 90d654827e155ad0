"""Divide a numeric column into bands, or a date column into calendar periods."""

from itertools import pairwise

import numpy as np

from calslope.cohort.sentinels import read_checked_numbers, read_dates
from calslope.cohort.split import read_years
from calslope.cohort.study_extract import StudyExtract
from calslope.common import limits
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.readers import Levels
from calslope.study import Subgroup

_DOUBLE_TOLERANCE, _SINGLE_TOLERANCE = 1e-12, 2.0**-23
_MONTHS_PER_PERIOD = {"year": 12, "quarter": 3, "month": 1}


def read_bands(extract: StudyExtract, subgroup: Subgroup, mask: BoolArray) -> Levels:
    """Return the ordered levels of the banded `subgroup` in `extract`. Reject sentinels within `mask`."""
    name = subgroup.column
    if subgroup.by:
        return _assign_periods(extract, name, subgroup.by, mask)
    if extract.infer_type(name) == "date":
        raise InputError(f"`{name}` holds dates. Replace `breaks` with `by: year`, `quarter` or `month`.")
    return _assign_bands(read_checked_numbers(extract, name, mask), np.array(subgroup.breaks))


def _assign_bands(values: FloatArray, breaks: FloatArray) -> Levels:
    # A value below a break by round-off belongs to the break. Single precision stores an integer exactly.
    tolerance = np.abs(breaks) * _SINGLE_TOLERANCE * (breaks % 1 != 0)
    tolerance += _DOUBLE_TOLERANCE * (np.abs(breaks).max() or np.fmax.reduce(np.abs(values), initial=0))
    codes = np.where(np.isnan(values), -1, (breaks - tolerance).searchsorted(values, "right"))
    texts = [f"{value:.12g}" for value in breaks]
    names = [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} and over"]
    return Levels(codes.astype(np.int32), names, [""] * len(names))


def _assign_periods(extract: StudyExtract, name: str, period: str, mask: BoolArray) -> Levels:
    if (years := read_years(extract, name)) is None:
        days = np.floor(read_dates(extract, name, mask))
        is_observed = mask & ~np.isnan(days)
        months = days[is_observed].astype("datetime64[D]").astype("datetime64[M]").astype(int) + 12 * 1970
    elif period == "year":
        is_observed = mask & ~np.isnan(years)
        months = 12 * years[is_observed].astype(int)
    else:
        raise InputError(f"`{name}` holds years, so `by` must be `year`.")
    starts, indices = np.unique(months - months % _MONTHS_PER_PERIOD[period], return_inverse=True)
    if len(starts) > limits.LEVELS:
        raise InputError(
            f"`{name}` spans {len(starts):,} {period}s, and the limit is {limits.LEVELS}. Choose a longer "
            "period for `by`, or band a column of years with `breaks`."
        )
    codes = np.full(len(mask), -1, np.int32)
    codes[is_observed] = indices
    return Levels(codes, [_format_period(start, period) for start in starts], [""] * len(starts))


def _format_period(month_number: int, period: str) -> str:
    year, month = divmod(month_number, 12)
    return f"{year}" + {"year": "", "quarter": f" Q{month // 3 + 1}", "month": f"-{month + 1:02}"}[period]
