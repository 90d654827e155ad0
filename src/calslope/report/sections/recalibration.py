"""The lines of the recalibrated models, and which of their parameters the data support changing."""

from calslope.common.text import join_items, join_sentences
from calslope.report.context import ReportContext, Row
from calslope.report.document import Block, Paragraph, Section, Table
from calslope.report.numbers import are_finite

_FINDINGS = {
    "Intercept and slope": "the slope as well as the intercept",
    "Intercept alone": "the intercept alone",
    "Neither": "neither the intercept nor the slope",
}


def build_section(context: ReportContext) -> Section:
    """Return the section on the recalibrated models of `context`, which is empty if there are none."""
    blocks: list[Block] = []
    for name, model in context.model_settings.items():
        if model.recalibrate:
            blocks += [Paragraph(describe_recalibration(context, name)), *_build_table(context, name)]
    return Section("recalibration", "Recalibration", blocks, is_supplement=True)


def describe_recalibration(context: ReportContext, name: str) -> str:
    """Return a sentence on how the model `name` of `context` was recalibrated."""
    model, is_survival = context.study.models[name], context.outcome_type == "survival"
    parameters = "intercept" if model.parameters == "intercept" else "intercept and slope"
    method = (
        "least squares" if context.outcome_type == "continuous" else "logistic regression on its log-odds"
    )
    return join_sentences(
        f"For {context.format_model(name)}, we refitted the {parameters} of "
        f"{context.format_model(str(model.recalibrate))} on the "
        f"{'development set' if context.study.split else 'whole cohort'}, by {method}"
        f"{', at each horizon and under the censoring weights' * is_survival}.",
        len(context.horizons) > 1 and "A risk was not allowed to fall from one horizon to the next.",
    )


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return a paragraph on what the data support changing in each base model of `context`."""
    sentences = []
    for name, model in context.model_settings.items():
        horizons: dict[str, list[str]] = {}
        for horizon, terms in _list_lines(context, name):
            support = _describe_support(terms["offset"], terms["slope"])
            horizons.setdefault(support, []).append(context.format_horizon(horizon) if horizon else "")
        clauses = [
            _FINDINGS[support] + f" at {join_items(labels)}" * any(labels)
            for support, labels in horizons.items()
            if support in _FINDINGS
        ]
        if clauses:
            base = context.format_model(str(model.recalibrate))
            sentences.append(f"For {base}, the data support changing {'; and '.join(clauses)}.")
    return [Paragraph(" ".join(dict.fromkeys(sentences)))] if sentences else []


def _list_lines(context: ReportContext, name: str) -> list[tuple[float | None, dict[str, Row]]]:
    rows = context.get_rows("coefficients", model=name, role="recalibration")
    lines = [(h, {row.term: row for row in rows if not h or row.horizon == h}) for h in context.horizons]
    return [(horizon, terms) for horizon, terms in lines if terms]


def _excludes_value(row: Row, value: float) -> bool:
    return are_finite(row.lower, row.upper) and not row.lower <= value <= row.upper


def _describe_support(offset: Row, slope: Row) -> str:
    if _excludes_value(slope, 1):
        return "Intercept and slope"
    if _excludes_value(offset, 0):
        return "Intercept alone"
    return "Neither" if are_finite(offset.lower, slope.lower) else "Not assessed"


def _build_table(context: ReportContext, name: str) -> list[Table]:
    rows = []
    has_horizons, decimals = bool(context.study.horizons), None if context.outcome_type == "continuous" else 2
    for horizon, terms in _list_lines(context, name):
        cells = [
            context.numbers.format_estimate(row.estimate, row.lower, row.upper, digits, null_value)
            for row, digits, null_value in (
                (terms["offset"], decimals, 0),
                (terms["intercept"], decimals, 0),
                (terms["slope"], 2, 1),
            )
        ]
        label = [context.format_horizon(horizon)] if has_horizons else []
        rows.append([*label, *cells, _describe_support(terms["offset"], terms["slope"])])
    header = ["Intercept at a slope of 1", "Intercept", "Slope", "The data support changing"]
    is_offset = context.study.models[name].parameters == "intercept"
    note = (
        f"Estimate ({context.interval_label}). The model uses the "
        f"{'intercept at a slope of 1' if is_offset else 'intercept and slope'}. The data support changing "
        "the slope where its interval excludes 1, and otherwise the intercept alone where its interval at a "
        "slope of 1 excludes 0. A wide interval is no evidence of good calibration."
    )
    title = f"Recalibration lines of {context.format_model(name)}"
    return [Table("recalibration", title, ["Horizon"] * has_horizons + header, rows, note)] if rows else []
