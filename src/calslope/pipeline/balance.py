"""The table `balance`: the covariates of a censoring model, with their diagnostics at the last horizon."""

from collections import defaultdict
from contextlib import suppress

from calslope.cohort import parse_covariate_column
from calslope.common.errors import NotEstimable
from calslope.common.group_sizes import MIN_GROUP_SIZE, is_disclosive
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection
from calslope.stats.censoring.balance import compute_balance
from calslope.stats.estimation.analysis import Evaluator

_DECIMALS = 2


def add_balance(selection: Selection, evaluator: Evaluator | None, rows: RowCollector) -> None:
    """Add to `rows` each covariate of `selection`. The diagnostics need its `evaluator`.

    There is one horizon only, since the means of two could differ by the covariates of a few subjects.
    """
    cell, variant = selection.cell, selection.variant
    if cell.column is not None or cell.horizon != max(variant.design.horizons, default=0):
        return
    terms: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(filter(None, map(parse_covariate_column, selection.ranking.arrays))):
        terms[name].append(index)
    support = min(count := selection.counts.get("lost", 0), len(selection.ranking) - count)
    is_safe = support >= MIN_GROUP_SIZE and not is_disclosive(cell.subject_count - len(selection.ranking))
    diagnostics: list[dict[str, float]] = [{}] * len(terms)
    if terms and evaluator and is_safe:
        with suppress(NotEstimable):
            diagnostics = [*compute_balance(selection.status, evaluator.weights.weight, [*terms.values()])]
    for name, values in zip(terms, diagnostics, strict=True):
        rounded = {column: round(value, _DECIMALS) for column, value in values.items()}
        rows.add_row(
            "balance", cell.key_columns, rounded, variant=variant.name, covariate=name, support=support
        )
