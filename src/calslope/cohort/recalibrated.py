"""Recalibrate another model on each imputed set's development rows, and predict for its validation rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from calslope.cohort.censoring import read_censoring_columns
from calslope.cohort.diagnostics import DiagnosticCollector, describe_fraction
from calslope.cohort.fitted import fit_rows, read_formula, report_incomplete_rows
from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.sources import FIXED_SOURCES
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.fitting import RegressionSpec
from calslope.models.interface import Predictors
from calslope.models.recalibration import (
    CENSORING_COVARIATE,
    CENSORING_GROUP,
    RecalibratedModel,
    RecalibrationSpec,
    format_base_column,
)
from calslope.stats.sample import AnalysisOptions
from calslope.study import Analysis, Clip, Design, format_horizon


def predict_from_recalibration(context: ModelContext) -> Predictions:
    """Fit the recalibration of the model in `context`, and predict for the validation set."""
    cohort_rows, recalibration = context.cohort_rows, read_recalibration(context)
    if recalibration is None:
        return {}
    spec, predictors = cohort_rows.model_specs[context.name] = recalibration
    is_complete = predictors.notna().all(axis=1).to_numpy()
    is_fitted = cohort_rows.partition.development & cohort_rows.is_included & is_complete
    report_incomplete_rows(context, is_fitted)
    spec = spec.resolve_basis(predictors[is_fitted], cohort_rows.imputations.set_count)
    columns = {horizon: np.full(len(predictors), np.nan) for horizon in context.horizons}
    for imputation_key, rows in cohort_rows.imputations.iterate_sets():
        indices = np.arange(len(predictors))[rows]
        train, test = indices[is_fitted[rows]], indices[cohort_rows.is_validation[rows]]
        model, new_predictors = fit_rows(context, spec.fit_model, predictors, train), predictors.iloc[test]
        for horizon in context.horizons:
            _check_fitted_rows(context, model, predictors.iloc[train], horizon)
            _add_line_rows(context, model, horizon, imputation_key)
            columns[horizon][test] = values = model.predict_outcome(new_predictors, horizon)
            if horizon and np.any(values > model.apply_line(new_predictors, horizon)):
                context.diagnostics.add_note(
                    f"For some people, the line of model {context.name} at horizon {format_horizon(horizon)} "
                    "gives a lower risk than at an earlier horizon. They keep the earlier risk."
                )
    return {horizon: cohort_rows.select_validation_rows(column) for horizon, column in columns.items()}


def read_recalibration(context: ModelContext) -> tuple[RecalibrationSpec, Predictors] | None:
    """Return the unfitted model of `context`, and its predictors for every row; None after an input error."""
    if context.diagnostics.messages:  # the base has reported them
        return None
    # The base is read again, for the development set too. Its notes and coefficients are listed already.
    name, scratch = context.design.list_base_models(context.name)[-1], DiagnosticCollector()
    base_context = replace(context, name=name, diagnostics=scratch)
    formula = read_formula(base_context) if base_context.model.fit else None
    predictors = formula[1] if formula else pd.DataFrame(_predict_included_rows(base_context), copy=False)
    context.diagnostics.messages += scratch.messages
    if scratch.messages:
        return None
    spec = build_recalibration_spec(context.design, context.name, formula[0] if formula else None)
    return spec, predictors.assign(**_read_censoring_predictors(context))


def build_recalibration_spec(design: Design, name: str, root: RegressionSpec | None) -> RecalibrationSpec:
    """Return the spec of the model `name` of `design`. `root` is that of its original base, if fitted."""
    model = design.models[name]
    base_name, analysis = str(model.recalibrate), model.analysis or Analysis()
    is_chained, censoring = design.models[base_name].recalibrate, analysis.censoring
    return RecalibrationSpec(
        base=build_recalibration_spec(design, base_name, root) if is_chained else root,
        horizons=tuple(horizon for target, horizon in design.targets if target == name),
        fits_slope=model.parameters != "intercept",
        options=AnalysisOptions(
            censoring_model=censoring.model,
            risk_strata=None if censoring.risk_strata == "auto" else censoring.risk_strata,
            at_horizon=analysis.at_horizon,
            truncate_weights=analysis.truncate_weights,
            lost_odds_ratio=analysis.lost_odds_ratio,
        ),
        day_length=design.day_length,
        clip=analysis.boundary.clip if isinstance(analysis.boundary, Clip) else 0,
    )


def _predict_included_rows(context: ModelContext) -> ArrayDict:
    is_included = context.cohort_rows.is_included
    partition = replace(context.cohort_rows.partition, validation=is_included)
    context = replace(context, cohort_rows=replace(context.cohort_rows, partition=partition))
    predict = FIXED_SOURCES[context.model.kind]
    return {format_base_column(h): _scatter_rows(v, is_included, np.nan) for h, v in predict(context).items()}


def _scatter_rows(values: FloatArray, mask: BoolArray, fill_value: float) -> FloatArray:
    column = np.full(len(mask), fill_value, np.float64)
    column[mask] = values
    return column


def _read_censoring_predictors(context: ModelContext) -> ArrayDict:
    """These have no missing value, since a subject who lacks one still has a prediction."""
    censoring, is_included = (context.model.analysis or Analysis()).censoring, context.cohort_rows.is_included
    if not censoring.columns:
        return {}
    outcomes = pd.DataFrame(
        {name: values[is_included] for name, values in context.cohort_rows.outcome.items()}
    )
    table = read_censoring_columns(context.extract, censoring, np.flatnonzero(is_included), outcomes)
    group = np.where(table.notna().all(axis=1), table.pop("group") if censoring.strata else 0, -1)
    return {CENSORING_GROUP: _scatter_rows(group, is_included, -1)} | {
        f"{CENSORING_COVARIATE}{index}": _scatter_rows(table[name].fillna(0).to_numpy(), is_included, 0)
        for index, name in enumerate(table.columns)
    }


def _check_fitted_rows(
    context: ModelContext, model: RecalibratedModel, predictors: Predictors, horizon: float | None
) -> None:
    """Report the subjects in `predictors` whom the line at `horizon` omits."""
    if CENSORING_GROUP in predictors and (fraction := float(np.mean(predictors[CENSORING_GROUP] < 0))):
        context.diagnostics.add_warning(
            f"Model {context.name} was fitted without the people in the development set who lack a value "
            f"that the censoring model needs ({describe_fraction(fraction)} of it)."
        )
    if not model.is_risk or model.clip:
        return
    if count := np.isin(model.base.predict_outcome(predictors, horizon), (0, 1)).sum():
        if (context.model.analysis or Analysis()).boundary == "stop":
            raise InputError(
                f"in the development set, {count:,} of the risks of model {context.model.recalibrate} are "
                "exactly 0 or 1, which has no logit. Set `boundary: exclude` or `boundary: {clip: 0.0001}`."
            )
        context.diagnostics.add_note(f"Model {context.name} was fitted without base risks of exactly 0 or 1.")


def _add_line_rows(
    context: ModelContext, model: RecalibratedModel, horizon: float | None, imputation_key: dict[str, int]
) -> None:
    fit, suffix = model.fits[horizon], f" at horizon {format_horizon(horizon)}" if horizon else ""
    if horizon not in model.lines:
        context.diagnostics.add_warning(
            f"Model {context.name} makes no prediction{suffix}, because its line is not estimable in the "
            "development set. Choose another horizon."
        )
    elif model.lines[horizon][1] <= 0:
        context.diagnostics.add_warning(
            f"The slope of model {context.name}{suffix} is negative, so it reverses the ranking of model "
            f"{context.model.recalibrate}. Check that model, or use `parameters: intercept`."
        )
    keys = {"model": context.name, "horizon": horizon, "role": "recalibration", "support": fit.support}
    for term, estimate in {"intercept": fit.intercept, "slope": fit.slope, "offset": fit.offset}.items():
        values = {"estimate": estimate.estimate, "se": estimate.se, "corrected_se": estimate.corrected_se}
        context.diagnostics.add_rows(
            "coefficients", [keys | imputation_key | values | {"term": term, "df": estimate.df}]
        )
