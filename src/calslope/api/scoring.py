"""A scikit-learn scorer for any measure of performance."""

from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
import pandas as pd

from calslope.api import adapters
from calslope.api.arrays import parse_horizon
from calslope.api.measures import compute_measures, parse_analysis
from calslope.common.errors import InputError
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.spec import MeasureSpec
from calslope.stats.outcomes import OutcomeType
from calslope.study.section import coerce_to_list, format_keys

# How each measure becomes a score that is maximised. The others describe the data and not the model.
_THRESHOLD_GAINS = ("net_benefit", "sensitivity", "specificity", "ppv", "npv")
_GAINS = ("auc", "harrell_c", "uno_c", "scaled_brier", "r2", *_THRESHOLD_GAINS)
_LOSSES = ("brier", "ici", "e50", "e90", "rmse", "mae")
_DEVIATIONS = ("slope", "intercept", "citl", "oe_ratio", "mean_error")


@dataclass(frozen=True)
class Scorer:
    """Scores `measure` at `horizon` for the class `event`, under the `settings` of `compute_measures`."""

    measure: str
    horizon: float | None
    event: Any
    settings: dict[str, Any]

    def __call__(self, estimator: Any, features: Any, outcome: Any) -> float:
        """Return the score of the fitted `estimator` on `features` and `outcome`; NaN if not estimable."""
        if self.horizon is not None:
            outcome_type: OutcomeType = "survival"
            arrays = self._predict_survival(estimator, features, outcome)
        elif hasattr(estimator, "classes_"):
            outcome_type, arrays = "binary", self._predict_binary(estimator, features, outcome)
        elif adapters.is_survival_model(estimator) or np.asarray(outcome).dtype.names:
            raise InputError("make_scorer: a survival outcome needs `horizon`.")
        else:
            outcome_type, target = "continuous", adapters.PredictionTarget("continuous")
            prediction = adapters.predict_features(estimator, features, target)[:, 0]
            arrays = {"value": np.ravel(outcome), "prediction": prediction}
        table = compute_measures(**arrays, measures=self.measure, **self.settings)
        spec = _get_spec(self.measure, outcome_type, self.settings)
        return _convert_to_score(spec, float(table["estimate"].iloc[0]))

    def _predict_survival(self, estimator: Any, features: Any, outcome: Any) -> dict[str, Any]:
        if not adapters.is_survival_model(estimator):
            raise InputError(
                f"make_scorer: `horizon` needs a survival function, and {type(estimator).__name__} has none."
            )
        target = adapters.PredictionTarget("survival", [parse_horizon(self.horizon)])
        risk = 1 - adapters.predict_features(estimator, features, target)[:, 0]
        return _split_survival_outcome(outcome) | {"risk": risk, "horizon": self.horizon}

    def _predict_binary(self, estimator: Any, features: Any, outcome: Any) -> dict[str, Any]:
        classes = list(estimator.classes_)
        events = [classes[-1]] if self.event is None else list(coerce_to_list(self.event))
        if (self.event is None and len(classes) != 2) or not set(events) < set(classes):
            raise InputError(
                f"make_scorer: `event` must name some of the classes {format_keys(map(str, classes))}."
            )
        if not hasattr(estimator, "predict_proba"):
            raise InputError(
                f"make_scorer: {type(estimator).__name__} has no `predict_proba`, so it gives no risks."
            )
        risk = estimator.predict_proba(features)[:, [classes.index(event) for event in events]].sum(axis=1)
        return {"status": np.isin(np.ravel(outcome), events), "risk": np.minimum(risk, 1)}


def make_scorer(measure: str, horizon: float | None = None, *, event: Any = None, **settings: Any) -> Scorer:
    """Return a scikit-learn scorer of `measure`, at `horizon` for a survival outcome. Greater is better.

    A loss scores −estimate, and a measure of calibration −|estimate − ideal value|, with a ratio on the log
    scale. `event` is a classifier's event class, by default the second. `settings` go to `compute_measures`.
    """
    outcome_types: list[OutcomeType] = ["binary", "continuous"] if horizon is None else ["survival"]
    problems: list[str] = []
    for outcome_type in outcome_types:
        # Fail now: a search turns an error in its scorer into NaN scores.
        try:
            _convert_to_score(_get_spec(measure, outcome_type, settings), 1)
        except InputError as error:
            problems += error.problems
        else:
            return Scorer(measure, None if horizon is None else parse_horizon(horizon), event, settings)
    raise InputError(*dict.fromkeys(problems))


def _get_spec(measure: str, outcome_type: OutcomeType, settings: dict[str, Any]) -> MeasureSpec:
    keys = {key: value for key, value in settings.items() if key != "unit"}
    return parse_analysis(keys, outcome_type, [measure])[1][measure]


def _convert_to_score(spec: MeasureSpec, estimate: float) -> float:
    name = spec.name if spec.threshold is None else spec.name.rpartition("_")[0]
    if name in _DEVIATIONS and spec.scale is Scale.LOG:
        return -abs(log(estimate)) if estimate != 0 else -np.inf
    if name in _DEVIATIONS:
        return -abs(estimate - (spec.null_value or 0))
    if name in (*_GAINS, *_LOSSES):
        return estimate if name in _GAINS else -estimate
    raise InputError(
        f"make_scorer: `{spec.name}` does not rank models; choose from "
        f"{format_keys([*_DEVIATIONS, *_LOSSES, *_GAINS])}."
    )


def _split_survival_outcome(outcome: Any) -> dict[str, Any]:
    if isinstance(outcome, pd.DataFrame) and {"time", "status"} <= set(outcome.columns):
        return {name: outcome[name].to_numpy() for name in ("time", "status")}
    array = np.asarray(outcome)
    fields = list(array.dtype.names or ())
    if len(fields) != 2 or array.dtype[0].kind != "b":
        raise InputError(
            "make_scorer: with `horizon`, y must be a structured array of (boolean event, time), as in "
            "scikit-survival, or a DataFrame with the columns `time` and `status`."
        )
    return {"status": array[fields[0]], "time": array[fields[1]]}
