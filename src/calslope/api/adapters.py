"""Predictions from the fitted models of lifelines, statsmodels, scikit-learn and scikit-survival.

Each library is recognised by its objects' attributes, so none is imported here.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import find_levels
from calslope.readers import read_frame
from calslope.stats.outcomes import OutcomeType
from calslope.stats.survival.horizon import CALENDAR_TOLERANCE, TIME_TOLERANCE
from calslope.study.section import format_keys

USE_FUNCTION = "Pass a function of (frame, horizon) that returns the predictions."
_CHUNK_ROWS = 2000  # scikit-survival returns a matrix of rows × fitted times


@dataclass(frozen=True)
class PredictionTarget:
    """The `outcome_type`, the `times` in the model's unit, and the `status` column with its `event_codes`."""

    outcome_type: OutcomeType
    times: Sequence[float] = ()
    status: str | None = None
    event_codes: Sequence[str | bool] = ("1",)


def get_library(model: object) -> str | None:
    """Return the library that defines `model` or one of its base classes, if it is a supported one."""
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next(
        (name for name in ("lifelines", "statsmodels", "sksurv", "sklearn") if name in packages), None
    )


def describe_class(model: Any) -> str:
    """Return the class of `model` with its package. A fitted model's repr may show its data."""
    inner = model.model if get_library(model) == "statsmodels" else model
    return f"{type(inner).__module__.partition('.')[0].strip('_')} {type(inner).__name__}"


def is_model(value: object) -> bool:
    """Return whether `value` is a library's model, or has the methods of one."""
    methods = ("predict", "predict_proba", "predict_survival_function")
    return bool(get_library(value)) or any(hasattr(type(value), name) for name in methods)


def is_survival_model(model: Any) -> bool:
    """Return whether the fitted `model` predicts a survival function."""
    if get_library(model) == "statsmodels":
        return hasattr(getattr(model, "model", None), "baseline_cumulative_hazard")
    return hasattr(getattr(model, "best_estimator_", model), "predict_survival_function")


@contextmanager
def translate_model_errors(model: object, action: str) -> Iterator[None]:
    """Raise the failure of `model` at `action` as InputError, with the library's exception as its cause."""
    from formulaic.errors import DataMismatchWarning  # a slow import, which a study of columns never needs

    try:
        with warnings.catch_warnings():
            # formulaic only warns of an unknown level, and then encodes it as the reference level.
            warnings.filterwarnings("error", category=DataMismatchWarning)
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(
            f"{type(model).__name__} cannot {action} ({type(error).__name__}: {reason})."
        ) from error


def predict_frame(
    model: Any, frame: pd.DataFrame, target: PredictionTarget, predictors: list[str] | None = None
) -> FloatArray:
    """Return the predictions of `model` for `target`, one row for each row of `frame`; NaN if there is none.

    `predictors` names the columns of a model that was fitted to an unnamed array. The result is as that of
    `predict_features`.
    """
    _check_fitted(model)
    names = predictors or _list_predictors(model)
    if missing := [name for name in names or () if name not in frame.columns]:
        raise InputError(f"the model's predictor {format_keys(missing)} is not a column of the frame.")
    features = (frame if names is None else frame[names]).reset_index(drop=True)
    is_complete = np.ones(len(frame), bool) if names is None else features.notna().all(axis=1).to_numpy()
    if is_complete.all():
        return predict_features(model, features, target)
    if get_library(model) not in ("lifelines", "statsmodels"):
        with suppress(InputError):  # it may impute, or accept NaN
            return predict_features(model, features, target)
    if not is_complete.any():
        raise InputError(f"0 of {len(frame):,} rows have a value in each of {format_keys(names or ())}.")
    return expand_rows(predict_features(model, features[is_complete], target), is_complete)


def expand_rows(values: FloatArray, mask: BoolArray) -> FloatArray:
    """Return an array that has `values` in the rows of `mask`, and NaN in the others."""
    expanded = np.full((len(mask), *values.shape[1:]), np.nan)
    expanded[mask] = values
    return expanded


