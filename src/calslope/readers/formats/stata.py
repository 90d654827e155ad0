"""Stata .dta files."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pyreadstat

from calslope.common.arrays import FloatArray
from calslope.readers.formats.readstat import ReadStatFormat
from calslope.readers.table import ReadOptions, Table, build_corrupt_file_error

_EPOCH_OFFSET = 3_653  # days from 1960-01-01 to 1970-01-01
_MS_PER_DAY = 86_400_000
_START_TAG, _END_TAG = b"<stata_dta>", b"</stata_dta>"
# The months that began just after a leap second.
_LEAP_MONTHS = [f"{year}-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
_LEAP_MONTHS += [f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]


def _convert_periods(periods: FloatArray, months_per_period: int) -> FloatArray:
    """Return the first day of each period, counted from January 1960."""
    months = np.floor(periods) * months_per_period - 120
    is_valid = np.abs(months) < 1e6
    days = np.where(is_valid, months, 0).astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
    return np.where(is_valid, days, months)


def _convert_weeks(weeks: FloatArray) -> FloatArray:
    """Every Stata year has 52 weeks, of which the first starts on 1 January."""
    years = np.floor(weeks / 52)
    return _convert_periods(years, 12) + 7 * (np.floor(weeks) - 52 * years)


def _convert_leap_milliseconds(milliseconds: FloatArray) -> FloatArray:
    leap_days = np.sort(np.array(_LEAP_MONTHS, "datetime64[D]")).astype(np.int64) + _EPOCH_OFFSET
    leap_ends = leap_days * _MS_PER_DAY + 1000 * np.arange(1, len(leap_days) + 1)
    leap_count = np.searchsorted(leap_ends, milliseconds, side="right")
    return (milliseconds - 1000 * leap_count - _EPOCH_OFFSET * _MS_PER_DAY) / _MS_PER_DAY


_STATA = ReadStatFormat(
    "Stata",
    pyreadstat.read_dta,
    {
        r"%-?t?d.*": lambda days: days - _EPOCH_OFFSET,
        r"%-?tc.*": lambda milliseconds: (milliseconds - _EPOCH_OFFSET * _MS_PER_DAY) / _MS_PER_DAY,
        r"%-?tC.*": _convert_leap_milliseconds,
        r"%-?tw.*": _convert_weeks,
        r"%-?tm.*": partial(_convert_periods, months_per_period=1),
        r"%-?tq.*": partial(_convert_periods, months_per_period=3),
        r"%-?th.*": partial(_convert_periods, months_per_period=6),
        r"%-?ty.*": lambda years: _convert_periods(years - 1960, 12),
        r"%-?tb.*": "holds business-calendar dates. Convert it in Stata with dofb(), and format it as %td",
    },
)


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the Stata file at `path`."""
    table = _STATA.read_table(path, options)
    with path.open("rb") as file:  # value labels come last, and ReadStat does not detect their truncation
        has_start_tag = file.read(len(_START_TAG)) == _START_TAG
        file.seek(-len(_END_TAG) - 8, os.SEEK_END)
        if has_start_tag and _END_TAG not in file.read():
            raise build_corrupt_file_error(_STATA.name, "its closing tag is missing")
    return table
