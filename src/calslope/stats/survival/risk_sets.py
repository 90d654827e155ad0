"""An index from subjects to failure times, which makes every sum over risk sets linear in n.

"Failure" is whatever the model counts: the event, or, in a censoring model, censoring. A stratum is a
sequence of steps: one for each distinct failure time, and a last one for the time after them. A subject
belongs to the first step that they do not outlast, either failing at its time or exiting before it. A sum
over risk sets is then a bincount and a cumulative sum, under any weights, with no further sorting.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.stats.numeric.sorting import SortKeys, sort_keys, to_sort_keys
from calslope.stats.survival.horizon import HorizonStatus


@dataclass(frozen=True)
class RiskSets:
    """`slot` is 2 · step for each subject, plus 1 for a failure. `offsets` delimits each stratum's steps."""

    slot: IntArray
    offsets: IntArray
    entry_step: IntArray | None = None  # with delayed entry, the first step at which a subject is at risk

    @cached_property
    def step_stratum(self) -> IntArray:
        """The stratum of each step."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))

    @cached_property
    def _index(self) -> IntArray:
        return self.slot.astype(np.intp, copy=False)

    @cached_property
    def _strata(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.offsets.tolist())]

    @cached_property
    def _reversed_strata(self) -> list[slice]:
        return [slice(steps.stop - 1, steps.start - 1 if steps.start else None, -1) for steps in self._strata]

    def sum_by_step(self, values: FloatArray | None) -> tuple[FloatArray, FloatArray]:
        """Return each step's sums of `values` over the subjects who exit before it, and who fail at it."""
        sums = np.bincount(self._index, values, 2 * self.offsets[-1]).astype(np.float64, copy=False)
        return sums[0::2], sums[1::2]

    def sum_survivors(self, values: FloatArray | None) -> tuple[FloatArray, FloatArray]:
        """Return each step's sums of `values` over those at risk who survive it, and who fail at it."""
        exits, failures = self.sum_by_step(values)
        totals = exits + failures
        if self.entry_step is None:
            return self.sum_later(totals), failures
        survivors = self.sum_later(totals - np.bincount(self.entry_step, values, len(totals)))
        return np.where(self._has_survivors, survivors, 0), failures  # exactly 0, despite the subtraction

    @cached_property
    def _has_survivors(self) -> BoolArray:
        assert self.entry_step is not None
        exits, entries = (
            np.bincount(steps, minlength=self.offsets[-1]) for steps in (self.slot >> 1, self.entry_step)
        )
        return self.sum_later((exits - entries).astype(np.float64)) > 0

    def with_entry(self, entry: FloatArray | None, time: FloatArray) -> RiskSets:
        """Return these risk sets with each subject at risk after their `entry`, up to their `time`."""
        if entry is None:
            return self
        stratum, step_times = self.step_stratum.take(self.slot >> 1), self.get_step_times(time)
        entry_step, rows = self.offsets.take(stratum).astype(np.intp), np.flatnonzero(entry)
        rows = rows[np.argsort(stratum[rows].astype(np.min_scalar_type(len(self.offsets))), kind="stable")]
        for steps, part in zip(
            self._strata, np.split(rows, stratum[rows].searchsorted(range(1, len(self._strata)))), strict=True
        ):
            entry_step[part] += step_times[steps].searchsorted(entry[part], "right")
        return replace(self, entry_step=entry_step)

    def map_to_subjects(self, on_exit: FloatArray | float, on_failure: FloatArray | float) -> FloatArray:
        """Return, for each subject, their step's element of `on_failure` if they fail, else of `on_exit`."""
        table = np.empty(2 * self.offsets[-1])
        table[0::2], table[1::2] = on_exit, on_failure
        return table.take(self._index, mode="clip")  # no index is out of range; this mode skips the check

    # Each stratum is accumulated alone: differences of one long sum would lose a small stratum's precision.
    def accumulate_earlier(self, values: FloatArray, operation: np.ufunc = np.add) -> FloatArray:
        """Reduce `values` by `operation` over the earlier steps of each step's stratum."""
        result = np.empty(len(values) + 1)
        shifted, accumulate = result[1:], operation.accumulate
        for steps in self._strata:
            accumulate(values[steps], out=shifted[steps])
        result[self.offsets] = operation.identity
        return result[:-1]

    def sum_later(self, values: FloatArray) -> FloatArray:
        """Sum `values` over the later steps of each step's stratum."""
        result = np.empty(len(values) + 1)
        shifted, accumulate = result[:-1], np.add.accumulate
        for steps in self._reversed_strata:
            accumulate(values[steps], out=shifted[steps])
        result[self.offsets] = 0
        return result[1:]

    def get_step_times(self, time: FloatArray) -> FloatArray:
        """Return each step's failure time, given each subject's `time`. A stratum's last step has inf."""
        step_times, failures = np.full(self.offsets[-1], np.inf), np.flatnonzero(self.slot & 1)
        step_times[self.slot[failures] >> 1] = time[failures]
        return step_times


