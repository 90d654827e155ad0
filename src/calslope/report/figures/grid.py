"""Lay out panels, their shared axis labels and a legend at a journal's widths. Sizes are in inches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from calslope.report.figures.drawing import Box, Drawing, Label, Panel
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT, count_lines, estimate_width, wrap_text

type Legend = Sequence[tuple[str, Style]]
COLUMN_WIDTH, PAGE_WIDTH = 85 / 25.4, 170 / 25.4
_RIGHT_MARGIN = 0.14
_KEY_WIDTH = 0.22  # of the line in a legend entry


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The size of the panels and the space around them."""

    left_margin: float = 0.5
    gap: float = 0.34
    header_height: float = 0.0  # between each title and its panel
    tick_height: float = LINE_HEIGHT  # of the x axis's tick labels
    footer_height: float = 0.0  # under the x label, which each panel then has
    aspect: float = 1.0
    max_height: float = 2.3  # of a panel, before `aspect`
    height: float | None = None  # of a panel, instead of `aspect`
    width: float | None = None  # of the figure; by default a column for one panel and a page for more
    max_columns: int = 4


def create_drawing(titles: Sequence[str], x_label: str, y_label: str, legend: Legend, grid: Grid) -> Drawing:
    """Return an empty panel for each of `titles`, spaced by `grid`, with `x_label`, `y_label`, `legend`."""
    row_count = max(1, math.ceil(len(titles) / grid.max_columns))
    column_count = max(1, math.ceil(len(titles) / row_count))
    drawing = Drawing(grid.width or (COLUMN_WIDTH if column_count == 1 else PAGE_WIDTH), 0)
    plot_width = drawing.width - grid.left_margin - _RIGHT_MARGIN
    width = (plot_width - grid.gap * (column_count - 1)) / column_count
    height = grid.height or min(width, grid.max_height) * grid.aspect
    titles = _wrap_titles(titles, width + 0.12)
    top = bottom = _add_legend(drawing, legend)
    for start in range(0, len(titles), column_count):
        row_titles = titles[start : start + column_count]
        y = bottom + 0.1 + LINE_HEIGHT * count_lines(row_titles) + grid.header_height
        bottom = y + height + 0.06 + grid.tick_height
        for column, title in enumerate(row_titles):
            box = Box(grid.left_margin + column * (width + grid.gap), y, width, height)
            drawing.panels.append(Panel(box, title, grid.header_height + 0.04))
            if grid.footer_height:
                drawing.add_text(box.left + width / 2, bottom + 0.07, wrap_text(x_label, width, 1), "center")
        bottom += grid.footer_height and grid.footer_height + 0.14
    if x_label and not grid.footer_height:
        centre = grid.left_margin + plot_width / 2
        drawing.add_text(centre, bottom + 0.09, wrap_text(x_label, plot_width, 1), "center")
        bottom += 0.16
    drawing.height = bottom + 0.04
    if y_label and drawing.panels:
        centre = (drawing.panels[0].box.top + drawing.panels[-1].box.top + height) / 2
        text = wrap_text(y_label, 2 * min(centre - top + 0.15, drawing.height - centre), 1)
        drawing.labels.append(Label(0.12, centre, text, "center", is_vertical=True))
    return drawing


def _wrap_titles(titles: Sequence[str], width: float) -> list[str]:
    """Join the lines of each title if all then fit `width`, and otherwise wrap each line."""
    joined = [title.replace("\n", ", ") for title in titles]
    if all(estimate_width(title) <= width for title in joined):
        return joined
    return ["\n".join(wrap_text(line, width) for line in title.split("\n")) for title in titles]


def _add_legend(drawing: Drawing, legend: Legend) -> float:
    """Add `legend` in centred rows at the top of `drawing`, and return its height."""
    rows: list[list[tuple[str, Style, float]]] = []
    for name, style in legend:
        text = wrap_text(name, drawing.width - 0.6)
        width = _KEY_WIDTH + 0.18 + estimate_width(text)
        if not rows or sum(entry[2] for entry in rows[-1]) + width > drawing.width:
            rows.append([])
        rows[-1].append((text, style, width))
    bottom = 0.02
    for row in rows:
        height = LINE_HEIGHT * count_lines(entry[0] for entry in row) + 0.02
        x = (drawing.width + 0.13 - sum(entry[2] for entry in row)) / 2
        for text, style, width in row:
            add_legend_key(drawing, x, bottom + height / 2, style)
            drawing.add_text(x + _KEY_WIDTH + 0.05, bottom + height / 2, text)
            x += width
        bottom += height
    return bottom


def add_legend_key(drawing: Drawing, x: float, y: float, style: Style) -> None:
    """Add a sample of `style` to `drawing`, starting at the page coordinates `x` and `y`."""
    if style.width:
        drawing.add_shape([x, x + _KEY_WIDTH], [y, y], replace(style, marker="", fill=""))
    if style.marker:
        drawing.add_shape([x + _KEY_WIDTH / 2], [y], replace(style, width=0, dashes=()))
