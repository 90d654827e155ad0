"""Restore ties that floating-point round-off has split, as R's `survival::aeqSurv` does for times."""

import numpy as np

from calslope.common.arrays import FloatArray

_DOUBLE_TOLERANCE = 1e-12  # a relative gap up to this is always round-off
_MAX_SINGLE_EXPONENT = -16  # a relative gap below 2 ** this may be single-precision round-off
_MIN_EMPTY_OCTAVES = 3  # between the round-off gaps and the real gaps
_MIN_EVIDENCE_BITS = 20  # a continuous sample shows such a separation with probability about 2 ** -this
_MAX_TIE_WIDTH = 16  # in tolerances; a wider run of small gaps is a dense sample


def merge_near_ties(values: FloatArray, *, is_risk: bool, is_sorted: bool = False) -> FloatArray:
    """Replace each run of `values` that differ only by round-off with the run's median.

    The gap between consecutive distinct values is relative to min(p, 1 − p) if `is_risk`, so that extreme
    risks stay distinct. Otherwise it is relative to max(|value|, a typical |value|), because a time is often
    a difference of larger numbers. The result is independent of row order, and of the unit unless `is_risk`.
    Non-finite values are unchanged. `values` is never modified, and is itself returned if nothing is merged.
    `is_sorted` saves a sort.
    """
    ordered = values if is_sorted else np.sort(values)
    ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    is_step = ordered[1:] != ordered[:-1]
    if not is_step.any():
        return values
    distinct = ordered if is_step.all() else ordered[np.append(True, is_step)]
    gaps = _compute_relative_gaps(distinct, is_risk)
    lower, upper = _find_runs(distinct, gaps, _choose_tolerance(gaps))
    if not len(lower):
        return values
    medians = ordered[(ordered.searchsorted(lower) + ordered.searchsorted(upper, "right") - 1) // 2]
    run_index = lower.searchsorted(values, "right") - 1
    return np.where((run_index >= 0) & (values <= upper[run_index]), medians[run_index], values)


def _compute_relative_gaps(distinct: FloatArray, is_risk: bool) -> FloatArray:
    if is_risk:
        scale = np.abs(np.minimum(distinct[:-1], 1 - distinct[1:]))
    else:
        # The mean magnitude of the quartiles needs no second sort, and is nonzero for values centred on 0.
        typical = np.abs(distinct[[len(distinct) // 4, 3 * len(distinct) // 4]]).mean()
        scale = np.maximum(np.abs(distinct[1:]), typical)
    with np.errstate(divide="ignore", over="ignore"):
        return np.minimum(np.diff(distinct) / scale, 1.0, dtype=np.float64)


def _choose_tolerance(gaps: FloatArray) -> float:
    """Return the largest relative gap that is round-off.

    Single-precision round-off is as large as the real gaps of a continuous sample. It is merged only where
    the histogram of log2(`gaps`) has an empty band above it, which shows that the values are discrete.
    """
    counts = np.bincount(1 - np.frexp(gaps[gaps > _DOUBLE_TOLERANCE])[1])
    indices = np.flatnonzero(counts)[::-1]
    exponents, gap_counts = 1 - indices[:-1], counts[indices[:-1]].cumsum()
    empty_octaves = -np.diff(indices) - 1
    is_round_off = (
        (exponents <= _MAX_SINGLE_EXPONENT)
        & (empty_octaves >= _MIN_EMPTY_OCTAVES)
        & (gap_counts > 1)
        & (empty_octaves * gap_counts >= _MIN_EVIDENCE_BITS)
    )
    return float(np.max(2.0 ** exponents[is_round_off], initial=_DOUBLE_TOLERANCE))


def _find_runs(distinct: FloatArray, gaps: FloatArray, tolerance: float) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and the highest value of each narrow run of `gaps` within `tolerance`."""
    small = np.flatnonzero(gaps <= tolerance)
    is_first = np.diff(small, prepend=-2) > 1
    is_narrow = np.bincount(is_first.cumsum() - 1, gaps[small]) <= _MAX_TIE_WIDTH * tolerance
    return distinct[small[is_first][is_narrow]], distinct[small[np.roll(is_first, -1)][is_narrow] + 1]
