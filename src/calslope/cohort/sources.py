"""The sources of predictions that need no fit, by their key in the study file."""

from collections.abc import Callable

from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.model_files import predict_from_file
from calslope.cohort.prediction_columns import read_predicted_values, read_risks
from calslope.cohort.published import predict_from_coefficients, predict_from_linear_predictor

FIXED_SOURCES: dict[str, Callable[[ModelContext], Predictions]] = {
    "risk": read_risks,
    "survival": read_risks,
    "prediction": read_predicted_values,
    "linear_predictor": predict_from_linear_predictor,
    "coefficients": predict_from_coefficients,
    "file": predict_from_file,
}
