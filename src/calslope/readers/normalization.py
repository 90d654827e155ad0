"""Normalization of cell text, and the tokens that denote a missing value or a spreadsheet error."""

import unicodedata
from string import ascii_letters
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MISSING_TOKENS = [
    *("", ".", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"),
    *("Null", "(null)", "\\N", "#N/A", "#NV", "#N/D", "#N/B", "#NULL!"),
    *(f".{letter}" for letter in ascii_letters + "_"),  # SAS and Stata
]
# Missing only in numeric and date columns: in a text column, "None" and "-" are levels.
NUMERIC_MISSING_TOKENS = frozenset({"none", "missing", "-", "--", "–", "—", "?"})
# Excel's error values in any language, its column overflow, and LibreOffice's error codes.
SPREADSHEET_ERROR_PATTERN = r"^(#[¡¿]?\p{Lu}[\p{Lu}/_0. ]*[!?]|#GETTING_DATA|#{3,}|Err:\d{3})$"
ZERO_WIDTH_CHARACTERS = "\ufeff\u200b\u200e\u200f"
_WHITESPACE = " \t\r\n\v\f\xa0\u2007\u2009\u202f\u3000" + ZERO_WIDTH_CHARACTERS
FILLER_CHARACTERS = _WHITESPACE + "-–—=_`"
_DELETE_ZERO_WIDTH = str.maketrans("", "", ZERO_WIDTH_CHARACTERS)


def fold_case(text: str) -> str:
    """Return a key for `text` that ignores letter case, whitespace and Unicode normalization form."""
    return collapse_whitespace(text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def collapse_whitespace(text: str) -> str:
    """Return `text` in NFC, with single spaces between words and no zero-width characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_DELETE_ZERO_WIDTH))
    return " ".join(text.split())


def normalize_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strip whitespace from the text `cells`, and replace missing-value tokens with null."""
    cells = pc.utf8_trim(cells, _WHITESPACE)
    if pc.any(pc.starts_with(cells, '="')).as_py():  # ="007" preserves leading zeros in a spreadsheet
        cells = pc.replace_substring_regex(cells, '^="(.*)"$', r"\1")
    is_missing = pc.is_in(cells, pa.array(MISSING_TOKENS))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def is_blank(cell: Any) -> bool:
    """Return whether `cell` is an empty or whitespace-only string."""
    return isinstance(cell, str) and not cell.strip(_WHITESPACE)


def is_filler(cell: Any) -> bool:
    """Return whether `cell` is blank or part of a horizontal rule."""
    return isinstance(cell, str) and not cell.strip(FILLER_CHARACTERS)


def quote_cell(text: str) -> str:
    """Quote `text` for an error message, truncated to 40 characters."""
    return repr(text if len(text) <= 40 else text[:39] + "…")
