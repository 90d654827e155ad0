"""Each model's source, coefficients and test of proportional hazards."""

import math

from calslope.common.text import join_items, join_sentences, pluralize_noun
from calslope.report.context import ReportContext, Row, sanitize_text
from calslope.report.document import Block, Items, Section, Table
from calslope.report.numbers import EMPTY_CELL, are_finite, format_decimal, format_p_statement, format_p_value
from calslope.report.sections.blocks import build_paragraphs
from calslope.study import Model

_LINKS = {
    "survival": "risk = 1 − baseline survival ^ exp(linear predictor)",
    "binary": "risk = 1 / (1 + exp(−linear predictor))",
    "continuous": "the prediction is the linear predictor",
}
_REGRESSIONS = {"survival": "a Cox model", "binary": "a logistic model", "continuous": "a linear model"}
_EFFECTS = {"survival": "Hazard ratio", "binary": "Odds ratio", "continuous": "Mean difference"}
_CAUSES = {"event": "The event", "competing": "Competing events", "": "Both causes"}
_MAX_LOG_RATIO = 700  # exp overflows just above it


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the models of `context`."""
    sources, tables = [], []
    for name, model in context.model_settings.items():
        key = f" ({name} in results.csv)" * bool(model.label)
        sources.append(
            f"{context.get_model_label(name)}{key}: {sanitize_text(_describe_source(context, model))}."
        )
        tables += [*_build_coefficient_table(context, name), *_build_hazards_table(context, name)]
    return Section("models", "The models", [Items(sources), *tables], is_supplement=True)


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the global tests of proportional hazards of the fitted models in `context`, in words."""
    clauses = [
        f"{format_p_statement(row.p)} for {context.format_model(row.model)}"
        + f" ({_CAUSES[row.cause].lower()})" * bool(context.study.outcome.competing)
        for row in context.get_rows("proportional_hazards", term="")
        if are_finite(row.p)
    ]
    text = f"The global test of proportional hazards gave {join_items(clauses)}." * bool(clauses)
    return build_paragraphs(text, "table:proportional-hazards", "table:coefficients")


def describe_regression(context: ReportContext) -> str:
    """Return the regression that `fit` uses for the outcome of `context`, as a noun phrase."""
    return _REGRESSIONS[context.outcome_type] + " for each cause" * bool(context.study.outcome.competing)


def describe_fitting_set(context: ReportContext) -> str:
    """Return the subjects to whom the models of `context` are fitted, as a noun phrase."""
    return "the development set only" if context.study.split else "the whole cohort"


def _describe_source(context: ReportContext, model: Model) -> str:
    link = _LINKS[context.outcome_type]
    if model.fit:
        return f"{describe_regression(context)} on {model.fit}, fitted on {describe_fitting_set(context)}"
    if model.file:
        return f"the exported model {model.file.name}, whose values are in data/about.json"
    if model.recalibrate:
        return f"a recalibration of {context.format_model(model.recalibrate)}"
    if model.learner:
        return f"{model.learner} on {join_items(model.predictors)}, fitted on {describe_fitting_set(context)}"
    if model.coefficients:
        return f"published coefficients, where {link}"
    columns = list(dict.fromkeys(str(model.get_column(horizon)) for horizon in context.horizons))
    location = f"the {pluralize_noun(len(columns), 'column')} {join_items(columns)}"
    location = f"the output of {model.origin}" if model.origin else location
    if model.linear_predictor:
        offset = f" plus {format_decimal(model.intercept)}" if model.intercept else ""
        return f"the linear predictor in {location}{offset}, where {link}"
    content = "1 minus the survival" if model.survival else "the risks" if model.risk else "the predictions"
    return f"{content} in {location}{', given in per cent' * model.percent}"


def _format_term(context: ReportContext, term: str) -> str:
    """Return any label of `term` with `term` itself, which a reader needs to apply the model."""
    label = context.get_column_label(term)
    return term if label == term else f"{label} [{term}]"


def _format_parameter(context: ReportContext, row: Row) -> str:
    names = {
        "intercept": "Intercept",
        "baseline_survival": f"Baseline survival at {context.format_horizon(row.horizon)}",
        "knot": f"Knot of {row.term}",
    }
    return names.get(row.role) or _format_term(context, row.term)


def _format_effect(context: ReportContext, row: Row) -> str:
    values = row.estimate, row.lower, row.upper
    if row.role != "coefficient" or not are_finite(*values):
        return EMPTY_CELL
    if context.outcome_type == "continuous":
        return context.numbers.format_estimate(*values, None, 0)
    estimate, lower, upper = (math.exp(x) if x < _MAX_LOG_RATIO else math.inf for x in values)
    return context.numbers.format_estimate(estimate, lower, upper, 2, 1)


def _build_coefficient_table(context: ReportContext, model: str) -> list[Table]:
    coefficients = [r for r in context.get_rows("coefficients", model=model) if r.role != "recalibration"]
    has_causes = len({row.cause for row in coefficients} - {""}) > 1
    has_errors = any(are_finite(row.se) for row in coefficients)
    has_effects = any(are_finite(row.lower) for row in coefficients)
    rows = [
        [
            *[_CAUSES[row.cause]] * has_causes,
            _format_parameter(context, row),
            # Six digits let a reader reproduce the predictions.
            f"{row.estimate:.6g}".replace("-", "−") if are_finite(row.estimate) else EMPTY_CELL,
            *[context.numbers.format_number(row.se, None)] * has_errors,
            *[_format_effect(context, row)] * has_effects,
        ]
        for row in coefficients
    ]
    effect = f"{_EFFECTS[context.outcome_type]} ({context.interval_label})"
    header = [
        *["Cause"] * has_causes,
        "Term",
        "Value",
        *["Standard error"] * has_errors,
        *[effect] * has_effects,
    ]
    link = (
        "the cause-specific hazards give the cumulative incidence"
        if has_causes
        else _LINKS[context.outcome_type]
    )
    is_robust = context.study.cluster or context.study.sampling_weight
    note = join_sentences(
        f"The linear predictor is the sum of each term times its value, plus any intercept; {link}.",
        has_effects and "Effects are per unit of the term, or against the reference level.",
        has_effects and is_robust and "Standard errors and intervals are robust.",
    )
    title = f"Coefficients of {context.format_model(model)}"
    return [Table("coefficients", title, header, rows, note, grouped=has_causes)] if rows else []


def _build_hazards_table(context: ReportContext, model: str) -> list[Table]:
    tests = context.get_rows("proportional_hazards", model=model)
    if not tests:
        return []
    has_causes = len({row.cause for row in tests}) > 1
    rows = [
        [
            *[_CAUSES[row.cause]] * has_causes,
            _format_term(context, row.term) if row.term else "Global test",
            context.numbers.format_number(row.statistic),
            format_decimal(row.df),
            format_p_value(row.p),
        ]
        for row in tests
    ]
    header = [*["Cause"] * has_causes, "Term", "χ²", "Degrees of freedom", "p"]
    note = (
        "Grambsch–Therneau score tests, in "
        f"{context.format_subject_count(tests[0].tested)} of the development set. A small p suggests that "
        "the hazard ratio changes over time."
    )
    title = f"Tests of proportional hazards in {context.format_model(model)}"
    return [Table("proportional-hazards", title, header, rows, note, grouped=has_causes)]
