"""The text that the study's authors supply in `report.paragraphs`."""

from typing import Literal

from calslope.common.text import split_paragraphs
from calslope.report.context import ReportContext, sanitize_text
from calslope.report.document import Block, Paragraph, Section


def build_custom_paragraphs(
    context: ReportContext, key: Literal["introduction", "cohort", "results", "methods", "discussion"]
) -> list[Block]:
    """Return the paragraphs that the study of `context` has under `key`."""
    text = context.study.report.paragraphs.get(key, "")
    return [Paragraph(sanitize_text(paragraph)) for paragraph in split_paragraphs(text)]


def build_introduction(context: ReportContext) -> Section:
    """Return the authors' introduction in `context`."""
    return Section("introduction", "Introduction", build_custom_paragraphs(context, "introduction"))


def build_discussion(context: ReportContext) -> Section:
    """Return the authors' discussion in `context`."""
    return Section("discussion", "Discussion", build_custom_paragraphs(context, "discussion"))
