"""The schema of a model, and its rules for each outcome type."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from calslope.common import limits
from calslope.study.analysis import Analysis
from calslope.study.model_file import ModelFile, load_model_file
from calslope.study.outcome import Horizon, format_horizon
from calslope.study.section import Name, Names, Proportion, Rule, Section, Text, check_rules, format_keys


class SourceSpec(NamedTuple):
    """A source of predictions: the `outcome_types` that it serves and the `options` that it takes."""

    outcome_types: tuple[str, ...]
    options: tuple[str, ...] = ()
    is_fitted: bool = False  # on the development set
    is_complement: bool = False  # its columns hold 1 − risk


_ALL_TYPES, _EQUATION_OPTIONS = ("survival", "binary", "continuous"), ("intercept", "baseline_survival")
_SOURCES = {
    "risk": SourceSpec(("survival", "binary"), ("percent",)),
    "survival": SourceSpec(("survival",), ("percent",), is_complement=True),
    "prediction": SourceSpec(("continuous",)),
    "linear_predictor": SourceSpec(("survival", "binary"), _EQUATION_OPTIONS),
    "coefficients": SourceSpec(_ALL_TYPES, _EQUATION_OPTIONS),
    "file": SourceSpec(_ALL_TYPES),
    "fit": SourceSpec(_ALL_TYPES, is_fitted=True),
    "recalibrate": SourceSpec(_ALL_TYPES, ("parameters",), is_fitted=True),
    "learner": SourceSpec(_ALL_TYPES, ("predictors",), is_fitted=True),
}
_FILE_SOURCES = [kind for kind in _SOURCES if kind != "learner"]
_OPTIONS = dict.fromkeys(option for source in _SOURCES.values() for option in source.options)


def _normalize_minus_sign(value: Any) -> Any:
    """Replace the typographic minus in a `value` copied from a publication."""
    return value.replace("−", "-").replace("–", "-") if isinstance(value, str) else value


def _join_terms(terms: Any) -> Any:
    if isinstance(terms, list | tuple) and all(isinstance(term, str) for term in terms):
        terms = " + ".join(terms)
    return " ".join(terms.split()) if isinstance(terms, str) else terms


def _check_horizon_keys(mapping: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    parsed = validate(mapping)
    check_rules((len(parsed) == len(mapping), "lists a horizon more than once; keep one of each"))
    return parsed


ColumnsByHorizon = Annotated[dict[Horizon, Name], WrapValidator(_check_horizon_keys)]
Coefficient = Annotated[float, BeforeValidator(_normalize_minus_sign)]
Formula = Annotated[
    Text,
    Field(min_length=1, max_length=20_000),
    BeforeValidator(_join_terms, json_schema_input_type=str | list[str]),
]


class Model(Section):
    """The source of one model's predictions."""

    label: Name | None = None
    """The model's name in the report."""
    # Not a key of the study file: `validate` describes here the Python object that gave the predictions.
    origin: SkipJsonSchema[Name | None] = Field(default=None, exclude_if=lambda value: value is None)
    risk: Name | ColumnsByHorizon | None = None
    """A column; a pattern such as risk_{horizon}; or a column for each horizon."""
    survival: Name | ColumnsByHorizon | None = None
    """As `risk`, for columns of 1 − risk."""
    percent: bool = False
    """The columns run from 0 to 100."""
    prediction: Name | None = None
    """The column of predicted values of a continuous outcome."""
    linear_predictor: Name | None = None
    coefficients: Annotated[dict[Name, Coefficient], Field(min_length=1, max_length=limits.TERMS)] | None = (
        None
    )
    """A published model: each term with its coefficient."""
    intercept: Coefficient | None = None
    """Added to the linear predictor."""
    baseline_survival: Annotated[dict[Horizon, Proportion], WrapValidator(_check_horizon_keys)] | None = None
    """Survival at each horizon when the linear predictor is 0."""
    fit: Formula | None = None
    """Terms joined by + or in a list, fitted on the development set."""
    file: Annotated[ModelFile | None, BeforeValidator(load_model_file, json_schema_input_type=str)] = None
    """The path of an exported model, relative to the study file."""
    recalibrate: Name | None = None
    """The model whose predictions are recalibrated on the development set."""
    parameters: Literal["slope", "intercept"] | None = None
    """slope, the default, fits the intercept and the slope; intercept holds the slope at 1."""
    # Not a key of the study file: `Study.design` copies the settings here that a recalibration depends on.
    analysis: SkipJsonSchema[Analysis | None] = Field(default=None, exclude_if=lambda value: value is None)
    # Nor are these: `validate` describes an unfitted estimator, and binds it with its predictors' values.
    learner: SkipJsonSchema[Name | None] = Field(default=None, exclude_if=lambda value: value is None)
    predictors: SkipJsonSchema[Names] = Field(default=[], exclude_if=lambda value: not value)
    _binding: Any = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        check_rules(
            (
                len(self.get_non_default_keys(*_SOURCES)) == 1,
                f"give exactly one of {format_keys(_FILE_SOURCES)}",
            )
        )
        check_rules(
            *(
                (key in self.source.options, f"`{key}` is not valid with `{self.kind}`; remove it")
                for key in self.get_non_default_keys(*_OPTIONS)
            )
        )
        return self

    @property
    def kind(self) -> str:
        """The key that supplies the predictions."""
        return self.get_non_default_keys(*_SOURCES)[0]

    @property
    def source(self) -> SourceSpec:
        """The declaration of `kind`."""
        return _SOURCES[self.kind]

    def bind_objects(self, binding: Any) -> Self:
        """Return a copy that holds `binding`: the ModelSpec and predictors of `learner`, or None."""
        model = self.model_copy()
        model._binding = binding
        return model

    def get_binding(self) -> Any:
        """Return the value of `bind_objects`, which is never serialised."""
        return self._binding

    def get_column(self, horizon: float | None) -> str | None:
        """Return the extract's column for `horizon`, or None if the model reads no single column."""
        source = self.risk or self.survival or self.prediction or self.linear_predictor
        if isinstance(source, dict):
            return None if horizon is None else source.get(horizon)
        return source and source.replace("{horizon}", format_horizon(horizon))

    def get_rules(self, outcome_type: str, horizons: list[float], unit: str | None) -> list[Rule]:
        """Return the model's rules for `outcome_type` and the study's `horizons` and `unit`."""
        if self.file:
            return self.file.get_rules(outcome_type, horizons, unit)
        kinds = [kind for kind, source in _SOURCES.items() if outcome_type in source.outcome_types]
        if self.kind not in kinds:
            kinds = [kind for kind in kinds if kind in _FILE_SOURCES]
            return [(False, f"a {outcome_type} outcome takes one of {format_keys(kinds)}, not `{self.kind}`")]
        return (
            self._get_horizon_rules(horizons)
            if outcome_type == "survival"
            else self._get_no_horizon_rules(outcome_type)
        )

    def _get_horizon_rules(self, horizons: list[float]) -> list[Rule]:
        if self.source.is_fitted:
            return []
        if "baseline_survival" in self.source.options:
            return self._get_baseline_rules(horizons)
        missing = ", ".join(format_horizon(h) for h in horizons if not self.get_column(h))
        columns = [column for h in horizons if (column := self.get_column(h))]
        return [
            (not missing, f"`{self.kind}` names no column for horizon {missing}; add it"),
            (
                len(set(columns)) == len(columns),
                f'one column cannot serve several horizons; write `{self.kind}: "name_{{horizon}}"`, '
                "or give a column for each horizon",
            ),
        ]

    def _get_baseline_rules(self, horizons: list[float]) -> list[Rule]:
        baseline = self.baseline_survival or {}
        missing = ", ".join(format_horizon(h) for h in horizons if h not in baseline)
        survival = [baseline[h] for h in sorted(baseline)]
        return [
            (not missing, f"`baseline_survival` has no value for horizon {missing}; add it"),
            (
                survival == sorted(survival, reverse=True),
                "`baseline_survival` rises with the horizon; give survival, which is 1 − risk",
            ),
        ]

    def _get_no_horizon_rules(self, outcome_type: str) -> list[Rule]:
        has_horizon = self.baseline_survival or isinstance(self.risk, dict) or "{horizon}" in str(self.risk)
        return [
            (
                not has_horizon,
                f"a {outcome_type} outcome has no horizons; name one column, or give an `intercept`",
            ),
            (
                not self.coefficients or self.intercept is not None,
                "`coefficients` needs the model's `intercept`; write `intercept: 0` if it has none",
            ),
        ]
