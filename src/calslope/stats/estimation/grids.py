"""Fixed risks at which curves are stored, so that no subject's own risk is published."""

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.group_sizes import MIN_GROUP_SIZE
from calslope.stats.numeric.reductions import interpolate_quantiles


def _build_grid(*ranges: tuple[int, int, int]) -> FloatArray:
    """Concatenate `ranges` of (start, stop, step) in millionths."""
    return np.concatenate([np.arange(*bounds) for bounds in ranges]) / 1e6


RISK_GRID = _build_grid(
    (10, 100, 10),
    (100, 1_000, 50),
    (1_000, 10_000, 500),
    (10_000, 100_000, 2_500),
    (100_000, 900_000, 10_000),
    (900_000, 990_000, 5_000),
    (990_000, 999_000, 1_000),
    (999_000, 1_000_000, 100),
)
THRESHOLD_GRID = RISK_GRID[RISK_GRID <= 0.99]
_SMALL_RISKS = np.outer([10, 100, 1_000, 10_000], [1, 2, 5]).ravel() / 1e6
_ROUND_GRIDS = (  # from coarse to fine
    np.concatenate([_SMALL_RISKS, _build_grid((100_000, 1_000_000, 100_000)), [0.95, 0.98, 0.99]]),
    np.concatenate([_SMALL_RISKS[:-1], _build_grid((50_000, 1_000_000, 50_000)), [0.98, 0.99]]),
    np.concatenate([np.outer([10, 100, 1_000], range(1, 10)).ravel(), np.arange(1, 100) * 10_000]) / 1e6,
    RISK_GRID,
)


def choose_round_risks(sorted_risk: FloatArray) -> FloatArray:
    """Return up to 8 round risks, and at least 5 if possible, within the central 95% of `sorted_risk`."""
    low, high = interpolate_quantiles(sorted_risk, (0.025, 0.975))
    for grid in _ROUND_GRIDS:
        risks: FloatArray = grid[(grid >= low) & (grid <= high)]
        if len(risks) >= 5:
            break
    if not len(risks):
        risks = RISK_GRID.take([np.abs(RISK_GRID - (low + high) / 2).argmin()])
    return np.asarray(risks[np.linspace(0, len(risks) - 1, min(len(risks), 8)).round().astype(int)])


def find_supported_range(sorted_risk: FloatArray) -> tuple[float, float] | None:
    """Return the first and last grid points with MIN_GROUP_SIZE of `sorted_risk` at or beyond each side."""
    if len(sorted_risk) < MIN_GROUP_SIZE:
        return None
    low, high = sorted_risk[[MIN_GROUP_SIZE - 1, -MIN_GROUP_SIZE]]
    risks = RISK_GRID[(low <= RISK_GRID) & (high >= RISK_GRID)]
    return (float(risks[0]), float(risks[-1])) if len(risks) else None
