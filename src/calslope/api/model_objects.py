"""Translate the Python objects under `models` to the study file's keys and to columns of the frame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from calslope.api import adapters
from calslope.api.arrays import align_series
from calslope.api.learners import LearnerSpec, describe_learner
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import match_codes
from calslope.readers import read_frame
from calslope.study import DAYS_PER_UNIT, Model, Source, Study, format_horizon, parse_section
from calslope.study.section import coerce_to_list, format_keys

# `model` stands for whichever source the outcome type implies.
_OBJECT_KEYS = ("model", "risk", "survival", "prediction", "linear_predictor")


@dataclass(frozen=True)
class _ModelObject:
    """The `value` under `key` in a model's mapping, with its `predictors` and the `other_keys`."""

    key: str
    value: Any
    predictors: list[str]
    other_keys: dict[str, Any]


def parse_study(frame: pd.DataFrame, keys: dict[str, Any]) -> tuple[Study, pd.DataFrame]:
    """Return the study that `keys` define, and `frame` with a column for each prediction of an object."""
    models = dict(keys["models"]) if isinstance(keys.get("models"), Mapping) else {}
    objects = {name: match for name, entry in models.items() if (match := _find_object(entry))}
    if not objects:
        return parse_section(Study, keys), frame
    learners = {name: objects.pop(name) for name in list(objects) if objects[name].key == "fit"}
    for name, learner in learners.items():
        with _prefix_errors(name):
            models[name] = learner.other_keys | {
                "learner": describe_learner(learner.value),
                "predictors": learner.predictors,
            }
    if learners and keys.get("split") is None and keys.get("internal_validation") is None:
        # A flexible learner memorises the rows that a resample shares with the cohort, so the bootstrap
        # would underestimate its optimism.
        keys = keys | {"internal_validation": {"method": "cross_validation"}}
    # The objects need the outcome and the horizons, so those are validated first.
    placeholders = dict.fromkeys(objects, _get_placeholder(keys.get("outcome")))
    predictor = _FramePredictor(frame, parse_section(Study, keys | {"models": models | placeholders}))
    extended = frame.copy(deep=False)
    for name, model_object in objects.items():
        with _prefix_errors(name):
            models[name] = predictor.add_columns(extended, str(name), model_object)
    for name, learner in learners.items():
        with _prefix_errors(name):
            models[name] = predictor.bind_learner(parse_section(Model, models[name]), learner)
    return parse_section(Study, keys | {"models": models}), extended


@contextmanager
def _prefix_errors(name: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(*(f"models.{name}: {text}" for text in error.problems)) from error.__cause__


def _get_placeholder(outcome: Any) -> dict[str, str]:
    outcome_type = outcome.get("type") if isinstance(outcome, Mapping) else getattr(outcome, "type", None)
    sources = {"continuous": {"prediction": "prediction"}, "binary": {"risk": "risk"}}
    return sources.get(str(outcome_type), {"risk": "risk_{horizon}"})


def _is_object(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_object, value.values()))
    return not (value is None or isinstance(value, str | Real | Model))


def _find_object(entry: Any) -> _ModelObject | None:
    if not isinstance(entry, Mapping) or all(isinstance(key, Real) for key in entry):
        return _ModelObject("model", entry, [], {}) if _is_object(entry) else None
    for key in (*_OBJECT_KEYS, "fit"):
        # A list under `fit` is a formula's terms.
        if _is_object(entry.get(key)) and not (key == "fit" and isinstance(entry[key], list | tuple)):
            other_keys = {name: value for name, value in entry.items() if name not in (key, "predictors")}
            return _ModelObject(key, entry[key], list(coerce_to_list(entry.get("predictors"))), other_keys)
    return None


