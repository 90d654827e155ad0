"""Point estimates without influence values, for the replicates of internal validation."""

from collections.abc import Sequence
from math import nan

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.estimation.analysis import Evaluator
from calslope.stats.estimation.bootstrap import compute_value
from calslope.stats.estimation.grids import RISK_GRID
from calslope.stats.measures.calibration_curve import SplineCurve, fit_calibration_curve
from calslope.stats.measures.spec import MeasureSpec
from calslope.stats.numeric.links import to_logit


def compute_values(evaluator: Evaluator, specs: Sequence[MeasureSpec]) -> list[float]:
    """Return the value of each of `specs` under `evaluator`; NaN where it is not estimable."""
    if evaluator.estimator.regression:
        estimates = evaluator.evaluate_measures([spec.name for spec in specs]).estimates
        return [estimates[spec.name].estimate for spec in specs]
    return [compute_value(spec, evaluator.data) for spec in specs]


def compute_curve_log_odds(evaluator: Evaluator) -> FloatArray:
    """Return the spline calibration curve of `evaluator` at RISK_GRID, or NaN for a discrete score."""
    curve = fit_calibration_curve(evaluator.data)
    if not isinstance(curve, SplineCurve):
        return np.full(len(RISK_GRID), nan)
    return np.asarray(curve.fit.coefficients @ curve.fit.design.basis(to_logit(RISK_GRID)))
