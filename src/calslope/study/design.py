"""The study design: the extract, the outcome, the models and the split."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from calslope.common import limits
from calslope.study.columns import Labels, Subgroups
from calslope.study.internal_validation import InternalValidation
from calslope.study.model import Model
from calslope.study.outcome import DAYS_PER_UNIT, Horizon, Outcome, format_horizon
from calslope.study.section import (
    Codes,
    Name,
    Names,
    Proportion,
    Rule,
    Section,
    Seed,
    Text,
    check_rules,
    check_unique,
    coerce_to_list,
    format_keys,
)


def _normalize_missing_codes(value: Any) -> Any:
    codes = coerce_to_list(value)
    return codes if isinstance(codes, dict) else [str(code) for code in codes if code is not None]


def _check_horizons(horizons: list[float]) -> list[float]:
    # Labels key the prediction columns, so horizons that differ only by round-off are duplicates.
    check_unique([format_horizon(horizon) for horizon in horizons])
    return horizons


MissingCodes = Annotated[
    list[Text],
    BeforeValidator(_normalize_missing_codes, json_schema_input_type=str | float | list[str | float]),
]


class Source(Section):
    """The extract's `path` and the settings for reading it."""

    path: Name | None = None
    """Relative to the study file. Required unless the extract is a DataFrame."""
    sheet: Name | None = None
    encoding: Name | None = None
    """For text that is not UTF-8, UTF-16 or cp1252."""
    decimal: Literal[".", ","] | None = None
    date_format: Name | None = None
    """Such as %d/%m/%Y, where dates are ambiguous."""
    numeric_labels: Literal["labels", "codes"] | None = None
    """Which to read if numeric value labels differ from their codes."""
    similar_levels: Literal["merge", "separate"] | None = None
    """Whether spellings such as AA and Aa, or 250.1 and 250.10, are one level."""
    where: dict[Name, Annotated[Codes, Field(min_length=1)]] = {}
    """Only the rows in which each of these columns has one of its values, as in {PARAMCD: OS}."""
    missing_values: MissingCodes | dict[Name, MissingCodes] = []
    """Codes to read as missing: a list for all columns, or a mapping from column to codes."""
    verified_columns: Names = []
    """Columns whose values are correct, and are exempt from the plausibility checks."""


def _normalize_date(value: Any) -> Any:
    if re.fullmatch(r"\d{4}", str(value)):
        return f"{value}-01-01"
    # pydantic would read any other number as seconds since 1970.
    check_rules((not re.fullmatch(r"[-+]?[\d.]*", str(value)), "write the date as 2015-01-31"))
    return value


class Split(Section):
    """The validation set, by `column` or by `fraction`. The other rows are the development set."""

    column: Name | None = None
    validation: Codes = []
    """The values of `column` that define the validation set."""
    from_: Annotated[date | None, BeforeValidator(_normalize_date)] = Field(default=None, alias="from")
    """The first date of the validation set in `column`. A year denotes 1 January."""
    fraction: Proportion | None = None
    """The validation set's fraction, selected by a seeded hash of the id."""
    seed: Seed = 1

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        forms = (["column", "validation"], ["column", "from_"], ["fraction"], ["fraction", "seed"])
        check_rules(
            (
                self.get_non_default_keys(*Split.model_fields) in forms,
                "give `column` with `validation`, `column` with `from`, or `fraction` with `seed`",
            )
        )
        return self

    @property
    def kind(self) -> Literal["column", "date", "random"]:
        """The method of the split."""
        return "random" if self.fraction else "date" if self.from_ else "column"


def _normalize_source(value: Any) -> Any:
    return value if value is None or isinstance(value, dict | list | Source) else {"path": str(value)}


