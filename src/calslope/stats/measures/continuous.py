"""Measures for a continuous outcome y with prediction x: least squares, and the size of the errors."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.calibration_line import INTERCEPT, JOINT_P, SLOPE
from calslope.stats.measures.inputs import MeasureInput, memoize
from calslope.stats.measures.spec import IntervalMethod, MeasureGroup, MeasureSpec, count_subjects
from calslope.stats.measures.statistic import Statistic, WaldTest
from calslope.stats.numeric.reductions import apply_weight, compute_mean
from calslope.stats.numeric.sorting import to_dense_codes

_ROUND_OFF = 1e-12  # relative


class _LeastSquares:
    """The weighted regression of y on x. It holds no reference to `data`, whose cache holds it."""

    def __init__(self, data: MeasureInput) -> None:
        _check_variation(data, data.prediction, Reason.CONSTANT_PREDICTIONS)
        self.weight, self.total = data.sampling_weight, data.total_weight
        self.cluster = data.subjects.status.sample.cluster
        self.mean_x, mean_y = (
            compute_mean(values, self.weight) for values in (data.prediction, data.response)
        )
        self.x, self.y = data.prediction - self.mean_x, data.response - mean_y
        self.sum_of_squares = float(apply_weight(self.x, self.weight) @ self.x)
        self.slope = float(apply_weight(self.x, self.weight) @ self.y) / self.sum_of_squares
        self.intercept = mean_y - self.slope * self.mean_x

    @cached_property
    def dfbeta(self) -> tuple[FloatArray, FloatArray]:
        """The exact changes in intercept and slope from omitting each subject (HC3) or cluster (CR3)."""
        residual = self.y - self.slope * self.x
        if np.abs(residual).max() <= _ROUND_OFF * np.abs(self.y).max():
            residual[:] = 0
        total, moment = self.total - self._sum_in_unit(np.ones(len(self.x))), -self._sum_in_unit(self.x)
        squares = self.sum_of_squares - self._sum_in_unit(self.x**2)
        determinant = total * squares - moment**2
        determinant[determinant <= _ROUND_OFF * self.total * self.sum_of_squares] = (
            np.nan
        )  # no line without it
        scaled_residual = apply_weight(residual, self.weight) / determinant
        slope_change = (total * self.x - moment) * scaled_residual
        return (squares - moment * self.x) * scaled_residual - self.mean_x * slope_change, slope_change

    def _sum_in_unit(self, values: FloatArray) -> FloatArray:
        values = apply_weight(values, self.weight)
        if self.cluster is None:
            return values
        cluster = to_dense_codes(self.cluster)
        return np.asarray(np.bincount(cluster, values)[cluster], float)


@memoize
def fit_least_squares(data: MeasureInput) -> tuple[Statistic, Statistic]:
    """Return a and b of the least-squares fit y = a + b·x to `data`."""
    fit = _LeastSquares(data)
    intercept = Statistic(fit.intercept, influence=lambda: fit.dfbeta[0])
    return intercept, Statistic(fit.slope, influence=lambda: fit.dfbeta[1])


def compute_mean_error(data: MeasureInput) -> Statistic:
    """Return the mean of y − x over `data`."""
    return data.compute_mean(data.response - data.prediction)


def compute_rmse(data: MeasureInput) -> Statistic:
    """Return the square root of the mean of (y − x)² over `data`."""
    mse = _compute_mse(data)
    rmse = sqrt(mse.value)
    return Statistic(rmse, partials=[(0.5 / rmse if rmse else 0, mse)])


def compute_mae(data: MeasureInput) -> Statistic:
    """Return the mean of |y − x| over `data`."""
    return data.compute_mean(np.abs(data.response - data.prediction))


def compute_r2(data: MeasureInput) -> Statistic:
    """Return 1 − Σ(y − x)² / Σ(y − ȳ)² over `data`: of the predictions themselves, not of the fitted line."""
    _check_variation(data, data.response, Reason.CONSTANT_OUTCOME)
    deviations = data.response - compute_mean(data.response, data.sampling_weight)
    mse, variance = _compute_mse(data), data.compute_mean(deviations**2)
    ratio = mse.value / variance.value
    return Statistic(1 - ratio, partials=[(-1 / variance.value, mse), (ratio / variance.value, variance)])


def compute_crossing(data: MeasureInput) -> Statistic:
    """Return a / (1 − b), where the line of `data` meets the diagonal. It has no useful standard error."""
    a, b = (coefficient.value for coefficient in fit_least_squares(data))
    if abs(1 - b) <= _ROUND_OFF or not data.prediction[0] <= a / (1 - b) <= data.prediction[-1]:
        raise NotEstimable(Reason.NO_CROSSING)
    return Statistic(a / (1 - b))


def _build_identity_test(data: MeasureInput) -> WaldTest:
    """Test a = 0 and b = 1, as the line's height at the mean of x and its rise over one SD of x."""
    coefficients = fit_least_squares(data)
    contrasts = np.array(
        [[1, compute_mean(data.prediction, data.sampling_weight)], [0, data.prediction.std()]]
    )
    return WaldTest(coefficients, contrasts, contrasts[:, 1])


@memoize
def _compute_mse(data: MeasureInput) -> Statistic:
    return data.compute_mean((data.response - data.prediction) ** 2)


def _check_variation(data: MeasureInput, values: FloatArray, if_constant: Reason) -> None:
    sampled = values if data.sampling_weight is None else values[data.sampling_weight > 0]
    if not len(sampled):
        raise NotEstimable(Reason.NO_SUBJECTS)
    if np.ptp(sampled) <= _ROUND_OFF * abs(sampled[0]):
        raise NotEstimable(if_constant)


_COMMON: dict[str, Any] = {"outcome_types": frozenset({"continuous"}), "count_support": count_subjects}


def _define_measure(
    name: str, label: str, compute: Callable[[MeasureInput], Statistic], **fields: Any
) -> MeasureSpec:
    fields = _COMMON | {"group": MeasureGroup.CALIBRATION, "decimals": None} | fields
    return MeasureSpec(name=name, label=label, compute=compute, **fields)


MEASURES = (
    replace(
        INTERCEPT, compute=lambda data: fit_least_squares(data)[0], decimals=None, is_additive=True, **_COMMON
    ),
    replace(SLOPE, compute=lambda data: fit_least_squares(data)[1], **_COMMON),
    _define_measure(
        "mean_error", "Mean error", compute_mean_error, null_value=0, is_summary=True, is_meta_analysed=True
    ),
    _define_measure("rmse", "Root mean squared error", compute_rmse),
    _define_measure("mae", "Mean absolute error", compute_mae),
    _define_measure("r2", "R²", compute_r2, null_value=0, decimals=2),
    _define_measure(
        "crossing",
        "Crossing point",
        compute_crossing,
        interval=IntervalMethod.NONE,
        is_poolable=False,
    ),
    replace(JOINT_P, compute=_build_identity_test, **_COMMON),
)
