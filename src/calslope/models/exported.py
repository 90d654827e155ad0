"""Build the model that a model file describes."""

import numpy as np

from calslope.models.design import DesignColumn, LinearTerm
from calslope.models.interface import PredictionModel
from calslope.models.recalibration import ColumnModel, RecalibratedModel
from calslope.models.regression import Equation, RegressionModel
from calslope.study.model_file import FileEquation, ModelFile


def format_factor_column(name: str, cause: int) -> str:
    """Return the predictor column that holds the coefficient of the factor `name` in equation `cause`."""
    return f"factor {cause}: {name}"


def build_exported_model(file: ModelFile) -> PredictionModel:
    """Return the model of `file`. Its predictors are its terms, factor columns or base columns."""
    model: PredictionModel = _build_regression(file) if file.equation else ColumnModel()
    for recalibration in file.recalibrations:
        lines = {line.horizon: (line.intercept, line.slope) for line in recalibration.lines}
        model = RecalibratedModel(model, lines, file.outcome != "continuous", recalibration.clip)
    return model


def _build_regression(file: ModelFile) -> RegressionModel:
    coefficients = [
        equation.coefficients | {format_factor_column(name, cause): 1.0 for name in equation.factors}
        for cause, equation in enumerate(file.equations)
    ]
    names = list(dict.fromkeys(name for values in coefficients for name in values))
    equations = (
        _build_equation(equation, [values.get(name, 0.0) for name in names])
        for equation, values in zip(file.equations, coefficients, strict=True)
    )
    terms = tuple(LinearTerm(name, (DesignColumn(name),)) for name in names)
    return RegressionModel(file.outcome, terms, tuple(equations))


def _build_equation(equation: FileEquation, coefficients: list[float]) -> Equation:
    steps = [(h, value) for h, values in sorted(equation.cumulative_hazard.items()) for value in values]
    times, hazard = np.array(steps, np.float64).reshape(-1, 2).T
    errors = np.full(len(coefficients), np.nan)
    return Equation(np.array(coefficients), errors, equation.intercept, times, np.diff(hazard, prepend=0))
