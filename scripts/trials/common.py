"""What the trials share."""

from functools import cache
from typing import Any

import cohorts
import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.inference.intervals import Estimate
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.outcomes import SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample

type Row = dict[str, float]  # NaN where a result is not estimable; a key "a:b" is column b of table a
DEFAULT = AnalysisOptions()
get_true_measures = cache(cohorts.compute_true_measures)


def build_sample(
    cohort: cohorts.SimulatedCohort, horizon: float = 5, log_odds: FloatArray | None = None, **arrays: Any
) -> Sample:
    """Return `cohort` at `horizon` with its own or other `log_odds`, and a Sample's other `arrays`."""
    risk = cohorts.compute_risk(cohort.log_odds if log_odds is None else log_odds, horizon)
    sample = Sample(risk, SurvivalOutcome(cohort.time, cohort.status), horizon, **arrays)
    return sample.select_rows(find_sort_order(risk))


def estimate_slope(sample: Sample, options: AnalysisOptions = DEFAULT) -> Estimate:
    """Return the slope of `sample` under `options`."""
    return analyse_sample(sample, options, ["slope"]).estimates["slope"]


def check_interval(lower: float, upper: float, true_value: float) -> float:
    """Return 1 if `lower` to `upper` contains `true_value`, 0 if not, and NaN without an interval."""
    return np.nan if np.isnan(lower) else float(lower <= true_value <= upper)


def check_coverage(estimate: Estimate, true_value: float) -> float:
    """Return check_interval for the interval of `estimate` and `true_value`."""
    return check_interval(estimate.lower, estimate.upper, true_value)


def check_rejection(p_value: float) -> float:
    """Return 1 if `p_value` is below 0.05, 0 if not, and NaN if it is missing."""
    return p_value if np.isnan(p_value) else float(p_value < 0.05)
