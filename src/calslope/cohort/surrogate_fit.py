"""Protect 1 to 4 development subjects whom a listed model omits from subtraction against the totals.

A logistic model on categories gives the events in each category, and a linear model gives the mean outcome.
The development set's published totals would then give the outcomes of those in no listed category.
"""

import numpy as np
import pandas as pd

from calslope.cohort.model_context import ModelContext
from calslope.common.arrays import BoolArray
from calslope.common.group_sizes import is_disclosive
from calslope.models.categories import has_few_values
from calslope.models.design import build_design, get_design_columns
from calslope.models.fitting import RegressionSpec
from calslope.models.interface import Predictors


def build_surrogate_predictors(
    context: ModelContext, spec: RegressionSpec, predictors: Predictors, is_fitted: BoolArray
) -> Predictors | None:
    """Return `predictors` with modal values for the exposed subjects, or None if there are none.

    They are the development subjects of `context` outside `is_fitted`, or in an unlisted column of `spec`.
    """
    cohort_rows, columns = context.cohort_rows, get_design_columns(spec.terms)
    is_development = cohort_rows.partition.development & cohort_rows.is_included
    is_hidden = is_development & ~is_fitted
    has_sparse_columns = any(column.modal_value is not None for column in columns)
    if not (has_sparse_columns or is_hidden.any()) or not _is_subtractable(context, predictors):
        return None
    for column, values in zip(columns, build_design(spec.terms, predictors[is_fitted]), strict=True):
        if column.modal_value is not None:
            is_hidden[is_fitted] |= values != column.modal_value
    if not is_disclosive(is_hidden.sum() / cohort_rows.imputations.set_count):
        return None
    surrogate, listed = predictors.copy(), predictors[is_development & ~is_hidden]
    for name in predictors if len(listed) else ():
        surrogate.loc[is_hidden, name] = listed[name].mode().iloc[0]
    return surrogate


def _is_subtractable(context: ModelContext, predictors: Predictors) -> bool:
    design = context.design
    if design.sampling_weight:  # the totals are unweighted
        return False
    if design.outcome.type == "continuous":
        return design.outcome.value in design.characteristics
    return design.outcome.type == "binary" and all(
        isinstance(values.dtype, pd.CategoricalDtype) or has_few_values(np.asarray(values, float), 5)
        for _, values in predictors.items()
    )