class Design(Section):
    """The keys that determine the cohort. Changing any other key does not reload the extract."""

    data: Annotated[
        Source | None, BeforeValidator(_normalize_source, json_schema_input_type=str | Source)
    ] = None
    id: Name | None = None
    """Unique, within an imputed set."""
    outcome: Outcome
    horizons: Annotated[
        list[Horizon],
        Field(max_length=limits.HORIZONS),
        BeforeValidator(coerce_to_list),
        AfterValidator(_check_horizons),
    ] = []
    horizon_unit: Literal["days", "weeks", "months", "years"] | None = None
    """By default, the outcome's unit."""
    models: Annotated[dict[Name, Model], Field(min_length=1, max_length=limits.MODELS)]
    split: Split | None = None
    internal_validation: InternalValidation | None = None
    """By default, the bootstrap if a model is fitted and there is no `split`."""
    subgroups: Subgroups = []
    """Each level of each column is analysed as its own cohort."""
    centre: Name | None = None
    cluster: Name | None = None
    sampling_weight: Name | None = None
    imputation: Name | None = None
    """The column that numbers stacked imputed sets."""
    characteristics: Names = []
    """The columns that the table of the cohort describes."""
    labels: Labels = {}
    """The report's names for columns and their levels. They override the extract's own labels."""

    @model_validator(mode="before")
    @classmethod
    def _default_centre(cls, keys: Any) -> Any:
        """Make the column that `internal_validation` holds out the `centre`, unless `keys` name one."""
        settings = keys.get("internal_validation") if isinstance(keys, dict) else None
        column = settings.get("column") if isinstance(settings, dict) else None
        return keys | {"centre": column} if column and not keys.get("centre") else keys

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        check_rules(
            *self._get_time_rules(),
            *self._get_model_rules(),
            *self._get_internal_rules(),
            *self._get_column_rules(),
        )
        check_rules(*self._get_base_rules())
        return self

    def _get_time_rules(self) -> list[Rule]:
        outcome = self.outcome
        if outcome.type != "survival":
            time_keys = self.get_non_default_keys("horizons", "horizon_unit")
            return [
                (not time_keys, f"a {outcome.type} outcome has no horizons; remove {format_keys(time_keys)}")
            ]
        return [
            (self.horizons, "horizons: a survival outcome needs at least one, such as `horizons: [5]`"),
            (
                outcome.start or outcome.unit or not self.horizon_unit,
                "outcome.unit: say what unit the times are in, so that they can be put in `horizon_unit`",
            ),
            (outcome.time or self.unit, "horizon_unit: say what unit the horizons are in"),
        ]

    def _get_model_rules(self) -> list[Rule]:
        return [
            (is_satisfied, f"models.{name}: {message}")
            for name, model in self.models.items()
            for is_satisfied, message in model.get_rules(self.outcome.type, self.horizons, self.unit)
        ]

    def _get_internal_rules(self) -> list[Rule]:
        column = self.internal_validation and self.internal_validation.column
        return [
            (
                self.fitted_models or not self.internal_validation,
                "internal_validation: no model is fitted here, so none can be refitted; remove this key",
            ),
            (
                not (column and self.split),
                "internal_validation: `leave_one_out` cannot be combined with `split`; remove one of them",
            ),
            (
                not column or column == self.centre,
                "internal_validation.column: its levels are reported as the centres; remove `centre`",
            ),
        ]

    def _get_base_rules(self) -> list[Rule]:
        return [
            (is_satisfied, f"models.{name}.recalibrate: {message}")
            for name, model in self.models.items()
            if model.recalibrate
            for is_satisfied, message in (
                (
                    model.recalibrate in self.models,
                    f"no model is named {model.recalibrate!r}; choose from {format_keys(self.models)}",
                ),
                (name not in self.list_base_models(name), "this is a cycle; name the model to recalibrate"),
                (
                    not getattr(self.models.get(model.recalibrate), "learner", None),
                    "an unfitted estimator cannot be recalibrated; fit it first, or calibrate within it",
                ),
            )
        ]

    def list_base_models(self, name: str) -> list[str]:
        """Return the model that `name` recalibrates, then any that this one recalibrates, and so on."""
        names: list[str] = []
        while name in self.models and (name := self.models[name].recalibrate or "") and name not in names:
            names.append(name)
        return names

    def _get_column_rules(self) -> list[Rule]:
        reported_columns = {name.casefold() for name in self.descriptive_columns}
        return [
            (
                self.centre not in self.ordered_subgroups,
                "centre: this column is also a banded subgroup; remove its `breaks` or `by`",
            ),
            (
                self.id or self.cluster or not (self.split and self.split.fraction),
                "split: `fraction` needs `id`, so that the assignment is stable across refreshes",
            ),
            (
                not self.id or self.id.casefold() not in reported_columns,
                f"id: {self.id!r} is also a subgroup, centre or characteristic, which would put people's ids "
                "in the report; remove it there",
            ),
            *self.outcome.get_baseline_column_rules("subgroups", self.subgroup_names),
            *self.outcome.get_baseline_column_rules("centre", [self.centre]),
            *self.outcome.get_baseline_column_rules("split", [self.split.column] if self.split else []),
        ]

    @property
    def fitted_models(self) -> list[str]:
        """The names of the models that are fitted to the extract."""
        return [name for name, model in self.models.items() if model.source.is_fitted]

    @property
    def learners(self) -> list[str]:
        """Those of `fitted_models` that are neither a regression nor a recalibration."""
        return [n for n in self.fitted_models if not (self.models[n].fit or self.models[n].recalibrate)]

    @property
    def corrected_models(self) -> list[str]:
        """Those of `fitted_models` whose primary results are corrected for optimism: all, without `split`."""
        return [] if self.split else self.fitted_models

    @property
    def resampling(self) -> InternalValidation | None:
        """The internal validation that runs: the requested one, or the default."""
        return self.internal_validation or (InternalValidation() if self.corrected_models else None)

    @property
    def subgroup_names(self) -> list[str]:
        """The column of each subgroup."""
        return [subgroup.column for subgroup in self.subgroups]

    @property
    def ordered_subgroups(self) -> list[str]:
        """Those of `subgroup_names` whose levels are bands or calendar periods."""
        return [subgroup.column for subgroup in self.subgroups if subgroup.is_ordered]

    @property
    def descriptive_columns(self) -> list[str]:
        """The subgroups, the centre and the characteristics."""
        return [*self.subgroup_names, *filter(None, [self.centre]), *self.characteristics]

    @property
    def unit(self) -> str | None:
        """The unit of the horizons and reported times, or of a continuous outcome."""
        return self.horizon_unit or self.outcome.unit

    @property
    def day_length(self) -> float | None:
        """One day in `unit`, if that is known."""
        return 1 / DAYS_PER_UNIT[self.unit] if self.outcome.type == "survival" and self.unit else None

    @property
    def targets(self) -> list[tuple[str, float | None]]:
        """Each model at each horizon; the horizon is None for binary and continuous outcomes."""
        horizons: list[float | None] = [*sorted(self.horizons)] or [None]
        return [(model, horizon) for model in self.models for horizon in horizons]
