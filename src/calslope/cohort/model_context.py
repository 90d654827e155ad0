"""The context in which one model computes its predictions."""

from dataclasses import dataclass

from calslope.cohort.cohort_rows import CohortRows
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.models.design import get_design_columns
from calslope.models.regression import RegressionModel
from calslope.models.terms import Term, parse_term
from calslope.readers.names import normalize_name
from calslope.study import Design, Model

# The validation set's predictions by horizon; the key is None for an outcome without horizons.
type Predictions = dict[float | None, FloatArray]


@dataclass(frozen=True)
class ModelContext:
    """The model `name` with the `extract`, `design`, `cohort_rows` and `diagnostics` of its cohort."""

    name: str
    extract: StudyExtract
    design: Design
    cohort_rows: CohortRows
    diagnostics: DiagnosticCollector

    @property
    def model(self) -> Model:
        """The model's specification."""
        return self.design.models[self.name]

    @property
    def key(self) -> str:
        """The model's key path in the study file."""
        return f"models.{self.name}"

    @property
    def horizons(self) -> list[float | None]:
        """The sorted horizons, or [None] for an outcome without horizons."""
        return [horizon for model, horizon in self.design.targets if model == self.name]

    def parse_predictor_term(self, text: str) -> Term:
        """Parse `text` as a term, and reject it if it uses an outcome column."""
        term, outcome_columns = parse_term(text), set(map(normalize_name, self.design.outcome.columns))
        if any(normalize_name(name) in outcome_columns for name in term.columns):
            raise InputError(
                f"the term {text!r} uses the outcome, which is unknown at prediction time; remove it."
            )
        return term

    def add_coefficient_rows(
        self, model: RegressionModel, horizons: list[float | None], imputation_key: dict[str, int]
    ) -> None:
        """Add `model` at `horizons` to the coefficients table, for the imputed set `imputation_key`."""
        keys: dict[str, object] = {"model": self.name, **imputation_key}
        for column in get_design_columns(model.terms):
            self.diagnostics.reference_levels[column.name].add(column.reference_level)
        self.diagnostics.add_rows("coefficients", (row | keys for row in model.list_parameters(horizons)))
