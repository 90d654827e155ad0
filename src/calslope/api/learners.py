"""An unfitted scikit-learn, scikit-survival or lifelines estimator as a ModelSpec."""

import copy
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from calslope.api import adapters
from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.models.interface import Predictors
from calslope.stats.outcomes import (
    COMPETING_EVENT,
    EVENT,
    ContinuousOutcome,
    Outcome,
    OutcomeType,
    SurvivalOutcome,
)

_MAX_DESCRIPTION_LENGTH = 900


@dataclass(frozen=True)
class FittedLearner:
    """A fitted `estimator` of an outcome of `outcome_type`, whose event is coded 1."""

    estimator: Any
    outcome_type: OutcomeType

    def predict_outcome(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return the risk by `horizon`, or the predicted value, for the complete `predictors`."""
        target = adapters.PredictionTarget(self.outcome_type, [horizon] if horizon else [])
        values = adapters.predict_features(self.estimator, predictors.reset_index(drop=True), target)[:, 0]
        is_valid = np.isfinite(values) if self.outcome_type == "continuous" else (values >= 0) & (values <= 1)
        if not is_valid.all():
            raise InputError(
                f"{np.count_nonzero(~is_valid):,} of the estimator's predictions are out of range."
            )
        return 1 - values if horizon else values


@dataclass(frozen=True)
class LearnerSpec:
    """Fits copies of `estimator`. `seed` replaces each `random_state` that is None."""

    estimator: Any
    seed: int

    def fit_model(
        self, predictors: Predictors, outcome: Outcome, weights: FloatArray, clusters: IntArray | None = None
    ) -> FittedLearner:
        """Fit a copy to `predictors` and `outcome` under `weights`. `clusters` are not used."""
        is_lifelines = adapters.get_library(self.estimator) == "lifelines"
        self._check_outcome(outcome, is_lifelines)
        predictors, is_weighted = predictors.reset_index(drop=True), bool(np.any(weights != 1))
        with adapters.translate_model_errors(self.estimator, "be fitted"):
            if is_lifelines:
                fitted = self._fit_lifelines(predictors, outcome, weights if is_weighted else None)
            else:
                fitted = self._fit_sklearn(predictors, outcome, weights if is_weighted else None)
        return FittedLearner(fitted, outcome.type)

    def _check_outcome(self, outcome: Outcome, is_lifelines: bool) -> None:
        name = type(self.estimator).__name__
        if not isinstance(outcome, SurvivalOutcome):
            if is_lifelines or adapters.is_survival_model(self.estimator):
                raise InputError(f"{name} is a survival model, and cannot fit a {outcome.type} outcome.")
        elif not (is_lifelines or adapters.is_survival_model(self.estimator)):
            raise InputError(
                f"{name} has no survival function. Use a lifelines or scikit-survival estimator."
            )
        elif np.any(outcome.status == COMPETING_EVENT):
            raise InputError(
                f"{name} would censor the competing events and overstate the risks. Give `fit` a formula, "
                "which models each cause."
            )
        elif outcome.entry is not None and not is_lifelines:
            raise InputError(
                f"{name} does not allow for delayed entry. Use a lifelines estimator or a formula."
            )

    def _fit_lifelines(self, predictors: Predictors, outcome: Outcome, weights: FloatArray | None) -> Any:
        estimator, arrays = copy.deepcopy(self.estimator), outcome.to_arrays()
        columns = {"duration_col": arrays["time"], "event_col": arrays["status"]}
        columns |= {
            k: v for k, v in (("entry_col", arrays.get("entry")), ("weights_col", weights)) if v is not None
        }
        options = {key: f"calslope_{key}" for key in columns}
        strata = np.atleast_1d(getattr(estimator, "strata", None) or []).tolist()
        formula = " + ".join(f"`{name}`" for name in predictors.columns if name not in strata)
        frame = predictors.assign(**{options[key]: values for key, values in columns.items()})
        return estimator.fit(frame, formula=formula, **options)

    def _fit_sklearn(self, predictors: Predictors, outcome: Outcome, weights: FloatArray | None) -> Any:
        estimator = self._clone_estimator()
        # A pipeline routes the weights to its last step by name.
        steps = getattr(getattr(estimator, "estimator", estimator), "steps", None)
        key = f"{steps[-1][0]}__sample_weight" if steps else "sample_weight"
        estimator.fit(predictors, _build_target(outcome), **({} if weights is None else {key: weights}))
        return estimator

    def _clone_estimator(self) -> Any:
        if not hasattr(self.estimator, "get_params"):
            return copy.deepcopy(self.estimator)
        from sklearn.base import clone

        estimator = clone(self.estimator)
        unset = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        return estimator.set_params(**dict.fromkeys(unset, self.seed % 2**32))


def _build_target(outcome: Outcome) -> Any:
    if isinstance(outcome, SurvivalOutcome):
        target = np.empty(len(outcome.time), [("event", bool), ("time", float)])
        target["event"], target["time"] = outcome.status == EVENT, outcome.time
        return target
    return outcome.value if isinstance(outcome, ContinuousOutcome) else outcome.status.astype(int)


def describe_learner(estimator: Any) -> str:
    """Return the class of `estimator` with the settings that scikit-learn prints, for the report."""
    if (
        not hasattr(estimator, "fit")
        or isinstance(estimator, type)
        or adapters.get_library(estimator) == "statsmodels"
    ):
        raise InputError(
            "`fit` takes a formula, or an instance of a scikit-learn, scikit-survival or lifelines estimator."
        )
    if not hasattr(estimator, "get_params"):
        penalizer = getattr(estimator, "penalizer", 0)
        return adapters.describe_class(estimator) + f"(penalizer={penalizer})" * bool(np.any(penalizer))
    # A search's `cv` can list row indices, and a function's repr has an address that differs between runs.
    text = re.sub(r" at 0x[0-9a-fA-F]+|(?<=array\()[^)]*", "", " ".join(repr(estimator).split()))
    return text[:_MAX_DESCRIPTION_LENGTH]
