"""Render a figure in each requested format."""

from collections.abc import Sequence

from calslope.report.document import Figure, RenderedFigure
from calslope.report.figures.drawing import Drawing, flatten_drawing
from calslope.report.figures.svg import render_svg


def render_figure(figure: Figure, suffixes: Sequence[str]) -> RenderedFigure:
    """Draw `figure` once, and paint it in each of `suffixes`: "svg", "pdf" or "png"."""
    page = flatten_drawing(figure.draw())
    return RenderedFigure(page.width, page.height, {suffix: _paint_page(page, suffix) for suffix in suffixes})


def _paint_page(page: Drawing, suffix: str) -> bytes:
    if suffix == "svg":
        return render_svg(page)
    from calslope.report.figures.export import export_drawing  # the HTML report alone needs no matplotlib

    return export_drawing(page, suffix)
