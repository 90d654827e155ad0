"""Which old results may be published next to the new ones, so that subtracting them exposes no subject.

Two aggregates must differ by 0 or by at least MIN_DIFFERENCE subjects. This applies to the outcome, the
prediction and the censoring columns separately, for each model and horizon, and within each cell of the
published subgroups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array, hash_pandas_object

from calslope.cohort import format_descriptive_column, format_prediction_column
from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.common.group_sizes import is_disclosive
from calslope.results import FULL_COHORT, Results
from calslope.stats.outcomes import OUTCOME_COLUMNS
from calslope.storage.snapshots import format_censoring_column, has_same_id
from calslope.study import Study

type _Hashes = NDArray[np.uint64]
_MANTISSA_BITS = 13  # few enough that saving an extract with fewer digits changes almost no value


@dataclass(frozen=True)
class SafeScope:
    """The old results that are safe: those of `subgroups` and of the full cohort.

    Net benefit is safe only if `has_net_benefit`. A result of `unexplained_models` that changed is unsafe:
    the extract differs outside the snapshots, so the count of changed subjects is unknown.
    """

    subgroups: Sequence[str]
    has_net_benefit: bool = True
    unexplained_models: Sequence[str] = ()

    def select_rows(self, pairs: pd.DataFrame) -> pd.Series[bool]:
        """Return the mask of the safe rows of `pairs`, which joins old and new results."""
        prefixes = tuple(f"{name}=" for name in self.subgroups)
        is_safe = (pairs["subgroup"] == FULL_COHORT) | pairs["subgroup"].str.startswith(prefixes)
        is_safe &= self.has_net_benefit | ~pairs["measure"].str.startswith("net_benefit")
        is_safe &= ~(pairs["model"].isin(self.unexplained_models) & pairs["is_changed"])
        # A setting such as `boundary` can exclude a few subjects from an unchanged cohort.
        count_change = (pairs["n"] - pairs["n_old"]).to_numpy(float, na_value=0)
        return is_safe & ~is_disclosive(count_change) & pairs["estimate"].notna()


@dataclass(frozen=True)
class _Projection:
    """The old and new subjects that an aggregate of `model` includes, and the values on which it depends."""

    model: str
    hashes: _Hashes  # one for each row of both snapshots
    is_included: BoolArray
    risk_band: Any = 0  # the index of the interval between two net benefit thresholds


def find_safe_scope(
    old: Results, new: Results, old_subjects: pd.DataFrame | None, new_subjects: pd.DataFrame
) -> SafeScope | None:
    """Return the safe part of `old`, or None, from the snapshots `old_subjects` and `new_subjects`."""
    development_change = _count_development_change(old, new)
    if old_subjects is None or is_disclosive(development_change):
        return None
    study, pair = new.study, _SnapshotPair(old_subjects, new_subjects, has_same_id(old.study, new.study))
    projections = list(pair.project_subjects(study))
    counts = [pair.count_changes(projection).sum() for projection in projections]
    if is_disclosive(counts).any():
        return None

    subgroups: list[str] = []
    cells = np.zeros(len(pair.is_new), np.intp)
    for name in study.subgroup_names:
        if (column := format_descriptive_column(name)) in pair.hashes:
            finer_cells = pd.factorize(pair.hashes[column] + cells.astype(np.uint64))[0]
            if pair.is_safe_within(projections, finer_cells):
                subgroups, cells = [*subgroups, name], finer_cells
    has_predictions = all(format_prediction_column(*target) in pair.hashes for target in study.targets)
    band_count = len(_list_thresholds(study)) + 1
    has_net_benefit = (
        has_predictions and band_count > 1 and pair.is_safe_within(projections, cells, band_count)
    )
    if old.extract["sha256"] == new.extract["sha256"]:
        return SafeScope(subgroups, has_net_benefit)

    # Without a model's old predictions, only added and removed subjects are known to change its results.
    has_turnover = pair.count_changes(_Projection("", pair.identity, pair.all_rows)).any()
    changed_models = {
        projection.model for projection, count in zip(projections, counts, strict=True) if count
    }
    unexplained_models = [
        model
        for model, horizon in study.targets
        if model not in changed_models
        or not (has_turnover or format_prediction_column(model, horizon) in pair.hashes)
        or (development_change == 0 and _is_refitted(old, new, model))
    ]
    return SafeScope(subgroups, has_net_benefit, unexplained_models)


def _count_development_change(old: Results, new: Results) -> float:
    """Return a lower bound on the number of subjects by whom the two development sets differ."""
    old_counts, new_counts = (
        groups.loc[groups["group"] == "development", ["people", "events"]].sum().to_numpy(float)
        for groups in (old["groups"], new["groups"])
    )
    return float(np.abs(new_counts - old_counts).max())


def _is_refitted(old: Results, new: Results, model: str) -> bool:
    """Return whether the same specification of `model` has other coefficients."""
    before, after = (
        table.loc[table["model"] == model, "estimate"].to_numpy(float, na_value=np.nan)
        for table in (old["coefficients"], new["coefficients"])
    )
    is_equal = len(before) == len(after) and np.allclose(before, after, 1e-9, 1e-12, equal_nan=True)
    return old.study.models.get(model) == new.study.models[model] and not is_equal


def _list_thresholds(study: Study) -> list[float]:
    return sorted({value for variant in study.variants.values() for value in variant.thresholds})


class _SnapshotPair:
    """The shared columns of the snapshots `old` and `new`, concatenated and hashed once."""

    def __init__(self, old: pd.DataFrame, new: pd.DataFrame, has_ids: bool) -> None:
        self._frames = old, new
        self.is_new = np.repeat([False, True], [len(old), len(new)])
        self.all_rows = np.ones(len(self.is_new), bool)
        self.hashes = {
            name: np.concatenate([_hash_column(frame[name]) for frame in self._frames])
            for name in new.columns.intersection(old.columns)
        }
        self.identity = self._hash_columns(["person"] if has_ids else [])

    def _get_values(self, name: str) -> FloatArray:
        return np.concatenate([frame[name].to_numpy(float) for frame in self._frames])

    def _hash_columns(self, names: Sequence[str], initial: _Hashes | None = None) -> _Hashes:
        combined = np.zeros(len(self.is_new), np.uint64) if initial is None else initial
        for name in filter(self.hashes.__contains__, names):
            combined = _combine_hashes(combined, self.hashes[name])
        return combined

    def project_subjects(self, study: Study) -> Iterator[_Projection]:
        """Yield each set of values on which some aggregate of `study` depends."""
        outcome = self._hash_columns([*OUTCOME_COLUMNS, "weight"])
        predictions = [format_prediction_column(*target) for target in study.targets]
        # The first has no identifiers, which may have been reassigned.
        yield _Projection("", self._hash_columns(predictions, outcome), self.all_rows)
        yield _Projection("", _combine_hashes(self.identity, outcome), self.all_rows)
        censoring_columns = {tuple(variant.censoring.columns) for variant in study.variants.values()} - {()}
        outcomes = {horizon: self._hash_outcomes(horizon) for _, horizon in study.targets}
        thresholds = _list_thresholds(study)
        for (model, horizon), prediction in zip(study.targets, predictions, strict=True):
            hashes, is_included, risk_band = [*outcomes[horizon]], self.all_rows, np.zeros((), np.int8)
            for names in censoring_columns:
                hashes.append(self._hash_columns(list(map(format_censoring_column, names)), hashes[0]))
            if prediction in self.hashes:
                hashes.append(self._hash_columns([prediction], self.identity))
                values = self._get_values(prediction)
                is_included = ~np.isnan(values)
                risk_band = np.searchsorted(thresholds, values, "right").astype(np.int8)
            yield from (_Projection(model, row_hashes, is_included, risk_band) for row_hashes in hashes)

    def _hash_outcomes(self, horizon: float | None) -> list[_Hashes]:
        """Hash each subject's outcome at `horizon`: with the time and, if there is one, without it."""
        untimed = self._hash_columns(["weight", "value"], self.identity)
        if not horizon:
            return [self._hash_columns(["status"], untimed)]
        time, limit = _round_floats(self._get_values("time")), _round_floats(np.array([float(horizon)]))
        status = self._get_values("status")
        is_event_free = (time > limit) | ((time == limit) & (status == 0))
        untimed = _combine_hashes(untimed, hash_array(np.where(is_event_free, -1, status)))
        timed = _combine_hashes(untimed, hash_array(np.minimum(time, limit)))
        return [self._hash_columns(["entry"], timed), untimed]

    def is_safe_within(self, projections: list[_Projection], cells: IntArray, band_count: int = 1) -> bool:
        """Return whether `projections` are safe in each of `cells`, crossed with `band_count` risk bands."""
        return not any(
            is_disclosive(self.count_changes(p, cells * band_count + p.risk_band * (band_count > 1))).any()
            for p in projections
        )

    def count_changes(self, projection: _Projection, cells: IntArray | None = None) -> IntArray:
        """Return max(rows added, rows removed) of `projection` in each of `cells`, or in the full cohort."""
        # One sort groups equal rows. From the high bits down, a key is the hash, the cell and `is_new`.
        cell_codes = np.zeros(1, np.uint64) if cells is None else cells.astype(np.uint64)
        cell_bits = int(cell_codes.max()).bit_length()
        keys = projection.hashes << (cell_bits + 1) | cell_codes << 1 | self.is_new
        keys = keys if projection.is_included.all() else keys[projection.is_included]
        keys.sort()
        rows = keys >> 1
        starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1])[: len(rows)])
        net_counts = np.add.reduceat((keys & 1).view(np.int64) * 2 - 1, starts)
        changed = np.flatnonzero(net_counts)
        net_counts, row_cells = (
            net_counts[changed],
            (rows[starts[changed]] & (2**cell_bits - 1)).view(np.int64),
        )
        added, removed = (np.bincount(row_cells, (sign * net_counts).clip(0)) for sign in (1, -1))
        return np.maximum(added, removed).astype(np.intp)


def _hash_column(column: pd.Series) -> _Hashes:
    if column.dtype.kind == "f":
        return hash_array(_round_floats(column.to_numpy(float)))
    return np.asarray(hash_pandas_object(column, index=False), np.uint64)


def _combine_hashes(first: _Hashes, second: _Hashes) -> _Hashes:
    return first * np.uint64(1_000_003) + second  # modulo 2⁶⁴


def _round_floats(values: FloatArray) -> FloatArray:
    """Round the mantissas of `values` to _MANTISSA_BITS, and give zero and NaN one bit pattern each."""
    dropped_bits = 52 - _MANTISSA_BITS
    rounded = (((values + 0.0).view(np.int64) + (1 << (dropped_bits - 1))) >> dropped_bits) << dropped_bits
    return np.where(np.isnan(values), np.nan, rounded.view(np.float64))
