"""Formatting of lists, counts and sentences."""

import re
from collections.abc import Iterable

# "Rotterdam model" takes an article in a sentence; "QRISK3" and "Model 2" do not.
_COMMON_NOUN = re.compile(r"(?![Tt]he ).+ (model|score|index|equation|rule|calculator|nomogram)\b")


def join_items(items: Iterable[str], conjunction: str = "and") -> str:
    """Join `items` with commas and a final `conjunction`; with semicolons if an item has a comma."""
    *leading, final = [*items] or [""]
    if any(", " in item for item in leading):
        return f"{'; '.join(leading)}; {conjunction} {final}"
    return f"{', '.join(leading)} {conjunction} {final}" if leading else final


def join_first_items(items: Iterable[str], max_count: int = 12) -> str:
    """Join the first `max_count` of `items` and count the rest, to bound the length of a message."""
    items = list(items)
    remainder = len(items) - max_count
    return ", ".join(items[:max_count]) + (f" and {remainder:,} more" if remainder > 0 else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` with the matching form of `noun`."""
    return f"{count:,} {pluralize_noun(count, noun)}"


def pluralize_noun(count: float, noun: str, plural: str = "") -> str:
    """Return `noun` for a `count` of 1, and otherwise `plural`, which defaults to the noun with an s."""
    return noun if count == 1 else plural or f"{noun}s"


def format_model_name(name: str, label: str | None) -> str:
    """Refer to a model within a sentence: by its `label`, with any article that it needs, or by `name`."""
    if not label:
        return f"the model {name}"
    return f"the {label}" if _COMMON_NOUN.match(label) else label


def is_identifier(name: str) -> bool:
    """Return whether `name` is written as a key, such as complete_case, and not for a reader."""
    return bool(re.fullmatch("[a-z0-9_]+", name))


def capitalize_text(text: str) -> str:
    """Capitalize the first letter of `text`. Do not apply it to a user's names, which keep their case."""
    return text[:1].upper() + text[1:]


def add_period(text: str) -> str:
    """End a non-empty `text` with a period, unless it already ends a sentence."""
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."


def format_sentence(text: str) -> str:
    """Capitalize `text` and end it with a period."""
    return add_period(capitalize_text(text))


def join_sentences(*parts: object) -> str:
    """Join the `parts` that are non-empty strings, so that `condition and "…"` can omit one."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def replace_backticks(message: str) -> str:
    """Replace the backticks around keys and columns in `message` by quotation marks, for a document."""
    return re.sub("`([^`]+)`", r"“\1”", message)


def split_paragraphs(text: str) -> list[str]:
    """Split `text` at blank lines, and collapse other whitespace."""
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]
