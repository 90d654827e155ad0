"""Restricted cubic splines, scaled as in Harrell's rms, so that its published coefficients apply."""

import ast
from typing import Any

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import is_infinite

_DEFAULT_KNOT_COUNT = 4
_OUTER_QUANTILE = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}


def compute_nonlinear_columns(x: FloatArray, knots: FloatArray) -> list[FloatArray]:
    """Return the k − 2 nonlinear basis columns of `x` for k `knots` t.

    Column j is [c(j) − c(k−1)·(t_k − t_j)/d + c(k)·(t_{k−1} − t_j)/d] / (t_k − t_1)², where
    c(j) = max(x − t_j, 0)³ and d = t_k − t_{k−1}.
    """
    *inner, before_last, last = knots

    def compute_truncated_cube(knot: float) -> FloatArray:
        excess = np.maximum(x - knot, 0)
        return excess * excess * excess  # many times faster than a power

    tails = (
        compute_truncated_cube(before_last) / (last - before_last),
        compute_truncated_cube(last) / (last - before_last),
    )
    return [
        (compute_truncated_cube(knot) - tails[0] * (last - knot) + tails[1] * (before_last - knot))
        / (last - knots[0]) ** 2
        for knot in inner
    ]


def compute_spline_column(x: FloatArray, knots: FloatArray, index_node: ast.expr) -> FloatArray:
    """Return the nonlinear column of `x` for `knots` that the literal `index_node` numbers from 1."""
    columns = dict(enumerate(compute_nonlinear_columns(x, knots), start=1))
    if not isinstance(index := _evaluate_literal(index_node), int) or index not in columns:
        raise InputError(
            f"the last argument of this rcs numbers its non-linear column, from 1 to {len(columns)}."
        )
    return np.where(is_infinite(columns[index]), np.nan, columns[index])


def parse_knots(node: ast.expr) -> FloatArray:
    """Parse and check the list of knots in `node`."""
    knots = _evaluate_literal(node)
    is_numeric = isinstance(knots, list) and all(isinstance(knot, int | float) for knot in knots)
    if not is_numeric or not 3 <= len(knots) <= 10 or knots != sorted(set(knots)):
        raise InputError("the knots of rcs are 3 to 10 increasing numbers, as in rcs(age, [30, 50, 70]).")
    return np.array(knots, float)


def parse_knot_count(node: ast.expr | None = None) -> int:
    """Parse and check the number of knots in `node`."""
    count = _evaluate_literal(node) if node else _DEFAULT_KNOT_COUNT
    if not isinstance(count, int) or count not in _OUTER_QUANTILE:
        raise InputError("rcs takes 3 to 7 knots, as in rcs(age, 4), or a list of them.")
    return count


def choose_knots(x: FloatArray, count: int, name: str) -> FloatArray:
    """Return `count` of Harrell's quantiles of the predictor `name`, `x`, rounded to hide its values."""
    knots = np.quantile(x, np.linspace(_OUTER_QUANTILE[count], 1 - _OUTER_QUANTILE[count], count))
    if len(knots := np.unique(knots)) >= 3:
        # Round to one or two digits of the smallest gap, so that the knots stay distinct.
        digits = -int(np.floor(np.log10(np.diff(knots).min() / 2)))
        return np.array([round(float(knot), digits) for knot in knots])
    raise InputError(f"{name} has too few different values for a spline. Use a linear term or factor(…).")


def _evaluate_literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None
