"""The calibration of predicted risks: curves, risk groups, horizons and recalibrated risks."""

from functools import partial

from calslope.common.text import join_items, join_sentences
from calslope.report import population
from calslope.report.context import ReportContext, Row
from calslope.report.document import Block, Figure, Section, Table
from calslope.report.figures.calibration import draw_calibration
from calslope.report.figures.cohort import draw_group_incidence
from calslope.report.figures.trend import draw_slopes_by_horizon
from calslope.report.internal_validation import format_correction_note
from calslope.report.layout import RowSpec, build_target_tables
from calslope.report.measures import describe_missing, format_value
from calslope.report.numbers import are_finite, format_decimal, format_p_statement, format_percent
from calslope.report.sections.blocks import (
    FigureSpec,
    add_heading,
    build_frame,
    build_paragraphs,
    list_last_targets,
)
from calslope.report.sections.cohort import describe_incidence_method


def build_main_paragraphs(context: ReportContext) -> list[Block]:
    """Return the test across the horizons of `context`, in words."""
    return build_paragraphs(_describe_horizon_tests(context), "figure:slopes")


def build_main_figures(context: ReportContext) -> list[Figure]:
    """Return the calibration figure of `context` at the main horizon."""
    return _build_curve_figures(context, "calibration", [context.main_horizon])


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the calibration of the risks in `context`."""
    other_horizons = [horizon for horizon in context.horizons if horizon != context.main_horizon]
    by_horizon: list[Block] = [
        *_build_curve_figures(context, "calibration-by-horizon", other_horizons),
        *_build_slope_figure(context),
        *_build_simultaneous_tables(context),
    ]
    blocks = [
        *add_heading("Across horizons", by_horizon),
        *add_heading("Risk groups", [*_build_group_table(context), *_build_group_figures(context)]),
        *add_heading("Recalibration", _build_recalibration_table(context)),
    ]
    return Section("calibration", "Calibration in detail", blocks, is_supplement=True)


def _build_curve_figures(context: ReportContext, key: str, horizons: list[float | None]) -> list[Figure]:
    kinds, level = context.list_distinct("curves", "kind"), context.confidence_level
    if not kinds or not horizons:
        return []
    note = join_sentences(
        "spline" in kinds
        and f"The curve is a restricted cubic spline with its pointwise {level} confidence band, dotted "
        "where fewer than 10 known outcomes lie beyond it.",
        "points" in kinds
        and f"A score with few values has the observed risk ({context.interval_label}) at each.",
        context.get_rows("risk_groups") and f"Points are risk groups ({context.interval_label}).",
        "The logistic fit is that of the calibration slope and intercept. Above the diagonal, predictions "
        "are too low. The histogram shows the predicted risks.",
        format_correction_note(context),
    )
    return FigureSpec(
        key=key,
        title=f"Observed against predicted risk of {context.outcome_label}{context.format_at(*horizons)}",
        note=note,
        alternative="Calibration curves above histograms of the predictions. The tables give the numbers.",
        tables=["curves", "histograms", "risk_groups"],
        draw=draw_calibration,
        exports_panels=True,
    ).build_figures(context, [target for target in context.targets if target.horizon in horizons])


def _describe_horizon_tests(context: ReportContext) -> str:
    results = [
        (format_p_statement(row.p) if are_finite(row.p) else f"a result that is {describe_missing(row)}")
        + f" for {context.format_model(row.model)}" * (len(context.models) > 1)
        for row in context.get_rows("tests", across="horizons")
    ]
    is_complete = all(are_finite(context.get_result(target, "slope").se) for target in context.targets)
    scope = "every horizon" + " that has one" * (not is_complete)
    return f"The test that the calibration slope is the same at {scope} gave {join_items(results)}." * bool(
        results
    )


def _build_slope_figure(context: ReportContext) -> list[Figure]:
    if len(context.horizons) < 2 or not any(
        are_finite(context.get_result(t, "slope").estimate) for t in context.targets
    ):
        return []
    note = f"Horizons are evenly spaced. Bars are {context.confidence_level} confidence intervals."
    if context.get_rows("simultaneous"):
        note += " Thick bars are for one horizon, and thin ones hold for all of a model’s horizons at once."
    rows = []
    for target in context.targets:
        band = context.get_row("simultaneous", target)
        bounds = {"simultaneous_lower": band.lower, "simultaneous_upper": band.upper}
        rows.append(Row(**vars(context.get_result(target, "slope")), **bounds))
    alternative = "The calibration slope at each horizon. The performance table gives the values."
    draw = partial(draw_slopes_by_horizon, context)
    return [Figure("slopes", "Calibration slope by horizon", note, alternative, build_frame(rows), draw)]


def _build_simultaneous_tables(context: ReportContext) -> list[Table]:
    row = RowSpec(
        "Calibration slope", lambda t: format_value(context, context.get_row("simultaneous", t), "slope")
    )
    note = f"With {context.confidence_level} confidence, all of a model’s intervals hold at once."
    return build_target_tables(context, "simultaneous", "Slopes with simultaneous intervals", [row], note)


def _format_risk(context: ReportContext, estimate: float, row: Row) -> str:
    return context.numbers.format_estimate(100 * estimate, 100 * row.lower, 100 * row.upper, 1)


def _format_group(row: Row) -> str:
    start, end = getattr(row, "from"), row.to
    limits = [f"≥{format_percent(start)}"] * (start > 0) + [f"<{format_percent(end)}"] * (end < 1)
    return format_decimal(row.group) + (f" ({', '.join(limits)})" if limits else "")


def _build_group_table(context: ReportContext) -> list[Table]:
    rows = [
        [
            context.format_target(target),
            _format_group(row),
            context.format_count(row.n),
            context.format_analysis_count(row, "cases"),
            context.numbers.format_number(100 * row.expected, 1),
            _format_risk(context, row.observed, row),
        ]
        for target in context.main_targets
        for row in context.get_rows("risk_groups", target)
    ]
    observed = f"Observed risk, % ({context.interval_label})"
    header = ["Model", "Risk group", context.subjects_heading, "Events", "Mean predicted risk, %", observed]
    note = join_sentences(
        "Group 1 has the lowest predicted risks.",
        context.outcome_type == "survival"
        and "The observed risk allows for censoring, so it is not the events over the group’s size.",
        any(
            not are_finite(row.observed)
            for row in context.get_rows("risk_groups", horizon=context.main_horizon)
        )
        and "A dash is a value that is withheld or not estimable.",
        len(context.horizons) > 1 and "data/risk_groups.csv has every horizon.",
        population.describe_counts(context),
    )
    title = "Predicted and observed risk by risk group"
    return [Table("risk-groups", title, header, rows, note, grouped=True)] if rows else []


def _build_group_figures(context: ReportContext) -> list[Figure]:
    return FigureSpec(
        key="group-incidence",
        title=f"Cumulative incidence of {context.outcome_label} by risk group",
        note=join_sentences(
            describe_incidence_method(context),
            "For privacy, the curves move in steps of at least 5 participants.",
        ),
        alternative="One cumulative incidence curve for each risk group, above the numbers at risk.",
        tables=["group_incidence"],
        draw=draw_group_incidence,
        max_panels=4,
    ).build_figures(context, list_last_targets(context, "group_incidence"))


def _build_recalibration_table(context: ReportContext) -> list[Table]:
    rows = [
        [
            context.format_target(target),
            format_decimal(100 * row.risk),
            _format_risk(context, row.recalibrated, row),
        ]
        for target in context.main_targets
        for row in context.get_rows("recalibrated", target)
    ]
    note = join_sentences(
        "The risk that the fitted slope and intercept give, in this cohort, to someone with that prediction.",
        len(context.horizons) > 1 and "data/recalibrated.csv has every horizon.",
    )
    header = ["Model", "Predicted risk, %", f"Recalibrated risk, % ({context.interval_label})"]
    title = "Predicted against recalibrated risk"
    return [Table("recalibrated", title, header, rows, note, grouped=True)] if rows else []
