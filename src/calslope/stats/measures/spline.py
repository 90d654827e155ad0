"""The restricted cubic spline of the calibration curve, in a well-conditioned basis."""

from itertools import pairwise

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.measures.inputs import SortedPredictions, memoize
from calslope.stats.numeric.reductions import BLOCK_SIZE, interpolate_quantiles
from calslope.stats.numeric.sorting import find_run_starts

# The knots' quantiles, for min(case count, control count) below each key.
_KNOT_QUANTILES = {
    100: (0.1, 0.5, 0.9),
    1000: (0.05, 0.35, 0.65, 0.95),
    np.inf: (0.05, 0.275, 0.5, 0.725, 0.95),
}
_MAX_SCORE_VALUES = 20  # with more distinct risks, a score whose knots coincide still gets a spline
MIN_KNOT_DISTANCE = 1e-6  # in logits


@memoize
def choose_knots(subjects: SortedPredictions) -> FloatArray | None:
    """Return the knots among the logits of `subjects`, or None for a score with too few distinct values."""
    risk, case_count = subjects.prediction, np.count_nonzero(subjects.is_case)
    minority_count = min(case_count, np.count_nonzero(subjects.is_observed) - case_count)
    quantiles = next(quantiles for limit, quantiles in _KNOT_QUANTILES.items() if minority_count < limit)
    distinct_count = 1 + np.count_nonzero(risk[1:] != risk[:-1])
    if distinct_count <= len(quantiles):
        return None
    knots = interpolate_quantiles(subjects.logit, quantiles)
    if np.diff(knots).min() > MIN_KNOT_DISTANCE:
        return knots
    if distinct_count <= _MAX_SCORE_VALUES:
        return None
    return interpolate_quantiles(subjects.logit[find_run_starts(risk)], quantiles)


class SplineBasis:
    """Cubic between the `knots`, linear beyond them, with two continuous derivatives.

    The first two coefficients are the spline's values at the outer knots. Each other one is its deviation,
    at an inner knot, from the line through those two.
    """

    def __init__(self, knots: FloatArray) -> None:
        self.knots, self.polynomials = knots, _build_polynomials(knots)

    def __call__(self, sorted_logit: FloatArray) -> FloatArray:
        """Return the basis at `sorted_logit`, with one row for each coefficient."""
        matrix = np.empty((len(self.knots), len(sorted_logit)))
        segments = pairwise([0, *sorted_logit.searchsorted(self.knots).tolist(), len(sorted_logit)])
        origins = [self.knots[0], *self.knots]
        for (start, stop), origin, polynomial in zip(segments, origins, self.polynomials, strict=True):
            for first in range(start, stop, BLOCK_SIZE):
                block = slice(first, min(first + BLOCK_SIZE, stop))
                np.matmul(polynomial, _compute_powers(sorted_logit[block] - origin), out=matrix[:, block])
        return matrix


def evaluate_basis_at_knots(knots: FloatArray) -> FloatArray:
    """Return the SplineBasis of `knots` at the knots themselves, with one row for each knot."""
    position = (knots - knots[0]) / (knots[-1] - knots[0])
    return np.column_stack([1 - position, position, np.eye(len(knots))[:, 1:-1]])


def _compute_powers(x: FloatArray) -> FloatArray:
    powers = np.empty((4, len(x)))
    powers[0], powers[1] = 1, x
    np.multiply(np.multiply(x, x, out=powers[2]), x, out=powers[3])
    return powers


def _build_polynomials(knots: FloatArray) -> list[FloatArray]:
    """Return, for each segment, every basis function's coefficients of 1, x, x² and x³ from its left knot."""
    widths, values = np.diff(knots)[:, None], evaluate_basis_at_knots(knots)
    secants, inner = np.diff(values, axis=0) / widths, widths[1:-1, 0]
    system = np.diag(2 * (widths[:-1, 0] + widths[1:, 0])) + np.diag(inner, 1) + np.diag(inner, -1)
    curvatures = np.zeros_like(values)  # second derivatives, which are 0 at the outer knots
    curvatures[1:-1] = np.linalg.solve(system, 6 * np.diff(secants, axis=0))
    slopes = secants - widths * (2 * curvatures[:-1] + curvatures[1:]) / 6
    cubics = [values[:-1], slopes, curvatures[:-1] / 2, np.diff(curvatures, axis=0) / (6 * widths)]
    zeros, last_slope = curvatures[0], secants[-1] + widths[-1] * curvatures[-2] / 6
    return [
        np.column_stack([values[0], slopes[0], zeros, zeros]),
        *np.stack(cubics, axis=2),
        np.column_stack([values[-1], last_slope, zeros, zeros]),
    ]
