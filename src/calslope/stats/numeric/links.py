"""Link functions. The logistic pair is several times as fast as scipy's."""

import numpy as np

from calslope.common.arrays import FloatArray


def to_logit(risk: FloatArray) -> FloatArray:
    """Return log(`risk` / (1 − `risk`))."""
    odds = 1 - risk
    np.divide(risk, odds, out=odds)
    return np.log(odds, out=odds)


def from_logit(log_odds: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(−`log_odds`))."""
    risk = np.negative(log_odds)
    with np.errstate(over="ignore"):
        np.exp(risk, out=risk)
    risk += 1
    return np.divide(1, risk, out=risk)


def to_cloglog(risk: FloatArray) -> FloatArray:
    """Return log(−log(1 − `risk`))."""
    return np.log(-np.log1p(-risk))
