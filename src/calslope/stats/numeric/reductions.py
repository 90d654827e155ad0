"""Weighted sums, products and quantiles. A weight of None stands for all ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.numeric.sorting import find_sort_order

BLOCK_SIZE = 16_384  # rows whose temporaries stay in the CPU cache


def iter_blocks(length: int) -> Iterator[slice]:
    """Yield slices of BLOCK_SIZE rows that cover `length` rows."""
    return (slice(start, start + BLOCK_SIZE) for start in range(0, length, BLOCK_SIZE))


def apply_weight(values: FloatArray, weight: FloatArray | None) -> FloatArray:
    """Return `values` · `weight`; `values` itself, not a copy, if `weight` is None."""
    return values if weight is None else values * weight


def compute_mean(values: FloatArray, weight: FloatArray | None) -> float:
    """Return Σ `weight` · `values` / Σ `weight`."""
    return float(values.mean() if weight is None else values @ weight / weight.sum())


def divide_or_zero(numerator: FloatArray | float, denominator: FloatArray) -> FloatArray:
    """Return `numerator` / `denominator`, and 0 where the denominator is 0, as for an empty risk set."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = numerator / denominator
    quotient[denominator == 0] = 0
    return quotient


def multiply_rows(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return `left` @ `right`.T. For a few long rows, dot products are faster than a matrix product."""
    return np.asarray(np.vecdot(left[:, None], right) if len(left) < 6 else left @ right.T)


def compute_gram_matrix(rows: Sequence[FloatArray] | FloatArray, weight: FloatArray | None) -> FloatArray:
    """Return `rows` @ diag(`weight`) @ `rows`.T, without a full-size temporary."""
    total = np.zeros((len(rows), len(rows)))
    for block in iter_blocks(len(rows[0])):
        part = rows[:, block] if isinstance(rows, np.ndarray) else np.array([row[block] for row in rows])
        total += multiply_rows(part if weight is None else part * weight[block], part)
    return total


def interpolate_quantiles(sorted_values: FloatArray, probabilities: Sequence[float]) -> FloatArray:
    """Return the type 7 quantiles of `sorted_values` at `probabilities`."""
    position = np.multiply(probabilities, len(sorted_values) - 1)
    index = position.astype(np.intp)
    lower, upper = sorted_values[index], sorted_values[np.minimum(index + 1, len(sorted_values) - 1)]
    return np.asarray(lower + (position - index) * (upper - lower))


def compute_quantiles(
    values: FloatArray, probabilities: Sequence[float], weight: FloatArray | None = None
) -> FloatArray:
    """Return type 7 quantiles of `values` at `probabilities`. `weight`, scaled to mean 1, is a frequency."""
    if weight is None:
        return interpolate_quantiles(np.sort(values), probabilities)
    order = find_sort_order(values)
    sorted_values, cumulative_weight = values[order], weight[order].cumsum()
    cumulative_weight *= len(values) / cumulative_weight[-1]
    starts = np.multiply(probabilities, len(values) - 1)
    return np.array([_average_window(sorted_values, cumulative_weight, start) for start in starts])


def _average_window(sorted_values: FloatArray, cumulative_weight: FloatArray, start: float) -> float:
    """Return the mean of the values whose cumulative weight spans `start` to `start` + 1."""
    first, last = cumulative_weight.searchsorted([start, start + 1])
    overlap = np.minimum(cumulative_weight[first : last + 1] - start, 1)
    overlap[1:] -= overlap[:-1].copy()
    return float(sorted_values[first : last + 1] @ overlap)
