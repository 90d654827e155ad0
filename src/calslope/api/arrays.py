"""The validation of the arrays and scalars that the Python functions take."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from calslope.common.arrays import BoolArray
from calslope.common.errors import InputError
from calslope.common.text import join_items
from calslope.study import DAYS_PER_UNIT


def parse_horizon(horizon: object) -> float:
    """Return `horizon` as a positive, finite float."""
    if not isinstance(horizon, Real) or isinstance(horizon, bool) or not 0 < float(horizon) < np.inf:
        raise InputError(f"horizon: found {horizon!r}; expected one number above 0.")
    return float(horizon)


def get_day_length(unit: str | None) -> float | None:
    """Return the length of a day in `unit`, or None without a unit."""
    if unit not in (None, *DAYS_PER_UNIT):
        raise InputError(f"unit: found {unit!r}; expected days, weeks, months or years.")
    return 1 / DAYS_PER_UNIT[unit] if unit else None


def align_series(name: str, series: pd.Series[Any], index: pd.Index[Any], reference: str) -> pd.Series[Any]:
    """Return `series` in the order of `index`, or raise InputError. `name` and `reference` identify them."""
    if series.index.equals(index):
        return series
    hint = "Give both the same index, or pass `.to_numpy()` to match the values by position."
    if not series.index.is_unique or not index.is_unique:
        raise InputError(
            f"{name}: its index differs from that of {reference}, and a label is duplicated. {hint}"
        )
    is_comparable = series.index.nlevels == index.nlevels
    indices = series.index.get_indexer(index) if is_comparable else np.full(len(index), -1)
    if count := np.count_nonzero(indices < 0):
        raise InputError(
            f"{name}: its index lacks {count:,} of the {len(index):,} labels of {reference}. {hint}"
        )
    return series.iloc[indices]


def parse_arrays(**arguments: Any) -> dict[str, NDArray[Any]]:
    """Return the `arguments` that are not None as validated arrays of one length. Series align by index."""
    provided = _align_arguments({name: values for name, values in arguments.items() if values is not None})
    arrays = {name: _to_numeric(name, values) for name, values in provided.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = join_items(f"{len(array):,}" for array in arrays.values())
        raise InputError(f"{join_items(arrays)} have {lengths} values. Pass one of each for every person.")
    for name, array in arrays.items():
        _raise_if_invalid(name, array, *_check_values(name, array, "time" in arrays))
    return {name: a.astype(np.int8 if name == "status" else float, copy=False) for name, a in arrays.items()}


def _align_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    series = {name: values for name, values in arguments.items() if isinstance(values, pd.Series)}
    if not series:
        return arguments
    reference, index = next((name, values.index) for name, values in series.items())
    if all(values.index.equals(index) for values in series.values()):
        return arguments
    if len(series) < len(arguments) or any(len(values) != len(index) for values in series.values()):
        raise InputError(
            f"{join_items(series)} have different indexes. Pass Series with the same index, or arrays only."
        )
    return {name: align_series(name, values, index, reference) for name, values in series.items()}


def _check_values(name: str, values: NDArray[Any], is_survival: bool) -> tuple[BoolArray, str]:
    """Return the mask of the valid `values` of the argument `name`, and their description."""
    match name:
        case "time":
            return (values >= 0) & (values < np.inf), "a finite time of 0 or more"
        case "status" if is_survival:
            return (values == 0) | (values == 1) | (values == 2), "0 (censored), 1 (event) or 2 (competing)"
        case "status":
            return (values == 0) | (values == 1), "0 (no event) or 1 (event) without `time`"
        case "risk":
            return (values >= 0) & (values <= 1), "a risk from 0 to 1 (divide percentages by 100)"
    return np.isfinite(values), "a finite number"


def _to_numeric(name: str, values: ArrayLike) -> NDArray[Any]:
    message = f"{name}: expected a list or one-dimensional array of numbers, with none missing."
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype.kind == "O" else array
    except TypeError, ValueError:
        raise InputError(message) from None
    if array.ndim != 1 or array.dtype.kind not in "biuf" or np.ma.is_masked(values):
        raise InputError(message)
    return array


def _raise_if_invalid(name: str, values: NDArray[Any], is_valid: BoolArray, expected: str) -> None:
    if not is_valid.all():
        indices = np.flatnonzero(~is_valid)
        examples = ", ".join(f"{values[index]} at position {index}" for index in indices[:3])
        raise InputError(
            f"{name}: each value must be {expected}, but {len(indices):,} of them "
            f"{'is' if len(indices) == 1 else 'are'} not: {examples}. Correct them, or exclude those people."
        )
