"""The weighted logistic regression behind the slope, calibration in the large and the curve."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput, memoize
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric import newton
from calslope.stats.numeric.reductions import divide_or_zero, iter_blocks, multiply_rows

_BIN_COUNT = 2048


@dataclass(frozen=True)
class LogisticDesign:
    """`basis` applied to the sorted `logit` of the risks, scaled so that the coefficients are of order 1."""

    basis: Callable[[FloatArray], FloatArray]  # returns one row for each term
    logit: FloatArray
    has_offset: bool = False  # whether `logit` itself is added to the linear predictor

    @cached_property
    def matrix(self) -> FloatArray:
        return self.basis(self.logit)


@dataclass(frozen=True)
class LogisticFit:
    """The `coefficients` of `design`. `residual` is v·w·(y − fitted risk)."""

    design: LogisticDesign
    coefficients: FloatArray
    inverse_information: FloatArray
    residual: FloatArray

    def compute_contrast(self, contrast: FloatArray) -> Statistic:
        """Return `contrast` @ coefficients."""

        def compute_gradient() -> FloatArray:
            gradient: FloatArray = np.dot(self.inverse_information @ contrast, self.design.matrix)
            gradient *= self.residual
            return gradient

        return Statistic(float(contrast @ self.coefficients), compute_gradient)


def fit_logistic(
    data: MeasureInput,
    design: LogisticDesign,
    guess_start: Callable[[], FloatArray],
    get_fit: Callable[[MeasureInput], LogisticFit],
) -> LogisticFit:
    """Fit `design` to `data`, starting from `guess_start()`, or in a replicate from `get_fit(original)`."""
    subject_count = len(data.prediction)
    if data.original is not None:
        start, tolerance = get_fit(data.original).coefficients, newton.REPLICATE_TOLERANCE
    else:
        start, tolerance = guess_start(), newton.choose_tolerance(subject_count)
        if data.is_approximate:
            tolerance = newton.REPLICATE_TOLERANCE
        if subject_count > newton.LARGE_SAMPLE_SIZE:
            with suppress(NotEstimable):  # binning can separate data that are only nearly separated
                start = _fit_bins(data, design, start)
    optimum = _maximize_likelihood(design, data.combined_weight, data.case_weight, start, tolerance)
    return LogisticFit(design, optimum.coefficients, optimum.inverse_information, optimum.objective.residual)


def compute_log_odds(data: MeasureInput) -> float:
    """Return the weighted log-odds of being a case in `data`."""
    case_total = data.case_weight.sum()
    if not 0 < case_total < data.total_weight:
        raise NotEstimable(Reason.OUT_OF_RANGE)
    return float(np.log(case_total / (data.total_weight - case_total)))


def _maximize_likelihood(
    design: LogisticDesign, weight: FloatArray, case_weight: FloatArray, start: FloatArray, tolerance: float
) -> newton.Optimum[_LogisticObjective]:
    evaluate = partial(_LogisticObjective, design, weight, case_weight)
    return newton.maximize_objective(evaluate, start, tolerance, Reason.SEPARATION)


def _fit_bins(data: MeasureInput, design: LogisticDesign, start: FloatArray) -> FloatArray:
    """Fit to finely binned subjects. From that start, one pass over the full sample usually converges."""
    logit, weight, case_weight = _bin_subjects(data)
    tolerance = newton.REPLICATE_TOLERANCE / 10
    return _maximize_likelihood(
        replace(design, logit=logit), weight, case_weight, start, tolerance
    ).coefficients


@memoize
def _bin_subjects(data: MeasureInput) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean logit, the weight and the case weight of each bin's cases, and of its controls."""
    logit, weights = data.subjects.logit, (data.combined_weight, data.case_weight)
    starts = np.unique(logit.searchsorted(np.linspace(logit[0], logit[-1], _BIN_COUNT, endpoint=False)))
    totals, cases = (np.add.reduceat(weight, starts) for weight in weights)
    moments, case_moments = (np.add.reduceat(weight * logit, starts) for weight in weights)
    weight = np.concatenate([cases, totals - cases])
    means = divide_or_zero(np.concatenate([case_moments, moments - case_moments]), weight)
    means = means.clip(logit[0], logit[-1])
    order = means.argsort(kind="stable")
    return means[order], weight[order], np.concatenate([cases, np.zeros(len(cases))])[order]


class _LogisticObjective:
    def __init__(
        self, design: LogisticDesign, weight: FloatArray, case_weight: FloatArray, coefficients: FloatArray
    ) -> None:
        self.design, self.weight, self.case_weight = design, weight, case_weight
        self.coefficients, self.residual = coefficients, np.empty(len(weight))
        self.score, self.information = np.zeros(len(coefficients)), np.zeros((len(coefficients),) * 2)
        for block in iter_blocks(len(weight)):
            self._add_block(block)

    def compute_value(self) -> float:
        log_odds = self._compute_control_log_odds(slice(None))
        return float((self.weight - self.case_weight) @ log_odds - self.weight @ np.logaddexp(0, log_odds))

    def _compute_control_log_odds(self, block: slice) -> FloatArray:
        log_odds: FloatArray = np.dot(-self.coefficients, self.design.matrix[:, block])
        if self.design.has_offset:
            log_odds -= self.design.logit[block]
        return log_odds

    def _add_block(self, block: slice) -> None:
        matrix, buffer = self.design.matrix[:, block], self._compute_control_log_odds(block)
        np.exp(buffer, out=buffer)
        buffer += 1  # 1 / fitted risk
        expected = self.weight[block] / buffer
        self.score += matrix @ np.subtract(self.case_weight[block], expected, out=self.residual[block])
        variance = np.subtract(expected, np.divide(expected, buffer, out=buffer), out=expected)
        self.information += multiply_rows(matrix * variance, matrix)
