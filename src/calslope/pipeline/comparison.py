"""The stage `compare`: the statistics that span analyses, from their stored influence values."""

from collections.abc import Mapping, Sequence
from itertools import product

from calslope.cohort import format_descriptive_column
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.pipeline.bootstrap import add_bootstrap_intervals
from calslope.pipeline.influence import list_paired_measures, load_estimate
from calslope.pipeline.ranking import Store
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.variant import Cell, Variant
from calslope.results import Tables, get_reason_columns
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.joint import (
    compute_difference,
    compute_equality_test,
    compute_simultaneous_intervals,
)


def compare_estimates(
    variant: Variant,
    estimates: Tables,
    influences: Store,
    primary_influences: Store,
    replicates: Sequence[Store],
) -> Tables:
    """Return the `estimates` of `variant` with the intervals of `replicates`, and its comparisons.

    `influences` holds the variant's estimates, and `primary_influences` those of the primary analysis.
    """
    rows = RowCollector()
    if not variant.is_primary:
        _compare_with_primary(variant, influences, primary_influences, rows)
    elif not variant.design.imputation:
        _compare_horizons(variant, influences, rows)
        _compare_subgroups(variant, influences, rows)
    return add_bootstrap_intervals(variant, estimates, replicates) | rows.build_tables()


def _list_full_cohort_cells(variant: Variant) -> list[Cell]:
    return [
        cell for target in range(len(variant.design.targets)) for cell in variant.list_cells(target, None)
    ]


def _load_estimates(cells: list[Cell], name: str, influences: Store) -> dict[Cell, Estimate]:
    return {cell: estimate for cell in cells if (estimate := load_estimate(cell, name, influences))}


def _compare_with_primary(
    variant: Variant, influences: Store, primary_influences: Store, rows: RowCollector
) -> None:
    for cell, name in product(_list_full_cohort_cells(variant), list_paired_measures(variant)):
        estimate, primary = (load_estimate(cell, name, store) for store in (influences, primary_influences))
        if estimate and primary:
            shift = compute_difference(estimate, primary, variant.options.confidence_level)
            rows.add_estimate("shifts", cell.key_columns, shift, variant=variant.name, measure=name)


def _compare_horizons(variant: Variant, influences: Store, rows: RowCollector) -> None:
    for model in variant.design.models:
        cells = [cell for cell in _list_full_cohort_cells(variant) if cell.model == model]
        if len(slopes := _load_estimates(cells, "slope", influences)) > 1:
            limits = compute_simultaneous_intervals(list(slopes.values()), variant.options.confidence_level)
            for (cell, slope), lower, upper in zip(slopes.items(), *limits, strict=True):
                rows.add_row(
                    "simultaneous", cell.key_columns, estimate=slope.estimate, lower=lower, upper=upper
                )
            test = _compute_test_columns(list(slopes.values()))
            rows.add_row("tests", test, model=model, across="horizons", measure="slope")


def _compare_subgroups(variant: Variant, influences: Store, rows: RowCollector) -> None:
    design, specs = variant.design, [spec for spec in variant.measures.values() if spec.is_summary]
    for (index, (model, horizon)), column, spec in product(
        enumerate(design.targets), design.subgroup_names, specs
    ):
        stored = _load_estimates(variant.list_cells(index, column), spec.name, influences)
        estimates = {cell.level: estimate.to_scale(spec.scale) for cell, estimate in stored.items()}
        keys = {"model": model, "horizon": horizon, "column": column, "measure": spec.name}
        test = _compute_test_columns(list(estimates.values()), not design.cluster)
        rows.add_row("tests", keys, test, across="subgroups")
        if column in design.ordered_subgroups:
            bands = list(variant.subjects[format_descriptive_column(column)].cat.categories)
            scores = {level: bands.index(level) for level in estimates if level in bands}  # none if pooled
            test = _compute_test_columns(
                [estimates[level] for level in scores], not design.cluster, [*scores.values()]
            )
            rows.add_row("tests", keys, test, across="trend")


def _compute_test_columns(
    estimates: list[Estimate], is_independent: bool = False, scores: Sequence[float] | None = None
) -> Mapping[str, object]:
    if len(estimates) < 2:
        return get_reason_columns(Reason.FEW_SLOPES)
    try:
        return dict(
            zip(
                ("statistic", "df", "p"),
                compute_equality_test(estimates, is_independent, scores),
                strict=True,
            )
        )
    except NotEstimable as error:
        return get_reason_columns(error.reason)
