"""One calibration slope from arrays."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from calslope.api.arrays import parse_arrays
from calslope.api.measures import estimate_measures


@dataclass(frozen=True)
class Slope:
    """A slope with its interval. If it is not estimable the numbers are NaN, and `note` says why."""

    estimate: float
    se: float
    lower: float
    upper: float
    n: int  # the subjects analysed, the censored included
    note: str


def calibration_slope(
    time: ArrayLike,
    status: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    *,
    unit: str | None = None,
    **settings: Any,
) -> Slope:
    """Return b of the censoring-weighted fit P(event by `horizon`) = expit(a + b · logit(`risk`)).

    `status` is 0 for censored, 1 for the event and 2 for a competing event. `unit` is that of `time` and
    `horizon`. The `settings` are the study file's keys: `censoring`, `estimator`, `at_horizon`,
    `truncate_weights`, `lost_odds_ratio`, `boundary` and `uncertainty={"level": ...}`.
    """
    arrays = parse_arrays(time=time, status=status, risk=risk)
    estimates, subject_count = estimate_measures(arrays, horizon, unit, ["slope"], settings)
    slope = estimates["slope"]
    return Slope(slope.estimate, slope.se, slope.lower, slope.upper, subject_count, slope.note)
