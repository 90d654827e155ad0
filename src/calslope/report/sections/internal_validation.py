"""The apparent and corrected performance of the fitted models, and the instability of their predictions."""

from calslope.common.reasons import Reason
from calslope.common.text import join_sentences
from calslope.report.context import ReportContext, Target
from calslope.report.document import Block, Figure, Section, Table
from calslope.report.figures.internal_validation import draw_corrected_curves, draw_instability
from calslope.report.internal_validation import describe_failures, describe_method, list_fitted_models
from calslope.report.layout import add_footnotes
from calslope.report.measures import format_in_sentence, format_label, format_value, get_difference_decimals
from calslope.report.numbers import EMPTY_CELL, are_finite
from calslope.report.sections.blocks import FigureSpec, build_paragraphs
from calslope.study import APPARENT, INTERNAL, PRIMARY


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the internal validation of `context` at the main horizon: its text, table and curves."""
    targets = [target for target in context.main_targets if target.model in list_fitted_models(context)]
    text = join_sentences(*(_describe_slope(context, target) for target in targets))
    return [
        *build_paragraphs(text, "table:optimism", "figure:corrected-calibration", "figure:instability"),
        *_build_table(context, "optimism", targets),
        *_build_curve_figures(context, "corrected-calibration", targets),
    ]


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the internal validation of `context`: other horizons, and instability."""
    targets = [target for target in context.targets if target.model in list_fitted_models(context)]
    others = [target for target in targets if target.horizon != context.main_horizon]
    instability = FigureSpec(
        key="instability",
        title="Instability of predictions",
        note="The change in a participant’s prediction when the model is fitted to a bootstrap resample, in "
        "up to 20 groups of equal size by predicted value. The band holds 95% of the changes. It shows how "
        "far single predictions depend on the sample, and is not a confidence band.",
        alternative="The range of changes in the predictions over resamples, against the prediction.",
        tables=["instability"],
        draw=draw_instability,
    ).build_figures(context, _select_targets(context, targets, "instability", "prediction"))
    blocks: list[Block] = [
        *_build_table(context, "optimism-by-horizon", others),
        *_build_curve_figures(context, "corrected-calibration-by-horizon", others),
        *instability,
    ]
    return Section("internal-validation", "Internal validation in detail", blocks, is_supplement=True)


def _get_corrected_variant(context: ReportContext) -> str:
    return INTERNAL if context.study.split else PRIMARY


def _select_targets(context: ReportContext, targets: list[Target], table: str, column: str) -> list[Target]:
    return [t for t in targets if any(are_finite(getattr(row, column)) for row in context.get_rows(table, t))]


def _describe_slope(context: ReportContext, target: Target) -> str:
    apparent, corrected = (
        context.get_result(target, "slope", v) for v in (APPARENT, _get_corrected_variant(context))
    )
    if not are_finite(apparent.estimate):
        return ""
    return (
        f"In the data that it was fitted to, {context.format_model(target.model)} had an apparent "
        f"calibration slope{context.format_at(target.horizon)} of "
        f"{context.numbers.format_number(apparent.estimate, 2)}; corrected for optimism, it was "
        f"{format_in_sentence(context, corrected, 'slope')}."
    )


def _format_cells(context: ReportContext, target: Target, measure: str) -> list[str]:
    apparent, corrected = (
        context.get_result(target, measure, v) for v in (APPARENT, _get_corrected_variant(context))
    )
    spec = context.measures[measure]
    optimism = (apparent.estimate - corrected.estimate) * (100 if spec.is_percentage else 1)
    is_exact = are_finite(optimism) and Reason.ROUNDED not in (apparent.reason, corrected.reason)
    return [
        format_value(context, apparent, measure),
        context.numbers.format_number(optimism, get_difference_decimals(spec)) if is_exact else EMPTY_CELL,
        format_value(context, corrected, measure),
    ]


def _build_table(context: ReportContext, key: str, targets: list[Target]) -> list[Table]:
    rows = [
        [
            context.format_target(target),
            format_label(context, row.measure),
            *_format_cells(context, target, row.measure),
        ]
        for target in targets
        for row in context.get_rows("optimism", target)
    ]
    errors = [context.get_row("optimism", target, measure="slope").monte_carlo_se for target in targets]
    errors = [error for error in errors if are_finite(error)]
    note = join_sentences(
        f"The apparent values are those in the {'development set' if context.study.split else 'data'} that "
        "the model was fitted to, and are not validated.",
        f"The optimism, apparent minus corrected, comes from {describe_method(context)}.",
        errors and f"The Monte Carlo standard error of a corrected slope is at most {max(errors):.2g}.",
        describe_failures(context),
    )
    level = context.interval_label
    header = ["Model", "Measure", f"Apparent ({level})", "Optimism", f"Corrected ({level})"]
    title = "Apparent and optimism-corrected performance" + " at other horizons" * (key != "optimism")
    return [add_footnotes(Table(key, title, header, rows, note, grouped=True))] if rows else []


def _build_curve_figures(context: ReportContext, key: str, targets: list[Target]) -> list[Figure]:
    return FigureSpec(
        key=key,
        title="Apparent and optimism-corrected calibration"
        + context.format_at(*dict.fromkeys(t.horizon for t in targets or context.targets)),
        note=f"The corrected curve, with its pointwise {context.confidence_level} confidence band, is the "
        "apparent one minus the optimism at each prediction. Above the diagonal, predictions are too low.",
        alternative="The apparent and the corrected calibration curve. The table gives the numbers.",
        tables=["internal_curves"],
        draw=draw_corrected_curves,
    ).build_figures(context, _select_targets(context, targets, "internal_curves", "corrected"))
