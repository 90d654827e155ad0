"""Every format paints a drawing at the same position."""

from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from calslope.report.figures import fonts
from calslope.report.figures.drawing import Axis, Box, Drawing, Panel, flatten_drawing
from calslope.report.figures.editable import create_figure
from calslope.report.figures.export import export_drawing
from calslope.report.figures.styles import Style
from calslope.report.figures.svg import render_svg
from tests.support.report_files import require_dependency

TEXT = "$\\frac{<b> & 50%$"


@pytest.fixture
def drawing():
    """A red area that overflows its panel, and is visible from (1, 0.5) to (1.5, 0.75) inches."""
    panel = Panel(Box(0.5, 0.5, 1, 1), TEXT, x_axis=Axis(0, 10, {0: TEXT}), y_axis=Axis(0, 4))
    panel.add_shape([5, 20, 20, 5], [3, 3, 9, 9], Style(width=0, fill="#ff0000"))
    return Drawing(2, 3, [panel])


def find_red_bounds(png):
    rows, columns = np.nonzero(
        (np.asarray(Image.open(BytesIO(png)).convert("RGB")) == (255, 0, 0)).all(axis=2)
    )
    return [columns.min() / 300, rows.min() / 300, columns.max() / 300, rows.max() / 300]


def test_export_drawing_positions_and_clips_shapes(drawing):
    png = export_drawing(flatten_drawing(drawing), "png")
    assert find_red_bounds(png) == pytest.approx([1, 0.5, 1.5, 0.75], abs=0.01)


def test_create_figure_positions_shapes_and_parses_no_mathtext(drawing):
    figure, file = create_figure(drawing), BytesIO()
    figure.savefig(file, format="png", dpi=300)  # TEXT is invalid as mathtext
    assert find_red_bounds(file.getvalue()) == pytest.approx([1, 0.5, 1.5, 0.75], abs=0.01)
    assert (figure.axes[0].get_title("left"), figure.axes[0].get_xlim()) == (TEXT, (0, 10))


def test_render_svg_positions_shapes_and_escapes_text(drawing):
    root = ElementTree.fromstring(render_svg(flatten_drawing(drawing)))
    assert [element.text for element in root.findall("{*}text")] == [TEXT, TEXT]
    area = root.find("{*}path[@fill='#ff0000']")
    assert area.get("d") == "M72.00 54.00L180.00 54.00L180.00 -54.00L72.00 -54.00"
    assert area.get("clip-path") == f"url(#{root.find('{*}clipPath').get('id')})"
    assert [float(value) for value in root.find("{*}clipPath/{*}rect").attrib.values()] == [36, 36, 72, 72]


def test_export_drawing_embeds_truetype_fonts(drawing):
    pdf = export_drawing(flatten_drawing(drawing), "pdf")
    assert b"/CIDFontType2" in pdf
    assert b"/Type3" not in pdf


def test_export_drawing_uses_an_installed_font_for_other_scripts(drawing):
    require_dependency(fonts.list_fallback_families("研"), "a Chinese font")
    drawing.add_text(1, 2, "研究")
    assert b"LastResort" not in export_drawing(flatten_drawing(drawing), "pdf")
