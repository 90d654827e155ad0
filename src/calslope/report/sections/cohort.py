"""The participants: their flow, outcome counts and cumulative incidence."""

from functools import partial

from calslope.common.reasons import Reason
from calslope.common.text import add_period, capitalize_text, join_sentences, replace_backticks
from calslope.report import population
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block, Figure, Items, Section, Table
from calslope.report.figures.cohort import draw_flow, draw_incidence
from calslope.report.layout import RowSpec, build_target_tables
from calslope.report.measures import AnnotatedCell
from calslope.report.numbers import EMPTY_CELL, are_finite
from calslope.report.procedure import format_variant_label
from calslope.report.sections import characteristics
from calslope.report.sections.blocks import add_heading, build_frame, build_paragraphs
from calslope.study import PRIMARY

_CODE_MEANINGS = {"competing": "competing event", "non_event": "no event"}
_STEP_LABELS = {
    "read": "In the extract",
    "left_out": "Excluded: ",
    "development": "Development set",
    "unfitted": "In the development set, left out ",
    "validation": "Validation set",
}


def build_main_blocks(context: ReportContext) -> list[Block]:
    """Return the paragraph on the participants of `context`, and the cohort table."""
    text = join_sentences(population.describe_participants(context), population.describe_follow_up(context))
    paragraphs = build_paragraphs(text, "table:characteristics", "figure:flow", "table:counts")
    return [*paragraphs, *characteristics.build_main_tables(context)]


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the participants of `context`."""
    blocks = [
        *_build_flow_figure(context),
        *_build_count_tables(context),
        *characteristics.build_attrition_tables(context),
        *_build_incidence_figure(context),
        *add_heading("Notes on the data", [*_build_notes(context), *_build_code_table(context)]),
    ]
    return Section("cohort", "Participants and follow-up", blocks, is_supplement=True)


def _get_status_labels(context: ReportContext) -> dict[str, str]:
    """Return the labels of the counts in `analyses` that sum to `n`."""
    if context.outcome_type != "survival":
        return {"cases": "Events", "controls": "Event-free"} if context.outcome_type == "binary" else {}
    horizon = context.format_horizon(context.main_horizon) if len(context.horizons) == 1 else "the horizon"
    event_free = "Event-free" + " or competing event" * bool(context.study.outcome.competing)
    return {"cases": "Events", "controls": event_free, "lost": f"Censored before {horizon}"}


def _build_count_row(context: ReportContext, label: str, column: str, variant: str = PRIMARY) -> RowSpec:
    def format_cell(target: Target) -> str:
        row = context.get_analysis(target, variant)
        is_rounded = row.reason == Reason.ROUNDED and column in ("cases", "controls", "competing", "lost")
        text = context.format_analysis_count(row, column) if row.model else EMPTY_CELL
        return AnnotatedCell(text, row.note * is_rounded)

    return RowSpec(label, format_cell, is_mergeable=True)


def build_count_rows(context: ReportContext) -> list[RowSpec]:
    """Return the rows of counts for the performance table of `context`."""
    statuses = _get_status_labels(context)
    labels = {
        "n": f"{context.subjects_heading} analysed",
        "clusters": "Clusters" * bool(context.study.cluster),
        "cases": statuses.get("cases"),
        "competing": "Competing events" * bool(context.study.outcome.competing),
        "lost": statuses.get("lost"),
    }
    return [_build_count_row(context, label, column) for column, label in labels.items() if label]


def _build_count_tables(context: ReportContext) -> list[Table]:
    exclusions = {column: f"Excluded: {reason}" for column, reason in population.EXCLUSION_REASONS.items()}
    required = {"n": "Analysed"} | _get_status_labels(context)
    details = {
        "competing": "Competing events, counted above",
        "at_cut_off": "Censored just before the cut-off",
        "clipped": "Risk clipped",
        "clusters": "Clusters",
    }
    rows = [
        _build_count_row(context, label, column)
        for column, label in (exclusions | required | details).items()
        if column in required or population.can_be_nonzero(context, column)
    ]
    rows += [
        _build_count_row(context, f"Analysed: {format_variant_label(context, variant)}", "n", variant)
        for variant in context.variants
        if any(context.get_analysis(t, variant).n != context.get_analysis(t).n for t in context.targets)
    ]
    note = join_sentences(
        population.can_be_nonzero(context, "at_cut_off")
        and "If the extract ends at a horizon, censoring just before it counts as censoring at it.",
        population.describe_counts(context),
    )
    title = f"{context.subjects_heading} in each analysis"
    return build_target_tables(context, "counts", title, rows, note, context.subjects_heading)


def _build_flow_figure(context: ReportContext) -> list[Figure]:
    def format_box(row: Row) -> str:
        count = f"n = {context.format_count(row.people)}".replace("= <", "< ")
        return f"{_STEP_LABELS.get(row.step, row.step)}{row.reason}\n{count}"

    if not (rows := context.get_rows("flow")):
        return []
    target = context.main_targets[0]
    analysis = context.get_analysis(target)
    excluded = [
        Row(step="left_out", reason=reason, people=getattr(analysis, column))
        for column, reason in population.EXCLUSION_REASONS.items()
        if getattr(analysis, column) != 0 and population.can_be_nonzero(context, column)
    ]
    analysed = [Row(step="Analysed", reason="", people=analysis.n)] * bool(excluded)
    statuses = _get_status_labels(context) if analysis.cases is not None else {}
    ends = [
        Row(step=label, reason="", people=getattr(analysis, column)) for column, label in statuses.items()
    ]
    trunk = [row for row in rows if row.step in ("read", "validation")]
    branches = {"read": [row for row in rows if row not in trunk], "validation": excluded}
    steps = [(format_box(row), [*map(format_box, branches.get(row.step, []))]) for row in trunk + analysed]
    end_boxes = [*map(format_box, ends)]
    note = join_sentences(
        (excluded or ends)
        and "The last steps are those of "
        f"{context.format_model(target.model)}{context.format_at(target.horizon)}.",
        population.describe_counts(context),
    )
    boxes = [*(text for box, side_boxes in steps for text in (box, *side_boxes)), *end_boxes]
    alternative = f"Flow diagram. {'; '.join(boxes)}.".replace("\n", ", ")
    data, draw = build_frame([*rows, *excluded, *analysed, *ends]), partial(draw_flow, steps, end_boxes)
    return [Figure("flow", "Flow of participants", note, alternative, data, draw)]


def describe_incidence_method(context: ReportContext) -> str:
    """Return the note for any cumulative incidence curve of `context`."""
    method = "Aalen–Johansen" if context.study.outcome.competing else "one minus Kaplan–Meier"
    return join_sentences(
        f"{capitalize_text(method)} estimates at fixed times, joined by straight lines, with numbers at "
        "risk.",
        population.describe_gaps(context),
        population.describe_counts(context),
    )


def _build_incidence_figure(context: ReportContext) -> list[Figure]:
    rows = [row for row in context.get_rows("incidence") if are_finite(row.incidence)]
    if len(rows) < 3:
        return []
    title = f"Cumulative incidence of {context.outcome_label}"
    final = context.numbers.format_number(100 * rows[-1].incidence, 1)
    alternative = f"{title}, which reaches {final}%{context.format_at(rows[-1].time)}."
    data, draw = build_frame(context.get_rows("incidence")), partial(draw_incidence, context)
    return [Figure("incidence", title, describe_incidence_method(context), alternative, data, draw)]


def _build_notes(context: ReportContext) -> list[Block]:
    notes = [
        replace_backticks(add_period(row.text)) for row in context.get_rows("notes") if row.kind == "note"
    ]
    return [Items(notes)] if notes else []


def _build_code_table(context: ReportContext) -> list[Table]:
    codes = context.get_rows("codes")
    has_labels = any(row.label for row in codes)
    header = ["Code", *["Label"] * has_labels, "Read as", context.subjects_heading]
    rows = [
        [
            r.code,
            *[r.label] * has_labels,
            _CODE_MEANINGS.get(r.meaning, r.meaning),
            context.format_count(r.people),
        ]
        for r in codes
    ]
    title = f"Codes in the column {context.get_column_label(context.study.outcome.status or '')}"
    note = population.describe_counts(context)
    return [Table("codes", title, header, rows, note, range(len(header) - 1))] if rows else []
