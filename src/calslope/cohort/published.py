"""Apply a published model to the validation set."""

import numpy as np
import pandas as pd

from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.predictor_checks import (
    add_reference_level_notes,
    raise_if_printout_name,
    warn_if_constant_comparison,
    warn_if_factor_codes,
)
from calslope.cohort.sentinels import read_checked_numbers
from calslope.common.arrays import ArrayDict
from calslope.common.errors import InputError
from calslope.models.regression import build_published_model
from calslope.models.terms.values import evaluate_term


def predict_from_linear_predictor(context: ModelContext) -> Predictions:
    """Predict from the `linear_predictor` column of the model in `context`."""
    name, cohort_rows = str(context.model.linear_predictor), context.cohort_rows
    values = read_checked_numbers(context.extract, name, cohort_rows.is_validation)
    return _apply_model(context, {name: 1.0}, {name: cohort_rows.select_validation_rows(values)})


def predict_from_coefficients(context: ModelContext) -> Predictions:
    """Predict from Σ coefficient × term, for the `coefficients` of the model in `context`."""
    cohort_rows, coefficients = context.cohort_rows, context.model.coefficients or {}
    terms, columns = [], {}
    for text in coefficients:
        with context.diagnostics.collect_errors(f"{context.key}.coefficients"):
            term = context.parse_predictor_term(text)
            raise_if_printout_name(context, term)
            columns[text] = cohort_rows.select_validation_rows(
                evaluate_term(context.extract, term, cohort_rows.is_validation)
            )
            terms.append(term)
            warn_if_factor_codes(context, term)
            warn_if_constant_comparison(context, term, columns[text])
    add_reference_level_notes(context, terms)
    return _apply_model(context, coefficients, columns) if len(columns) == len(coefficients) else {}


def _apply_model(context: ModelContext, coefficients: dict[str, float], columns: ArrayDict) -> Predictions:
    outcome_type, predictors = context.design.outcome.type, pd.DataFrame(columns, copy=False)
    model = build_published_model(
        outcome_type, coefficients, context.model.intercept, context.model.baseline_survival or {}
    )
    for imputation_key, _ in context.cohort_rows.imputations.iterate_sets():
        context.add_coefficient_rows(model, context.horizons, imputation_key)
    predictions = {horizon: model.predict_outcome(predictors, horizon) for horizon in context.horizons}
    risk = predictions[context.horizons[0]]
    if outcome_type != "continuous" and np.count_nonzero(risk == 1) > np.count_nonzero(risk < 1):
        raise InputError(
            "this gives most people a risk of 1. Give the logarithms of hazard or odds ratios, not the "
            "ratios. If the baseline is that of the average person, centre each term, as in age - 55, or "
            "give minus the mean linear predictor as `intercept`."
        )
    return predictions
