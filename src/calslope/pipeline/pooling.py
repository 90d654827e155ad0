"""Pooling of the tables over imputed sets, as each table's PoolingRule declares."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from calslope.common.arrays import FloatArray
from calslope.common.reasons import Reason
from calslope.results import (
    TABLE_SPECS,
    ColumnKind,
    Tables,
    TableSpec,
    build_table,
    get_reason_columns,
    merge_tables,
)
from calslope.results.spec import INTERNAL_COLUMNS, Pooling
from calslope.stats.inference.intervals import compute_critical_value, compute_wald_interval
from calslope.stats.inference.rubin import apply_rubin_rules
from calslope.stats.measures.scale import Scale
from calslope.study import Study
from calslope.study.measures import Measures, list_study_measures

type Row = dict[str, Any]
type SetValues = dict[str, Any]  # for each column of one row, an array with its value in each imputed set
_NO_INTERVAL = {"lower": np.nan, "upper": np.nan}
_AGGREGATIONS: dict[str, Callable[[FloatArray], Any]] = {
    "min": np.min,
    "max": np.fmax.reduce,
    "mean": np.mean,
    "first": lambda values: values[0],
}
_POOLING_NOTE = (
    "Each imputed set was analysed alone and the results were pooled by Rubin's rules; counts are means over "
    "the sets. Left out, because those rules do not pool them soundly: curvature_p, joint_p, crossing, the "
    "intervals of ici, e50 and e90, simultaneous intervals, tests of equal slopes and the tipping point."
)


def pool_tables(tables: Tables, study: Study) -> Tables:
    """Return the `tables` of `study` with one row for each key, instead of one in each imputed set."""
    set_count = tables["facts"].set_index("name")["value"].get("imputed_sets")
    if set_count is None:
        return tables
    pooled = {
        name: build_table(name, _pool_rows(TABLE_SPECS[name], table, int(set_count), study))
        for name, table in tables.items()
        if "set" in table and len(table)
    }
    notes = build_table("notes", [{"kind": "note", "text": _POOLING_NOTE}])
    return merge_tables([tables | pooled, {"notes": notes}])


def _pool_rows(spec: TableSpec, table: pd.DataFrame, set_count: int, study: Study) -> Iterator[Row]:
    measures, variants = list_study_measures(study), study.variants
    table = table.astype(dict.fromkeys(spec.get_columns(ColumnKind.COUNT), "float64"))
    columns = {str(column): table[column].to_numpy() for column in table}
    internal = {c: _AGGREGATIONS[name] for c, name in INTERNAL_COLUMNS.items() if name and c in columns}
    group_ids = table.groupby(spec.key_columns.split(), sort=False, dropna=False).ngroup().to_numpy()
    for index in np.split(np.argsort(group_ids, kind="stable"), np.cumsum(np.bincount(group_ids))[:-1]):
        if len(index) == set_count or not spec.pooling_rule.requires_all_sets:
            values = {column: array[index] for column, array in columns.items()}
            row = {
                column: _aggregate_column(spec, column, values[column], set_count) for column in spec.columns
            }
            row |= {column: aggregate(values[column]) for column, aggregate in internal.items()}
            level = variants.get(row.get("variant", ""), study).uncertainty.level
            pooled = _pool_estimates(spec, values, set_count, level, measures)
            yield row | {column: value for column, value in pooled.items() if column in spec.columns}


def _aggregate_column(spec: TableSpec, column: str, values: Any, set_count: int) -> Any:
    match spec.columns[column]:
        case ColumnKind.TEXT:
            return next((text for text in values if text), "")
        case ColumnKind.COUNT:  # a set that lacks the row contributes 0
            return np.round(values.sum() / set_count)
        case ColumnKind.NUMBER:
            return values.mean()
    return (np.fmin if column in spec.pooling_rule.min_columns.split() else np.fmax).reduce(values)


def _pool_estimates(
    spec: TableSpec, values: SetValues, set_count: int, level: float, measures: Measures
) -> Row:
    column = spec.pooling_rule.value_column
    match spec.pooling_rule.method:
        case Pooling.MEAN:
            return {}
        case Pooling.LOGIT_BAND:
            return _pool_logit_band(column, values, level)
        case Pooling.RUBIN_LOGIT:
            return _apply_rubin(Scale.LOGIT, column, values, level)
        case Pooling.LINEAR_BAND:
            corrected_se = _infer_corrected_se(values["lower"], values["upper"], level)
            return _apply_rubin(Scale.IDENTITY, column, values | {"corrected_se": corrected_se}, level)
    measure = measures[values["measure"][0]] if spec.pooling_rule.method is Pooling.RUBIN_BY_MEASURE else None
    if reason_columns := _explain_missing(measure is None or measure.is_poolable, values, set_count):
        return {column: np.nan, "se": np.nan} | _NO_INTERVAL | reason_columns
    return _apply_rubin(measure.scale if measure else Scale.IDENTITY, column, values, level)


def _explain_missing(is_poolable: bool, values: SetValues, set_count: int) -> dict[str, str]:
    """Return the `note` and `reason` of a row that cannot be pooled, and {} for one that can."""
    if not is_poolable:
        return get_reason_columns(Reason.NOT_POOLED)
    is_missing = np.isnan(values["estimate"])
    if len(is_missing) == set_count and not is_missing.any():
        return {}
    reason = Reason(next((code for code in values.get("reason", ()) if code), Reason.NOT_ESTIMABLE))
    suffix = "" if is_missing.all() else ", in some imputed sets"
    return get_reason_columns(reason) | {"note": reason.description + suffix}


def _infer_corrected_se(lower: FloatArray, upper: FloatArray, level: float) -> FloatArray:
    """Return the normal standard error of this band, so that pooling retains its small-sample correction."""
    return (upper - lower) / (2 * compute_critical_value(np.inf, level))


def _apply_rubin(scale: Scale, column: str, values: SetValues, level: float) -> Row:
    if np.isnan(values["se"]).any():
        return _NO_INTERVAL  # the estimate remains the arithmetic mean
    scaled = np.array(
        [scale.transform_estimate(*pair) for pair in zip(values[column], values["se"], strict=True)]
    )
    if np.isnan(scaled).any():  # an estimate is on the boundary of the measure's range
        return _NO_INTERVAL | {"se": apply_rubin_rules(values[column], values["se"]).se}
    estimates, ses = scaled.T
    inflation_factor = np.asarray(values.get("corrected_se", values["se"])) / np.where(
        ses > 0, values["se"], 1
    )
    df = float(np.mean(values.get("df", np.inf)))
    uncorrected, corrected = (
        apply_rubin_rules(estimates, ses),
        apply_rubin_rules(estimates, ses * inflation_factor, df),
    )
    estimate = scale.invert_transform(uncorrected.estimate)
    derivative = scale.transform_estimate(estimate, 1.0)[1]
    lower, upper = compute_wald_interval(estimate, corrected.se / derivative, corrected.df, level, scale)
    # The t quantile diverges below one degree of freedom, as with two clusters.
    limits = {"lower": lower, "upper": upper} if corrected.df >= 1 else _NO_INTERVAL
    return {column: estimate, "se": uncorrected.se / derivative} | limits


def _pool_logit_band(column: str, values: SetValues, level: float) -> Row:
    with np.errstate(invalid="ignore"):  # NaN where one set has rounded to 0 and another to 1
        line = {"line": expit(logit(values["line"]).mean())} if "line" in values else {}
    log_odds, lower, upper = (logit(values[name]) for name in (column, "lower", "upper"))
    if not np.isfinite([log_odds, values["logit_se"]]).all():
        return line | _NO_INTERVAL | {"logit_se": np.nan}
    # In the tails, a limit can round to 0 or 1, which loses its distance from the estimate.
    corrected_ses = (
        _infer_corrected_se(lower, upper, level) if np.isfinite([lower, upper]).all() else values["logit_se"]
    )
    pooled = apply_rubin_rules(log_odds, corrected_ses)
    half_width = compute_critical_value(pooled.df, level) * pooled.se
    estimate, lower, upper = expit(pooled.estimate + np.array([0, -half_width, half_width]))
    se = apply_rubin_rules(log_odds, values["logit_se"]).se
    return line | {column: estimate, "lower": lower, "upper": upper, "logit_se": se}
