"""Censoring curves, and the diagnostics of the censoring weights."""

from functools import partial

from calslope.common.text import join_sentences
from calslope.report import population, procedure
from calslope.report.context import ReportContext, Target
from calslope.report.document import Block, Section, Table
from calslope.report.figures.censoring import draw_censoring_curves, draw_weights
from calslope.report.layout import RowSpec, build_measure_rows, build_target_tables
from calslope.report.numbers import EMPTY_CELL, are_finite, format_decimal
from calslope.report.sections.balance import build_balance_tables
from calslope.report.sections.blocks import FigureSpec, list_last_targets
from calslope.stats.measures.spec import MeasureGroup
from calslope.study import PRIMARY


def build_section(context: ReportContext) -> Section:
    """Return the supplement on censoring in `context`."""
    curves = FigureSpec(
        key="censoring",
        title="Censoring by predicted risk",
        note=join_sentences(
            "Kaplan–Meier estimates of the probability of remaining uncensored, by third of predicted risk, "
            "at fixed times. Curves that separate by more than chance mean that censoring depends on "
            "predicted risk, which marginal weights would miss.",
            population.describe_gaps(context),
        ),
        alternative="The proportion uncensored over time, in each third of predicted risk.",
        tables=["censoring"],
        draw=draw_censoring_curves,
    ).build_figures(context, list_last_targets(context, "censoring"))
    histograms = FigureSpec(
        key="weights",
        title="Distribution of the censoring weights",
        note=join_sentences(
            f"Among the {context.subjects_noun} with a known outcome.", population.describe_counts(context)
        ),
        alternative="Histogram of the censoring weights. The table before it gives the largest.",
        tables=["weights"],
        draw=draw_weights,
    ).build_figures(context, list_last_targets(context, "weights"))
    blocks: list[Block] = [*curves, *_build_diagnostic_tables(context), *histograms]
    blocks += build_balance_tables(context)
    return Section("censoring", "Censoring and weights", blocks, is_supplement=True)


def _format_cap(context: ReportContext, variant: str, target: Target) -> str:
    row = context.get_analysis(target, variant)
    count = context.format_analysis_count(row, "capped")
    return f"{context.numbers.format_number(row.cap)} ({count})" if are_finite(row.cap) else EMPTY_CELL


def _build_diagnostic_tables(context: ReportContext) -> list[Table]:
    if not procedure.has_weights(context, context.primary):
        return []
    rows = build_measure_rows(
        context, (n for n, spec in context.measures.items() if spec.group is MeasureGroup.WEIGHTS)
    )
    if "risk_strata" in context.primary.censoring.spec.settings:
        rows.append(
            RowSpec("Strata used", lambda target: format_decimal(context.get_analysis(target).strata))
        )
        rows.append(
            RowSpec("Strata merged", lambda target: format_decimal(context.get_analysis(target).merged))
        )
    rows += [
        RowSpec(
            f"Cap (number capped): {procedure.format_variant_label(context, name)}",
            partial(_format_cap, context, name),
        )
        for name, analysis in context.variants.items()
        if analysis.is_weighted
        and (cap := analysis.truncate_weights)
        and (name == PRIMARY or cap != context.primary.truncate_weights)
    ]
    note = join_sentences(
        "The mean weight counts those censored as 0, and should be near 1. The effective sample size is the "
        "squared sum of the weights over the sum of their squares.",
        context.study.sampling_weight and "For that size, each weight is multiplied by the sampling weight.",
    )
    return build_target_tables(context, "weights", "Diagnostics of the censoring weights", rows, note)
