"""Descriptive statistics of the cohort: its groups, their outcomes and their characteristics."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from calslope.cohort import Cohort, format_characteristic_column, format_descriptive_column
from calslope.common.arrays import FloatArray, IntArray
from calslope.common.group_sizes import (
    MIN_GROUP_SIZE,
    POOLED_LEVEL,
    is_disclosive,
    is_disclosive_against,
    pool_rare_levels,
)
from calslope.pipeline.grids import build_round_grid, build_time_grid, round_significant
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.variant import Variant
from calslope.results import REFERENCE_GROUPS, Tables, merge_tables
from calslope.stats.outcomes import COMPETING_EVENT, EVENT, OUTCOME_COLUMNS, SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample
from calslope.stats.survival.horizon import HorizonStatus, classify_at_horizon
from calslope.stats.survival.life_table import LifeTable
from calslope.study import Design

type Row = dict[str, Any]
type Moments = tuple[float, float]  # mean and variance
_FOLLOW_UP_QUANTILES = {"follow_up_q1": 0.25, "follow_up": 0.5, "follow_up_q3": 0.75}


def describe_cohort(design: Design, cohort: Cohort) -> Tables:
    """Return the tables that describe `cohort` and depend on `design` alone; see also describe_outcomes."""
    rows, set_count = RowCollector(), cohort.validation_set["set"].nunique() if design.imputation else 1
    frames = _pool_levels(design, [cohort.validation_set, cohort.other_rows], set_count)
    other_sets = dict(_split_sets(design, frames[1]))
    for set_number, validation in _split_sets(design, frames[0]):
        keys, others = {"set": set_number}, other_sets.get(set_number, frames[1][:0])
        groups = {
            name: group
            for name in ("development", "left_out")
            if len(group := others[others["part"] == name])
        }
        for name, group in groups.items():
            outcomes = _summarise_outcomes(design, group)[0] if name == "development" else {}
            rows.add_row("groups", keys, outcomes, group=name, people=len(group))
        for column in dict.fromkeys(filter(None, [*design.subgroup_names, design.centre])):
            if missing_count := validation[format_descriptive_column(column)].isna().sum():
                rows.add_row("ungrouped", keys, column=column, people=missing_count)
        for name in design.characteristics:
            values = {
                g: group[format_characteristic_column(name, design)]
                for g, group in ({"validation": validation} | groups).items()
            }
            _add_characteristic(rows, keys | {"characteristic": name}, values)
    if design.imputation:
        rows.add_row("facts", name="imputed_sets", value=set_count)
    return merge_tables([cohort.tables, rows.build_tables()])


def describe_outcomes(variant: Variant, surrogate_rows: Mapping[int, IntArray], rows: RowCollector) -> None:
    """Add to `rows` the validation set's outcomes, classified as the primary `variant` classifies them.

    `surrogate_rows` gives, by imputed set, the cohort rows to use where an analysis excludes 1 to 4 subjects.
    """
    design = variant.design
    columns = [
        "set",
        *OUTCOME_COLUMNS,
        "weight",
        *(format_characteristic_column(name, design) for name in design.characteristics),
    ]
    (cohort,) = _pool_levels(
        design, [variant.subjects.filter(columns).reset_index(drop=True)], len(variant.imputations)
    )
    for set_number, validation in _split_sets(design, cohort):
        is_included = (
            validation.index.isin(surrogate_rows[set_number]) if set_number in surrogate_rows else None
        )
        included = validation if is_included is None else validation[is_included]
        keys, (outcomes, life_table) = {"set": set_number}, _summarise_outcomes(design, included)
        hidden_count = len(validation) - len(included)
        rows.add_row(
            "groups", keys, outcomes, group="validation", people=len(validation), hidden_count=hidden_count
        )
        if life_table:
            rows.add_columns("incidence", keys, _tabulate_incidence(life_table, design.horizons))
        if design.horizons:
            is_censored = np.zeros(len(validation), bool)
            is_censored[slice(None) if is_included is None else is_included] = _classify_at_last_horizon(
                design, included, variant.options
            ).is_censored
            _add_censoring_groups(design, validation, is_censored, keys, rows)


def _split_sets(design: Design, frame: pd.DataFrame) -> Iterator[tuple[int, pd.DataFrame]]:
    if not design.imputation:
        return iter([(0, frame)])
    return ((int(str(number)), frame.iloc[index]) for number, index in frame.groupby("set").indices.items())


def _pool_levels(design: Design, frames: list[pd.DataFrame], set_count: int) -> list[pd.DataFrame]:
    """Return `frames` with the levels of each characteristic pooled where they are rare in every frame."""
    frames = [frame.copy(deep=False) for frame in frames]
    for column in (format_characteristic_column(name, design) for name in design.characteristics):
        if isinstance(frames[0][column].dtype, pd.CategoricalDtype):
            sizes = np.max([frame[column].value_counts(sort=False) for frame in frames], axis=0) / set_count
            names, lookup = pool_rare_levels(list(frames[0][column].cat.categories), sizes)
            for frame in frames:
                frame[column] = pd.Categorical.from_codes(lookup[frame[column].cat.codes], pd.Index(names))
    return frames


def _classify_at_last_horizon(design: Design, group: pd.DataFrame, options: AnalysisOptions) -> HorizonStatus:
    outcome = SurvivalOutcome(group["time"].to_numpy(), group["status"].to_numpy())
    return classify_at_horizon(Sample(np.empty(0), outcome, max(design.horizons), design.day_length), options)


def _summarise_outcomes(design: Design, group: pd.DataFrame) -> tuple[Row, LifeTable | None]:
    if len(group) < MIN_GROUP_SIZE or "status" not in group:
        return {}, None
    status = group["status"]
    row = {"events": (status == EVENT).sum(), "competing": (status == COMPETING_EVENT).sum()}
    row["population_size"] = (status >= 0).sum()
    if not design.horizons:
        return row, None
    is_observed = (status >= 0) & group.filter(["time", "entry"]).notna().all(axis=1)
    life_table = _build_life_table(design, group if is_observed.all() else group[is_observed])
    return row | {
        c: round_significant(life_table.compute_follow_up_quantile(q))
        for c, q in _FOLLOW_UP_QUANTILES.items()
    }, life_table


def _build_life_table(design: Design, group: pd.DataFrame) -> LifeTable:
    """Times that the analysis moves to the last horizon are moved in these curves too."""
    time = _classify_at_last_horizon(design, group, AnalysisOptions()).snap_times(np.arange(len(group)))
    weight, entry = (group[name].to_numpy() if name in group else None for name in ("weight", "entry"))
    return LifeTable(SurvivalOutcome(time, group["status"].to_numpy(), entry), weight)


def _count_exits(life_table: LifeTable, times: FloatArray) -> dict[str, IntArray]:
    at_risk, events = life_table.count_at_risk(times), life_table.count_events(EVENT, times)
    competing_events = life_table.count_events(COMPETING_EVENT, times)
    counts = {"at_risk": at_risk, "events": events, "competing_events": competing_events}
    counts |= {"entered": life_table.count_entered(times), "censored": life_table.count_censored(times)}
    return counts | {"implied_censored": counts["entered"] - at_risk - events - competing_events}


def _tabulate_incidence(life_table: LifeTable, horizons: list[float]) -> Row:
    end = min(life_table.time.max(), max(horizons))
    grid = build_time_grid(end, 25) if end == max(horizons) else build_round_grid(0, end, 25)
    grid = grid[life_table.count_at_risk(grid) > 0]
    # `analyses` publishes the counts at each horizon, and `groups` those at the end of follow-up.
    counts, totals = (
        _count_exits(life_table, grid),
        _count_exits(life_table, np.array([0, *horizons, np.inf])),
    )
    is_published = np.isin(grid, [0, *horizons])
    is_exposed = is_disclosive_against(*(np.column_stack([*c.values()]) for c in (counts, totals)))
    return counts | {
        "time": grid,
        "incidence": life_table.compute_incidence(EVENT, grid),
        "competing_incidence": life_table.compute_incidence(COMPETING_EVENT, grid),
        "is_exposed": is_exposed & ~is_published,
        "priority": 2 * np.isin(grid, [0, end]) + (is_published | np.isin(grid, build_round_grid(0, end, 6))),
    }


def _add_censoring_groups(
    design: Design, validation: pd.DataFrame, is_censored: Any, keys: Row, rows: RowCollector
) -> None:
    masks = {
        name: mask for name, mask in {"followed": ~is_censored, "lost": is_censored}.items() if mask.any()
    }
    if "lost" not in masks:
        return
    for group, mask in masks.items():
        rows.add_row("groups", keys, group=group, people=mask.sum())
    for name in design.characteristics:
        values, absorbed = _absorb_remainder(validation[format_characteristic_column(name, design)])
        groups = {group: values[mask] for group, mask in masks.items()}
        # The validation set minus either group is the other group.
        if not is_disclosive([group.count() for group in groups.values()]).any():
            _add_characteristic(rows, keys | {"characteristic": name}, groups, absorbed)


def _absorb_remainder(values: pd.Series[Any]) -> tuple[pd.Series[Any], dict[str, int]]:
    """Move 1 to 4 subjects in no named level into the largest one, and return their count by that level."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return values, {}
    named = values.cat.remove_categories([POOLED_LEVEL]) if POOLED_LEVEL in values.cat.categories else values
    if not is_disclosive(hidden_count := named.isna().sum()) or not named.count():
        return values, {}
    largest = str(named.value_counts(sort=False).idxmax())
    return named.fillna(largest), {largest: hidden_count}


