"""The rows of the model_terms table: what an export needs besides the coefficients."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.group_sizes import MIN_GROUP_SIZE
from calslope.models.design import FactorTerm, ModelTerm
from calslope.models.regression import RegressionModel

_MAX_STEPS = 32  # between two horizons


def list_term_rows(terms: Sequence[ModelTerm], is_surrogate: bool) -> Iterator[dict[str, Any]]:
    """Yield the common levels and values of resolved `terms`, and whether the listed fit `is_surrogate`."""
    yield {"role": "surrogate" if is_surrogate else "exact"}
    for term in terms:
        if isinstance(term, FactorTerm):
            common = [level for level in term.levels if level not in term.rare_levels]
            yield from ({"role": "level", "term": term.predictor, "level": level} for level in common)
            if term.rare_levels:
                yield {"role": "partial_factor", "term": term.predictor}
        elif (value := term.columns[0].modal_value) is not None:
            yield {"role": "constant", "term": term.predictor, "level": repr(value)}


def list_hazard_rows(model: RegressionModel, horizons: Sequence[float | None]) -> Iterator[dict[str, Any]]:
    """Yield the cumulative baseline hazards of `model` at the sorted `horizons`.

    Two causes also need their values in between. One increment would disclose its subject's linear
    predictor, so those summarise steps of at least MIN_GROUP_SIZE event times, without the times.
    """
    start, hazards = 0, np.array([np.append(0, each.baseline_hazard).cumsum() for each in model.equations])
    for horizon in filter(None, [] if model.is_baseline_withheld else horizons):
        end = len(model.equations[0].get_baseline_hazard(horizon))
        step_count = min((end - start) // MIN_GROUP_SIZE, _MAX_STEPS) if model.equations[1:] else 0
        points = []
        for first, last in pairwise(np.linspace(start, end, step_count + 1).astype(int)):
            points += [_compute_inner_point(hazards[:, first : last + 1]), hazards[:, last]]
        steps = {str(number): point for number, point in enumerate(points[:-1], 1)} | {"": hazards[:, end]}
        for index, (cause, _) in enumerate(model.iterate_causes()):
            keys = {"role": "cumulative_hazard", "horizon": horizon, "cause": cause}
            yield from (keys | {"level": step, "estimate": point[index]} for step, point in steps.items())
        start = end


def _compute_inner_point(hazards: FloatArray) -> FloatArray:
    """Return the vertex of a two-segment path with the ends of the two cumulative `hazards`, and their ∫B dA.

    That integral is the first-order effect on a risk of the order in which the causes occur.
    """
    event, competing = increments = hazards - hazards[:, :1]
    area = event[-1] * competing[-1]
    fraction = np.clip(np.trapezoid(competing, event) / area, 0, 1) if area else 0.5
    point = hazards[:, 0] + increments[:, -1] * [1 - fraction, fraction]
    return np.asarray(np.minimum(point, hazards[:, -1]), np.float64)
