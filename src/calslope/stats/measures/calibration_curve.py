"""The calibration curve, its test of linearity, and its distances from the diagonal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.calibration_line import (
    check_overlap,
    check_variation,
    compute_intercept,
    compute_slope,
)
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, memoize
from calslope.stats.measures.logistic import LogisticDesign, LogisticFit, fit_logistic
from calslope.stats.measures.spec import (
    IntervalMethod,
    MeasureGroup,
    MeasureSpec,
    count_minority_class,
    define_p_value,
)
from calslope.stats.measures.spline import (
    MIN_KNOT_DISTANCE,
    SplineBasis,
    choose_knots,
    evaluate_basis_at_knots,
)
from calslope.stats.measures.statistic import Statistic, WaldTest
from calslope.stats.numeric.links import from_logit
from calslope.stats.numeric.reductions import compute_mean, compute_quantiles, divide_or_zero
from calslope.stats.numeric.sorting import find_run_starts


@dataclass(frozen=True)
class SplineCurve:
    """The weighted logistic `fit` on a restricted cubic spline of logit p."""

    fit: LogisticFit

    @cached_property
    def coefficients(self) -> tuple[Statistic, ...]:
        return tuple(map(self.fit.compute_contrast, np.eye(len(self.fit.coefficients))))

    def build_linearity_test(self) -> WaldTest:
        """Return the test that the non-linear terms are 0."""
        nonlinear = self.coefficients[2:]
        return WaldTest(nonlinear, np.eye(len(nonlinear)), np.zeros(len(nonlinear)))

    def compute_fitted_risk(self) -> FloatArray:
        """Return the curve at each subject's risk."""
        return from_logit(self.fit.coefficients @ self.fit.design.matrix)


class DiscreteCurve:
    """The observed risk at each distinct risk in `data`, for a points score."""

    def __init__(self, data: MeasureInput) -> None:
        self.starts: IntArray = find_run_starts(data.prediction)
        self.sizes = np.diff(self.starts, append=len(data.prediction))
        self.logit, self.weight, self.response = (
            data.subjects.logit[self.starts],
            data.combined_weight,
            data.response,
        )
        self.totals = np.add.reduceat(self.weight, self.starts)
        self.observed = divide_or_zero(np.add.reduceat(data.case_weight, self.starts), self.totals)
        sampled = (
            self.sizes if data.sampling_weight is None else np.add.reduceat(data.sampling_weight, self.starts)
        )
        self.has_unobserved_risk = bool(((self.totals == 0) & (sampled > 0)).any())

    def build_linearity_test(self) -> WaldTest:
        """Return the test that the observed log-odds are linear in logit p."""
        if len(self.logit) < 3 or np.diff(self.logit).min() <= MIN_KNOT_DISTANCE:
            raise NotEstimable(Reason.FEW_DISTINCT_RISKS)
        contrasts = np.asarray(np.linalg.inv(evaluate_basis_at_knots(self.logit))[2:], float)
        log_odds = tuple(map(self.compute_log_odds, range(len(self.logit))))
        return WaldTest(log_odds, contrasts, np.zeros(len(contrasts)))

    def compute_log_odds(self, index: int) -> Statistic:
        """Return the observed log-odds at the distinct risk number `index`."""
        risk, weight, response, total = self.observed[index], self.weight, self.response, self.totals[index]
        rows = slice(self.starts[index], self.starts[index] + self.sizes[index])
        if not 0 < risk < 1:
            raise NotEstimable(Reason.SEPARATION)

        def compute_gradient() -> FloatArray:
            gradient = np.zeros(len(weight))
            gradient[rows] = weight[rows] * (response[rows] - risk) / (total * risk * (1 - risk))
            return gradient

        return Statistic(float(np.log(risk / (1 - risk))), compute_gradient)

    def compute_fitted_risk(self) -> FloatArray:
        """Return the observed risk at each subject's risk."""
        if self.has_unobserved_risk:
            raise NotEstimable(Reason.RISK_WITHOUT_OUTCOME)
        return self.observed.repeat(self.sizes)


@memoize
def fit_calibration_curve(data: MeasureInput) -> SplineCurve | DiscreteCurve:
    """Fit a spline to `data`, unless its risks take too few distinct values."""
    check_variation(data)
    return DiscreteCurve(data) if choose_knots(data.subjects) is None else SplineCurve(_fit_spline(data))


def compute_ici(data: MeasureInput) -> Statistic:
    """Return the mean of |curve(p) − p| over all subjects of `data`, the censored included."""
    return Statistic(compute_mean(_compute_distances(data), data.cohort_weight))


@memoize
def _compute_distances(data: MeasureInput) -> FloatArray:
    distances = fit_calibration_curve(data).compute_fitted_risk()
    distances -= data.prediction
    return np.abs(distances, out=distances)


@memoize
def _compute_distance_quantiles(data: MeasureInput) -> list[Statistic]:
    """Return the median and the 0.9 quantile of |curve(p) − p|."""
    quantiles = compute_quantiles(_compute_distances(data), (0.5, 0.9), data.cohort_weight)
    return [Statistic(quantile) for quantile in quantiles.tolist()]


@memoize
def _build_spline_design(subjects: SortedPredictions) -> tuple[FloatArray, LogisticDesign]:
    knots = choose_knots(subjects)
    if knots is None or np.diff(knots).min() <= MIN_KNOT_DISTANCE:
        raise NotEstimable(Reason.FEW_DISTINCT_RISKS)
    return knots, LogisticDesign(SplineBasis(knots), subjects.logit)


@memoize
def _fit_spline(data: MeasureInput) -> LogisticFit:
    check_overlap(data)
    knots, design = _build_spline_design(data.subjects)

    def start_from_line() -> FloatArray:
        at_outer_knots = compute_intercept(data).value + compute_slope(data).value * knots[[0, -1]]
        return np.append(at_outer_knots, np.zeros(len(knots) - 2))

    return fit_logistic(data, design, start_from_line, _fit_spline)


ICI, E50, E90 = (
    MeasureSpec(
        name=name,
        label=name.upper(),
        group=MeasureGroup.CURVE,
        compute=compute,
        count_support=count_minority_class,
        interval=IntervalMethod.DISTANCE,
        is_additive=False,
        decimals=3,
    )
    for name, compute in (
        ("ici", compute_ici),
        ("e50", lambda data: _compute_distance_quantiles(data)[0]),
        ("e90", lambda data: _compute_distance_quantiles(data)[1]),
    )
)
CURVATURE_P = define_p_value(
    "curvature_p",
    "p, no curvature",
    MeasureGroup.CURVE,
    lambda data: fit_calibration_curve(data).build_linearity_test(),
)
