"""The stage `bootstrap`, and the intervals that `compare` derives from its replicates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray
from calslope.common.progress import ProgressCallback
from calslope.pipeline.ranking import Store
from calslope.pipeline.selection import Selection, iter_selections
from calslope.pipeline.variant import Variant
from calslope.results import Tables
from calslope.stats.estimation.bootstrap import bootstrap_measures
from calslope.stats.inference.intervals import compute_distance_interval, compute_percentile_interval
from calslope.stats.measures.spec import IntervalMethod

_DISTANCE_REPLICATES = 200
_MAX_DISTANCE_SUBJECTS = 10_000  # a size and not a timeout, so that every machine gives the same report


def bootstrap_variant(variant: Variant, part: int, part_count: int, replicates: Store) -> None:
    """Store in `replicates` range number `part` of `part_count`, for each cell of `variant`."""
    pass_count = len(variant.design.targets) * (
        1 + len(variant.design.subgroup_names)
    )  # over the full cohort
    for selection in iter_selections(replace(variant, report_progress=lambda fraction: None)):
        names, count = _plan_replicates(selection)
        if names:
            indices = range(count * part // part_count, count * (part + 1) // part_count)
            fraction = selection.cell.subject_count / len(variant.subjects) / pass_count
            replicates[selection.cell.key] = _draw_replicates(
                selection, names, indices, fraction, variant.report_progress
            )


def _draw_replicates(
    selection: Selection, names: list[str], indices: range, fraction: float, report_progress: ProgressCallback
) -> ArrayDict:
    variant, groups = selection.variant, selection.split_measures(names)
    arrays: ArrayDict = {}
    seed, report_replicate = (
        variant.settings.uncertainty.seed,
        partial(report_progress, fraction / len(indices) / len(groups)),
    )
    for subjects, subset in groups:
        values = bootstrap_measures(subjects.sample, variant.options, subset, seed, indices, report_replicate)
        arrays.update(zip(subset, values.T.copy(), strict=True))
    return arrays


def add_bootstrap_intervals(variant: Variant, tables: Tables, parts: Sequence[Store]) -> Tables:
    """Return the `tables` of `variant` with the intervals from the replicates in `parts`."""
    if not parts:
        return tables
    results, analyses = tables["results"].copy(), tables["analyses"].copy()
    result_rows, analysis_rows = (
        table.fillna({"horizon": 0}).groupby(["model", "horizon", "subgroup"]).groups
        for table in (results, analyses)
    )
    targets, columns = range(len(variant.design.targets)), (None, *variant.design.subgroup_names)
    cells = (cell for target in targets for column in columns for cell in variant.list_cells(target, column))
    for cell in (cell for cell in cells if cell.key in parts[0]):
        key, arrays = (cell.model, cell.horizon or 0, cell.subgroup), [part[cell.key] for part in parts]
        rows = results.loc[result_rows[key]].loc[lambda t: t["estimate"].notna()]
        rows = rows[rows["measure"].isin(arrays[0])]
        if len(rows):
            values = np.array([np.concatenate([part[name] for part in arrays]) for name in rows["measure"]])
            limits = map(
                partial(_compute_interval, variant), rows["measure"], rows["estimate"], values, strict=True
            )
            results.loc[rows.index, ["lower", "upper"]] = np.array(list(limits))
            has_failed = np.isnan(values).any(axis=0)
            analyses.loc[analysis_rows[key], ["replicates", "failed_replicates"]] = [
                len(has_failed),
                has_failed.sum(),
            ]
    return tables | {"results": results, "analyses": analyses}


def _plan_replicates(selection: Selection) -> tuple[list[str], int]:
    """Return the measures to bootstrap in `selection`, and the number of replicates."""
    variant, uncertainty = selection.variant, selection.variant.settings.uncertainty
    methods = {name: spec.interval for name, spec in variant.measures.items()}
    if selection.too_small_reason or variant.design.imputation:
        return [], 0
    if uncertainty.method == "bootstrap":
        return [name for name in methods if methods[name] is not IntervalMethod.NONE], uncertainty.replicates
    if variant.is_primary and len(selection.ranking) <= _MAX_DISTANCE_SUBJECTS:
        return [name for name in methods if methods[name] is IntervalMethod.DISTANCE], _DISTANCE_REPLICATES
    return [], 0


def _compute_interval(
    variant: Variant, name: str, estimate: float, values: FloatArray
) -> tuple[float, float]:
    level = variant.options.confidence_level
    lower, upper = compute_percentile_interval(values, level)
    if not upper - lower > 1e-12 * abs(
        upper
    ):  # identical replicates, as with no events, do not show certainty
        return np.nan, np.nan
    is_distance = variant.measures[name].interval is IntervalMethod.DISTANCE
    return compute_distance_interval(estimate, values, level) if is_distance else (lower, upper)
