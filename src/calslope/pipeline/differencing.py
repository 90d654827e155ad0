"""Protection of the pooled tables against subtraction, under every setting.

The rule is small_groups.is_disclosive. The stages apply it to populations that they know (surrogates.py);
this module applies it across stages, and rounds every result that is not exactly its own population's.
"""

from typing import cast

import numpy as np
import pandas as pd

from calslope.common.group_sizes import MIN_DIFFERENCE, MIN_GROUP_SIZE, POOLED_LEVEL, is_disclosive
from calslope.common.reasons import Reason
from calslope.pipeline.grids import get_round_step, round_significant
from calslope.pipeline.thinning import thin_curves
from calslope.results import (
    FULL_COHORT,
    TABLE_SPECS,
    ColumnKind,
    Tables,
    TableSpec,
    build_table,
    get_reason_columns,
    merge_tables,
)
from calslope.study import PRIMARY

INTERVAL_COLUMNS = ["estimate", "se", "lower", "upper"]
_POPULATION = ["population_size", "population_signature"]
_ROUNDING_NOTE = (
    "Some groups or analyses differ by fewer than 5 people, whose data would follow by subtraction. The "
    "affected counts of outcomes, sums and means were therefore computed as if those groups did not differ, "
    "and rounded (counts to a multiple of 5); curves of the whole cohort may omit those people. "
    "Slopes are exact."
)


def protect_differences(tables: Tables, is_continuous: bool) -> Tables:
    """Return `tables` with no disclosive difference. `is_continuous` says that the measures have a unit."""
    tables = tables | {"codes": _pool_rare_codes(_align_codes(tables["codes"], tables["groups"]))}
    for name, spec in TABLE_SPECS.items():
        table = _remove_rare_terms(spec, _suppress_thresholds(tables[name]))
        tables[name] = _round_hidden_rows(spec, _align_populations(spec, table, is_continuous))
    tables["differences"] = _suppress_pairs(tables["differences"], tables["results"])
    tables["shifts"] = _align_shifts(tables["shifts"], tables["results"])
    if any((table["hidden_count"] > 0).any() for table in tables.values() if "hidden_count" in table):
        notes = build_table("notes", [{"kind": "note", "text": _ROUNDING_NOTE}])
        facts = build_table("facts", [{"name": "rounded_counts", "value": MIN_DIFFERENCE}])
        tables = merge_tables([tables, {"notes": notes, "facts": facts}])
    return thin_curves(tables)


def mask_rows(table: pd.DataFrame, columns: list[str], mask: pd.Series[bool]) -> pd.DataFrame:
    """Return `table` with `columns` missing in the rows of `mask`."""
    return table.assign(**{column: table[column].mask(mask) for column in columns})


def assign_reason(table: pd.DataFrame, mask: pd.Series[bool], reason: Reason) -> pd.DataFrame:
    """Return `table` with `reason` recorded in the rows of `mask`, if it has a `note`."""
    columns = get_reason_columns(reason) if "note" in table else {}
    return table.assign(**{column: table[column].mask(mask, text) for column, text in columns.items()})


