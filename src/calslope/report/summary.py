"""The structured abstract as plain text, for the report's first screen and for the terminal."""

from collections import defaultdict
from dataclasses import dataclass

from calslope.common.text import add_period, capitalize_text, join_items, join_sentences, replace_backticks
from calslope.report import population, procedure
from calslope.report.context import ReportContext, Row, Target, sanitize_text
from calslope.report.interpretation import (
    CALIBRATION_MEASURES,
    Position,
    find_defect,
    interpret_result,
    locate_interval,
    locate_result,
)
from calslope.report.measures import (
    KEY_MEASURES,
    format_in_sentence,
    format_point,
    format_value,
    get_noun,
    select_measures,
)
from calslope.report.numbers import are_finite
from calslope.results import Results
from calslope.study import PRIMARY


@dataclass(frozen=True)
class Summary:
    """A study's `title`, `setting`, abstract, `exclusions` and `warnings`, and its key estimates."""

    title: str
    setting: str
    design: list[tuple[str, str]]  # the headings and texts of the objective, participants and methods
    findings: list[tuple[str, list[str]]]  # the headings and sentences of the results and conclusions
    exclusions: list[str]
    warnings: list[str]
    header: list[str]
    estimates: list[tuple[str, list[list[str]]]]  # each model's label, and a row for each horizon


def build_results_summary(results: Results) -> Summary:
    """Return the summary of `results`."""
    return build_summary(ReportContext(results))


def build_summary(context: ReportContext) -> Summary:
    """Return the summary of the results in `context`."""
    measures = [measure for measure in KEY_MEASURES if context.has_measure(measure)]
    has_horizon = context.outcome_type == "survival"
    estimates: dict[str, list[list[str]]] = defaultdict(list)
    for target in context.targets:
        cells = [str(format_value(context, context.get_result(target, name), name)) for name in measures]
        estimates[target.model].append([context.format_horizon(target.horizon)] * has_horizon + cells)
    return Summary(
        title=sanitize_text(context.study.title).strip() or "Calibration report",
        setting=sanitize_text(context.study.setting or "").strip()
        or "The study file does not state the setting.",
        design=[(heading, text) for heading, text in _describe_design(context).items() if text],
        findings=_describe_findings(context),
        exclusions=population.list_exclusions(context),
        warnings=list_warnings(context),
        header=["Horizon"] * has_horizon + [context.measures[name].label for name in measures],
        estimates=[(context.get_model_label(model), rows) for model, rows in estimates.items()],
    )


def list_warnings(context: ReportContext) -> list[str]:
    """Return each warning of `context` with its hint, in descending severity."""
    hints = {row.text: row.advice for row in context.get_rows("warnings")}
    hints |= {row.text: "" for row in context.get_rows("notes", kind="warning") if row.text not in hints}
    return [
        replace_backticks(join_sentences(add_period(text), add_period(hint))) for text, hint in hints.items()
    ]


def describe_prediction_task(context: ReportContext) -> str:
    """Return the models of `context` and what they predict, as a noun phrase."""
    return (
        f"{join_items(map(context.format_model, context.models))} for predicting {context.outcome_label}"
        + context.format_at(*context.horizons)
        + ", allowing for competing events" * bool(context.study.outcome.competing)
    )


def _describe_design(context: ReportContext) -> dict[str, str]:
    clipped = "; ".join(map("".join, population.list_nonzero_counts(context, "clipped")))
    return {
        "Objective": f"To validate {describe_prediction_task(context)}.",
        "Participants": join_sentences(
            population.describe_participants(context),
            population.describe_design(context),
            population.describe_counts(context),
        ),
        "Methods": join_sentences(
            context.outcome_type == "survival"
            and f"Estimates used {procedure.describe_adjustment(context)}. "
            f"{procedure.describe_assumption(context)}",
            context.primary.estimator_spec.regression and procedure.describe_scale(context),
            f"{context.confidence_level} confidence intervals (CI) came from "
            f"{procedure.describe_intervals(context)}.",
            context.primary.uncertainty.method == "bootstrap"
            and procedure.describe_failed_replicates(context),
            procedure.describe_weighting(context),
            clipped
            and f"{capitalize_text(procedure.describe_boundary_rule(context.primary))}, for {clipped}.",
        ),
    }


def _describe_findings(context: ReportContext) -> list[tuple[str, list[str]]]:
    paragraphs = []
    for target in context.main_targets:
        heading = f"Results for {context.format_model(target.model)}{context.format_at(target.horizon)}"
        sentences = [_describe_result(context, target, m) for m in select_measures(context, *KEY_MEASURES)]
        paragraphs.append((heading, [*filter(None, [*sentences, _describe_ranges(context, target)])]))
    paragraphs.append(("Conclusions", _describe_conclusions(context) + _describe_comparisons(context)))
    return [(heading, sentences) for heading, sentences in paragraphs if sentences]


