"""Forest plots: a row for each variant, subgroup or centre, and a panel for each measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.text import join_sentences
from calslope.report.context import Row
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Axis, Drawing, Layer, Shape, join_segments
from calslope.report.figures.grid import COLUMN_WIDTH, PAGE_WIDTH, Grid, Legend, create_drawing
from calslope.report.figures.plotting import get_column
from calslope.report.figures.styles import Style
from calslope.report.figures.text import LINE_HEIGHT, count_lines, estimate_width, wrap_text
from calslope.report.layout import paginate_items
from calslope.stats.measures.spec import MeasureSpec

_MAX_HEIGHT = 7.2
_STRIPE = Style(width=0, fill="#f2f4f5")


@dataclass(frozen=True)
class Forest:
    """Estimates of `measures`. `rows` and `series` map keys to labels; `get_cell(row, measure, series)`."""

    rows: dict[str, str]
    measures: Sequence[MeasureSpec]
    series: dict[str, str]
    get_cell: Callable[[str, str, str], Row]
    summary_rows: Sequence[str] = ()  # keys of the rows with a diamond
    parent: Forest | None = None  # the forest that this is a page of, whose scales all pages use

    @cached_property
    def labels(self) -> list[str]:
        """The wrapped labels of the rows."""
        return [wrap_text(label, 2.2 if len(self.measures) < 4 else 1.9, 3) for label in self.rows.values()]

    @property
    def legend(self) -> Legend:
        """An entry for each series, if there are several."""
        legend = [(label, styles.get_point_style(index)) for index, label in enumerate(self.series.values())]
        return legend * (len(legend) > 1)

    @property
    def row_height(self) -> float:
        """The height of a row in inches."""
        series_height = 0.07 * len(self.series) + 0.08
        return max(series_height, LINE_HEIGHT * count_lines(self.labels) + 0.03)

    @property
    def note(self) -> str:
        """The explanation of the arrowheads and empty cells that occur."""
        ranges = [
            (self.compute_limits(spec), _get_extremes(self.list_cells([spec]))) for spec in self.measures
        ]
        is_cut = any((lower < low).any() or (upper > high).any() for (low, high), (lower, upper) in ranges)
        return join_sentences(
            is_cut and "An arrowhead marks an interval that extends beyond the axis.",
            any(np.isnan(lower).any() for _, (lower, _) in ranges)
            and "A missing point is not estimable, withheld or not applicable.",
        )

    def list_cells(self, measures: Sequence[MeasureSpec] | None = None) -> list[Row]:
        """Return the cells of `measures`, by default of all."""
        names = [spec.name for spec in measures or self.measures]
        return [self.get_cell(row, name, key) for name in names for row in self.rows for key in self.series]

    def compute_limits(self, spec: MeasureSpec) -> tuple[float, float]:
        """Return the axis range for `spec`: its null value and all intervals, except outlying limits."""
        if self.parent:
            return self.parent.compute_limits(spec)
        null_value = np.nan if spec.null_value is None else spec.null_value
        lower, upper = (ends[np.isfinite(ends)] for ends in _get_extremes(self.list_cells([spec])))
        low, high = plotting.compute_limits(lower, upper, null_value)
        if min(len(lower), len(upper)) <= 5:
            return low, high
        quantiles = np.quantile(lower, 0.15), np.quantile(upper, 0.85)
        typical_low, typical_high = plotting.compute_limits(*quantiles, null_value, margin=0.75)
        return max(low, typical_low), min(high, typical_high)

    def split_pages(self) -> list[Forest]:
        """Return forests that each fit a page."""
        pages = paginate_items([*self.rows.items()], max(1, int(_MAX_HEIGHT / self.row_height)))
        return [replace(self, rows=dict(rows), parent=self) for rows in pages]


def _get_extremes(cells: Sequence[Row]) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and the highest number of each of `cells`, or NaN if it has none."""
    estimate = get_column(cells, "estimate")
    return np.fmin(get_column(cells, "lower"), estimate), np.fmax(get_column(cells, "upper"), estimate)


def draw_forest(forest: Forest) -> Drawing:
    """Draw `forest` with its rows from top to bottom."""
    left_margin, row_count = max(map(estimate_width, forest.labels), default=0) + 0.2, len(forest.rows)
    grid = Grid(
        left_margin=left_margin,
        gap=0.2,
        height=max(forest.row_height, 0.19 * (row_count < 20)) * row_count,
        width=COLUMN_WIDTH if len(forest.measures) == 1 and left_margin < 1.3 else PAGE_WIDTH,
        max_columns=max(1, len(forest.measures)),
    )
    drawing = create_drawing([spec.label for spec in forest.measures], "", "", forest.legend, grid)
    for panel, spec in zip(drawing.panels, forest.measures, strict=True):
        panel.x_axis = create_measure_axis(forest, spec, 3 if panel.box.width < 1.5 else 5)
        panel.y_axis = Axis(max(row_count, 1) - 0.5, -0.5)
        x = [panel.x_axis.start, panel.x_axis.end, panel.x_axis.end, panel.x_axis.start]
        y = np.add.outer(np.arange(0, row_count, 2), [-0.5, -0.5, 0.5, 0.5], dtype=np.float64).ravel()
        panel.add_shape(np.resize(x, len(y)), y, _STRIPE)
        panel.shapes += build_estimate_shapes(forest, spec, "<>")
    for panel in drawing.panels[:1]:
        for position, label in zip(panel.transform_y(range(row_count)), forest.labels, strict=True):
            drawing.add_text(0.04, position, label)
    return drawing


def create_measure_axis(forest: Forest, spec: MeasureSpec, max_steps: int) -> Axis:
    """Return the axis of the measure `spec` in `forest`, with at most `max_steps` between its ticks."""
    return plotting.create_axis(*forest.compute_limits(spec), max_steps, 100 if spec.is_percentage else 1)


def build_estimate_shapes(forest: Forest, spec: MeasureSpec, arrowheads: str) -> list[Shape]:
    """Return the null line, intervals and points of `spec` in `forest`, with row indices as y.

    `arrowheads` are the markers at the lower and upper limits of the axis.
    """
    layer, (low, high) = Layer(), forest.compute_limits(spec)
    if spec.null_value is not None:
        layer.add_shape([spec.null_value] * 2, [-0.5, len(forest.rows)], styles.REFERENCE)
    is_summary = np.array([row in forest.summary_rows for row in forest.rows], dtype=bool)
    spacing = min(0.28, 0.75 / max(len(forest.series), 1))
    for index, key in enumerate(forest.series):
        cells = [forest.get_cell(row, spec.name, key) for row in forest.rows]
        style = styles.get_point_style(index)
        y = np.arange(len(cells)) + (index - (len(forest.series) - 1) / 2) * spacing
        estimate, lower, upper = (get_column(cells, name) for name in ("estimate", "lower", "upper"))
        layer.add_shape(join_segments(lower, upper), join_segments(y, y), Style(style.color, 0.8))
        layer.add_shape(estimate[~is_summary], y[~is_summary], style)
        layer.add_shape(estimate[is_summary], y[is_summary], replace(style, marker="D", marker_size=4.4))
        lower, upper = _get_extremes(cells)
        for limit, is_cut, marker in zip((low, high), (lower < low, upper > high), arrowheads, strict=True):
            layer.add_shape(
                np.full(is_cut.sum(), limit), y[is_cut], replace(style, marker=marker, marker_size=2.5)
            )
    return layer.shapes
