"""Format lines of YAML in which user-supplied names cannot become syntax."""

import re

import yaml

_PLAIN_SCALAR_PATTERN = re.compile(
    r"(?ai)(?!(?:null|true|false|yes|no|on|off|y|n|\.inf|\.nan)$)(?!\.\d)[a-z_.][\w./-]*"
)
_COMMENT_COLUMN = 34


def format_scalar(text: str) -> str:
    """Format `text` as a YAML string, quoted only if necessary."""
    if _PLAIN_SCALAR_PATTERN.fullmatch(text):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**6).strip()


def format_comment(text: str) -> str:
    """Format `text` as a one-line comment."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def format_line(setting: str, comment: str) -> str:
    """Format `setting` with an aligned `comment`."""
    return f"{setting:<{_COMMENT_COLUMN}} {format_comment(comment)}"


def format_guess(setting: str, comment: str = "") -> str:
    """Format an inferred `setting` that the user must confirm, with an optional `comment`."""
    return format_line(setting, f"GUESS{comment and ': '}{comment}")


def format_placeholder(key: str, comment: str) -> str:
    """Format a `key` that the user must complete, as `comment` explains."""
    return format_line(key, f"FILL IN: {comment}")
