"""Decisions at risk thresholds: net benefit, classification measures and the ROC curve."""

from itertools import groupby

from calslope.common.text import join_items, join_sentences
from calslope.report import population
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block, Figure, Section, Table
from calslope.report.figures.decisions import draw_decision_curves, draw_roc_curves
from calslope.report.layout import build_measure_rows, build_target_tables
from calslope.report.measures import format_in_sentence, format_point
from calslope.report.numbers import TOLERANCE, are_finite, format_percent
from calslope.report.procedure import describe_estimates, has_weights
from calslope.report.sections.blocks import FigureSpec, build_paragraphs
from calslope.stats.measures.spec import MeasureGroup

_DETAIL_NOUNS = {
    "treated": "fraction treated",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the results of `context` at its first threshold, and the decision curve at the main horizon."""
    figures = _build_decision_figures(context, "decisions", [context.main_horizon])
    text = ""
    for threshold in context.primary.thresholds[:1]:
        sentences = [_describe_threshold(context, target, threshold) for target in context.main_targets]
        treat_all = context.get_result(context.main_targets[0], f"treat_all_{threshold!r}")
        text = any(sentences) * join_sentences(
            "We applied a risk threshold of "
            f"{format_percent(threshold)}{context.format_at(context.main_horizon)}.",
            are_finite(treat_all.estimate)
            and "Treating all had a net benefit of "
            f"{format_point(context, treat_all.estimate, treat_all.measure)}.",
            *sentences,
        )
    text = join_sentences(text, figures and _describe_useful_ranges(context))
    return [*build_paragraphs(text, "figure:decisions", "table:thresholds"), *figures]


def build_section(context: ReportContext) -> Section:
    """Return the supplement on discrimination and thresholds in `context`."""
    roc_figures = FigureSpec(
        key="roc",
        title="Receiver operating characteristic curves",
        note=join_sentences(
            "Sensitivity and specificity at fixed risk thresholds, joined by straight lines. The AUC is "
            "computed from every prediction, not from these points.",
            population.describe_gaps(context),
        ),
        alternative="Sensitivity against one minus specificity, for each model.",
        tables=["decisions"],
        draw=draw_roc_curves,
        max_panels=6,
    ).build_figures(context, context.list_horizons("decisions", "sensitivity"))
    other_horizons = [horizon for horizon in context.horizons if horizon != context.main_horizon]
    blocks: list[Block] = [
        *roc_figures,
        *_build_threshold_tables(context),
        *_build_decision_figures(context, "decisions-by-horizon", other_horizons),
    ]
    return Section("classification", "Discrimination and thresholds", blocks, is_supplement=True)


def describe_common_weights(context: ReportContext) -> str:
    """Return a sentence on what the net benefits of the models in `context` share; "" for one model."""
    # Results from before the ROC columns existed have each model's own weights.
    if len(context.models) < 2 or not context.list_horizons("decisions", "sensitivity"):
        return ""
    weights = " and one set of censoring weights" * has_weights(context, context.primary)
    return (
        f"Net benefit uses the {context.subjects_noun} with a prediction from every model{weights}, so the "
        "same decisions give the same net benefit."
    )


def _find_useful_range(rows: list[Row]) -> list[float]:
    """Return the widest run of thresholds in `rows` where net benefit exceeds both default strategies."""
    runs = groupby(
        rows, lambda row: row.net_benefit > TOLERANCE and row.net_benefit > row.treat_all + TOLERANCE
    )
    thresholds = ([row.threshold for row in run] for is_useful, run in runs if is_useful)
    return max(thresholds, key=lambda run: run[-1] - run[0], default=[])


def _describe_useful_ranges(context: ReportContext) -> str:
    clauses = []
    for target in context.main_targets:
        rows = context.get_rows("decisions", target)
        if any(are_finite(row.net_benefit, row.treat_all) for row in rows):
            run = _find_useful_range(rows)
            bounds = " to ".join(dict.fromkeys(map(format_percent, run[:1] + run[-1:])))
            clauses.append(f"{bounds or 'empty'} for {context.format_model(target.model)}")
    return (
        "On the decision curve, the widest range of thresholds over which estimated net benefit exceeded "
        f"both treating all and treating none was {join_items(clauses)}."
    ) * bool(clauses)


def _describe_threshold(context: ReportContext, target: Target, threshold: float) -> str:
    rows = {
        name: row
        for name in ("net_benefit", *_DETAIL_NOUNS)
        if are_finite((row := context.get_result(target, f"{name}_{threshold!r}")).estimate)
    }
    if "net_benefit" not in rows:
        return ""
    points = {name: format_point(context, row.estimate, row.measure) for name, row in rows.items()}
    net_benefit = format_in_sentence(context, rows["net_benefit"], rows["net_benefit"].measure)
    details = [f"{noun} {points[name]}" for name, noun in _DETAIL_NOUNS.items() if name in points]
    subject = context.format_model(target.model)
    return f"Net benefit was {net_benefit} for {subject}{f', with {join_items(details)}' * bool(details)}."


def _build_decision_figures(context: ReportContext, key: str, horizons: list[float | None]) -> list[Figure]:
    horizons = [
        horizon for horizon in context.list_horizons("decisions", "net_benefit") if horizon in horizons
    ]
    if not horizons:
        return []
    note = join_sentences(
        "Net benefit is the proportion of true positives minus that of false positives times the odds of the "
        "threshold, when everyone at or above the threshold is treated. A model is useful where its curve "
        "lies above both treating all and treating none. The axis is cut just below 0.",
        len(context.models) > 1
        and not describe_common_weights(context)
        and "Each model has its own weights, and treating all is estimated as for the first.",
        population.describe_gaps(context),
    )
    return FigureSpec(
        key=key,
        title=f"Decision curves for {context.outcome_label}{context.format_at(*horizons)}",
        note=note,
        alternative="Net benefit against the risk threshold, for each model, treating all and treating none.",
        tables=["decisions"],
        draw=draw_decision_curves,
    ).build_figures(context, horizons)


def _build_threshold_tables(context: ReportContext) -> list[Table]:
    specs = [spec for spec in context.measures.values() if spec.group is MeasureGroup.CLASSIFICATION]
    rows = build_measure_rows(context, [spec.name for spec in sorted(specs, key=lambda s: s.threshold or 0)])
    note = join_sentences(
        describe_estimates(context),
        "A predicted risk at or above the threshold is positive.",
        describe_common_weights(context),
    )
    return build_target_tables(context, "thresholds", "Classification by risk threshold", rows, note)
