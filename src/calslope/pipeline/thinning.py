"""Thinning of curves and merging of bins, so that no step holds 1 to 4 subjects."""

import numpy as np
import pandas as pd

from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.group_sizes import MIN_GROUP_SIZE, is_disclosive, is_disclosive_against
from calslope.results import TABLE_SPECS, Tables, TableSpec, build_table


def thin_curves(tables: Tables) -> Tables:
    """Return `tables` with each curve thinned as its DifferencingRule declares."""
    tables = dict(tables)
    specs = [spec for spec in TABLE_SPECS.values() if spec.differencing_rule.series]
    for spec in sorted(specs, key=lambda spec: spec.differencing_rule.is_binned):  # bins refer to curves
        table, rule = tables[spec.name], spec.differencing_rule
        if len(table):
            keys, thin = rule.curve_keys.split(), _merge_bins if rule.is_binned else _thin_curve
            references = _group_references(tables.get(rule.reference_table), keys)
            curves = table.groupby(keys, sort=False, dropna=False) if keys else [((), table)]
            parts = [thin(spec, curve, references.get(str(key))) for key, curve in curves]
            tables[spec.name] = build_table(
                spec.name, pd.concat(parts) if rule.is_binned else pd.concat(parts).sort_index()
            )
    return tables


def _group_references(table: pd.DataFrame | None, keys: list[str]) -> dict[str, pd.DataFrame]:
    """Return the full-cohort rows of `table` by the text of their `keys`, in which NaN equals NaN."""
    if table is None:
        return {}
    full_cohort = table[table["partition"] == 0] if "partition" in table else table
    full_cohort = full_cohort.reindex(columns=table.columns.union(keys))
    return {str(key): rows for key, rows in full_cohort.groupby(keys, sort=False, dropna=False)}


def _get_counts(rows: pd.DataFrame, series: str) -> FloatArray:
    return rows.reindex(columns=series.split()).to_numpy(float, na_value=np.nan)


def _select_points(curve: pd.DataFrame, series: str, references: pd.DataFrame | None) -> BoolArray:
    """Greedily retain the points that are safe against `references` and against those already retained."""
    counts = _get_counts(curve, series)
    is_exposed, priority = np.nan_to_num(_get_counts(curve, "is_exposed priority")).T
    is_candidate = is_exposed == 0
    if references is not None:
        is_candidate &= ~is_disclosive_against(counts, _get_counts(references, series))
    is_retained = np.zeros(len(curve), bool)
    for index in np.argsort(-priority, kind="stable"):
        is_retained[index] = (
            is_candidate[index] and not is_disclosive(counts[is_retained] - counts[index]).any()
        )
    return is_retained


def _thin_curve(spec: TableSpec, curve: pd.DataFrame, references: pd.DataFrame | None) -> pd.DataFrame:
    return curve[_select_points(curve, spec.differencing_rule.series, references)]


def _merge_bins(spec: TableSpec, bins: pd.DataFrame, references: pd.DataFrame | None) -> pd.DataFrame:
    """Treat the count at or above each lower edge as a curve, and merge the bins whose edge it loses."""
    bins, series = bins.sort_values("from"), spec.differencing_rule.series
    at_or_above = bins["people"].to_numpy(float)[::-1].cumsum()[::-1]
    is_exposed = is_disclosive(at_or_above) | is_disclosive(at_or_above[0] - at_or_above)
    is_retained = _select_points(
        pd.DataFrame({series: at_or_above, "is_exposed": is_exposed}), series, references
    )
    starts = np.union1d([0], np.flatnonzero(is_retained))
    merged = bins.iloc[starts].assign(to=[*bins["from"].iloc[starts[1:]], bins["to"].iloc[-1]])
    sizes, outcome_sum, weight_sum = np.add.reduceat(
        _get_counts(bins, "people outcome_sum weight_sum"), starts
    ).T
    if "outcome_sum" in bins:
        merged["observed"] = outcome_sum / np.where(sizes >= MIN_GROUP_SIZE, weight_sum, np.nan)
    return merged.assign(people=sizes)
