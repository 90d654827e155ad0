"""Detect sentinel values: numbers such as 9999 and dates such as 1900-01-01 that encode a missing value.

A value is rejected only if it is a conventional code and is also inconsistent with the column's distribution.
"""

import re
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import numpy as np

from calslope.cohort.study_extract import StudyExtract, format_verification_hint
from calslope.common.arrays import BoolArray, FloatArray
from calslope.models.categories import is_infinite

MISSING_VALUE_HINT = "If it encodes a missing value, list it in `data.missing_values`."
_DATE_HINT = "If it encodes ongoing follow-up, replace it with the date of last contact."
_YEAR = 365.25
_TAIL_SIZE = 10  # distinct values from which the scale of a tail is estimated
_MAX_CODE_COUNT = 5  # distinct codes at one end of a column, as in 997, 998, 999
_MIN_SPIKE_COUNT, _MIN_SPIKE_RATIO = 5, 4

_REPEATED_NINES = [10**digits - 1 for digits in range(2, 13)]
_NUMBER_CODES = frozenset(
    [code + decimals for code in _REPEATED_NINES for decimals in (0, 0.9, 0.99)]
    + [code for n in _REPEATED_NINES[1:] for code in (n - 1, n - 2, n // 9 * 8, n // 9 * 7)]
    + [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31]
)
_NEGATIVE_CODES = frozenset([*range(-9, 0), -66, -77, -88, -97, -98])  # in otherwise non-negative columns
# These are also ordinary values, so only an outcome that is far beyond all others is rejected.
_OUTCOME_CODE_PATTERN = re.compile(r"-?(([5-9])\2+(\.\2+)?|9+[5-8]|10{3,})")
_MIN_OUTCOME_RATIO, _MIN_OUTCOME_GAP = 3, 10  # against the next value, and against the tail's scale
_EPOCHS = ["1899-12-30", "1900-01-01", "1904-01-01", "1960-01-01", "1970-01-01", "1999-09-09"]
_DATE_LIMITS = ["1582-10-14", "1677-09-21", "1901-12-13", "2038-01-19", "2079-06-06", "2262-04-11"]
_DATE_CODES = np.array(_EPOCHS + _DATE_LIMITS, "datetime64[D]").astype(float)


class _TailValue(NamedTuple):
    value: float
    row_count: int
    neighbor: float  # the next distinct value towards the centre
    scale: float  # the mean excess of the tail that ends at `neighbor`; NaN if it has too few values

    @property
    def gap(self) -> float:
        return abs(self.value - self.neighbor)


def raise_if_sentinel_number(
    extract: StudyExtract, name: str, values: FloatArray, mask: BoolArray, *, is_outcome: bool = False
) -> None:
    """Raise InputError if `values[mask]`, from column `name` of `extract`, contains a numeric sentinel.

    With `is_outcome`, also reject more codes, and one that is far more frequent than its neighbors.
    """
    selected = values[mask & np.isfinite(values)]
    if extract.is_verified(name) or not len(selected):
        return
    codes = []
    if _is_number_code(selected.min()) or _is_number_code(selected.max()):  # usually avoids a sort
        codes = list(filter(_is_number_code, _find_isolated_values(selected, _is_number_sentinel)))
    if is_outcome and (_is_outcome_code(selected.min()) or _is_outcome_code(selected.max())):
        codes += filter(_is_outcome_code, _find_isolated_values(selected, _is_outcome_sentinel))
    if is_outcome:
        candidates = (-9999, -999, -99, 99, 888, 999, 8888, 9999)
        codes += [code for code in candidates if _is_spike(selected, code, abs(code) / 10)]
    hint = f"{MISSING_VALUE_HINT} {format_verification_hint(name)}"
    extract.raise_if_invalid(name, mask & np.isin(values, codes), "a probable missing-value code", hint)


def raise_if_sentinel_date(extract: StudyExtract, name: str, days: FloatArray, mask: BoolArray) -> None:
    """Raise InputError if `days[mask]`, from column `name` of `extract`, contains a placeholder date."""
    if extract.is_verified(name):
        return
    days = np.floor(days)
    selected = days[mask & np.isfinite(days)]
    codes = _find_isolated_values(selected, _is_date_sentinel)
    # The window includes the same day of adjacent years, since imputed dates cluster on 1 January.
    codes += [code for code in _DATE_CODES if _is_spike(selected, code, _YEAR + 1)]
    hint = f"{_DATE_HINT} {MISSING_VALUE_HINT} {format_verification_hint(name)}"
    extract.raise_if_invalid(name, mask & np.isin(days, codes), "a probable placeholder date", hint)


def _is_number_code(value: float) -> bool:
    return abs(value) in _NUMBER_CODES or value in _NEGATIVE_CODES


def _is_number_sentinel(tail: _TailValue) -> bool:
    if not _is_number_code(tail.value) or (tail.value in _NEGATIVE_CODES and not tail.neighbor >= 0):
        return False
    if np.isnan(tail.scale):
        return abs(tail.value) > max(100, 5 * abs(tail.neighbor))
    return tail.gap > tail.scale * (1 if tail.row_count >= _MIN_SPIKE_COUNT else 3)


def _is_outcome_code(value: float) -> bool:
    return bool(_OUTCOME_CODE_PATTERN.fullmatch(f"{value:.15g}"))


def _is_outcome_sentinel(tail: _TailValue) -> bool:
    is_remote = abs(tail.value) > _MIN_OUTCOME_RATIO * abs(tail.neighbor)
    return _is_outcome_code(tail.value) and is_remote and tail.gap > _MIN_OUTCOME_GAP * tail.scale


def _is_date_sentinel(tail: _TailValue) -> bool:
    day, is_repeated = np.datetime64(int(tail.value), "D"), tail.row_count >= 3
    is_future = day > np.datetime64(date.today())
    if tail.value in _DATE_CODES or (is_future and is_repeated):
        return bool(tail.gap > (20 * _YEAR if np.isnan(tail.scale) else max(3 * tail.scale, 2 * _YEAR)))
    is_conventional = is_repeated or is_future or str(day).endswith(("-01-01", "-12-31", "-09-09", "-11-11"))
    return is_conventional and bool(tail.gap > np.fmax(5 * tail.scale, 20 * _YEAR))


def _find_isolated_values(values: FloatArray, is_sentinel: Callable[[_TailValue], bool]) -> list[float]:
    """Return the distinct `values` at or beyond a tail value that satisfies `is_sentinel`."""
    distinct, counts = np.unique(values, return_counts=True)
    isolated: list[float] = []
    for ordered, row_counts in ((distinct, counts), (distinct[::-1], counts[::-1])):
        for index in range(min(_MAX_CODE_COUNT, len(ordered) // 2)):
            inner = ordered[index + 1 : index + 2 + _TAIL_SIZE]
            scale = abs(inner[:-1].mean() - inner[-1]) if len(inner) > 3 else np.nan
            if is_sentinel(_TailValue(ordered[index], int(row_counts[index]), inner[0], scale)):
                isolated += ordered[: index + 1].tolist()
    return isolated


def _is_spike(values: FloatArray, code: float, radius: float) -> bool:
    """Return whether `code` is far more frequent than any other of `values` within `radius` of it."""
    count = np.count_nonzero(values == code)
    # A spike at either end of the range is an administrative cut-off or a common start date.
    if count < _MIN_SPIKE_COUNT or not values.min() + radius / 10 < code < values.max() - radius / 10:
        return False
    neighbors = values[(np.abs(values - code) <= radius) & (values != code)]
    return bool(count > _MIN_SPIKE_RATIO * np.unique(neighbors, return_counts=True)[1].max(initial=1))


def read_measurement(extract: StudyExtract, name: str, mask: BoolArray) -> FloatArray:
    """Read column `name` of `extract`, with dates as decimal years. Reject sentinels within `mask`."""
    if extract.infer_type(name) == "date":
        return 1970 + read_dates(extract, name, mask) / 365.2425
    return read_checked_numbers(extract, name, mask)


def read_checked_numbers(
    extract: StudyExtract, name: str, mask: BoolArray, is_outcome: bool = False
) -> FloatArray:
    """Read column `name` of `extract` as finite numbers. Reject sentinels in `mask`; see `is_outcome`."""
    values = read_finite_numbers(extract, name)
    raise_if_sentinel_number(extract, name, values, mask, is_outcome=is_outcome)
    return values


def read_dates(extract: StudyExtract, name: str, mask: BoolArray) -> FloatArray:
    """Read column `name` of `extract` as days since 1970. Reject placeholder dates within `mask`."""
    days = extract.parse_dates(name)
    raise_if_sentinel_date(extract, name, days, mask)
    return days


def read_finite_numbers(extract: StudyExtract, name: str) -> FloatArray:
    """Read column `name` of `extract` as numbers, and reject infinite values."""
    values = extract.parse_numbers(name)
    extract.raise_if_invalid(
        name, is_infinite(values), "an infinite value", "Correct it, or leave the cell empty."
    )
    return values
