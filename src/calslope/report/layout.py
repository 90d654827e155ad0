"""Tables that keep a printable width for any number of models and horizons."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import NamedTuple

from calslope.common.text import capitalize_text, format_sentence, join_sentences
from calslope.report.context import ReportContext, Target
from calslope.report.document import Table
from calslope.report.measures import format_label, format_value
from calslope.report.numbers import EMPTY_CELL

_MAX_COLUMNS = 5  # intervals that fit side by side on a page


class RowSpec(NamedTuple):
    """A table row: its `label`, and `format_cell` for each model and horizon."""

    label: str
    format_cell: Callable[[Target], str]
    group: str = ""  # its heading, unless the rows are grouped by model
    is_mergeable: bool = False  # whether it is shown once if all models have the same cells


def paginate_items[Item](items: Sequence[Item], max_count: int) -> list[Sequence[Item]]:
    """Split `items` into the fewest pages of at most `max_count`, about equally full."""
    size = -(-len(items) // -(-len(items) // max_count)) if items else 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def format_part_title(title: str, index: int, part_count: int) -> str:
    """Return `title` for page `index` of `part_count`."""
    return title if part_count == 1 else f"{title} (part {index + 1} of {part_count})"


def add_footnotes(table: Table) -> Table:
    """Return `table` with a letter in each annotated cell, and each distinct footnote once in its note."""
    notes = dict.fromkeys(note for row in table.rows for cell in row if (note := getattr(cell, "note", "")))
    marks = {note: f"[{ascii_lowercase[i % 26] * (i // 26 + 1)}]" for i, note in enumerate(notes)}
    rows = [
        [join_sentences(cell, marks.get(getattr(cell, "note", ""))) for cell in row] for row in table.rows
    ]
    footnotes = (f"{mark} {format_sentence(note)}" for note, mark in marks.items())
    return replace(table, rows=rows, note=join_sentences(table.note, *footnotes))


def build_measure_rows(context: ReportContext, measures: Iterable[str]) -> list[RowSpec]:
    """Return a row for each of `measures` that the primary analysis has."""

    def build_row(measure: str) -> RowSpec:
        return RowSpec(
            format_label(context, measure),
            lambda target: format_value(context, context.get_result(target, measure), measure),
        )

    return [build_row(measure) for measure in measures if context.has_measure(measure)]


def build_target_tables(
    context: ReportContext,
    key: str,
    title: str,
    specs: Sequence[RowSpec],
    note: str,
    heading: str = "Measure",
) -> list[Table]:
    """Lay out the non-empty `specs` under `heading`, in tables with `key`, `title` and `note`.

    Each horizon is a column, or each model if there is one horizon. Too many columns give several tables.
    """
    if len(context.horizons) == 1:
        title += context.format_at(*context.horizons)
        pages = [
            _arrange_by_model(context, specs, page) for page in paginate_items(context.targets, _MAX_COLUMNS)
        ]
    else:
        pages = [
            _arrange_by_horizon(context, specs, page)
            for page in paginate_items(context.horizons, _MAX_COLUMNS)
        ]
    group_heading = "Model" if len(context.models) > 1 and len(context.horizons) > 1 else "Group"
    tables = []
    for index, (columns, all_rows) in enumerate(pages):
        if rows := [row for row in all_rows if set(row[2:]) != {EMPTY_CELL}]:
            start = 0 if rows[0][0] else 1  # the first cell is the row's group, if any
            header, rows = [group_heading, heading, *columns][start:], [row[start:] for row in rows]
            part_title = format_part_title(title, index, len(pages))
            tables.append(add_footnotes(Table(key, part_title, header, rows, note, grouped=not start)))
    return tables


def _arrange_by_model(
    context: ReportContext, specs: Sequence[RowSpec], targets: Sequence[Target]
) -> tuple[list[str], list[list[str]]]:
    rows = [[spec.group, spec.label, *map(spec.format_cell, targets)] for spec in specs]
    return [context.get_model_label(target.model) for target in targets], rows


def _arrange_by_horizon(
    context: ReportContext, specs: Sequence[RowSpec], horizons: Sequence[float | None]
) -> tuple[list[str], list[list[str]]]:
    merged_rows = []
    model_rows: dict[str, list[list[str]]] = {model: [] for model in context.models}
    for spec in specs:
        cells = {model: [spec.format_cell(Target(model, h)) for h in horizons] for model in context.models}
        first, *others = cells.values()
        if not others:
            merged_rows.append([spec.group, spec.label, *first])
        elif spec.is_mergeable and all(other == first for other in others):
            merged_rows.append(["All models", spec.label, *first])
        else:
            for model, rows in model_rows.items():
                rows.append([context.get_model_label(model), spec.label, *cells[model]])
    columns = [capitalize_text(context.format_horizon(horizon)) for horizon in horizons]
    return columns, [*merged_rows, *(row for rows in model_rows.values() for row in rows)]
