"""Detect characteristics that describe the outcome, and so cannot be covariates of a censoring model."""

import numpy as np
import pandas as pd

from calslope.common.arrays import BoolArray, FloatArray
from calslope.stats.outcomes import CENSORED

_MAX_SAMPLE_SIZE = 5_000
_MAX_RANK_CORRELATION = 0.95
_MIN_EXPECTED_COUNT = (
    10  # a baseline factor leaves this many expected subjects out by chance e⁻¹⁰ of the time
)


def is_outcome_proxy(term: FloatArray, subjects: pd.DataFrame) -> bool:
    """Return whether `term` follows the `time` of `subjects`, or one of its values settles their `status`."""
    rows = np.flatnonzero(~np.isnan(term))
    values, is_censored = term[rows], subjects["status"].to_numpy()[rows] == CENSORED
    if not len(rows) or values.min() == values.max():
        return False
    if any(_is_status_determined(is_censored, values == limit) for limit in (values.min(), values.max())):
        return True
    sample = rows[:: max(len(rows) // _MAX_SAMPLE_SIZE, 1)]
    pairs = pd.DataFrame({"term": term[sample], "time": subjects["time"].to_numpy()[sample]})
    return bool(abs(pairs.corr("spearman").to_numpy()[0, 1]) > _MAX_RANK_CORRELATION)


def _is_status_determined(is_censored: BoolArray, mask: BoolArray) -> bool:
    return any(
        not has_status[mask].any() and has_status.mean() * mask.sum() >= _MIN_EXPECTED_COUNT
        for has_status in (is_censored, ~is_censored)
    )
