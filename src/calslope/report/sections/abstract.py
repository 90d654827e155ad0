"""The first screen: the structured abstract, the calibration curve and the warnings."""

from functools import partial

from calslope.report.context import ReportContext
from calslope.report.document import SUMMARY_KEY, Block, Figure, Heading, Items, Paragraph, Section
from calslope.report.figures.calibration import draw_summary_calibration
from calslope.report.figures.continuous import draw_summary_differences
from calslope.report.sections.blocks import collect_panel_data
from calslope.report.summary import build_summary

_MAX_MODELS_ABOVE_WARNINGS = 2


def build_section(context: ReportContext) -> Section:
    """Return the abstract of `context`."""
    summary = build_summary(context)
    design = [Paragraph(text, lead) for lead, text in summary.design]
    findings = [Paragraph(" ".join(sentences), lead) for lead, sentences in summary.findings]
    warnings: list[Block] = [Paragraph("None.", "Warnings")]
    if summary.warnings:
        warnings = [Heading("Warnings"), Items(summary.warnings)]
    # The results of many models would push the warnings off the first screen.
    if summary.warnings and len(context.models) > _MAX_MODELS_ABOVE_WARNINGS:
        blocks = [*design, *warnings, Heading("Performance"), *findings]
    else:
        blocks = [*design, *findings, *warnings]
    return Section(SUMMARY_KEY, "Abstract", [*_build_figure(context), *blocks])


def _build_figure(context: ReportContext) -> list[Figure]:
    horizon = context.main_horizon
    if context.list_horizons("lines", "difference"):
        tables, note = ["lines"], "Above 0, predictions are too low."
        draw = partial(draw_summary_differences, context)
    elif horizon in context.list_horizons("curves", "observed"):
        tables, note = ["curves", "risk_groups"], "Above the diagonal, predictions are too low."
        draw = partial(draw_summary_calibration, context, horizon)
    else:
        return []
    title, data = f"Calibration{context.format_at(horizon)}", collect_panel_data(context, tables, [horizon])
    return [
        Figure("calibration", title, note, "Calibration curve. The abstract gives its numbers.", data, draw)
    ]
