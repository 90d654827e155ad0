"""A regression model, whether fitted or published: its predictions and its table of coefficients."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.common.group_sizes import POOLED_LEVEL
from calslope.models.design import (
    DesignColumn,
    FactorTerm,
    LinearTerm,
    ModelTerm,
    SplineTerm,
    build_design,
    get_design_columns,
)
from calslope.models.incidence import compute_cumulative_incidence
from calslope.models.interface import Predictors
from calslope.models.proportional_hazards import HazardTest
from calslope.stats.numeric.links import from_logit
from calslope.stats.outcomes import OutcomeType
from calslope.stats.survival.horizon import TIME_TOLERANCE


@dataclass(frozen=True)
class Equation:
    """The linear predictor `intercept` + Σ `coefficients` × design column.

    For survival, `baseline_hazard` has the increments at `times` for a linear predictor of 0.
    """

    coefficients: FloatArray
    standard_errors: FloatArray
    intercept: float | None
    times: FloatArray = field(default_factory=lambda: np.empty(0))
    baseline_hazard: FloatArray = field(default_factory=lambda: np.empty(0))
    published_survival: Mapping[float, float] = field(default_factory=dict)  # listed without round-off
    df: float = np.inf  # of the coefficients' t distribution
    compute_hazard_tests: Callable[[], Iterable[HazardTest]] = tuple  # lazy: a replicate needs none

    def compute_linear_predictor(self, design: Sequence[FloatArray]) -> FloatArray:
        """Sum over `design` column by column, so that equal rows give bitwise equal results."""
        total = np.full(len(design[0]), self.intercept or 0.0)
        for coefficient, values in zip(self.coefficients, design, strict=True):
            try:
                with np.errstate(over="raise"):
                    total += coefficient * values
            except FloatingPointError:
                raise InputError(
                    f"the linear predictor overflows at the coefficient {coefficient:g}; check it."
                ) from None
        return total

    def get_baseline_hazard(self, horizon: float) -> FloatArray:
        """Return the increments up to and including `horizon`."""
        return self.baseline_hazard[self.times <= horizon * (1 + TIME_TOLERANCE)]


@dataclass(frozen=True)
class RegressionModel:
    """A model of `outcome_type` on `terms`, with one of `equations` for each cause, the event first."""

    outcome_type: OutcomeType
    terms: tuple[ModelTerm, ...]
    equations: tuple[Equation, ...]

    @property
    def is_baseline_withheld(self) -> bool:
        """Whether a factor has no common level, so that the intercept and baseline describe a rare one."""
        return any(isinstance(term, FactorTerm) and term.levels[0] in term.rare_levels for term in self.terms)

    def predict_outcome(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return η, expit(η), or the cumulative incidence by `horizon`, for each row of `predictors`."""
        design = build_design(self.terms, predictors)
        linear = [equation.compute_linear_predictor(design) for equation in self.equations]
        if horizon is None:
            return from_logit(linear[0]) if self.outcome_type == "binary" else linear[0]
        hazards = [equation.get_baseline_hazard(horizon) for equation in self.equations]
        return compute_cumulative_incidence(hazards, linear)

    def list_parameters(self, horizons: Sequence[float | None]) -> Iterator[dict[str, Any]]:
        """Yield the publishable rows of the coefficients table, with the baseline survival at `horizons`."""
        for cause, equation in self.iterate_causes():
            for row in _list_coefficients(equation, get_design_columns(self.terms)):
                if row["role"] == "coefficient" or not self.is_baseline_withheld:
                    yield row | {"cause": cause}
        for horizon in filter(None, [] if self.is_baseline_withheld else horizons):
            for cause, equation in self.iterate_causes():
                hazard = equation.get_baseline_hazard(horizon).sum()
                survival = equation.published_survival.get(horizon, np.exp(-hazard))
                yield {"role": "baseline_survival", "horizon": horizon, "cause": cause, "estimate": survival}
        for term in self.terms:
            for number, knot in enumerate(term.knots if isinstance(term, SplineTerm) else (), start=1):
                yield {"role": "knot", "term": f"{term.predictor}, knot {number}", "estimate": knot}

    def list_hazard_tests(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of the proportional_hazards table."""
        for cause, equation in self.iterate_causes():
            yield from (test._asdict() | {"cause": cause} for test in equation.compute_hazard_tests())

    def iterate_causes(self) -> Iterator[tuple[str, Equation]]:
        """Yield each equation with its `cause` in the result tables."""
        return zip(("event", "competing") if self.equations[1:] else ("",), self.equations, strict=True)


def _list_coefficients(equation: Equation, columns: list[DesignColumn]) -> Iterator[dict[str, Any]]:
    """Replace the sparse `columns` with one empty row, and give the intercept at their modal values."""
    offset = 0.0
    for column, estimate, se in zip(columns, equation.coefficients, equation.standard_errors, strict=True):
        if column.modal_value is None:
            yield {
                "role": "coefficient",
                "term": column.name,
                "estimate": estimate,
                "se": se,
                "df": equation.df,
            }
        else:
            offset += estimate * column.modal_value
    if any(column.modal_value is not None for column in columns):
        yield {"role": "coefficient", "term": POOLED_LEVEL, "estimate": np.nan}
    if equation.intercept is not None:
        yield {"role": "intercept", "estimate": equation.intercept + offset}


def build_published_model(
    outcome_type: OutcomeType,
    coefficients: Mapping[str, float],
    intercept: float | None,
    baseline_survival: Mapping[float, float],
) -> RegressionModel:
    """Return the model of `outcome_type` with `coefficients` by term, `intercept` and `baseline_survival`."""
    times = sorted(baseline_survival)
    hazard = np.diff(-np.log([baseline_survival[time] for time in times]), prepend=0)
    estimates = np.array([*coefficients.values()])
    equation = Equation(
        estimates, np.full(len(estimates), np.nan), intercept, np.array(times), hazard, baseline_survival
    )
    terms = tuple(LinearTerm(text, (DesignColumn(text),)) for text in coefficients)
    return RegressionModel(outcome_type, terms, (equation,))
