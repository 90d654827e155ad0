"""Summary measures with their influence values, which `estimate` stores for `compare`."""

from dataclasses import replace

import numpy as np

from calslope.pipeline.ranking import Store
from calslope.pipeline.selection import Selection
from calslope.pipeline.variant import Cell, Variant
from calslope.stats.inference.intervals import Estimate
from calslope.stats.measures.spec import MeasureGroup


def align_estimate(selection: Selection, estimate: Estimate) -> Estimate:
    """Return the `estimate` of `selection` with its influence values in the order that all cells share."""
    if estimate.influence is None:
        return estimate
    return replace(
        estimate, influence=selection.variant.align_influence(estimate.influence, selection.ranking.rows)
    )


def list_paired_measures(variant: Variant) -> list[str]:
    """Return the measures whose difference from the primary analysis `variant` reports."""
    specs = variant.measures.values()
    return [spec.name for spec in specs if spec.is_summary and spec.group is MeasureGroup.CALIBRATION]


def store_estimate(selection: Selection, name: str, estimate: Estimate, influences: Store) -> None:
    """Store in `influences` the `estimate` of the measure `name` in `selection`, if `compare` uses it."""
    variant, cell = selection.variant, selection.cell
    is_tested = variant.is_primary and variant.measures[name].is_summary
    is_used = is_tested if cell.column else name in list_paired_measures(variant)
    if not is_used or estimate.influence is None or np.isnan(estimate.se):
        return
    arrays = {"scalars": np.array([estimate.estimate, estimate.se, estimate.corrected_se, estimate.df])}
    # The levels of a column are disjoint, so only clusters can make their estimates covary.
    if cell.column is None or variant.design.cluster:
        arrays["influence"] = variant.align_influence(estimate.influence, selection.ranking.rows)
    influences[f"{cell.key}-{name}"] = arrays


def load_estimate(cell: Cell, name: str, influences: Store) -> Estimate | None:
    """Return the measure `name` of `cell` from `influences`, without its interval; None if it has none."""
    if (key := f"{cell.key}-{name}") not in influences:
        return None
    arrays = influences[key]
    estimate, se, corrected_se, df = arrays["scalars"].tolist()
    return Estimate(estimate, se, influence=arrays.get("influence"), corrected_se=corrected_se, df=df)