def _add_characteristic(
    rows: RowCollector, keys: Row, groups: dict[str, pd.Series[Any]], absorbed: dict[str, int] | None = None
) -> None:
    summaries = {
        g: _summarise_values(values) for g, values in groups.items() if len(values) >= MIN_GROUP_SIZE
    }
    for group, levels in summaries.items():
        reference = summaries.get(REFERENCE_GROUPS.get(group, ""), {})
        for level, (row, moments) in levels.items():
            difference = (
                _standardise_difference(moments, reference[level][1]) if level in reference else np.nan
            )
            row |= {"missing": None, "hidden_count": absorbed.get(level, 0)} if absorbed else {}
            rows.add_row("characteristics", keys, row, group=group, level=level, difference=difference)


def _summarise_values(values: pd.Series[Any]) -> dict[str, tuple[Row, Moments]]:
    """Return the row and the moments of each level, or under "" those of a numeric characteristic."""
    observed = values.dropna()
    row: Row = {"missing": len(values) - len(observed), "people": len(observed)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        sizes = observed.value_counts(sort=False)
        fractions = sizes / (len(observed) or np.nan)
        return {
            str(level): (row | {"people": size}, (p, p * (1 - p)))
            for level, size, p in zip(sizes.index, sizes, fractions, strict=True)
        }
    if len(observed) < MIN_GROUP_SIZE:
        return {"": (row, (np.nan, np.nan))}
    # A quantile is one subject's value, so it is rounded.
    q1, median, q3 = (round_significant(value, 4) for value in np.quantile(observed, [0.25, 0.5, 0.75]))
    row |= {"mean": observed.mean(), "sd": observed.std(), "q1": q1, "median": median, "q3": q3}
    return {"": (row, (row["mean"], row["sd"] ** 2))}


def _standardise_difference(moments: Moments, reference: Moments) -> float:
    pooled_sd = np.sqrt((moments[1] + reference[1]) / 2)
    return float((moments[0] - reference[0]) / pooled_sd) if pooled_sd > 0 else np.nan
