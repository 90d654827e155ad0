"""Render a document as LaTeX: one file for each table, and a main file that inputs them."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from calslope.report.document import Document, Table

_BREAK, _NO_LIGATURE = "\0", "\1"  # sentinels: report text contains no control characters
_COMMANDS = {
    _BREAK: r"\allowbreak{}",
    _NO_LIGATURE: r"\kern0pt{}",
    **{character: "\\" + character for character in "#$%&{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # not an argument of the preceding row's end
    "_": r"\_\allowbreak{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "\ufffd": "?",  # an error in LuaTeX
    "…": r"\dots{}",
    "²": r"\textsuperscript{2}",
    **{
        character: rf"\ensuremath{{{command}}}"
        for character, command in {
            "−": "-",
            "δ": r"\delta",
            "τ": r"\tau",
            "ε": r"\varepsilon",
            "≤": r"\le",
            "≥": r"\ge",
        }.items()
    },
}
# The characters that every engine typesets with the T1 encoding or with Latin Modern.
_LATIN = re.compile("[ -~\xa0-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e]")
_LIGATURE = re.compile(r"(?<=([-,<>]))(?=\1)")  # doubled, these form a ligature
_LONG_WORD = re.compile(r"[^\s-]{25,}")
# pdfLaTeX has no font for other scripts, so it prints the code point instead of failing.
_FALLBACK_MACRO = r"\providecommand{\foreignletter}[2]{\ifdefined\Umathcode#1\else[U+#2]\fi}"


class _LatexCode(str):
    """Text that the templates insert without escaping."""


def escape_text(text: object) -> str:
    """Return LaTeX code that typesets `text` literally."""
    text = " ".join(unicodedata.normalize("NFC", str(text)).split())
    text = _LIGATURE.sub(_NO_LIGATURE, _LONG_WORD.sub(_insert_breaks, text))
    return "".join(map(_escape_character, text))


def _insert_breaks(word: re.Match[str]) -> str:
    return _BREAK.join(re.findall(".{1,8}", word[0]))


@cache
def _escape_character(character: str) -> str:
    if character in _COMMANDS or _LATIN.match(character):
        return _COMMANDS.get(character, character)
    return rf"\foreignletter{{{character}}}{{{ord(character):04X}}}\allowbreak{{}}"


@cache
def _get_environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="@",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        finalize=lambda value: value if isinstance(value, _LatexCode) else escape_text(value),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )


def render_table(table: Table) -> str:
    """Return `table` as a longtable."""
    code = _get_environment().get_template("table.tex").render(table=table)
    return f"{_FALLBACK_MACRO}\n{code}" if "\\foreignletter" in code else code


def render_document(document: Document, prefix: str = "") -> str:
    """Return the main file of `document`. `prefix` starts the paths of figures/ and tables/."""
    template = _get_environment().get_template("report.tex")
    return template.render(document=document, prefix=_LatexCode(prefix))
