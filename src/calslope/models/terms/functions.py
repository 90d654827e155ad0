"""The functions and operators of the term language. They operate on floats, with 1 for true."""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Operation = Callable[..., Any]


class Function(NamedTuple):
    """A function `compute` of `argument_count` arguments."""

    argument_count: int
    compute: Operation


FUNCTIONS = {
    "log": Function(1, np.log),
    "log2": Function(1, np.log2),
    "log10": Function(1, np.log10),
    "log1p": Function(1, np.log1p),
    "exp": Function(1, np.exp),
    "sqrt": Function(1, np.sqrt),
    "abs": Function(1, np.abs),
    "min": Function(2, np.minimum),
    "max": Function(2, np.maximum),
    "I": Function(1, np.positive),
}
# The valid argument counts of the functions that the interpreter handles individually.
SPECIAL_FORMS = {"ifelse": (3,), "factor": (1,), "rcs": (1, 2, 3)}

OPERATORS: dict[type[ast.AST], Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
