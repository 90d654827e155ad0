"""Paint a drawing as SVG, with its text as text."""

from html import escape

from calslope.report.figures.drawing import POINTS_PER_INCH, Box, Drawing, Label, Shape, list_vertices

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def render_svg(page: Drawing) -> bytes:
    """Return the flattened drawing `page` as an SVG file."""
    width, height = _format_points(page.width), _format_points(page.height)
    clips = [*dict.fromkeys(shape.clip for shape in page.shapes if shape.clip)]
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" stroke-linejoin="round" '
        'font-family="DejaVu Sans, Verdana, Arial, sans-serif">',
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
        *(_render_clip(index, box) for index, box in enumerate(clips)),
        *(_render_path(shape, clips) for shape in page.shapes),
        *map(_render_label, page.labels),
        "</svg>\n",
    ]
    return "\n".join(filter(None, elements)).encode()


def _format_points(inches: float) -> str:
    return f"{inches * POINTS_PER_INCH:z.2f}"


def _render_clip(index: int, box: Box) -> str:
    x, y, width, height = map(_format_points, box)
    return f'<clipPath id="clip{index}"><rect x="{x}" y="{y}" width="{width}" height="{height}"/></clipPath>'


def _render_path(shape: Shape, clips: list[Box]) -> str:
    (vertices, is_start), style = list_vertices(shape), shape.style
    commands = "".join(
        f"{'M' if is_move else 'L'}{x:z.2f} {y:z.2f}"
        for (x, y), is_move in zip((vertices * POINTS_PER_INCH).tolist(), is_start, strict=True)
    )
    attributes = [
        f'fill="{style.fill or "none"}"',
        f'fill-opacity="{style.opacity:.3g}"' * (style.opacity < 1),
        f'stroke="{style.color}" stroke-width="{style.width}"' * bool(style.width),
        f'stroke-dasharray="{" ".join(map(str, style.dashes))}"' * bool(style.dashes),
        f'clip-path="url(#clip{clips.index(shape.clip)})"' if shape.clip else "",
    ]
    return commands and f'<path d="{commands}" {" ".join(filter(None, attributes))}/>'


def _render_label(label: Label) -> str:
    x, y = _format_points(label.x), _format_points(label.y)
    rotation = f' transform="rotate(-90 {x} {y})"' * label.is_vertical
    return (
        f'<text x="{x}" y="{y}" font-size="{label.size}" fill="{label.color}" '
        f'text-anchor="{_ANCHORS[label.alignment]}"{rotation}>{escape(label.text, quote=False)}</text>'
    )
