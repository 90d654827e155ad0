"""Cumulative incidence from one proportional hazards model for each cause."""

from collections.abc import Sequence

import numpy as np

from calslope.common.arrays import FloatArray

_MAX_STEPS = 256
_MAX_LINEAR_PREDICTOR = 600  # every risk is already 1, and an infinite hazard ratio would give NaN


def compute_cumulative_incidence(
    hazards: Sequence[FloatArray], linear_predictors: Sequence[FloatArray]
) -> FloatArray:
    """Return the first cause's risk, from each cause's baseline `hazards` and `linear_predictors` η.

    For one cause it is 1 − exp(−Σ hazard · exp η). For two, in a step where a subject's hazards are a and b,
    the fraction 1 − exp(−a − b) of survivors fail, a / (a + b) of them from the first cause, as in R's
    multi-state survfit.
    """
    ratios = [np.exp(np.minimum(values, _MAX_LINEAR_PREDICTOR)) for values in linear_predictors]
    if len(hazards) == 1:
        return np.asarray(-np.expm1(-hazards[0].sum() * ratios[0]))
    risk, survival = 0 * ratios[0], np.ones(len(ratios[0]))
    for event_step, competing_step in zip(*_merge_steps(*hazards), strict=True):
        event_hazard = event_step * ratios[0]
        total_hazard = event_hazard + competing_step * ratios[1]
        failure_probability = survival * -np.expm1(-total_hazard)
        risk += failure_probability * event_hazard / np.maximum(total_hazard, np.finfo(float).tiny)
        survival -= failure_probability
    return np.minimum(risk, 1)  # the sum can exceed 1 by round-off


def _merge_steps(event: FloatArray, competing: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Merge the increments into at most _MAX_STEPS of equal total hazard, to keep the cost linear."""
    if len(event) <= _MAX_STEPS:
        return event, competing
    total = np.cumsum(event + competing)
    starts = np.unique(np.searchsorted(total, np.linspace(0, total[-1], _MAX_STEPS, endpoint=False)))
    return np.add.reduceat(event, starts), np.add.reduceat(competing, starts)
