"""Render a document for Word.

python-docx creates the package and the styles. The body is a template: filling cells by API takes seconds.
"""

import os
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import docx
from docx.document import Document as WordDocument
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from calslope.report.document import Document, Figure

_TEXT_WIDTH = Mm(170)
_SERIF, _SANS = "Times New Roman", "Arial"
# Font, size in points, bold, and the space before and after.
_STYLES = {
    "Normal": (_SERIF, 10, False, 0, 6),
    "Title": (_SERIF, 20, True, 0, 4),
    "Subtitle": (_SERIF, 12, False, 0, 8),
    "Heading 1": (_SANS, 13, True, 14, 5),
    "Heading 2": (_SANS, 11, True, 12, 4),
    "Caption": (_SANS, 9.5, False, 10, 4),
    "Cell": (_SANS, 8, False, 1.5, 1.5),
    "Note": (_SANS, 8, False, 3, 12),
    "Listing": ("Courier New", 7, False, 0, 0),
}


def render_document(document: Document) -> bytes:
    """Return `document` as a .docx file. Its figures must be rendered as PNG."""
    word = docx.Document()
    _set_page(word)
    _set_styles(word)
    _set_properties(word, document.title)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    drawings = {
        figure.key: _add_image(word, document, figure, i) for i, figure in enumerate(document.figures, 1)
    }
    body = environment.get_template("body.xml").render(
        document=document, drawings=drawings, width=_TEXT_WIDTH.twips
    )
    page_settings = word.element.body.sectPr
    word.element.replace(word.element.body, body_element := parse_xml(body))
    body_element.append(page_settings)
    return _save_without_dates(word)


def _set_page(word: WordDocument) -> None:
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    page.footer.paragraphs[0]._p.append(
        parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>')
    )


def _set_styles(word: WordDocument) -> None:
    for name, (font, size, is_bold, before, after) in _STYLES.items():
        style: Any = (
            word.styles[name] if name in word.styles else word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        )
        # The default template's fonts, colours and rules would override these settings.
        for inherited in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
            inherited.getparent().remove(inherited)
        style.font.name = font
        style.font.size, style.font.bold, style.font.italic = Pt(size), is_bold, name == "Subtitle"
        style.font.color.rgb = RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.0


def _set_properties(word: WordDocument, title: str) -> None:
    properties = word.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    for date in properties._element.xpath("dcterms:created | dcterms:modified"):
        date.getparent().remove(date)


def _add_image(word: WordDocument, document: Document, figure: Figure, number: int) -> str:
    rendered = document.pictures[figure.key]
    inline = word.part.new_pic_inline(BytesIO(rendered.files["png"]), Inches(rendered.width), None)
    inline.docPr.attrib.update({"id": str(number), "name": figure.key, "descr": figure.alternative})
    return str(inline.xml)


def _save_without_dates(word: WordDocument) -> bytes:
    """Save `word`, and repack the archive without its members' timestamps."""
    dated, undated = BytesIO(), BytesIO()
    # zipfile dates members by SOURCE_DATE_EPOCH, and fails if that is before 1980.
    epoch = os.environ.pop("SOURCE_DATE_EPOCH", None)
    try:
        word.save(dated)
    finally:
        if epoch is not None:
            os.environ["SOURCE_DATE_EPOCH"] = epoch
    with ZipFile(dated) as source, ZipFile(undated, "w") as target:
        for name in source.namelist():
            member = ZipInfo(name)
            member.create_system = 0
            target.writestr(member, source.read(name), ZIP_STORED if name.endswith(".png") else ZIP_DEFLATED)
    return undated.getvalue()