def _align_codes(codes: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """Subtract the subjects whose outcome only `codes` counts, if they are 1 to 4."""
    totals = groups.reindex(columns=["population_size", "events", "competing"]).astype(float).sum()
    hidden_count = codes["people"].sum() - totals["population_size"]
    if codes.empty or not is_disclosive(hidden_count):
        return codes
    expected = {"event": totals["events"], "competing": totals["competing"]}
    codes, event_free = codes.copy(), totals["population_size"] - sum(expected.values())
    for meaning, rows in codes.groupby("meaning"):
        excess = rows["people"].sum() - expected.get(str(meaning), event_free)
        codes.loc[rows["people"].nlargest(1).index, "people"] -= round(excess)
    return codes[codes["people"] > 0].assign(hidden_count=abs(hidden_count))


def _pool_rare_codes(codes: pd.DataFrame) -> pd.DataFrame:
    """The only code of a meaning keeps its name, which the study file gives."""
    is_rare = (codes["people"] < MIN_GROUP_SIZE) & codes.duplicated("meaning", keep=False)
    codes = codes.assign(
        code=codes["code"].mask(is_rare, POOLED_LEVEL), label=codes["label"].mask(is_rare, "")
    )
    keys = ["code", "label", "meaning"]
    codes["people"] = codes.groupby(keys)["people"].transform("sum")
    return build_table("codes", codes.drop_duplicates(keys))


def _align_shifts(shifts: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Recompute a shift from the published `results` if they are rounded, or it would undo the rounding."""
    keys, full_cohort = (
        ["model", "horizon", "variant", "measure"],
        results[results["subgroup"] == FULL_COHORT],
    )
    variant, primary = (
        rows[keys].merge(full_cohort, how="left").set_axis(shifts.index)
        for rows in (shifts, shifts.assign(variant=PRIMARY))
    )
    shifts, estimates = shifts.copy(), variant["estimate"] - primary["estimate"]
    for index in shifts.index[(variant["reason"] == Reason.ROUNDED) | (primary["reason"] == Reason.ROUNDED)]:
        estimate, se, _, upper = shifts.loc[[index], INTERVAL_COLUMNS].to_numpy(float)[0]
        se, half_width, estimate = (
            round_significant(se, 2),
            round_significant(upper - estimate, 2),
            estimates[index],
        )
        shifts.loc[index, INTERVAL_COLUMNS] = [estimate, se, estimate - half_width, estimate + half_width]
    return shifts


def _remove_rare_terms(spec: TableSpec, table: pd.DataFrame) -> pd.DataFrame:
    """Replace the rows that name a rare level in their last key column by one unnamed row with no numbers."""
    if "level_size" not in table:
        return table
    keys, is_rare = spec.key_columns.split(), table["level_size"] < MIN_GROUP_SIZE
    unnamed = table.loc[is_rare, keys].assign(**{keys[-1]: POOLED_LEVEL}).drop_duplicates()
    return build_table(spec.name, pd.concat([table[~is_rare], unnamed]).sort_index())


def _suppress_thresholds(table: pd.DataFrame) -> pd.DataFrame:
    """Suppress results with 1 to 4 known outcomes on one side of their threshold, and their complements."""
    if not {"known_below", "variant"} <= set(table):
        return table
    sides = ["known_above", "known_below"]
    rows = table.dropna(subset=["estimate", *sides])
    mask = pd.Series(False, table.index)
    mask[rows.index] = is_disclosive(rows[sides]).any(axis=1)
    for _, analysis in rows.groupby(["model", "horizon", "variant", "measure"], dropna=False):
        totals = analysis.loc[analysis["partition"] == 0, sides].sum()
        for _, levels in analysis[analysis["partition"] > 0].groupby("partition"):
            for side in sides * 2:  # suppressing a level for one side changes the other side's remainder
                counts = levels.loc[~mask[levels.index] & (levels[side] > 0), side]
                if len(counts) and is_disclosive(round(totals[side] - counts.sum(), 6)):
                    mask[counts.nsmallest(1).index] = True
    return assign_reason(mask_rows(table, INTERVAL_COLUMNS, mask), mask, Reason.SUPPRESSED_DIFFERENCE)


def _suppress_pairs(differences: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Suppress the `differences` that would restore a model's suppressed row of `results`."""
    keys = ["model", "horizon", "measure"]
    is_hidden = (results["reason"] == Reason.SUPPRESSED_DIFFERENCE) & (results["subgroup"] == FULL_COHORT)
    hidden = results.loc[is_hidden & (results["variant"] == PRIMARY), keys].assign(is_hidden=True)
    sides = (differences, differences.assign(model=differences["reference"]))
    mask = pd.Series(
        np.any([rows[keys].merge(hidden, how="left")["is_hidden"].notna() for rows in sides], axis=0),
        differences.index,
    )
    columns = TABLE_SPECS["differences"].get_columns(ColumnKind.NUMBER)
    return assign_reason(mask_rows(differences, columns, mask), mask, Reason.SUPPRESSED_DIFFERENCE)


def _count_differing_subjects(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """Return a lower bound on the symmetric difference between the populations of two sets of rows."""
    (size, signature), (other_size, other_signature) = (r[_POPULATION].iloc[0] for r in (first, second))
    return float(max(abs(size - other_size), (int(signature) ^ int(other_signature)).bit_count()))


def _align_populations(spec: TableSpec, table: pd.DataFrame, is_continuous: bool) -> pd.DataFrame:
    """Mark for rounding each population that is within 1 to 4 subjects of an earlier, exact one."""
    keys = spec.differencing_rule.population_keys.split()
    if not keys or "population_size" not in table:
        return table
    rows = table.dropna(subset=_POPULATION)
    rows = rows[rows.groupby(keys, dropna=False)[_POPULATION].transform("nunique").max(axis=1) > 1]
    if "variant" in rows:
        rows = rows.sort_values("variant", key=lambda variant: variant != PRIMARY, kind="stable")
    table, differing_index = table.assign(near_count=0.0), []
    for _, group in rows.groupby(keys, dropna=False):
        first, *others = (population for _, population in group.groupby(_POPULATION, sort=False))
        exact = [first]
        for population in others:
            differing_index += [*population.index]
            distances = [_count_differing_subjects(population, reference) for reference in exact]
            if is_disclosive(distance := min(distances)):
                table.loc[population.index, "near_count"] = distance
                _copy_reference(
                    spec, table, population, exact[int(np.argmin(distances))], distance, is_continuous
                )
            else:
                exact.append(population)
    # The full cohort less the other levels would give a rounded level back, so all that differ are rounded.
    analysis_keys = [key for key in ("model", "horizon", "variant", "partition") if key in table]
    near_count = (
        table.loc[differing_index].groupby(analysis_keys, dropna=False)["near_count"].transform("max")
    )
    near_count = near_count.reindex(table.index, fill_value=0)
    min_step = 0.0 if is_continuous else near_count / table["n"].astype(float)
    table["hidden_count"] = np.maximum(table["hidden_count"], near_count)
    return table.drop(columns="near_count").assign(min_step=min_step)


def _copy_reference(
    spec: TableSpec,
    table: pd.DataFrame,
    population: pd.DataFrame,
    reference: pd.DataFrame,
    distance: float,
    is_continuous: bool,
) -> None:
    """Overwrite in `table` the values of `population` that only its `distance` subjects set apart.

    Rounding then starts from the published `reference`, so its boundaries say nothing of those subjects.
    """
    for column in spec.differencing_rule.outcome_counts.split():
        table.loc[population.index, column] = reference[column].iloc[0]
    if "is_additive" not in table:
        return
    for index, row in population[population["is_additive"] == 1].iterrows():
        candidates = reference.loc[reference["measure"] == row["measure"], INTERVAL_COLUMNS]
        gaps = (candidates["estimate"] - row["estimate"]).abs().dropna()
        tolerance = _get_step(row, distance, 0 if is_continuous else distance / row["n"])
        if len(gaps) and gaps.min() <= tolerance:
            own = row[INTERVAL_COLUMNS].astype(float)
            table.loc[cast(int, index), INTERVAL_COLUMNS] = (
                candidates.loc[gaps.idxmin()].fillna(own).where(own.notna())
            )


def _get_step(row: pd.Series[float], hidden_count: float, min_step: float) -> float:
    """Return a round step of about the effect of `hidden_count` subjects on the estimate, or 0."""
    has_se = row["se"] > 0
    fraction = min(2 * hidden_count / row["n"] ** 0.5, 1) if has_se else hidden_count / row["n"]
    effect = np.fmax(fraction * (row["se"] if has_se else abs(row["estimate"])), min_step)
    return get_round_step(effect) if effect > 0 else 0


def _round_hidden_rows(spec: TableSpec, table: pd.DataFrame) -> pd.DataFrame:
    if "hidden_count" not in table or not (is_hidden := table["hidden_count"] > 0).any():
        return table
    table = table.copy()
    for column in spec.differencing_rule.outcome_counts.split():
        counts = table.loc[is_hidden, column].astype(float)
        multiples = np.maximum(np.floor(counts / MIN_DIFFERENCE + 0.5), counts > 0) * MIN_DIFFERENCE
        table.loc[is_hidden, column] = multiples.astype("Int64")
    if "is_additive" in table:
        is_hidden &= (table["is_additive"] == 1) & table["estimate"].notna()
        columns = spec.get_columns(ColumnKind.NUMBER)
        for index, row in table[is_hidden].iterrows():
            table.loc[cast(int, index), columns] = [_round_number(row, column) for column in columns]
    return assign_reason(table, is_hidden, Reason.ROUNDED)


def _round_number(row: pd.Series[float], column: str) -> float:
    """Round an estimate to the nearest step, the confidence limits outwards, and `se` to two digits."""
    if column == "se":
        return round_significant(row[column], 2)
    step = _get_step(row, row["hidden_count"], row.get("min_step", 0))
    round_multiple = {"lower": np.floor, "upper": np.ceil}.get(column, np.rint)
    return round_significant(round_multiple(row[column] / step) * step, 12) + 0.0 if step else row[column]
