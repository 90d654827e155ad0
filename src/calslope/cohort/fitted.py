"""Fit a model to each imputed set's development rows, and predict for its validation rows."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from calslope.cohort.diagnostics import describe_fraction
from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.surrogate_fit import build_surrogate_predictors
from calslope.common.arrays import BoolArray, IntArray
from calslope.common.errors import InputError
from calslope.models.fitting import RegressionSpec
from calslope.models.formula import find_ambiguous_terms, read_predictor
from calslope.models.interface import Predictors
from calslope.models.regression import RegressionModel
from calslope.models.structure import list_hazard_rows, list_term_rows
from calslope.models.terms import split_sum
from calslope.stats.outcomes import build_outcome
from calslope.stats.survival.horizon import CALENDAR_TOLERANCE, TIME_TOLERANCE
from calslope.study import format_horizon


def predict_from_fit(context: ModelContext) -> Predictions:
    """Fit the formula of the model in `context`, and predict for the validation set."""
    cohort_rows, formula = context.cohort_rows, read_formula(context)
    if formula is None or not cohort_rows.is_valid:
        return {}  # the errors are in context.diagnostics
    spec, predictors = cohort_rows.model_specs[context.name] = formula
    is_complete = predictors.notna().all(axis=1).to_numpy()
    is_fitted = cohort_rows.partition.development & cohort_rows.is_included & is_complete
    report_incomplete_rows(context, is_fitted)
    resolved = spec.resolve_basis(predictors[is_fitted], cohort_rows.imputations.set_count)
    surrogate = build_surrogate_predictors(context, resolved, predictors, is_fitted)
    columns = {horizon: np.full(len(predictors), np.nan) for horizon in context.horizons}
    for imputation_key, rows in cohort_rows.imputations.iterate_sets():
        indices = np.arange(len(predictors))[rows]
        train, test = indices[is_fitted[rows]], indices[cohort_rows.is_validation[rows]]
        model = fit_rows(context, resolved.fit_model, predictors, train)
        horizons = [h for h in context.horizons if h is None or _check_horizon(context, model, h, train)]
        if surrogate is None:
            context.add_coefficient_rows(model, horizons, imputation_key)
        structure = [*list_term_rows(model.terms, surrogate is not None), *list_hazard_rows(model, horizons)]
        context.diagnostics.add_rows(
            "model_terms", (r | {"model": context.name} | imputation_key for r in structure)
        )
        if not imputation_key:  # the tests cannot be pooled over imputed sets
            keys = {"model": context.name, "tested": len(train)}
            context.diagnostics.add_rows(
                "proportional_hazards", (r | keys for r in model.list_hazard_tests())
            )
        for horizon in horizons:
            columns[horizon][test] = model.predict_outcome(predictors.iloc[test], horizon)
    if surrogate is not None:
        _list_surrogate_fit(context, spec, surrogate)
    return {horizon: cohort_rows.select_validation_rows(column) for horizon, column in columns.items()}


def fit_rows[Fitted](
    context: ModelContext, fit_model: Callable[..., Fitted], predictors: Predictors, rows: IntArray
) -> Fitted:
    """Call a ModelSpec's `fit_model` on `rows` of `predictors`, with the outcome and weights of `context`."""
    identity, outcome = context.cohort_rows.identity, build_outcome(context.cohort_rows.outcome)
    weights = identity["weight"][rows] if "weight" in identity else np.ones(len(rows))
    # Sampling weights also need the sandwich variance, with each subject as a cluster.
    clusters = np.arange(len(rows)) if "weight" in identity else None
    if "cluster" in identity:
        clusters = pd.factorize(identity["cluster"][rows], sort=True)[0]
    return fit_model(predictors.iloc[rows], outcome.select_rows(rows), weights, clusters)


