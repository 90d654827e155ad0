"""The scales on which intervals are built and estimates are pooled."""

from enum import Enum, auto
from math import log, nan

import numpy as np
from scipy.special import expit


class Scale(Enum):
    """A transformation of a measure's range onto the real line."""

    IDENTITY = auto()
    LOG = auto()
    LOGIT = auto()

    def transform_estimate(self, estimate: float, se: float) -> tuple[float, float]:
        """Return `estimate` and, by the delta method, `se` on this scale; NaN at the end of the range."""
        match self:
            case Scale.LOG:
                return (log(estimate), se / estimate) if estimate > 0 else (nan, nan)
            case Scale.LOGIT if 0 < estimate < 1:
                return log(estimate / (1 - estimate)), se / (estimate * (1 - estimate))
            case Scale.LOGIT:
                return nan, nan
        return estimate, se

    def contains_value(self, value: float) -> bool:
        """Return whether `value` is in the closed range of a measure with this scale."""
        return self is Scale.IDENTITY or (value >= 0 and (self is Scale.LOG or value <= 1))

    def invert_transform(self, value: float) -> float:
        """Return `value`, which is on this scale, on the measure's own."""
        if self is Scale.IDENTITY:
            return value
        with np.errstate(over="ignore"):
            return float(np.exp(value) if self is Scale.LOG else expit(value))


def snap_to_bounds(proportion: float) -> float:
    """Return `proportion`, or 0 or 1 if it differs from that by round-off alone."""
    return float(round(proportion)) if min(abs(proportion), abs(1 - proportion)) < 1e-12 else proportion
