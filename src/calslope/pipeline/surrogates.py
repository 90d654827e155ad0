"""Surrogate populations, on which additive results are computed when an analysis's own would be disclosive.

Rounding alone is not enough: a value next to a rounding boundary still determines an outcome. A surrogate
differs from every comparable population by 0 or at least MIN_DIFFERENCE subjects, so its results, rounded
afterwards (see differencing.py), do not depend on which outcomes the hidden subjects had.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from calslope.cohort import format_prediction_column
from calslope.common.arrays import BoolArray, IntArray
from calslope.common.group_sizes import MIN_GROUP_SIZE, is_disclosive
from calslope.pipeline.boundary import is_at_boundary
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection
from calslope.pipeline.variant import Variant
from calslope.results import TABLE_COLUMNS
from calslope.stats.inference.intervals import Estimate
from calslope.stats.survival.horizon import find_late_entries

_SIGNATURE_BITS = 47  # a prime, so that regular row patterns do not collide; exact in a float64


def find_unusable_rows(variant: Variant) -> list[IntArray]:
    """Return the cohort rows that `variant` excludes, for each target or horizon that has any."""
    excludes_boundary = variant.settings.boundary == "exclude" and variant.design.outcome.type != "continuous"
    predictions = (
        variant.subjects[format_prediction_column(*target)].to_numpy() for target in variant.design.targets
    )
    masks = [np.isnan(p) | is_at_boundary(p) if excludes_boundary else np.isnan(p) for p in predictions]
    if "entry" in variant.subjects:
        masks += [find_late_entries(variant.subjects["entry"].to_numpy(), h) for h in variant.design.horizons]
    return [np.flatnonzero(mask) for mask in masks if mask.any()]


class SurrogateSelector:
    """The surrogates of the `full_cohort` selection and of its levels, given all targets' `unusable_rows`."""

    def __init__(self, full_cohort: Selection, unusable_rows: list[IntArray]) -> None:
        self._selection, self._unusable_rows = full_cohort, unusable_rows
        self._dropped_rows = _find_dropped_rows(full_cohort, unusable_rows)
        self.full_cohort = self._drop_rows(full_cohort)
        self._absorbing_levels: dict[str, tuple[str, BoolArray] | None] = {}

    @cached_property
    def common(self) -> SurrogateSelector:
        """The selector for the subjects that all models share."""
        return SurrogateSelector(self._selection.common, self._unusable_rows)

    def select_surrogate(self, selection: Selection) -> Selection:
        """Return the surrogate of `selection`, or `selection` itself if its results can be exact."""
        column = selection.cell.column
        if column is None:
            return self.full_cohort
        if column not in self._absorbing_levels:
            self._absorbing_levels[column] = self._find_absorbing_level(column)
        surrogate, absorbing = self._drop_rows(selection), self._absorbing_levels[column]
        if not absorbing or absorbing[0] != selection.cell.level:
            return surrogate
        union = _select_subjects(self.full_cohort, absorbing[1])
        hidden_count = surrogate.hidden_count + len(union.ranking) - len(surrogate.ranking)
        return replace(union, cell=selection.cell, hidden_count=hidden_count)

    def _drop_rows(self, selection: Selection) -> Selection:
        if not len(self._dropped_rows) or selection.too_small_reason:
            return selection
        is_dropped = np.isin(selection.ranking.rows, self._dropped_rows)
        if not is_dropped.any():
            return selection
        return replace(_select_subjects(selection, ~is_dropped), hidden_count=int(is_dropped.sum()))

    def _find_absorbing_level(self, column: str) -> tuple[str, BoolArray] | None:
        """Return the largest level and its union with the subjects in no reported level, if 1 to 4."""
        names, codes = self.full_cohort.variant.get_levels(column)
        codes = codes[self.full_cohort.ranking.rows]
        sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
        is_reported = np.append(sizes >= MIN_GROUP_SIZE, False)  # the last entry is for the code −1
        if not is_reported.any() or not is_disclosive(len(codes) - sizes[is_reported[:-1]].sum()):
            return None
        largest = int(sizes.argmax())
        return names[largest], (codes == largest) | ~is_reported[codes]


def _find_dropped_rows(selection: Selection, unusable_rows: list[IntArray]) -> IntArray:
    """Return the rows to drop so that no other target excludes just 1 to 4 of the remaining subjects."""
    dropped: list[IntArray] = [np.empty(0, np.intp)]
    if unusable_rows:
        is_member = np.zeros(len(selection.variant.subjects), bool)
        is_member[selection.ranking.rows] = True
        while overlaps := [r[is_member[r]] for r in unusable_rows if is_disclosive(is_member[r].sum())]:
            dropped += overlaps
            is_member[np.concatenate(overlaps)] = False
    return np.concatenate(dropped)


def _select_subjects(selection: Selection, mask: BoolArray) -> Selection:
    return replace(selection, ranking=selection.ranking.select_rows(mask))


def replace_additive(
    estimates: dict[str, Estimate],
    selection: Selection,
    surrogate: Selection,
    estimate_surrogate: Callable[[list[str]], dict[str, Estimate]],
) -> dict[str, Estimate]:
    """Replace the additive `estimates` of `selection` by `estimate_surrogate`, if `surrogate` differs."""
    if surrogate is selection:
        return estimates
    return estimates | estimate_surrogate(
        [name for name in estimates if selection.variant.measures[name].is_additive]
    )


def describe_population(selection: Selection, surrogate: Selection) -> dict[str, float]:
    """Return the counts to publish for `selection`, and the internal columns of its `surrogate`."""
    cell, subgroups = selection.cell, selection.variant.design.subgroup_names
    columns: dict[str, float] = {
        **surrogate.counts,
        "n": len(selection.ranking),
        "analysis_support": selection.support,
        "hidden_count": surrogate.hidden_count,
        "partition": subgroups.index(cell.column) + 1 if cell.column in subgroups else bool(cell.column),
    }
    if not surrogate.too_small_reason:
        parity = np.bincount(surrogate.ranking.rows % _SIGNATURE_BITS, minlength=_SIGNATURE_BITS) % 2
        signature = parity @ 2.0 ** np.arange(_SIGNATURE_BITS)
        columns |= {"population_size": len(surrogate.ranking), "population_signature": signature}
    return columns


def add_results(
    rows: RowCollector,
    table: str,
    keys: Mapping[str, Any],
    selection: Selection,
    surrogate: Selection,
    estimates: Mapping[str, Estimate],
    extra_columns: Mapping[str, Mapping[str, float]] | None = None,
) -> dict[str, float]:
    """Add one row of `table` with these `keys` to `rows` for each of `estimates`, with its declared support.

    The additive `estimates` must be those of `surrogate`, and `extra_columns` is by measure. Returns
    describe_population for `selection`.
    """
    population = describe_population(selection, surrogate)
    shared = {
        c: value for c, value in population.items() if c in TABLE_COLUMNS[table] or c not in surrogate.counts
    }
    for measure, estimate in estimates.items():
        spec = selection.variant.measures[measure]
        support = spec.count_support(selection.unweighted_input)
        columns = {"measure": measure, "is_additive": spec.is_additive, "support": support}
        if (threshold := spec.threshold) is not None and not surrogate.too_small_reason:
            known_total, known_above = np.add(*surrogate.count_outcomes_above(np.array([0, threshold])))
            columns |= {"known_above": known_above, "known_below": known_total - known_above}
            columns |= {"ordering": surrogate.ordering}
        rows.add_estimate(
            table, keys, estimate, **shared | columns | dict((extra_columns or {}).get(measure, {}))
        )
    return population
