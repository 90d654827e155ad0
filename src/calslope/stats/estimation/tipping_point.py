"""How informative censoring would have to be to change whether the slope's interval includes 1."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.odds_ratio import OddsRatioWeights
from calslope.stats.estimation.analysis import Evaluator, compute_weights
from calslope.stats.inference.intervals import Estimate
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.survival.horizon import HorizonStatus

_ABOVE_ONE = np.array([1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 7, 10])
ODDS_RATIOS = np.concatenate([1 / _ABOVE_ONE[::-1], [1], _ABOVE_ONE])


@dataclass(frozen=True)
class TippingPoint:
    """The slope's `curve` over δ, and the δ `below` and `above` 1 at which its conclusion changes, or NaN."""

    curve: ArrayDict
    below: float
    above: float


@limit_blas_threads()
def find_tipping_point(status: HorizonStatus) -> TippingPoint:
    """Vary δ for the non-empty `status`, which has Kaplan–Meier weights, or raise NotEstimable."""
    model, centre = OddsRatioWeights.fit_model(status), len(_ABOVE_ONE)  # δ changes the weights, not the fit
    slopes = [_estimate_slope(status, model, delta) for delta in ODDS_RATIOS.tolist()]
    curve = {
        name: np.array([getattr(s, name) for s in slopes]) for name in ("estimate", "se", "lower", "upper")
    }
    if np.isnan(curve["lower"]).all():
        raise NotEstimable(slopes[centre].reason or Reason.NO_STANDARD_ERROR)
    below, above = (
        find_first_crossing(ODDS_RATIOS[side], curve["lower"][side], curve["upper"][side])
        for side in (slice(centre, None, -1), slice(centre, None))
    )
    return TippingPoint({"odds_ratio": ODDS_RATIOS} | curve, below, above)


def find_first_crossing(odds_ratios: FloatArray, lower: FloatArray, upper: FloatArray) -> float:
    """Return the first of `odds_ratios` at which `lower` or `upper` crosses 1, interpolated in log δ."""
    crossings = []
    for limit, excludes_one in ((lower, lower > 1), (upper, upper < 1)):
        for index in np.flatnonzero((excludes_one[1:] != excludes_one[:-1]) & np.isfinite(np.diff(limit)))[
            :1
        ]:
            crossings.append(index + (1 - limit[index]) / (limit[index + 1] - limit[index]))
    if not crossings:
        return nan
    return float(np.exp(np.interp(min(crossings), np.arange(len(odds_ratios)), np.log(odds_ratios))))


def _estimate_slope(status: HorizonStatus, model: OddsRatioWeights, delta: float) -> Estimate:
    status = replace(status, options=replace(status.options, lost_odds_ratio=delta))
    evaluation = Evaluator(status, model, compute_weights(status, model)).evaluate_measures(["slope"])
    return replace(evaluation.estimates["slope"], influence=None)
