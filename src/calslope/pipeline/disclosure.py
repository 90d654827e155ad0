"""The stricter rules of the `disclosure` key, applied as each table's SuppressionRule declares."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from calslope.common.reasons import Reason
from calslope.pipeline.differencing import assign_reason, mask_rows
from calslope.pipeline.grids import round_significant
from calslope.results import FULL_COHORT, REFERENCE_GROUPS, TABLE_SPECS, ColumnKind, Tables, TableSpec
from calslope.study import PRIMARY, Disclosure, Study
from calslope.study.measures import Measures, list_study_measures


def protect_count(count: float, disclosure: Disclosure | None) -> int | None:
    """Return `count` as `disclosure` publishes it: None if suppressed, else rounded half up, never to 0."""
    if disclosure is None:
        return int(count)
    if count < disclosure.min_count:
        return None
    return max(int(count / disclosure.round_to + 0.5), 1) * disclosure.round_to


def protect_number(number: float) -> float:
    """Round `number` to three significant digits."""
    return round_significant(number)


def suppress_tables(tables: Tables, study: Study, min_count: int) -> Tables:
    """Return `tables` of `study` without the values whose support is undeclared or below `min_count`."""
    return {name: _suppress_table(spec, tables, study, min_count) for name, spec in TABLE_SPECS.items()}


def _suppress_table(spec: TableSpec, tables: Tables, study: Study, min_count: int) -> pd.DataFrame:
    table, rule = tables[spec.name], spec.suppression_rule
    if table.empty:
        return table

    def is_unsupported(count_columns: str) -> pd.Series[bool]:
        counts = table.reindex(columns=count_columns.split())
        for column in counts.columns.intersection([*_DERIVED_SUPPORT]):
            counts[column] = _DERIVED_SUPPORT[column](tables[spec.name], tables, study)
        return ~counts.astype(float).ge(min_count).all(axis=1)

    undeclared = set(spec.get_columns(ColumnKind.NUMBER)) - set(" ".join(rule.support).split())
    suppressed = table.assign(**dict.fromkeys(undeclared, np.nan))
    for number_columns, count_columns in rule.support.items():
        mask = is_unsupported(count_columns)
        suppressed = mask_rows(suppressed, number_columns.split(), mask)
        for measure in table.loc[mask, "measure"].unique() if "measure" in table else ():
            declared = list_study_measures(study).get(measure)
            reason = declared.suppression_reason if declared else Reason.SUPPRESSED_SUBJECTS
            suppressed = assign_reason(suppressed, mask & (table["measure"] == measure), reason)
    if rule.row_support:
        mask = is_unsupported(rule.row_support)
        columns = {*spec.get_columns(ColumnKind.NUMBER, ColumnKind.COUNT), *rule.revealing_columns.split()}
        suppressed = mask_rows(suppressed, [*columns - set(rule.retained_counts.split())], mask)
        # This also replaces a reason such as NO_EVENTS, which is a count.
        reason = (
            Reason.SUPPRESSED_SUBJECTS if study.outcome.type == "continuous" else Reason.SUPPRESSED_OUTCOMES
        )
        suppressed = assign_reason(suppressed, mask, reason)
    if rule.follows_analysis:
        suppressed = suppressed[_count_parent_support(table, tables["analyses"]) >= min_count]
    return suppressed.reset_index(drop=True)


def _look_up(rows: pd.DataFrame, source: pd.DataFrame, keys: list[str], column: str) -> pd.Series[float]:
    values = rows[keys].merge(source[[*keys, column]], how="left", on=keys)[column]
    return pd.Series(values.to_numpy(float, na_value=np.nan), rows.index)


def _count_parent_support(table: pd.DataFrame, analyses: pd.DataFrame) -> pd.Series[float]:
    """Return the support of the primary analysis of each row's target, or of its variant if that is lower."""
    keys, full_cohort = ["model", "horizon", "variant"], analyses[analyses["subgroup"] == FULL_COHORT]
    parents = [table.assign(variant=PRIMARY), *[table] * ("variant" in table)]
    supports = [_look_up(rows, full_cohort, keys, "analysis_support") for rows in parents]
    return pd.concat(supports, axis=1).min(axis=1, skipna=False)