@dataclass(frozen=True)
class _FramePredictor:
    """Computes the predictions of objects for `frame`, at the horizons of `study`."""

    frame: pd.DataFrame
    study: Study

    @property
    def horizons(self) -> list[float | None]:
        return [*self.study.horizons] or [None]

    @cached_property
    def masked_frame(self) -> pd.DataFrame:
        """A shallow copy of `frame`, with the codes of `data.missing_values` replaced by NaN."""
        data, frame = self.study.data or Source(), self.frame.copy(deep=False)
        if not data.missing_values:
            return frame
        extract = read_frame(frame, None, decimal=data.decimal, missing_values=data.missing_values)
        for name in frame.columns:
            with suppress(InputError):  # a column that cannot be parsed may be unused
                if extract.infer_type(str(name)) != "number":
                    frame[name] = frame[name].mask(extract.parse_levels(str(name)).codes < 0)
                elif np.isnan(numbers := extract.parse_numbers(str(name))).sum() > frame[name].isna().sum():
                    frame[name] = numbers
        return frame

    @cached_property
    def is_selected(self) -> BoolArray:
        """The mask of the rows that satisfy `data.where`."""
        data = self.study.data or Source()
        if not data.where:
            return np.ones(len(self.frame), bool)
        options = data.model_dump(include={"decimal", "missing_values", "similar_levels"}, exclude_none=True)
        extract = read_frame(self.frame, list(data.where), **options)
        masks = [match_codes(extract.parse_levels(name), codes, name) for name, codes in data.where.items()]
        return np.asarray(np.all(masks, axis=0))

    def add_columns(self, extended: pd.DataFrame, name: str, model_object: _ModelObject) -> dict[str, Any]:
        """Add the predictions of `model_object` to `extended`, and return the keys of the model `name`."""
        key, predictions, origin = self._predict(model_object)
        columns: dict[float | None, str] = {}
        for horizon, values in predictions.items():
            column = f"{name} {key} {format_horizon(horizon)}".strip()
            while column.casefold() in {str(existing).casefold() for existing in extended.columns}:
                column += "'"
            extended[column], columns[horizon] = values, column
        return {"origin": origin} | model_object.other_keys | {key: columns.get(None, columns)}

    def bind_learner(self, model: Model, learner: _ModelObject) -> Model:
        """Return `model` with the estimator of `learner`, and its predictors for the selected rows."""
        names, settings = learner.predictors, self.study.resampling
        if not names:
            raise InputError('an estimator needs its columns; add "predictors": [...].')
        if missing := [name for name in names if name not in self.frame.columns]:
            raise InputError(f"the predictor {format_keys(missing)} is not a column of the frame.")
        rules = self.study.outcome.get_baseline_column_rules("predictors", map(str, names))
        if violations := [message for is_satisfied, message in rules if not is_satisfied]:
            raise InputError(*violations)
        predictors = self.masked_frame.loc[self.is_selected, names].reset_index(drop=True)
        return model.bind_objects((LearnerSpec(learner.value, settings.seed if settings else 1), predictors))

    def _predict(self, model_object: _ModelObject) -> tuple[str, dict[float | None, FloatArray], str]:
        """Return the source's key, the predictions by horizon, and a description of their origin."""
        value, key = model_object.value, model_object.key
        default_key = "prediction" if self.study.outcome.type == "continuous" else "risk"
        if adapters.is_model(value):
            if key == "linear_predictor" or model_object.other_keys.get("percent"):
                raise InputError('a fitted model gives its own predictions; write {"model": fitted}.')
            key = "survival" if adapters.is_survival_model(value) else default_key
            return (
                key,
                self._predict_model(value, model_object.predictors),
                f"a fitted {adapters.describe_class(value)}",
            )
        if model_object.predictors:
            raise InputError("`predictors` is valid only with a model object; remove it.")
        key, horizons = (
            default_key if key == "model" else key,
            [None] if key == "linear_predictor" else self.horizons,
        )
        if callable(value):
            outputs = {h: value(self.masked_frame.copy(deep=False), _simplify_horizon(h)) for h in horizons}
        elif isinstance(value, Mapping):
            if missing := [format_horizon(h) or "None" for h in horizons if h not in value]:
                raise InputError(f"there are no predictions for horizon {', '.join(missing)}; add them.")
            outputs = {horizon: value[horizon] for horizon in horizons}
        else:
            outputs = {_get_single_horizon(horizons, "one array"): value}
        origin = "a Python function" if callable(value) else "the calling Python program"
        return key, {horizon: self._convert_values(values) for horizon, values in outputs.items()}, origin

    def _predict_model(self, model: Any, predictors: list[str]) -> dict[float | None, FloatArray]:
        outcome, is_selected = self.study.outcome, self.is_selected
        if not adapters.is_survival_model(model) and adapters.get_library(model) != "lifelines":
            _get_single_horizon(self.horizons, f"{type(model).__name__}, which has no survival function,")
        times = [horizon * get_time_scale(self.study) for horizon in self.study.horizons]
        target = adapters.PredictionTarget(outcome.type, times, outcome.status, outcome.event)
        frame = self.masked_frame if is_selected.all() else self.masked_frame[is_selected]
        values = adapters.expand_rows(adapters.predict_frame(model, frame, target, predictors), is_selected)
        return dict(zip(self.horizons, values.T, strict=True))

    def _convert_values(self, values: Any) -> FloatArray:
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if isinstance(values, pd.Series):
            values = align_series("the Series", values, self.frame.index, "the frame")
        try:
            array: Any = np.ma.asarray(values)
            array = np.ma.where(pd.isna(array), np.nan, array) if array.dtype == object else array
            array = array.astype(float, casting="unsafe" if array.dtype == object else "same_kind").filled(
                np.nan
            )
        except TypeError, ValueError:
            raise InputError(
                f"expected a model, a function or numbers, not a {type(values).__name__}."
            ) from None
        if array.shape not in ((len(self.frame),), (len(self.frame), 1)):
            raise InputError(
                f"expected one prediction for each of the {len(self.frame):,} rows, but the shape is "
                f"{array.shape}. Select the event's column of `predict_proba`, or write {{horizon: values}}."
            )
        return np.asarray(array).ravel()


def get_time_scale(study: Study) -> float:
    """Return the factor that converts a horizon of `study` to the unit of its time column."""
    if not (study.horizon_unit and study.outcome.unit):
        return 1
    return DAYS_PER_UNIT[study.horizon_unit] / DAYS_PER_UNIT[study.outcome.unit]


def _simplify_horizon(horizon: float | None) -> float | None:
    """Return an integer for a whole `horizon`, so that f"risk_{horizon}" names the column risk_5."""
    return int(horizon) if horizon is not None and horizon.is_integer() else horizon


def _get_single_horizon(horizons: Sequence[float | None], description: str) -> float | None:
    if len(horizons) > 1:
        raise InputError(
            f"{description} cannot serve {len(horizons)} horizons. Write {{horizon: values}}, or pass a "
            "function of (frame, horizon)."
        )
    return horizons[0]
