"""Sentences on the internal validation, for the abstract, the methods and the notes."""

from calslope.common.text import join_items, join_sentences
from calslope.report.context import ReportContext, sanitize_text
from calslope.report.numbers import are_finite
from calslope.report.references import Bibliography


def list_fitted_models(context: ReportContext) -> list[str]:
    """Return the models of `context` that are validated internally."""
    return [*map(sanitize_text, context.study.fitted_models)] if context.study.resampling else []


def describe_method(context: ReportContext) -> str:
    """Return the resampling method of `context` as a noun phrase; "" if there is none."""
    settings, cluster = context.study.resampling, context.study.cluster
    if not settings:
        return ""
    if settings.column:
        return f"leaving out each level of {context.get_column_label(settings.column)} in turn"
    units = f"whole clusters ({context.get_column_label(cluster)})" if cluster else "people"
    if not settings.is_bootstrap:
        repeats = f", repeated {settings.repeats} times" * (settings.repeats > 1)
        return f"{settings.folds}-fold cross-validation of {units}, stratified by outcome{repeats}"
    counts = [f"{row.replicates:,.0f} " for row in context.get_rows("optimism")]
    scope = " in each imputed set" * bool(context.imputation_count)
    return f"{''.join(counts[:1])}bootstrap resamples of {units}{scope}"


def describe_correction(context: ReportContext) -> str:
    """Return a sentence that says which primary results of `context` are corrected; "" if none is."""
    if not context.study.corrected_models:
        return ""
    models = join_items(map(context.format_model, list_fitted_models(context)))
    return (
        f"This is an internal validation of {models}, fitted to these same participants: estimates and "
        "intervals are "
        f"corrected for optimism by {describe_method(context)}, and do not show performance in other "
        "populations."
    )


def format_correction_note(context: ReportContext) -> str:
    """Return the note for a table or figure of the primary results of `context`; "" if none is corrected."""
    if not context.study.corrected_models:
        return ""
    models = join_items(map(context.format_model, list_fitted_models(context)))
    return f"The performance of {models} is corrected for optimism."


def describe_failures(context: ReportContext) -> str:
    """Return a sentence on the replicates of `context` that gave no slope."""
    rows = [r for r in context.get_rows("optimism", measure="slope") if are_finite(r.failed_replicates)]
    if not rows:
        return ""
    worst = max(rows, key=lambda row: row.failed_replicates)
    if not worst.failed_replicates:
        return "Every replicate gave a calibration slope."
    return (
        f"Up to {worst.failed_replicates:,.0f} of {worst.replicates:,.0f} replicates gave no calibration "
        "slope and were omitted."
    )


def describe_procedure(context: ReportContext, bibliography: Bibliography) -> str:
    """Return the methods text of `context`, citing its sources in `bibliography`."""
    settings = context.study.resampling
    if not settings:
        return ""
    return join_sentences(
        f"We estimated optimism{' in the development set' * bool(context.study.split)} by "
        f"{describe_method(context)}{f' (seed {settings.seed})' * (not settings.column)}.",
        "Each fit repeated every modelling step of this analysis, including the choice of any knots and "
        "levels; choices made before it, such as that of the predictors, were not repeated.",
        "The optimism is the mean difference between a refitted model’s performance in its resample and in "
        f"the original data, and was subtracted from the apparent performance "
        f"{bibliography.cite_work('harrell')}."
        if settings.is_bootstrap
        else "The corrected performance is that of the pooled out-of-fold predictions"
        + ", averaged over repeats" * (not settings.column and settings.repeats > 1)
        + ", and the optimism is the apparent performance minus it.",
        settings.column and "Each level’s own results are those of the model fitted to the other levels.",
        context.outcome_type == "survival"
        and context.primary.is_weighted
        and "Each evaluation fitted its own censoring model.",
        f"Confidence intervals are the apparent ones shifted by the optimism "
        f"{bibliography.cite_work('noma')}"
        + ", widened to the standard deviation of the replicates if that was larger, and for Monte Carlo "
        "error" * (not settings.column) + ".",
        not settings.is_bootstrap
        and context.study.learners
        and "A learner’s measures instead have the influence-based intervals of its out-of-fold predictions.",
        describe_failures(context),
        context.study.corrected_models
        and "Tests of calibration, risk groups, the ROC curve and the tipping point cannot be corrected, so "
        "a fitted model has none.",
    )