def _count_test_support(tests: pd.DataFrame, tables: Tables, study: Study) -> list[float]:
    """Return the lowest support among each test's slopes: a test of two, with one, determines the other."""
    primary = tables["analyses"].loc[lambda analyses: analyses["variant"] == PRIMARY]

    def count_support(test: pd.Series[Any]) -> float:
        partition = study.subgroup_names.index(test["column"]) + 1 if test["column"] else 0
        rows = primary[(primary["model"] == test["model"]) & (primary["partition"] == partition)]
        rows = rows if pd.isna(test["horizon"]) else rows[rows["horizon"] == test["horizon"]]
        return float(rows["analysis_support"].min())

    return [count_support(test) for _, test in tests.iterrows()]


def _count_comparison_support(table: pd.DataFrame, tables: Tables, study: Study) -> pd.Series[float]:
    """A standardised difference gives either group's proportion, and its complement, from the other's."""
    totals = table.groupby(["group", "characteristic"])["people"].transform("sum")
    complement = (totals - table["people"]).mask(table["level"] == "")
    table = table.assign(support=pd.concat([table["people"], complement], axis=1).astype(float).min(axis=1))
    references = table.assign(group=table["group"].map(REFERENCE_GROUPS).astype(object))
    reference_support = _look_up(references, table, ["group", "characteristic", "level"], "support")
    return pd.concat([table["support"], reference_support], axis=1).min(axis=1)


def _count_fit_support(coefficients: pd.DataFrame, tables: Tables, study: Study) -> list[float]:
    """Return the development set's support for a fitted model, and infinity for a published one."""
    groups = tables["groups"]
    counts = groups.loc[
        groups["group"] == ("development" if study.split else "validation"), ["people", "events"]
    ].astype(float)
    if not study.horizons:
        counts["event_free"] = counts["people"] - counts["events"]
    support = counts.min().min()
    # A recalibration's rows have their own count, at their horizon.
    own = coefficients.reindex(columns=["support"])["support"].astype(float)
    is_fitted = [study.models[model].source.is_fitted for model in coefficients["model"]]
    return [*own.fillna(pd.Series(np.where(is_fitted, support, np.inf), own.index))]


# Support counts that a SuppressionRule can name although no stage stores them.
_DERIVED_SUPPORT: dict[str, Callable[[pd.DataFrame, Tables, Study], Any]] = {
    "test_support": _count_test_support,
    "comparison_support": _count_comparison_support,
    "fit_support": _count_fit_support,
}


def round_tables(tables: Tables, measures: Measures, disclosure: Disclosure) -> Tables:
    """Return `tables` of `measures` with every number rounded or suppressed as `disclosure` requires."""
    count_measures = [name for name, spec in measures.items() if spec.is_count]
    return {
        name: _round_table(TABLE_SPECS[name], table, count_measures, disclosure)
        for name, table in tables.items()
    }


def _round_table(
    spec: TableSpec, table: pd.DataFrame, count_measures: list[str], disclosure: Disclosure
) -> pd.DataFrame:
    def protect_counts(counts: pd.Series[float]) -> pd.Series[int]:
        protected = [None if pd.isna(count) else protect_count(count, disclosure) for count in counts]
        return pd.Series(protected, index=counts.index, dtype="Int64")

    rounded = table.assign(
        **{c: table[c].map(protect_number).astype(float) for c in spec.get_columns(ColumnKind.NUMBER)},
        **{c: protect_counts(table[c]) for c in spec.get_columns(ColumnKind.COUNT)},
    )
    if "measure" in table and (is_count := table["measure"].isin(count_measures)).any():
        rounded.loc[is_count, "estimate"] = protect_counts(table.loc[is_count, "estimate"].round(6)).astype(
            float
        )
    return rounded
