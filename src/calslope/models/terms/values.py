"""Evaluate a term for every row of the extract."""

import ast
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import find_levels, is_empty_code, is_infinite, match_codes
from calslope.models.terms.functions import FUNCTIONS, OPERATORS, Operation
from calslope.models.terms.splines import compute_spline_column, parse_knots
from calslope.models.terms.syntax import MATCH_OPERATORS, Term, get_column_name, get_function_name
from calslope.readers import Extract


def evaluate_term(
    extract: Extract,
    term: Term,
    mask: BoolArray,
    tree: ast.expr | None = None,
    absent_levels: list[str] | None = None,
) -> FloatArray:
    """Evaluate `term`, or its subexpression `tree`, on `extract`, with NaN where an input is missing.

    Raise InputError if the result is undefined for a complete row within `mask`, or if no row has a level
    that the term names. With `absent_levels`, such a comparison is appended there instead.
    """
    interpreter = _Interpreter(extract, np.zeros(extract.row_count, bool), absent_levels)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(interpreter.evaluate_node(tree or term.tree), extract.row_count)
    problem = f"a value for which the term {term.text!r} is undefined or infinite"
    hint = "Correct the value, or change the term, as from log(x) to log(x + 1)."
    extract.raise_if_invalid(
        term.columns[0], mask & np.isnan(values) & ~interpreter.is_missing, problem, hint
    )
    return values


@dataclass
class _Interpreter:
    """Every value is a float or an array of them, with NaN for what is missing or undefined."""

    extract: Extract
    is_missing: BoolArray
    absent_levels: list[str] | None

    def evaluate_node(self, node: ast.expr) -> Any:
        """Return the value of `node`."""
        match node:
            case ast.Constant(value=int() | float() as number):
                return np.float64(number)
            case ast.Name():
                return self._read_column(get_column_name(node))
            case ast.UnaryOp(op=operator, operand=operand):
                return _apply_operation(OPERATORS[type(operator)], self.evaluate_node(operand))
            case ast.BinOp(left=left, op=operator, right=right):
                return _apply_operation(
                    OPERATORS[type(operator)], self.evaluate_node(left), self.evaluate_node(right)
                )
            case ast.BoolOp(op=operator, values=operands):
                return reduce(
                    lambda a, b: _apply_operation(OPERATORS[type(operator)], a, b),
                    map(self.evaluate_node, operands),
                )
            case ast.Compare(left=left, ops=operators, comparators=rights):
                return reduce(
                    np.multiply,
                    map(self._evaluate_comparison, [left, *rights], operators, rights, strict=False),
                )
            case ast.Call(args=arguments):
                return self._evaluate_call(str(get_function_name(node)), arguments)
        raise InputError(
            f"{ast.unparse(node)} is not a number. Text and lists are for comparing a column, "
            "as in size == 'large' or stage in [3, 4]; a column name with signs goes in `backticks`."
        )

    def _read_column(self, name: str) -> FloatArray:
        values = (
            self.extract.parse_dates(name)
            if self.extract.infer_type(name) == "date"
            else self._read_numbers(name)
        )
        self.is_missing |= np.isnan(values)
        return np.where(is_infinite(values), np.nan, values)

    def _read_numbers(self, name: str) -> FloatArray:
        try:
            return self.extract.parse_numbers(name)
        except InputError as error:
            if not self.extract.has_column(name) or self.extract.infer_type(name) != "text":
                raise
            hint = "If the column holds categories, compare it with one, as in (size == 'large')."
            raise InputError(f"{error} {hint}") from None

    def _evaluate_call(self, name: str, arguments: list[ast.expr]) -> Any:
        if name == "ifelse":
            condition, if_true, if_false = map(self.evaluate_node, arguments)
            return np.where(np.isnan(condition), np.nan, np.where(condition != 0, if_true, if_false))
        if name == "rcs" and len(arguments) == 3:
            return compute_spline_column(
                self.evaluate_node(arguments[0]), parse_knots(arguments[1]), arguments[2]
            )
        if name not in FUNCTIONS:
            raise InputError(
                f"this {name}(…) makes several columns, so it can only be a whole term of `fit`. Elsewhere "
                "name each column, as in grade == 3, or age with rcs(age, [30, 50, 70], 1)."
            )
        return _apply_operation(FUNCTIONS[name].compute, *map(self.evaluate_node, arguments))

    def _evaluate_comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Any:
        if not isinstance(operator, MATCH_OPERATORS):
            return _apply_operation(
                OPERATORS[type(operator)], self.evaluate_node(left), self.evaluate_node(right)
            )
        if isinstance(operator, ast.In | ast.NotIn):
            is_match = self._evaluate_membership(left, _get_list_items(right))
        else:
            is_match = (
                self._evaluate_membership(right, [left])
                if isinstance(left, ast.Constant)
                else self._evaluate_membership(left, [right])
            )
        return 1 - is_match if isinstance(operator, ast.NotEq | ast.NotIn) else is_match

    def _evaluate_membership(self, operand: ast.expr, options: list[ast.expr]) -> Any:
        for node in options:
            if isinstance(node, ast.Name) and not self.extract.has_column(get_column_name(node)):
                raise InputError(f"the extract has no column {node.id}. If it is a level, put it in quotes.")
        codes = [option.value for option in options if isinstance(option, ast.Constant)]
        if isinstance(operand, ast.Name) and len(codes) == len(options):
            name = get_column_name(operand)
            if any(isinstance(code, str) for code in codes) or self.extract.infer_type(name) == "text":
                return self._match_levels(name, [str(code) for code in codes])
        values = self.evaluate_node(operand)
        return reduce(
            np.maximum, (_apply_operation(np.equal, values, self.evaluate_node(option)) for option in options)
        )

    def _match_levels(self, name: str, codes: list[str]) -> FloatArray:
        levels = self.extract.parse_levels(name)
        hint = "Correct the spelling; or, if no row has that level, remove it from the model."
        is_missing = (levels.codes < 0) & ~(levels.is_empty & any(map(is_empty_code, codes)))
        self.is_missing |= is_missing
        if self.absent_levels is not None:
            self.absent_levels += [f"{name} == {code!r}" for code in codes if not find_levels(levels, code)]
            if not (codes := [code for code in codes if find_levels(levels, code)]):
                return np.where(is_missing, np.nan, 0.0)
        return np.where(is_missing, np.nan, match_codes(levels, codes, name, hint))


def _get_list_items(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.List) or not node.elts:
        raise InputError("`in` needs a list in square brackets, as in stage in [3, 4].")
    return node.elts


def _apply_operation(operation: Operation, *operands: Any) -> Any:
    """Apply `operation`, propagating NaN through comparisons and mapping infinite results to NaN."""
    result = operation(*operands)
    return np.where(reduce(np.logical_or, map(np.isnan, operands), is_infinite(result)), np.nan, result)