def predict_features(model: Any, features: Any, target: PredictionTarget) -> FloatArray:
    """Return a column of survival for each time of `target`, or one of risks or values, for `features`."""
    library, is_survival = get_library(model), is_survival_model(model)
    if is_survival and target.outcome_type != "survival":
        raise InputError(f"a survival model cannot predict a {target.outcome_type} outcome. {USE_FUNCTION}")
    with translate_model_errors(model, "predict"):
        if library == "lifelines":
            return _predict_lifelines(model, features.reset_index(drop=True), target.times)
        if library == "statsmodels":
            return _predict_statsmodels(model, features, target)
        if isinstance(features, pd.DataFrame) and _is_fitted_to_array(model):
            features = features.to_numpy()
        if is_survival:
            return _predict_step_functions(getattr(model, "best_estimator_", model), features, target.times)
        return _predict_sklearn(model, features, target)[:, np.newaxis]


def _check_fitted(model: Any) -> None:
    name, library = type(model).__name__, get_library(model)
    if library == "lifelines" and not hasattr(model, "regressors") and hasattr(model, "event_observed"):
        raise InputError(f"{name} has no regression to predict from. {USE_FUNCTION}")
    if library == "statsmodels" and not hasattr(model, "params"):
        raise InputError(f"{name} is not fitted. Pass the result of its `fit()`.")
    if (library == "lifelines" and not hasattr(model, "regressors")) or (
        library in ("sklearn", "sksurv") and not _is_sklearn_fitted(model)
    ):
        raise InputError(
            f'{name} is not fitted. Fit it, or write {{"fit": estimator, "predictors": [...]}} for an '
            "internal validation."
        )


def _is_sklearn_fitted(model: Any) -> bool:
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    return any(name.endswith("_") and not name.startswith("__") for name in vars(model))


def _is_fitted_to_array(model: Any) -> bool:
    return hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")


def _list_predictors(model: Any) -> list[str] | None:
    """Return the columns that `model` reads, or None if it selects them and handles missing values itself."""
    library = get_library(model)
    if library == "lifelines":
        strata = getattr(model, "strata", None) or []
        names = [strata] if isinstance(strata, str) else list(strata)
        for terms in model.regressors.mappings.values():
            names += sorted(map(str, terms.required_variables)) if hasattr(terms, "formula") else terms
        return [name for name in dict.fromkeys(names) if name != "Intercept"]
    if library == "statsmodels":
        if hasattr(model.model, "formula"):
            return None
        if hasattr(model.model.data.orig_exog, "columns") or hasattr(model.model.data.orig_exog, "name"):
            constant = _find_constant_columns(model)
            return [name for i, name in enumerate(model.model.exog_names) if i not in constant]
    elif hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    raise InputError(
        f"{type(model).__name__} was fitted without column names. "
        'Write {"model": fitted, "predictors": [...]} with the columns in the order of the fit.'
    )


def _check_times(times: Sequence[float], first_time: float, last_time: float) -> None:
    """A nonparametric baseline is unknown outside its fitted times, where the libraries hold it constant."""
    for time in times:
        if not first_time <= time * (1 + TIME_TOLERANCE) or last_time < time * (1 - CALENDAR_TOLERANCE):
            raise InputError(
                f"the horizon at time {time:g} is outside the model's fitted times, {first_time:g} to "
                f"{last_time:g}. Change the horizon, or give the outcome in the model's unit of time."
            )


def _find_steps(fitted_times: Any, times: Sequence[float]) -> Any:
    return np.searchsorted(fitted_times, np.multiply(times, 1 + TIME_TOLERANCE), side="right") - 1


def _predict_lifelines(model: Any, features: pd.DataFrame, times: Sequence[float]) -> FloatArray:
    if getattr(model, "baseline_estimation_method", None) == "breslow":
        _check_times(times, model.durations.min(), model.durations.max())
    curves = model.predict_survival_function(features, times=sorted(times))
    # AalenAdditiveFitter ignores `times`, and a stratified model orders its columns by stratum.
    _check_times(times, curves.index[0], curves.index[-1])
    return np.asarray(curves.iloc[_find_steps(curves.index, times)].T.reindex(features.index), float)


def _predict_step_functions(model: Any, features: Any, times: Sequence[float]) -> FloatArray:
    fitted_times = model.predict_survival_function(features[:1])[0].x
    _check_times(times, fitted_times[0], fitted_times[-1])
    steps = _find_steps(fitted_times, times)
    chunks = (features[start : start + _CHUNK_ROWS] for start in range(0, np.shape(features)[0], _CHUNK_ROWS))
    return np.vstack([model.predict_survival_function(c, return_array=True)[:, steps] for c in chunks])


