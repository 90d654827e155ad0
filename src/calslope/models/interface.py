"""The interfaces of a model before and after fitting."""

from typing import Protocol

import pandas as pd

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.outcomes import Outcome

# One row for each subject. A column is numeric or categorical, and is named by its expression: log(age).
type Predictors = pd.DataFrame


class PredictionModel(Protocol):
    """A fitted or published model."""

    def predict_outcome(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return the risk by `horizon`, or the predicted value, for `predictors`; NaN if one is missing."""


class ModelSpec(Protocol):
    """A model that can be fitted to any sample."""

    def fit_model(
        self, predictors: Predictors, outcome: Outcome, weights: FloatArray, clusters: IntArray | None = None
    ) -> PredictionModel:
        """Fit complete `predictors` to `outcome` under positive `weights`, or raise InputError.

        `clusters` affect only the variance.
        """