def _list_surrogate_fit(context: ModelContext, spec: RegressionSpec, predictors: Predictors) -> None:
    """List the fit to the surrogate `predictors`, without the terms that they make constant."""
    imputations = context.cohort_rows.imputations
    mask = context.cohort_rows.partition.development & context.cohort_rows.is_included
    terms = tuple(term for term in spec.terms if predictors.loc[mask, term.predictor].nunique() > 1)
    action = "are withheld"
    with suppress(InputError):  # the surrogate may be collinear
        spec = RegressionSpec(terms).resolve_basis(predictors[mask], imputations.set_count)
        fits = [
            (key, fit_rows(context, spec.fit_model, predictors, np.arange(len(mask))[rows][mask[rows]]))
            for key, rows in (imputations.iterate_sets() if terms else ())
        ]
        for imputation_key, model in fits:
            context.add_coefficient_rows(model, context.horizons, imputation_key)
            action = "come from a fit that gives those people the most common value of each predictor"
    context.diagnostics.add_note(
        f"A few people in the development set have a rare or missing value in model {context.name}. So that "
        f"subtraction cannot reveal their outcomes, the listed coefficients {action}. The validation uses "
        "the exact fit."
    )


def read_formula(context: ModelContext) -> tuple[RegressionSpec, Predictors] | None:
    """Return the formula of `context` and its predictors, or None after recording the invalid terms."""
    texts, terms, model_terms = split_sum(str(context.model.fit)), [], []
    columns: dict[str, object] = {}
    for text in texts:
        with context.diagnostics.collect_errors(f"{context.key}.fit"):
            terms.append(context.parse_predictor_term(text))
            model_term, values = read_predictor(context.extract, terms[-1], context.cohort_rows.is_included)
            if type(columns.setdefault(model_term.predictor, values)) is not type(values):
                raise InputError(f"{model_term.predictor} is both a factor and a numeric term; keep one.")
            model_terms.append(model_term)
    for message in find_ambiguous_terms(terms):
        context.diagnostics.add_warning(f"In model {context.name}, {message}")
    if len(model_terms) < len(texts):
        return None
    return RegressionSpec(tuple(model_terms)), pd.DataFrame(columns, copy=False)


def report_incomplete_rows(context: ModelContext, is_fitted: BoolArray) -> None:
    """Report the development subjects of `context` outside `is_fitted`, or raise if that is all."""
    is_development = context.cohort_rows.partition.development_only
    if not is_fitted.any():
        raise InputError(
            "nobody in the development set has an outcome and every term. Check for empty columns."
        )
    if not (is_excluded := is_development & ~is_fitted).any():
        return
    required = "the outcome, a weight" if context.design.sampling_weight else "the outcome"
    fraction = describe_fraction(is_excluded.sum() / is_development.sum())
    context.diagnostics.add_warning(
        f"Model {context.name} was fitted without the people in the development set who lack {required} "
        f"or a term ({fraction} of it). If they may differ from the rest, impute."
    )
    row = {"step": "unfitted", "reason": f"of the fit of model {context.name}, for a missing value"}
    for imputation_key, rows in context.cohort_rows.imputations.iterate_sets():
        context.diagnostics.add_rows("flow", [row | {"people": is_excluded[rows].sum()} | imputation_key])


def _check_horizon(context: ModelContext, model: RegressionModel, horizon: float, rows: IntArray) -> bool:
    """Return whether `model`, fitted to `rows`, can predict at `horizon`. Warn if not."""
    max_time = context.cohort_rows.outcome["time"][rows].max()
    # An extract that was censored at this horizon may end a day before it.
    is_followed = max_time >= horizon * (1 - TIME_TOLERANCE) - max(
        CALENDAR_TOLERANCE * horizon, context.design.day_length or 0
    )
    if is_followed and model.equations[0].get_baseline_hazard(horizon).any():
        return True
    reason = "has the event by then" if is_followed else "was followed that long"
    context.diagnostics.add_warning(
        f"Model {context.name} makes no prediction at horizon {format_horizon(horizon)}, because nobody "
        f"in the development set {reason}. Choose another horizon, or another split."
    )
    return False
