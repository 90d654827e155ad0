"""The schema of an exported model, and its loader."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from calslope.common import limits
from calslope.common.errors import InputError
from calslope.study.loader import parse_section, read_yaml
from calslope.study.outcome import Horizon, format_horizon
from calslope.study.section import Name, Names, Rule, Section, Text, check_rules, coerce_to_list

MODEL_FORMAT = 1
CumulativeHazard = Annotated[list[float], BeforeValidator(coerce_to_list), Field(min_length=1)]


class FileEquation(Section):
    """The linear predictor: `intercept` + Σ `coefficients` × term + the value of each of the `factors`."""

    intercept: float = 0
    coefficients: Annotated[dict[Name, float], Field(max_length=limits.TERMS)] = {}
    factors: dict[Name, Annotated[dict[Text, float], Field(min_length=1)]] = {}
    """For each column, the coefficient of each level."""
    cumulative_hazard: dict[Horizon, CumulativeHazard] = {}
    """The baseline at each horizon. A list has its values at steps since the previous horizon, then at it."""

    @model_validator(mode="after")
    def _check_equation(self) -> Self:
        hazard = [0, *(value for _, values in sorted(self.cumulative_hazard.items()) for value in values)]
        check_rules(
            (self.coefficients or self.factors, "give `coefficients` or `factors`"),
            (hazard == sorted(hazard), "`cumulative_hazard` must not be negative or decrease"),
        )
        return self


class FileColumn(Section):
    """The column `name` of the predictions at `horizon`."""

    horizon: Horizon | None = None
    name: Name
    is_survival: bool = False
    percent: bool = False


class FileLine(Section):
    """The recalibration line at `horizon`."""

    horizon: Horizon | None = None
    intercept: float
    slope: float


class FileRecalibration(Section):
    """The `lines` of one recalibration, applied to risks within [`clip`, 1 − `clip`]."""

    clip: Annotated[float, Field(ge=0, lt=0.5)] = 0
    lines: Annotated[list[FileLine], Field(min_length=1)]


class FileReading(Section):
    """The `data` keys of the model's study that say what a value means. `predict` reads with them."""

    missing_values: list[Text] | dict[Name, list[Text]] = []
    numeric_labels: Literal["labels", "codes"] | None = None
    similar_levels: Literal["merge", "separate"] | None = None
    verified_columns: Names = []


class ModelFile(Section):
    """An `equation` or `columns` of predictions, followed by any `recalibrations`."""

    calslope_model: Annotated[int, Field(ge=1, le=MODEL_FORMAT)]
    name: Name
    outcome: Literal["survival", "binary", "continuous"]
    unit: Name | None = None
    notes: list[Text] = []
    columns: list[FileColumn] = []
    equation: FileEquation | None = None
    competing_equation: FileEquation | None = None
    partial_factors: Names = []
    """Factors whose rare levels are withheld. A subject at an unlisted level gets no prediction."""
    constants: dict[Name, float] = {}
    """Terms whose coefficient is withheld. A subject with another value gets no prediction."""
    recalibrations: list[FileRecalibration] = []
    data: FileReading = Field(default_factory=FileReading)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        stages = self._list_stage_horizons()
        step_counts = [{h: len(v) for h, v in each.cumulative_hazard.items()} for each in self.equations]
        message = " ".join(["the file must have either `equation` or `columns`.", *self.notes])
        check_rules((bool(self.columns) != bool(self.equation), message))
        check_rules(
            (
                all((h is not None) == (self.outcome == "survival") for stage in stages for h in stage),
                "a survival model needs horizons throughout, and any other model must have none",
            ),
            (all(len(set(stage)) == len(stage) for stage in stages), "a horizon is listed twice"),
            (all(set(b) <= set(a) for a, b in pairwise(stages)), "a line has a horizon that its base lacks"),
            (
                not self.competing_equation or (self.equation and step_counts[0] == step_counts[1] != {}),
                "`competing_equation` needs the horizons and steps of `equation`",
            ),
        )
        return self

    def _list_stage_horizons(self) -> list[list[float | None]]:
        first: list[float | None] = [*self.equation.cumulative_hazard] if self.equation else []
        first = first or [column.horizon for column in self.columns] or [None]
        return [first, *([line.horizon for line in each.lines] for each in self.recalibrations)]

    @property
    def equations(self) -> list[FileEquation]:
        """The equation of each cause, the event first."""
        return [equation for equation in (self.equation, self.competing_equation) if equation]

    @property
    def horizons(self) -> list[float | None]:
        """The sorted horizons at which the model predicts; [None] unless the outcome is survival."""
        return sorted(self._list_stage_horizons()[-1], key=lambda horizon: horizon or 0)

    @property
    def term_texts(self) -> list[str]:
        """Everything that the model reads from an extract, as terms."""
        texts = [f"`{column.name}`" for column in self.columns] + [*self.constants]
        for equation in self.equations:
            texts += [*equation.coefficients, *(f"factor({name})" for name in equation.factors)]
        return list(dict.fromkeys(texts))

    def get_rules(self, outcome_type: str, horizons: list[float], unit: str | None) -> list[Rule]:
        """Return the rules for using the model in a study of `outcome_type` at `horizons` in `unit`."""
        if self.outcome != outcome_type:
            return [(False, f"the file's model is for a {self.outcome} outcome, not a {outcome_type} one")]
        missing = ", ".join(format_horizon(h) for h in horizons if h not in self.horizons)
        available = ", ".join(map(format_horizon, self.horizons))
        return [
            (not missing, f"the file's model has no horizon {missing}; choose from {available}"),
            (
                not (unit and self.unit) or unit == self.unit,
                f"the file's model is in {self.unit}, and the study in {unit}; use the model's unit",
            ),
        ]


def read_model_file(path: Path) -> ModelFile:
    """Read the exported model at `path`, or raise InputError."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Correct the path.")
    keys = read_yaml(path, "model file")
    if "calslope_model" not in keys:
        raise InputError(f"{path.name} is not a model file. A run writes them to models/ in its output.")
    try:
        return parse_section(ModelFile, keys)
    except InputError as error:
        raise InputError(*(f"{path.name}: {problem}" for problem in error.problems)) from None


def load_model_file(value: Any, info: ValidationInfo) -> Any:
    """Replace the path `value`, relative to the directory in `info`, with its content, which jobs hash."""
    if not isinstance(value, str | Path):
        return value
    return read_model_file(Path(info.context or ".") / Path(value).expanduser())
