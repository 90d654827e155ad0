"""The calibration line, P(y = 1) = expit(a + b · logit p), and calibration in the large."""

from contextlib import suppress

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, memoize
from calslope.stats.measures.logistic import LogisticDesign, LogisticFit, compute_log_odds, fit_logistic
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class, define_p_value
from calslope.stats.measures.statistic import Statistic, WaldTest

MIN_LOGIT_RANGE = 1e-9  # risks whose logits span less differ by round-off alone


@memoize
def compute_slope(data: MeasureInput) -> Statistic:
    """Return b of the weighted fit P(y = 1) = expit(a + b · logit p) to `data`."""
    return _fit_line(data).compute_contrast(np.array([0, 1 / _get_standardization(data.subjects)[1]]))


@memoize
def compute_intercept(data: MeasureInput) -> Statistic:
    """Return a of the weighted fit P(y = 1) = expit(a + b · logit p) to `data`."""
    fit, (centre, scale) = _fit_line(data), _get_standardization(data.subjects)
    return fit.compute_contrast(np.array([1, -centre / scale]))


def compute_citl(data: MeasureInput) -> Statistic:
    """Return a of the weighted fit P(y = 1) = expit(a + logit p) to `data`."""
    return _fit_offset(data).compute_contrast(np.ones(1))


def build_identity_test(intercept: Statistic, slope: Statistic) -> WaldTest:
    """Return the test that `intercept` is 0 and `slope` is 1."""
    return WaldTest((intercept, slope), np.eye(2), np.array([0.0, 1.0]))


def check_variation(data: MeasureInput) -> None:
    """Raise NotEstimable unless `data` has cases, controls and more than one risk."""
    logits = data.subjects.logit[list(data.extreme_rows)]
    if logits.max() - logits.min() < MIN_LOGIT_RANGE:
        raise NotEstimable(Reason.CONSTANT_RISKS)


def check_overlap(data: MeasureInput) -> None:
    """Raise NotEstimable unless the risks of the cases and controls of `data` overlap, as a slope needs."""
    check_variation(data)
    min_case, max_case, min_control, max_control = data.subjects.logit[list(data.extreme_rows)].tolist()
    if min_case >= max_control or min_control >= max_case:
        raise NotEstimable(Reason.SEPARATION)


def _get_standardization(subjects: SortedPredictions) -> tuple[float, float]:
    """Return the median logit, and a quarter of the logits' range."""
    logit = subjects.logit
    return float(logit[len(logit) // 2]), float(logit[-1] - logit[0]) / 4


@memoize
def _build_line_design(subjects: SortedPredictions) -> LogisticDesign:
    centre, scale = _get_standardization(subjects)

    def evaluate_basis(logit: FloatArray) -> FloatArray:
        matrix = np.empty((2, len(logit)))
        matrix[0] = 1
        np.subtract(logit, centre, out=matrix[1])
        matrix[1] *= 1 / scale
        return matrix

    return LogisticDesign(evaluate_basis, subjects.logit)


@memoize
def _build_offset_design(subjects: SortedPredictions) -> LogisticDesign:
    return LogisticDesign(lambda logit: np.ones((1, len(logit))), subjects.logit, has_offset=True)


@memoize
def _fit_line(data: MeasureInput) -> LogisticFit:
    check_overlap(data)
    design = _build_line_design(data.subjects)
    if data.is_approximate:  # a refitted model is nearly calibrated, so start from the diagonal
        with suppress(NotEstimable):
            return fit_logistic(
                data, design, lambda: np.array(_get_standardization(data.subjects)), _fit_line
            )
    return fit_logistic(data, design, lambda: np.array([compute_log_odds(data), 0]), _fit_line)


@memoize
def _fit_offset(data: MeasureInput) -> LogisticFit:
    data.check_both_outcomes()
    design, median = _build_offset_design(data.subjects), _get_standardization(data.subjects)[0]
    return fit_logistic(data, design, lambda: np.array([compute_log_odds(data) - median]), _fit_offset)


SLOPE = MeasureSpec(
    name="slope",
    label="Calibration slope",
    group=MeasureGroup.CALIBRATION,
    compute=compute_slope,
    count_support=count_minority_class,
    null_value=1,
    is_summary=True,
    is_additive=False,
    is_meta_analysed=True,
)
INTERCEPT = MeasureSpec(
    name="intercept",
    label="Intercept",
    group=MeasureGroup.CALIBRATION,
    compute=compute_intercept,
    count_support=count_minority_class,
    null_value=0,
    is_additive=False,
    is_compared=False,
)
CITL = MeasureSpec(
    name="citl",
    label="Calibration in the large",
    group=MeasureGroup.CALIBRATION,
    compute=compute_citl,
    count_support=count_minority_class,
    null_value=0,
    is_meta_analysed=True,
)
JOINT_P = define_p_value(
    "joint_p",
    "p, intercept 0 and slope 1",
    MeasureGroup.CALIBRATION,
    lambda data: build_identity_test(compute_intercept(data), compute_slope(data)),
)
