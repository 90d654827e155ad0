"""Render sections as plain text, to paste into a manuscript."""

from collections.abc import Collection

from calslope.report.document import Block, Document, Heading, Items, Paragraph


def render_sections(document: Document, keys: Collection[str]) -> str:
    """Return the headings, paragraphs and lists of the sections of `document` that have one of `keys`."""
    sections = (section for section in document.sections if section.key in keys)
    parts = [part for s in sections for part in (s.title.upper(), *map(_render_block, s.blocks))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _render_block(block: Block) -> str:
    match block:
        case Items(items, numbered):
            return "\n".join(f"{f'{i}.' if numbered else '•'} {item}" for i, item in enumerate(items, 1))
        case Paragraph(text, lead) if lead:
            return f"{lead}. {text}"
        case Paragraph(text) | Heading(text):
            return text
    return ""
