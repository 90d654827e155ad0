"""Tokenize a term, so that Python's parser receives only operators and placeholders."""

import re
from collections.abc import Iterator
from contextlib import suppress

from calslope.common.errors import InputError
from calslope.study import Model

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<text>'[^']*'|"[^"]*")
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<operator>(?:and|or|not|in)(?![\w.])|%in%|\*\*|[<>=!]=|&&|\|\||[-−+*/^<>()\[\],&|!])
    |(?P<function>{_NAME})(?=\s*\()
    |(?P<column>{_NAME}|`[^`]+`)
    |(?P<other>\S)""",
    re.VERBOSE,
)


def tokenize_term(text: str) -> Iterator[re.Match[str]]:
    """Yield the tokens of `text`; `lastgroup` is a token's type."""
    return _TOKEN.finditer(text)


def quote_column(name: str) -> str:
    """Return the column `name` as a token, in backticks if necessary."""
    token = _TOKEN.fullmatch(name)
    return name if token and token.lastgroup == "column" else f"`{name}`"


def split_sum(formula: str) -> list[str]:
    """Split `formula` into terms at each plus sign outside brackets."""
    if any(token[0] == "~" for token in _iterate_outer_tokens(formula)):
        raise InputError("give only the terms to the right of the ~; `outcome` says what is predicted.")
    separators = [token.start() for token in _iterate_outer_tokens(formula) if token[0] == "+"]
    texts = [formula[a + 1 : b].strip() for a, b in zip([-1, *separators], [*separators, None], strict=True)]
    if not all(texts):
        raise InputError("a + has no term on one side; remove it.")
    for text in texts:
        if any(token[0] in "-−" for token in _iterate_outer_tokens(text)):
            raise InputError(
                f"{text!r} has a minus outside brackets, which in R would remove a term. "
                f"If you mean the arithmetic, write ({text}); a column name with signs goes in `backticks`."
            )
    return texts


def find_outer_operators(text: str) -> set[str]:
    """Return the operators of `text` that are outside brackets."""
    return {token[0] for token in _iterate_outer_tokens(text) if token.lastgroup == "operator"}


def _iterate_outer_tokens(text: str) -> Iterator[re.Match[str]]:
    depth = 0
    for token in tokenize_term(text):
        depth += token[0] in ("(", "[")
        if depth == 0:
            yield token
        depth -= token[0] in (")", "]")


def get_term_texts(model: Model) -> list[str]:
    """Return the terms of `model`, or [] if its formula is invalid."""
    if model.file:
        return model.file.term_texts
    with suppress(InputError):
        return split_sum(model.fit) if model.fit else list(model.coefficients or {})
    return []
