"""Read a formula's terms from an extract, as predictor columns."""

import ast

import pandas as pd

from calslope.common import limits
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import get_level_label
from calslope.models.design import FactorTerm, LinearTerm, ModelTerm, SplineTerm
from calslope.models.terms.splines import parse_knot_count, parse_knots
from calslope.models.terms.syntax import Term, get_column_name, get_function_name
from calslope.models.terms.tokens import find_outer_operators
from calslope.models.terms.values import evaluate_term
from calslope.readers import Extract


def read_predictor(
    extract: Extract, term: Term, mask: BoolArray
) -> tuple[ModelTerm, FloatArray | pd.Categorical[str]]:
    """Return the model term for `term` and its predictor in `extract`, which must be defined in `mask`."""
    match get_function_name(term.tree), term.tree:
        case "factor", ast.Call(args=[ast.Name() as column]):
            return _read_factor(extract, column)
        case "factor", _:
            raise InputError(f"in {term.text!r}, factor takes the name of a column and nothing else.")
        case None, ast.Name() as column if extract.infer_type(get_column_name(column)) == "text":
            return _read_factor(extract, column)
        case "rcs", ast.Call(args=[source, ast.List() as node]):
            knots = tuple(parse_knots(node))
            spline = SplineTerm(ast.unparse(source), len(knots), knots)
        case "rcs", ast.Call(args=[source, *options]) if len(options) < 2:
            spline = SplineTerm(ast.unparse(source), parse_knot_count(*options))
        case _:
            return LinearTerm(ast.unparse(term.tree)), evaluate_term(extract, term, mask)
    return spline, evaluate_term(extract, term, mask, source)


def _read_factor(extract: Extract, column: ast.Name) -> tuple[FactorTerm, pd.Categorical[str]]:
    levels = extract.parse_levels(get_column_name(column), max_levels=limits.LEVELS)
    labels = [get_level_label(levels, index) for index in range(len(levels.names))]
    categories = pd.Index(labels if len(set(labels)) == len(labels) else levels.names)
    return FactorTerm(column.id), pd.Categorical.from_codes(levels.codes, categories)


def find_ambiguous_terms(terms: list[Term]) -> list[str]:
    """Describe each of `terms` that R's formula language would read as interactions."""
    main_effects, messages = {term.columns[0] for term in terms if len(term.columns) == 1}, []
    for term in terms:
        operators = find_outer_operators(term.text)
        match term.tree:
            case _ if operators == {"*"} and not main_effects.issuperset(term.columns):
                messages.append(
                    f"{term.text} is the product alone, where R would add each factor too. "
                    "Add them as terms; or, if the product alone is meant, put it in brackets."
                )
            case ast.BinOp(ast.BinOp(op=ast.Add()), ast.Pow()) if "^" in operators and term.columns[1:]:
                messages.append(
                    f"{term.text} is one power of a sum, where R would make "
                    "interactions. Write those out; or, if the power is meant, put it in brackets."
                )
    return messages
