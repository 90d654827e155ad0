"""Parse a term into a syntax tree that contains only the nodes of the term language."""

import ast
import math
import re
from dataclasses import dataclass

from calslope.common.errors import InputError
from calslope.models.terms.functions import FUNCTIONS, OPERATORS, SPECIAL_FORMS
from calslope.models.terms.tokens import quote_column, tokenize_term

MATCH_OPERATORS = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_MAX_DEPTH = 50
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Call, ast.Name, ast.Constant, ast.List)
_ALLOWED = (*_NODES, *OPERATORS, ast.In, ast.NotIn, ast.Load)
_OPERATOR_ALIASES = {
    "^": "**",
    "−": "-",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "!": "not",
    "%in%": "in",
}
_FUNCTION_ALIASES = {"ln": "log", "pmin": "min", "pmax": "max", "as.factor": "factor"}
_HINTS = {
    "=": "Compare with ==.",
    ":": "Write a product as a * b.",
    "'": "Close the quotes.",
    '"': "Close the quotes.",
    "`": "Close the backticks.",
}
_BACKTICK_HINT = "A column's name that holds spaces or signs goes in `backticks`."
_SYNTAX_ERROR = (
    f"is not arithmetic, a comparison or a function of columns. Check its brackets. {_BACKTICK_HINT}"
)


@dataclass(frozen=True)
class Term:
    """A term's source `text`, its syntax `tree`, and the `columns` that it reads."""

    text: str
    tree: ast.expr
    columns: list[str]


def parse_term(text: str) -> Term:
    """Parse `text`, or raise InputError if it is not a valid term."""
    try:
        tree = _parse_tree(text)
    except InputError as error:
        raise InputError(f"the term {text!r} {error}") from None
    columns = [_unquote_column(token[0]) for token in tokenize_term(text) if token.lastgroup == "column"]
    if not columns:
        raise InputError(
            f"the term {text!r} names no column; remove it. A published constant is the `intercept`."
        )
    return Term(text, tree, list(dict.fromkeys(columns)))


def get_column_name(node: ast.Name) -> str:
    """Return the column name that `node` refers to."""
    return _unquote_column(node.id)


def get_function_name(node: ast.expr) -> str | None:
    """Return the name of the function that `node` calls, or None."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _unquote_column(token: str) -> str:
    return token.strip("`")


def _parse_tree(text: str) -> ast.expr:
    leaves: dict[str, ast.expr] = {}
    source = " ".join(_translate_token(token, leaves) for token in tokenize_term(text))
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        raise InputError(_SYNTAX_ERROR) from None
    _check_node(tree, depth=0)
    restored: ast.expr = _PlaceholderReplacer(leaves).visit(tree)
    return restored


def _translate_token(token: re.Match[str], leaves: dict[str, ast.expr]) -> str:
    if token.lastgroup == "operator":
        return _OPERATOR_ALIASES.get(token[0], token[0])
    if token.lastgroup == "other":
        raise InputError(
            f"contains the invalid character {token[0]!r}. {_HINTS.get(token[0], _BACKTICK_HINT)}"
        )
    if token.lastgroup == "function":
        return _check_function_name(_FUNCTION_ALIASES.get(token[0], token[0]))
    placeholder = f"_{len(leaves)}"
    leaves[placeholder] = _parse_leaf(token)
    return placeholder


def _check_function_name(name: str) -> str:
    if name not in FUNCTIONS | SPECIAL_FORMS:
        supported = ", ".join(FUNCTIONS | SPECIAL_FORMS)
        raise InputError(
            f"calls {name!r}, and a study never runs code. A term may use only {supported} (a spline). "
            + _BACKTICK_HINT
        )
    return name


def _parse_leaf(token: re.Match[str]) -> ast.expr:
    if token.lastgroup == "column":
        return ast.Name(quote_column(_unquote_column(token[0])))
    if token.lastgroup == "text":
        return ast.Constant(token[0][1:-1])
    if not math.isfinite(number := float(token[0])):
        raise InputError("holds a number that is too large.")
    return ast.Constant(int(number) if number.is_integer() and number < 2**53 else number)


def _check_node(node: ast.AST, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise InputError(f"is nested over {_MAX_DEPTH} deep; make it simpler.")
    if not isinstance(node, _ALLOWED):
        raise InputError(_SYNTAX_ERROR)
    if isinstance(node, ast.Call):
        _check_call(node)
    for child in ast.iter_child_nodes(node):
        _check_node(child, depth + 1)


def _check_call(call: ast.Call) -> None:
    name = get_function_name(call)
    if name not in FUNCTIONS | SPECIAL_FORMS:
        raise InputError(_SYNTAX_ERROR)
    valid_counts = SPECIAL_FORMS.get(name) or (FUNCTIONS[name].argument_count,)
    if len(call.args) not in valid_counts:
        raise InputError(
            f"gives {name} {len(call.args)} arguments, and it takes {' or '.join(map(str, valid_counts))}."
        )


@dataclass
class _PlaceholderReplacer(ast.NodeTransformer):
    """Replace each placeholder with its column, number or string in `leaves`."""

    leaves: dict[str, ast.expr]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.leaves.get(node.id, node)
