"""Fit a Python estimator to each imputed set's development rows, and predict for its validation rows."""

import numpy as np

from calslope.cohort.fitted import fit_rows, report_incomplete_rows
from calslope.cohort.model_context import ModelContext, Predictions
from calslope.common.errors import InputError


def predict_from_learner(context: ModelContext) -> Predictions:
    """Fit the estimator of the model in `context`, and predict for the validation set."""
    cohort_rows, binding = context.cohort_rows, context.model.get_binding()
    if binding is None:
        raise InputError("`learner` only records a Python estimator. Pass it to calslope.validate as `fit`.")
    if not cohort_rows.is_valid:
        return {}  # the errors are in context.diagnostics
    spec, predictors = cohort_rows.model_specs[context.name] = binding
    is_complete = predictors.notna().all(axis=1).to_numpy()
    is_fitted = cohort_rows.partition.development & cohort_rows.is_included & is_complete
    report_incomplete_rows(context, is_fitted)
    columns = {horizon: np.full(len(predictors), np.nan) for horizon in context.horizons}
    for _, rows in cohort_rows.imputations.iterate_sets():
        indices = np.arange(len(predictors))[rows]
        train, test = indices[is_fitted[rows]], indices[(cohort_rows.is_validation & is_complete)[rows]]
        model = fit_rows(context, spec.fit_model, predictors, train)
        for horizon in context.horizons if len(test) else ():
            columns[horizon][test] = model.predict_outcome(predictors.iloc[test], horizon)
    return {horizon: cohort_rows.select_validation_rows(column) for horizon, column in columns.items()}