def _predict_sklearn(model: Any, features: Any, target: PredictionTarget) -> FloatArray:
    if target.outcome_type == "continuous":
        if hasattr(model, "classes_"):
            raise InputError(f"a classifier cannot predict a continuous outcome. {USE_FUNCTION}")
        return np.asarray(model.predict(features), float).reshape(np.shape(features)[0])
    if not hasattr(model, "predict_proba"):
        raise InputError(
            f"{type(model).__name__} has no `predict_proba` or `predict_survival_function`, so it gives no "
            f"risks. {USE_FUNCTION}"
        )
    columns = _find_event_classes(list(model.classes_), target)
    return np.asarray(np.minimum(np.asarray(model.predict_proba(features))[:, columns].sum(axis=1), 1), float)


def _find_event_classes(classes: list[Any], target: PredictionTarget) -> list[int]:
    """Return the indices of the `classes` that are event codes; failing that, of 1 among 0 and 1."""
    levels = read_frame(pd.DataFrame({"class": classes}), None).parse_levels("class")
    event_levels = {level for code in target.event_codes for level in find_levels(levels, code)}
    indices = [index for index, level in enumerate(levels.codes) if level in event_levels]
    # For a survival outcome, 0 and 1 indicate the event by the horizon and are not status codes.
    if set(classes) == {0, 1} and (not indices or target.outcome_type == "survival"):
        return [classes.index(1)]
    if not 0 < len(indices) < len(classes):
        raise InputError(
            f"`outcome.event` must match some but not all of the model's classes, "
            f"{format_keys(map(str, classes[:10]))}. {USE_FUNCTION}"
        )
    return indices


def _find_constant_columns(results: Any) -> list[int]:
    return np.flatnonzero((results.model.exog == 1).all(axis=0)).tolist()


def _predict_statsmodels(results: Any, features: pd.DataFrame, target: PredictionTarget) -> FloatArray:
    model = results.model
    for name in ("offset", "exposure", "strata"):
        if getattr(model, name, None) is not None:
            raise InputError(f"the model has `{name}`, whose column it does not record. {USE_FUNCTION}")
    exog: Any = features
    if not hasattr(model, "formula"):
        exog = features.to_numpy(float)
        for index in _find_constant_columns(results) if exog.shape[1] < model.exog.shape[1] else ():
            exog = np.insert(exog, index, 1, axis=1)
    if is_survival_model(results):
        _check_times(target.times, model.endog.min(), model.endog.max())
        ratios = np.asarray(results.predict(exog=exog, pred_type="hr").predicted_values)
        if len(ratios) != len(features):
            raise InputError(f"the model dropped the rows with a missing predictor. {USE_FUNCTION}")
        (baseline,) = results.baseline_cumulative_hazard_function.values()
        return np.asarray(np.exp(-np.outer(ratios, baseline(target.times))))
    values = np.asarray(results.predict(exog), float)
    if values.shape != (len(features),):
        raise InputError(f"the model does not give one prediction for each row. {USE_FUNCTION}")
    return _convert_response(values, model.endog_names, target)[:, np.newaxis]


def _convert_response(values: FloatArray, response: str | list[str], target: PredictionTarget) -> FloatArray:
    """Convert the fitted mean `values` of the statsmodels `response` to predictions of `target`."""
    if target.outcome_type == "continuous":
        if re.match(r"(?!Q\()[\w.]+\(", str(response)):
            raise InputError(f"the model predicts {response}, a function of the outcome. {USE_FUNCTION}")
        return values
    if not isinstance(response, str):
        # A formula encodes a text or boolean response as two columns, and models the first: y[No], y[Yes].
        labels = [match[1] for name in response if (match := re.search(r"\[(.*)\]$", name))]
        if len(labels) == 2:
            classes = [{"False": False, "True": True}.get(label, label) for label in labels]
            return values if _find_event_classes(classes, target) == [0] else 1 - values
    if _find_event_classes([1, 0], target) == [0]:
        return values
    if response != target.status:
        raise InputError(
            f"the event is coded 0 in `{target.status}`, but the model predicts `{response}`, whose coding "
            f"is unknown. {USE_FUNCTION}"
        )
    return 1 - values
