"""Detect fractions in a column of percentages."""

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray

_WINDOW_RADIUS = np.log(3) / 2  # a window spans a factor of 3
_MIN_TAIL_SIZE, _MAX_TAIL_SIZE = 10, 40
_MIN_GAP_RATIO = 6  # an exponential tail exceeds it with probability about exp(−6), a normal tail less often
_STRONG_EVIDENCE, _CONTRARY_EVIDENCE = 10, -2  # log-likelihood ratios


def has_mixed_scales(percentages: FloatArray, is_positive: BoolArray) -> bool:
    """Return whether the `percentages` in (0, 1) are fractions. `is_positive` is the outcome they predict.

    Such values may be low risks, so they must form a separate mode on the log scale. The outcome must also
    favor reading them as fractions or, if they are isolated outliers, not contradict it.
    """
    is_low, is_high = (percentages > 0) & (percentages < 1), percentages >= 1
    if not is_low.any() or not is_high.any():
        return False
    # The Poisson expectation is scaled by O/E in the other rows, which absorbs censoring and miscalibration.
    oe_ratio = (is_positive[is_high].sum() + 1) / (percentages[is_high].sum() / 100 + 1)
    evidence = is_positive[is_low].sum() * np.log(100) - 0.99 * oe_ratio * percentages[is_low].sum()
    if evidence < _CONTRARY_EVIDENCE:
        return False
    low, high = np.sort(np.log(percentages[is_low])), np.sort(np.log(percentages[is_high]))
    return _is_isolated(low, high) or bool(evidence > _STRONG_EVIDENCE and _is_bimodal(low, high))


def _is_isolated(low: FloatArray, high: FloatArray) -> bool:
    """Compare the gap from `low` to `high` with the next gaps. In a tail, rank × gap has a constant mean."""
    rank, gaps = len(np.unique(low)), np.diff(np.unique(high)[: _MAX_TAIL_SIZE + 1])
    if len(gaps) < _MIN_TAIL_SIZE or low[-1] + np.log(100) < high[0] - _WINDOW_RADIUS:
        return False
    scale = np.mean(gaps * (rank + 1 + np.arange(len(gaps))))
    return bool(rank * (high[0] - low[-1]) > _MIN_GAP_RATIO * scale)


def _is_bimodal(low: FloatArray, high: FloatArray) -> bool:
    ordered, centers = np.concatenate([low, high]), np.linspace(low[len(low) // 2], high[len(high) // 2], 30)
    counts = ordered.searchsorted(centers + _WINDOW_RADIUS) - ordered.searchsorted(centers - _WINDOW_RADIUS)
    return bool(2 * counts.min() < min(counts[0], counts[-1]))
