"""Newton's method with step halving, which distinguishes a maximum from a monotone likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason

# Iteration ends with a step shorter than the tolerance, so the remaining error is about its square.
EXACT_TOLERANCE, LARGE_SAMPLE_TOLERANCE, REPLICATE_TOLERANCE = 1e-8, 1e-5, 1e-3
LARGE_SAMPLE_SIZE = 20_000
MAX_UNCHECKED_STEP = 0.25  # for coefficients of order 1, a shorter step needs no line search
MAX_STEP = 10
MAX_ITERATIONS, MAX_HALVINGS, MIN_EIGENVALUE_RATIO = 60, 40, 1e-13


class Objective(Protocol):
    """An objective function evaluated at one coefficient vector."""

    score: FloatArray
    information: FloatArray

    def compute_value(self) -> float: ...


@dataclass(frozen=True)
class Optimum[O: Objective]:
    """The maximizing `coefficients`, and the `objective` as evaluated before the last, negligible step."""

    coefficients: FloatArray
    inverse_information: FloatArray
    objective: O


class ConvergenceError(NotEstimable):
    """The objective has no finite maximum, for `reason`. `coefficients` is the last iterate."""

    def __init__(self, reason: Reason, coefficients: FloatArray) -> None:
        super().__init__(reason)
        self.coefficients = coefficients


def maximize_objective[O: Objective](
    evaluate: Callable[[FloatArray], O],
    start: FloatArray,
    tolerance: float,
    failure: Reason,
    min_information: float = 0,
    max_unchecked_step: float = MAX_UNCHECKED_STEP,
) -> Optimum[O]:
    """Iterate from `start` until a step is shorter than `tolerance`, or raise ConvergenceError(`failure`).

    `evaluate` maps coefficients to the objective. Directions whose initial information is below
    `min_information` are redundant, and keep their starting values. A step shorter than
    `max_unchecked_step` skips the line search.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        coefficients, current = start, evaluate(start)
        subspace = _find_identified_subspace(current.information, min_information)
        for _ in range(MAX_ITERATIONS):
            inverse = _invert_information(current.information, subspace, min_information)
            if inverse is None:
                break
            step = inverse @ current.score
            step_size = np.abs(step).max()
            if step_size < tolerance:
                return Optimum(coefficients + step, inverse, current)
            if step_size < max_unchecked_step:
                coefficients, current = coefficients + step, evaluate(coefficients + step)
            else:
                coefficients, current = _search_line(evaluate, coefficients, current, step)
    raise ConvergenceError(failure, coefficients)


def choose_tolerance(sample_size: int) -> float:
    """Return the step tolerance for a fit to `sample_size` subjects."""
    return EXACT_TOLERANCE if sample_size <= LARGE_SAMPLE_SIZE else LARGE_SAMPLE_TOLERANCE


def _find_identified_subspace(information: FloatArray, min_information: float) -> FloatArray | None:
    if not min_information:
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    return np.asarray(eigenvectors[:, eigenvalues > min_information])


def _invert_information(
    information: FloatArray, subspace: FloatArray | None, min_information: float
) -> FloatArray | None:
    """Return the inverse within `subspace`, or None if `information` is singular there."""
    if not np.isfinite(information).all():
        return None
    projected = information if subspace is None else subspace.T @ information @ subspace
    eigenvalues, eigenvectors = np.linalg.eigh(projected)
    if len(eigenvalues) and eigenvalues[0] <= max(min_information, MIN_EIGENVALUE_RATIO * eigenvalues[-1]):
        return None
    eigenvectors = eigenvectors if subspace is None else subspace @ eigenvectors
    return np.asarray((eigenvectors / eigenvalues) @ eigenvectors.T)


def _search_line[O: Objective](
    evaluate: Callable[[FloatArray], O], coefficients: FloatArray, current: O, step: FloatArray
) -> tuple[FloatArray, O]:
    """Halve `step` until the objective increases. Where it is flat, the Newton step is far too long."""
    step = step * min(1, max(MAX_STEP, np.abs(coefficients).max()) / np.abs(step).max())
    for _ in range(MAX_HALVINGS):
        candidate = evaluate(coefficients + step)
        is_ascending = candidate.score @ step >= 0 and np.isfinite(candidate.score).all()
        if np.isfinite(candidate.information).all() and (
            is_ascending or candidate.compute_value() >= current.compute_value()
        ):
            return coefficients + step, candidate
        step = step / 2
    return coefficients, current
