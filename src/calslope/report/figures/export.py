"""Paint a drawing as PDF or PNG, with the same bytes on every run and under any matplotlibrc.

One artist calls matplotlib's renderers directly: creating and measuring Axes and Text objects costs far more.
"""

import warnings
from functools import lru_cache
from io import BytesIO
from threading import Lock

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from calslope.report.figures import fonts
from calslope.report.figures.drawing import POINTS_PER_INCH, Drawing, Label, Shape, list_vertices

_DPI = 300
_ALIGNMENT_OFFSETS = {"left": 0, "center": 0.5, "right": 1}
_settings_lock = Lock()  # rcParams and warning filters are global


def export_drawing(page: Drawing, suffix: str) -> bytes:
    """Return the flattened drawing `page` in the format `suffix`, "pdf" or "png"."""
    file = BytesIO()
    with _settings_lock, mpl.rc_context(), warnings.catch_warnings():
        # A character that no installed font has is painted as a box.
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        mpl.rcdefaults()
        # Journals reject Type 3 fonts, but Type 42 cannot embed the outlines of many fallback fonts.
        has_fallback = any(fonts.list_fallback_families(label.text) for label in page.labels)
        mpl.rcParams.update({"pdf.fonttype": 3 if has_fallback else 42, "text.hinting": "none"})
        figure = Figure(figsize=(page.width, page.height), dpi=_DPI)
        figure.add_artist(_PageArtist(page))
        if suffix == "pdf":
            figure.savefig(file, format="pdf", metadata={"CreationDate": None, "Creator": "calslope"})
        else:
            pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
            image = Image.frombytes("RGB", size, pixels, "raw", "RGBX")
            image.save(file, "png", dpi=(_DPI, _DPI), compress_level=2)
    return file.getvalue()


class _PageArtist(Artist):
    def __init__(self, page: Drawing) -> None:
        super().__init__()
        self._page = page

    def draw(self, renderer: RendererBase) -> None:
        scale = float(np.asarray(renderer.points_to_pixels(POINTS_PER_INCH)))
        transform = Affine2D().translate(0, -self._page.height).scale(scale, -scale)
        for shape in self._page.shapes:
            _paint_shape(renderer, shape, transform)
        for label in self._page.labels:
            offset = _ALIGNMENT_OFFSETS[label.alignment] * _measure_width(label.text, label.size)
            x, y = (label.x, label.y + offset) if label.is_vertical else (label.x - offset, label.y)
            _paint_label(
                renderer, label, x * scale, (y if renderer.flipy() else self._page.height - y) * scale
            )


def _paint_shape(renderer: RendererBase, shape: Shape, transform: Affine2D) -> None:
    (vertices, is_start), style = list_vertices(shape), shape.style
    if len(vertices) < 2:
        return
    graphics = renderer.new_gc()
    graphics.set_foreground(style.color)
    graphics.set_linewidth(style.width)
    graphics.set_dashes(0, style.dashes or None)
    if shape.clip:
        corners = transform.transform(Bbox.from_bounds(*shape.clip).get_points())
        graphics.set_clip_rectangle(Bbox(np.sort(corners, axis=0)))
    path = Path(vertices, np.where(is_start, Path.MOVETO, Path.LINETO))
    renderer.draw_path(graphics, path, transform, to_rgba(style.fill, style.opacity) if style.fill else None)
    graphics.restore()


def _paint_label(renderer: RendererBase, label: Label, x: float, y: float) -> None:
    graphics = renderer.new_gc()
    graphics.set_foreground(label.color)
    font = fonts.select_export_font(label.text, label.size)
    renderer.draw_text(graphics, x, y, label.text, font, 90 * label.is_vertical)
    graphics.restore()


@lru_cache(maxsize=4096)
def _measure_width(text: str, size: float) -> float:
    font = fonts.select_export_font(text, size)
    return TextToPath().get_text_width_height_descent(text, font, ismath=False)[0] / POINTS_PER_INCH
