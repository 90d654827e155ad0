"""The terms of a model, and the design columns that each expands to.

`resolve_basis` takes a term's levels or knots from a sample, unless it already has them. Each design column
is named as a term that the study key `coefficients` accepts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from calslope.common import limits
from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.common.group_sizes import MIN_DIFFERENCE, MIN_GROUP_SIZE
from calslope.common.text import join_first_items
from calslope.models.categories import build_indicators
from calslope.models.interface import Predictors
from calslope.models.terms.splines import choose_knots, compute_nonlinear_columns


@dataclass(frozen=True)
class DesignColumn:
    """A design column's `name`. If too few subjects differ from a `modal_value`, it is not published."""

    name: str
    modal_value: float | None = None
    reference_level: str | None = None  # of a factor's indicator


@dataclass(frozen=True)
class LinearTerm:
    """The numeric `predictor` itself."""

    predictor: str
    columns: tuple[DesignColumn, ...] = ()

    def resolve_basis(self, values: pd.Series[float], imputation_count: int) -> Self:
        """Detect `values` that are constant but for a few subjects in each of `imputation_count` sets."""
        if self.columns:
            return self
        x, min_count = values.to_numpy(), MIN_DIFFERENCE * imputation_count
        candidate = float(np.median(x[: 2 * min_count + 1]))
        is_sparse = np.count_nonzero(x != candidate) < min_count
        return replace(self, columns=(DesignColumn(self.predictor, candidate if is_sparse else None),))

    def expand_values(self, values: pd.Series[float]) -> list[FloatArray]:
        """Return `values` as one column."""
        return [np.asarray(values, np.float64)]


@dataclass(frozen=True)
class FactorTerm:
    """An indicator for each of the `levels` of `predictor` but the first, which is the reference."""

    predictor: str
    levels: tuple[str, ...] = ()
    rare_levels: frozenset[str] = frozenset()

    @property
    def columns(self) -> tuple[DesignColumn, ...]:
        """The indicators."""
        return tuple(
            DesignColumn(
                f"{self.predictor} == {level!r}", 0.0 if level in self.rare_levels else None, self.levels[0]
            )
            for level in self.levels[1:]
        )

    def resolve_basis(self, values: pd.Series[str], imputation_count: int) -> Self:
        """Take the levels from `values`, which stack `imputation_count` sets."""
        if self.levels:
            return self
        counts = values.value_counts(sort=False).loc[lambda count: count > 0]
        if len(counts) == 1:
            raise InputError(f"`{self.predictor}` has a single level in the development set; remove it.")
        # Rare levels come last: every coefficient would disclose a rare reference level's outcomes.
        is_rare = counts < MIN_GROUP_SIZE * imputation_count
        common, rare = counts.index[~is_rare], counts.index[is_rare]
        return replace(self, levels=(*common, *rare), rare_levels=frozenset(rare))

    def expand_values(self, values: pd.Series[str]) -> list[FloatArray]:
        """Return the indicators of the categorical `values`, and reject an unknown level."""
        if unknown := [v for v in values.dropna().unique() if v not in self.levels]:
            raise InputError(
                f"in the validation set `{self.predictor}` holds {join_first_items(sorted(unknown))}, "
                "which the development set lacks. Merge it with another level in the extract, "
                "or name the levels that are to have terms, as in (size == 'large')."
            )
        codes = np.asarray(values.cat.set_categories(self.levels).cat.codes, np.int32)
        return build_indicators(codes, np.arange(1, len(self.levels)))


@dataclass(frozen=True)
class SplineTerm:
    """A restricted cubic spline of `predictor` on `knots`, or else on `knot_count` of its quantiles."""

    predictor: str
    knot_count: int
    knots: tuple[float, ...] = ()

    @property
    def columns(self) -> tuple[DesignColumn, ...]:
        """The linear column, then the nonlinear ones."""
        knots = ", ".join(f"{knot:.15g}" for knot in self.knots)
        nonlinear = (f"rcs({self.predictor}, [{knots}], {i})" for i in range(1, len(self.knots) - 1))
        return tuple(map(DesignColumn, [self.predictor, *nonlinear]))

    def resolve_basis(self, values: pd.Series[float], imputation_count: int) -> Self:
        """Take the knots from `values`, pooled over the `imputation_count` sets."""
        if self.knots:
            return self
        knots = choose_knots(np.asarray(values, np.float64), self.knot_count, self.predictor)
        return replace(self, knots=tuple(knots))

    def expand_values(self, values: pd.Series[float]) -> list[FloatArray]:
        """Return the spline basis at `values`."""
        x = np.asarray(values, np.float64)
        with np.errstate(all="ignore"):  # the fit rejects a column that overflows
            return [x, *compute_nonlinear_columns(x, np.array(self.knots))]


type ModelTerm = LinearTerm | FactorTerm | SplineTerm


def get_design_columns(terms: Sequence[ModelTerm]) -> list[DesignColumn]:
    """Return the design columns of the resolved `terms`."""
    return [column for term in terms for column in term.columns]


def check_design_columns(terms: Sequence[ModelTerm]) -> None:
    """Raise InputError if the resolved `terms` have a repeated column, or too many columns."""
    counts = Counter(column.name for column in get_design_columns(terms))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"{repeated[0]} is in the model twice, alone or within a factor or spline; keep one."
        )
    if len(counts) > limits.TERMS:
        raise InputError(f"the terms make over {limits.TERMS} columns, which is the limit.")


def build_design(terms: Sequence[ModelTerm], predictors: Predictors) -> list[FloatArray]:
    """Return the values of each design column of `terms` for `predictors`."""
    return [values for term in terms for values in term.expand_values(predictors[term.predictor])]
