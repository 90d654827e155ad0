"""Curves with their pointwise bands, as the columns of the stored tables."""

from math import inf, nan

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.group_sizes import MIN_GROUP_SIZE
from calslope.stats.estimation.grids import RISK_GRID, choose_round_risks, find_supported_range
from calslope.stats.inference.jackknife import InfinitesimalJackknife
from calslope.stats.measures.calibration_curve import DiscreteCurve, SplineCurve, fit_calibration_curve
from calslope.stats.measures.calibration_line import compute_intercept, compute_slope
from calslope.stats.measures.continuous import fit_least_squares
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, memoize
from calslope.stats.measures.spline import choose_knots
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.links import from_logit, to_logit


def diagnose_calibration_curve(data: MeasureInput) -> dict[str, float]:
    """Return the number of knots of the curve of `data`, and the range of risks that its outcomes support."""
    knots, supported = choose_knots(data.subjects), _find_supported_range(data.subjects)
    diagnostics: dict[str, float] = {} if knots is None else {"knots": len(knots)}
    return diagnostics | ({"supported_from": supported[0], "supported_to": supported[1]} if supported else {})


def tabulate_calibration_curve(data: MeasureInput, jackknife: InfinitesimalJackknife) -> ArrayDict:
    """Return the calibration curve and line of `data`, with the band of `jackknife`."""
    curve = fit_calibration_curve(data)
    if isinstance(curve, DiscreteCurve):
        table = _tabulate_discrete_curve(data, curve, jackknife)
    else:
        table = _tabulate_spline(data, curve, jackknife)
    try:
        line = from_logit(compute_intercept(data).value + compute_slope(data).value * to_logit(table["risk"]))
    except NotEstimable:
        line = np.full(len(table["risk"]), nan)
    return table | {
        "line": line,
        "kind": np.full(len(line), "points" if isinstance(curve, DiscreteCurve) else "spline"),
    }


def tabulate_recalibration(data: MeasureInput, jackknife: InfinitesimalJackknife) -> ArrayDict:
    """Return expit(a + b · logit p) of `data` at round risks p, with the band of `jackknife`."""
    coefficients, risk = (compute_intercept(data), compute_slope(data)), choose_round_risks(data.prediction)
    contrasts = np.array([np.ones(len(risk)), to_logit(risk)])
    return {"risk": risk} | _compute_risk_band(jackknife, coefficients, contrasts, "recalibrated")


def tabulate_difference(data: MeasureInput, jackknife: InfinitesimalJackknife, grid: FloatArray) -> ArrayDict:
    """Return a + (b − 1)·x of the continuous `data` at each x of `grid`, with the band of `jackknife`."""
    (intercept, slope), centre = fit_least_squares(data), float(data.prediction.mean())
    # Centred, so that the covariance does not cancel when the predictions lie far from 0.
    height = Statistic(intercept.value + centre * slope.value, partials=[(1, intercept), (centre, slope)])
    fitted, se, half_width = jackknife.compute_band(
        (height, slope), np.array([np.ones(len(grid)), grid - centre])
    )
    difference = fitted - grid
    return {
        "prediction": grid,
        "supported": (grid >= data.prediction[0]) & (grid <= data.prediction[-1]),
        "difference": difference,
        "se": se,
        "lower": difference - half_width,
        "upper": difference + half_width,
    }


@memoize
def _find_supported_range(subjects: SortedPredictions) -> tuple[float, float] | None:
    return find_supported_range(subjects.prediction.compress(subjects.is_observed))


def _compute_risk_band(
    jackknife: InfinitesimalJackknife, log_odds: tuple[Statistic, ...], contrasts: FloatArray, column: str
) -> ArrayDict:
    centre, se, half_width = jackknife.compute_band(log_odds, contrasts)
    lower, upper = from_logit(centre - half_width), from_logit(centre + half_width)
    return {column: from_logit(centre), "lower": lower, "upper": upper, "logit_se": se}


def _tabulate_spline(data: MeasureInput, curve: SplineCurve, jackknife: InfinitesimalJackknife) -> ArrayDict:
    low, high = _find_supported_range(data.subjects) or (inf, -inf)
    band = _compute_risk_band(
        jackknife, curve.coefficients, curve.fit.design.basis(to_logit(RISK_GRID)), "observed"
    )
    return {"risk": RISK_GRID, **band, "supported": (low <= RISK_GRID) & (high >= RISK_GRID)}


def _tabulate_discrete_curve(
    data: MeasureInput, curve: DiscreteCurve, jackknife: InfinitesimalJackknife
) -> ArrayDict:
    indices = np.flatnonzero((curve.sizes >= MIN_GROUP_SIZE) & (curve.totals > 0))
    bands = {column: np.full(len(indices), nan) for column in ("lower", "upper", "logit_se")}
    for row, index in enumerate(indices.tolist()):
        if 0 < curve.observed[index] < 1:
            band = _compute_risk_band(
                jackknife, (curve.compute_log_odds(index),), np.ones((1, 1)), "observed"
            )
            for column, values in bands.items():
                values[row] = band[column][0]
    observed_counts = np.add.reduceat(data.subjects.is_observed, curve.starts, dtype=np.intp)[indices]
    points = {"risk": data.prediction[curve.starts[indices]], "observed": curve.observed[indices]}
    return points | bands | {"supported": observed_counts >= MIN_GROUP_SIZE}