def _find_variant(context: ReportContext, measure: str) -> str:
    """Return the primary analysis, or if it lacks `measure`, the first unbiased variant that has it."""
    variants = (
        name
        for name, analysis in context.variants.items()
        if context.has_measure(measure, name) and (name == PRIMARY or not analysis.estimator_spec.caveat)
    )
    return next(variants, PRIMARY)


def _describe_result(context: ReportContext, target: Target, measure: str) -> str:
    variant = _find_variant(context, measure)
    row = context.get_result(target, measure, variant)
    if not row.measure:
        return ""
    subject = capitalize_text(get_noun(context, measure))
    observed, expected = (
        context.get_result(target, name, variant).estimate for name in ("observed", "expected")
    )
    if measure == "oe_ratio" and are_finite(observed, expected):
        subject = (
            f"Observed risk {format_point(context, observed, 'observed')} against "
            f"{format_point(context, expected, 'expected')} expected, ratio"
        )
    value = format_in_sentence(context, row, measure, has_level=measure == "slope")
    source = "" if variant == PRIMARY else f" [{procedure.format_variant_label(context, variant)}]"
    interpretation = f": {interpret_result(context, row)}" if are_finite(row.estimate) else ""
    return f"{subject} {value}{source}{interpretation}."


def _describe_ranges(context: ReportContext, target: Target) -> str:
    """Return the range of the slope and the level over the variants that are not known to be biased."""
    comparable = procedure.list_comparable_variants(context)
    variants = [name for name in comparable if not context.variants[name].estimator_spec.caveat]
    ranges = []
    for measure in select_measures(context, *CALIBRATION_MEASURES):
        estimates = (context.get_result(target, measure, name).estimate for name in variants)
        if values := sorted(filter(are_finite, estimates)):
            bounds = dict.fromkeys(format_point(context, value, measure) for value in (values[0], values[-1]))
            ranges.append(f"{get_noun(context, measure).rpartition(' ')[2]} {' to '.join(bounds)}")
    scope = " that adjust for censoring" * (variants != comparable)
    return f"Estimates in sensitivity analyses{scope}: {', '.join(ranges)}." if ranges else ""


def _list_calibration_results(context: ReportContext, model: str) -> list[Row]:
    return [
        context.get_result(Target(model, horizon), measure, _find_variant(context, measure))
        for measure in select_measures(context, *CALIBRATION_MEASURES, "curvature_p")
        for horizon in context.horizons
    ]


def _describe_conclusions(context: ReportContext) -> list[str]:
    """Return every miscalibration that an interval shows, at any horizon."""
    sentences, unremarkable_models = [], []
    for model in context.models:
        rows = _list_calibration_results(context, model)
        horizons: dict[str, list[float | None]] = defaultdict(list)
        for row in rows:
            horizons[find_defect(context, row)].append(row.horizon)
        if defects := [defect + context.format_at(*subset) for defect, subset in horizons.items() if defect]:
            sentences.append(
                f"The predictions of {context.format_model(model)} were {', and '.join(defects)}."
            )
        elif any(locate_result(context, row) is Position.INCLUDES for row in rows):
            unremarkable_models.append(context.format_model(model))
    if unremarkable_models:
        sentences.append(
            f"For {join_items(unremarkable_models)}, no interval showed predictions to be too extreme, too "
            "moderate, too high or too low, which does not establish good calibration."
        )
    return sentences


def _describe_comparisons(context: ReportContext) -> list[str]:
    """Return each paired difference in AUC from the first model, since calibration alone ranks no models."""
    reference, clauses = context.models[0], []
    degrees = {
        Position.ABOVE: "discriminated better",
        Position.BELOW: "discriminated worse",
        Position.INCLUDES: "did not clearly discriminate better or worse",
    }
    for target in context.main_targets[1:]:
        row = context.get_row("differences", target, reference=reference, measure="auc")
        if degree := degrees.get(locate_interval(context, row, 0)):
            difference = format_in_sentence(context, row, "auc", is_difference=True)
            estimate, _, bounds = difference.partition(" (")
            subject = context.format_model(target.model)
            clauses.append(f"{subject} {degree} (difference in AUC {estimate}, {bounds}")
    scope = context.format_model(reference) + context.format_at(context.main_horizon)
    return [f"Compared with {scope}, {join_items(clauses)}."] if clauses else []
