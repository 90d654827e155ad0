"""Estimate and wrap figure text without loading a font. Sizes are in inches, for 7-point text."""

import textwrap
import unicodedata
from collections.abc import Iterable

FONT_SIZE, SMALL_FONT_SIZE = 7.0, 6.2  # points
LINE_HEIGHT = 0.12
_CHARACTER_WIDTH = 0.06


def estimate_width(text: str) -> float:
    """Return the approximate width of the longest line of `text`."""
    return _CHARACTER_WIDTH * max(sum(map(_get_relative_width, line)) for line in text.split("\n"))


def _get_relative_width(character: str) -> float:
    if character in " fijlrt.,:;'()/-I":
        return 0.58
    if character in "mwMW%@…" or unicodedata.east_asian_width(character) in "WF":
        return 1.65
    return 1.2 if character.isupper() else 1.03


def wrap_text(text: str, width: float, max_lines: int = 2) -> str:
    """Wrap `text` to `width`. Beyond `max_lines`, elide the middle: names tend to differ at their ends."""
    length = max(4, int(width * len(text) / max(estimate_width(text), _CHARACTER_WIDTH)))
    lines = textwrap.wrap(text, length)
    if len(lines) <= max_lines:
        return "\n".join(lines)
    if max_lines == 1:
        return f"{text[: length // 2]}…{text[1 - length // 2 :]}"
    return "\n".join([*lines[: max_lines - 1], f"…{text[1 - length :]}"])


def count_lines(texts: Iterable[str]) -> int:
    """Return the largest number of lines in any of `texts`."""
    return max((text.count("\n") + 1 for text in texts if text), default=0)
