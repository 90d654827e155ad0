"""Round numbers at which curves and bins are stored, so that no subject's own value is published."""

import math

import numpy as np

from calslope.common.arrays import FloatArray


def build_round_grid(low: float, high: float, max_steps: int) -> FloatArray:
    """Return multiples of a round step that cover `low` to `high` in about `max_steps` steps, or fewer."""
    width = high - low if high - low > 1e-9 * abs(high) else max(abs(high), 1)
    step = get_round_step(width / max_steps)
    first = math.floor(low / step)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return np.array([round_significant(multiple * step, 14) for multiple in range(first, last + 1)])


def build_time_grid(horizon: float, max_steps: int) -> FloatArray:
    """Return round times from 0 in about `max_steps` steps, ending at `horizon` itself."""
    return np.append(build_round_grid(0, horizon, max_steps)[:-1], horizon)


def get_round_step(minimum: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `minimum`."""
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= minimum * (1 - 1e-9))


def round_significant(value: float, digits: int = 3) -> float:
    """Round `value` to `digits` significant digits."""
    return float(f"{value:.{digits}g}")