def build_risk_sets(
    time: FloatArray, is_failure: BoolArray, failures_last: bool = False, entry: FloatArray | None = None
) -> RiskSets:
    """Index all of follow-up after `entry`, in which the subjects with `is_failure` fail at their `time`.

    Other subjects with the same time are still at risk, unless `failures_last` is set.
    """
    return _index_subjects(np.arange(len(time)), time.take, is_failure, None, failures_last).with_entry(
        entry, time
    )


def build_event_risk_sets(
    status: HorizonStatus, is_event: BoolArray, stratum: IntArray | None = None
) -> RiskSets:
    """Index the events `is_event` up to the horizon of `status`, within each `stratum`.

    Subjects censored at the time of an event are at risk for it.
    """
    rows = np.flatnonzero(status.exits_early | is_event)
    sets = _index_subjects(rows, status.truncate_times, is_event, stratum, failures_last=False)
    return (
        sets
        if status.entry is None
        else sets.with_entry(status.entry, status.truncate_times(np.arange(len(is_event))))
    )


def build_censoring_risk_sets(
    status: HorizonStatus, stratum: IntArray | None, merge_runs: bool = False
) -> RiskSets:
    """Index censoring before the horizon of `status`, within each `stratum`. Tied events exit first.

    With `merge_runs`, consecutive censorings form one step. The Kaplan–Meier product over them telescopes,
    so it is unchanged and needs under half the steps.
    """
    rows = np.flatnonzero(status.exits_early)
    return _index_subjects(rows, status.truncate_times, status.is_censored, stratum, True, merge_runs)


def _index_subjects(
    rows: IntArray,
    get_times: Callable[[IntArray], FloatArray],
    is_failure: BoolArray,
    stratum: IntArray | None,
    failures_last: bool,
    merge_runs: bool = False,
) -> RiskSets:
    """Sort the subjects in `rows`. The others outlast every step, and need no sorting."""
    keys = to_sort_keys(get_times(rows))
    keys <<= 1
    keys |= is_failure.take(rows) == failures_last
    row_stratum = None if stratum is None else stratum.take(rows)
    order, keys = sort_keys(keys, row_stratum)
    stratum_count = 1 if stratum is None else int(stratum.max()) + 1
    sizes = (
        np.array([len(rows)]) if row_stratum is None else np.bincount(row_stratum, minlength=stratum_count)
    )
    fails = (keys.astype(np.uint8) & 1) == failures_last
    sorted_slots, offsets = _assign_slots(fails if merge_runs else keys, fails, sizes)
    last_slots = 2 * (offsets[1:] - 1)
    slot = np.full(len(is_failure), last_slots[0]) if stratum is None else last_slots.take(stratum)
    slot[rows.take(order)] = sorted_slots
    return RiskSets(slot, offsets)


def _assign_slots(keys: SortKeys | BoolArray, fails: BoolArray, sizes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the slots of subjects sorted by stratum and time, and the offsets of the strata."""
    edges = np.concatenate([[0], sizes.cumsum()])
    is_new_key = np.ones(len(keys) + 1, dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_new_key[1:-1])
    is_new_key[edges] = True
    step_count = np.zeros(len(keys) + 1, dtype=np.intp)
    np.cumsum(is_new_key[:-1] & fails, out=step_count[1:])
    offsets = step_count[edges] + np.arange(len(edges))
    slots = step_count[1:]
    if len(sizes) > 1:
        slots += np.repeat(np.arange(len(sizes)), sizes)
    slots <<= 1
    slots -= fails
    return slots, offsets
