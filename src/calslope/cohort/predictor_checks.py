"""Detect predictors whose coding in the extract differs from what the model expects."""

import ast
from collections import defaultdict
from contextlib import suppress

import numpy as np

from calslope.cohort.model_context import ModelContext
from calslope.cohort.sentinels import read_measurement
from calslope.cohort.study_extract import StudyExtract
from calslope.common import limits
from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.common.group_sizes import MIN_GROUP_SIZE
from calslope.common.text import join_first_items
from calslope.models.categories import count_levels, find_levels, find_present_levels, has_few_values
from calslope.models.terms import Term, get_term_texts, parse_term
from calslope.models.terms.syntax import MATCH_OPERATORS, get_column_name, get_function_name
from calslope.models.terms.tokens import quote_column
from calslope.readers import Levels


def check_predictor_sentinels(context: ModelContext) -> None:
    """Raise InputError if a numeric or date predictor of the model in `context` contains a sentinel."""
    mask = (
        context.cohort_rows.is_included
        if context.model.source.is_fitted
        else context.cohort_rows.is_validation
    )
    check_term_sentinels(context.extract, get_term_texts(context.model), mask)


def check_term_sentinels(extract: StudyExtract, texts: list[str], mask: BoolArray) -> None:
    """Raise InputError if a column of the terms `texts` has a sentinel in `mask` of `extract`."""
    names, categorical_names = set[str](), set[str]()
    for text in texts:
        with suppress(InputError):  # evaluating the term reports it
            term = parse_term(text)
            names |= {name for name in term.columns if extract.infer_type(name) != "text"}
            for node in filter(_is_categorical_use, ast.walk(term.tree)):
                categorical_names |= {get_column_name(n) for n in ast.walk(node) if isinstance(n, ast.Name)}
    for name in sorted(names - categorical_names):
        read_measurement(extract, name, mask)


def _is_categorical_use(node: ast.AST) -> bool:
    """A model that matches codes, as in x == 999 or factor(x), handles them explicitly."""
    if isinstance(node, ast.Compare):
        return isinstance(node.ops[0], MATCH_OPERATORS)
    return isinstance(node, ast.Call) and get_function_name(node) == "factor"


def raise_if_printout_name(context: ModelContext, term: Term) -> None:
    """Reject a `term` of `context` copied from a model printout, such as (Intercept) or gradeII."""
    name, extract = term.columns[0], context.extract
    if not isinstance(term.tree, ast.Name) or extract.has_column(name):
        return
    if name.casefold() in ("intercept", "constant", "_cons"):
        raise InputError(f"{term.text} is not a column. Give its value as the model's `intercept`.")
    if factor := max(
        (column for column in extract.column_names if name.startswith(column)), key=len, default=None
    ):
        level = name.removeprefix(factor).lstrip("_.")
        raise InputError(
            f"the extract has no column {name!r}. If it is a level of `{factor}`, "
            f'write "{quote_column(factor)} == {level!r}".'
        )


def warn_if_factor_codes(context: ModelContext, term: Term) -> None:
    """Warn in `context` if `term` multiplies factor codes: 0/1 becomes 1/2 in Stata, SPSS and SAS."""
    for name in _find_multiplied_columns(term.tree):
        if context.extract.infer_type(name) == "date" or not has_few_values(
            context.extract.parse_numbers(name)
        ):
            continue
        levels = context.extract.parse_levels(name)
        present = find_present_levels(levels, context.cohort_rows.is_validation)
        names = [levels.names[level] for level in present]
        is_labelled = set(names) - {"0", "1"} and all(levels.labels[level] for level in present)
        if names == ["1", "2"] or is_labelled:
            context.diagnostics.add_warning(
                f"Model {context.name} multiplies a coefficient by the codes of `{name}`: "
                f"{_format_levels(context, levels, present)}. If the model has a term for a level, "
                "compare the column with that level instead."
            )


def _format_levels(context: ModelContext, levels: Levels, indices: IntArray) -> str:
    """List the `levels` at `indices`. The text is published, so rare levels are not named."""
    sizes = (
        count_levels(levels, context.cohort_rows.is_validation) / context.cohort_rows.imputations.set_count
    )
    names = [levels.format_level(i) for i in indices if sizes[i] >= MIN_GROUP_SIZE]
    return join_first_items(names + ["rare levels"] * (len(names) < len(indices)))


def _find_multiplied_columns(node: ast.expr) -> list[str]:
    match node:
        case ast.Name():
            return [get_column_name(node)]
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div(), right=right):
            return _find_multiplied_columns(left) + _find_multiplied_columns(right)
    return []


def warn_if_constant_comparison(context: ModelContext, term: Term, values: FloatArray) -> None:
    """Warn in `context` if `term` is a comparison with constant `values`."""
    if isinstance(term.tree, ast.Compare) and len(results := np.unique(values[~np.isnan(values)])) == 1:
        context.diagnostics.add_warning(
            f"In model {context.name}, {term.text} holds for {'everyone' if results[0] else 'nobody'} in the "
            f"validation set. Check that `{term.columns[0]}` has the model's codes and unit."
        )


def add_reference_level_notes(context: ModelContext, terms: list[Term]) -> None:
    """Note in `context` the levels that none of `terms` matches, which all act as the reference."""
    for name, codes in _find_compared_levels(terms).items():
        levels = context.extract.parse_levels(name)
        matched = [level for code in codes for level in find_levels(levels, code)]
        unmatched = np.setdiff1d(find_present_levels(levels, context.cohort_rows.is_validation), matched)
        if 1 < len(unmatched) <= limits.LEVELS:
            context.diagnostics.add_note(
                f"Model {context.name} has no term for these levels of `{name}`, and so treats them alike: "
                f"{_format_levels(context, levels, unmatched)}."
            )


def _find_compared_levels(terms: list[Term]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = defaultdict(list)
    for node in (node for term in terms for node in ast.walk(term.tree)):
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
            values = [part.value for part in ast.walk(node.comparators[0]) if isinstance(part, ast.Constant)]
            texts[get_column_name(node.left)] += [value for value in values if isinstance(value, str)]
    return {name: codes for name, codes in texts.items() if codes}
