"""Builders of the blocks that several sections use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from calslope.common.text import join_sentences
from calslope.report.context import ReportContext, Row, Target
from calslope.report.document import Block, CrossReference, Figure, Heading, Paragraph
from calslope.report.figures.drawing import Drawing
from calslope.report.figures.forest import Forest, draw_forest
from calslope.report.layout import format_part_title, paginate_items
from calslope.report.measures import format_label
from calslope.report.numbers import are_finite

type Panel = Target | float | None  # a model at a horizon, or every model at a horizon
_MAX_PANELS = 12


def build_paragraphs(text: str, *reference_keys: str) -> list[Block]:
    """Return a paragraph of `text`, if any, that ends by citing the blocks with `reference_keys`."""
    if text and reference_keys:
        template = f"{text} See {{}}." if text.endswith(").") else text.removesuffix(".") + " ({})."
        text = CrossReference(template, reference_keys)
    return [Paragraph(text)] if text else []


def add_heading(heading: str, blocks: Sequence[Block]) -> list[Block]:
    """Return `blocks` under `heading`, unless there are none."""
    return [Heading(heading), *blocks] if blocks else []


def build_frame(rows: Iterable[Row]) -> pd.DataFrame:
    """Return `rows` as a figure's data."""
    return pd.DataFrame([vars(row) for row in rows], dtype=object)


def collect_panel_data(
    context: ReportContext, tables: Sequence[str], panels: Iterable[Panel]
) -> pd.DataFrame:
    """Return the rows of `tables` that `panels` plot."""
    return build_frame(
        Row(**({"table": table} if len(tables) > 1 else {}), **vars(row))
        for panel in panels
        for table in tables
        for row in context.get_rows(
            table, **panel._asdict() if isinstance(panel, Target) else {"horizon": panel}
        )
    )


@dataclass(frozen=True, kw_only=True)
class FigureSpec[P: Panel]:
    """A figure of panels: `draw` plots them from `tables`. The other fields are those of Figure."""

    key: str
    title: str
    note: str
    alternative: str
    tables: Sequence[str]
    draw: Callable[[ReportContext, Sequence[P]], Drawing]
    max_panels: int = _MAX_PANELS
    exports_panels: bool = False  # whether each panel also has its own files

    def build_figures(self, context: ReportContext, panels: Sequence[P]) -> list[Figure]:
        """Return as many figures as `panels` need."""
        pages = paginate_items(panels, self.max_panels)
        return [
            self._build_figure(context, page, format_part_title(self.title, index, len(pages)))
            for index, page in enumerate(pages)
        ]

    def _build_figure(self, context: ReportContext, panels: Sequence[P], title: str) -> Figure:
        exported = panels if self.exports_panels and len(panels) > 1 else []
        return Figure(
            self.key,
            title,
            self.note,
            self.alternative,
            collect_panel_data(context, self.tables, panels),
            partial(self.draw, context, panels),
            panels=[self._build_figure(context, [panel], title) for panel in exported],
        )


def build_model_forest(
    context: ReportContext,
    rows: dict[str, str],
    measures: Iterable[str],
    get_cell: Callable[[str, str, str], Row],
) -> Forest:
    """Return a forest of `rows` and `measures` with a series for each model, filled by `get_cell`."""
    series = {model: context.get_model_label(model) for model in context.models}
    specs = [replace(context.measures[measure], label=format_label(context, measure)) for measure in measures]
    return Forest(rows, specs, series, get_cell)


def build_forest_figures(
    key: str, title: str, note: str, forest: Forest, draw: Callable[[Forest], Drawing] | None = None
) -> list[Figure]:
    """Return figures with `key`, `title` and `note` for the pages of `forest`, or one made by `draw`."""
    pages = [forest] if draw else forest.split_pages()
    pages = [page for page in pages if any(are_finite(cell.estimate) for cell in page.list_cells())]
    return [
        Figure(
            key,
            format_part_title(title, index, len(pages)),
            join_sentences(note, not draw and page.note),
            f"{title}, with confidence intervals. A table in the supplement gives every value.",
            build_frame(cell for cell in page.list_cells() if cell.model),
            partial(draw or draw_forest, page),
        )
        for index, page in enumerate(pages)
    ]


def list_last_targets(context: ReportContext, table: str) -> list[Target]:
    """Return each model at the last horizon for which `table` has rows."""
    return [*{target.model: target for target in context.targets if context.get_rows(table, target)}.values()]
