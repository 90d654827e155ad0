"""The inputs of one analysis: its subjects and its options."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.outcomes import Outcome


@dataclass(frozen=True)
class Sample:
    """Subjects in ascending order of `prediction`, with no missing value. A risk lies within (0, 1)."""

    prediction: FloatArray
    outcome: Outcome
    horizon: float | None = None
    day_length: float | None = None  # one day in the unit of time, if the unit is known
    censoring_score: FloatArray | None = None  # replaces logit(prediction) in the censoring model
    censoring_group: IntArray | None = None  # a code ≥ 0 for each combination of the `strata` columns
    covariates: FloatArray | None = None  # of the censoring model; one row for each subject
    sampling_weight: FloatArray | None = None
    cluster: IntArray | None = None  # codes ≥ 0

    def __len__(self) -> int:
        return len(self.prediction)

    def select_rows(self, rows: IntArray) -> Sample:
        """Return the sample of the subjects in `rows`, in that order."""
        arrays: dict[str, Any] = {
            name: values[rows] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        return replace(self, outcome=self.outcome.select_rows(rows), **arrays)


@dataclass(frozen=True)
class AnalysisOptions:
    """The study's analysis keys, under the same names. `risk_strata` None is the cube root of n."""

    estimator: str = "ipcw"
    censoring_model: str = "kaplan_meier"
    risk_strata: int | None = None
    at_horizon: str = "event_free"
    truncate_weights: float | None = None
    lost_odds_ratio: float = 1.0
    confidence_level: float = 0.95
    thresholds: tuple[float, ...] = ()
