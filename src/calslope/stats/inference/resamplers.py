"""The training and test sets of internal validation. Replicates are indexed, so jobs can divide them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray

_STREAM = 1  # distinguishes these random numbers from those of the confidence intervals
_MIN_REPLICATES, _REPLICATE_STEP, _LARGE_COHORT_SUPPORT = 50, 50, 5000


class Partition(NamedTuple):
    """Each subject's `train_frequency` in the fit, and whether that fit predicts for them, `is_test`."""

    train_frequency: IntArray
    is_test: BoolArray


class Resampler(Protocol):
    """A sequence of replicates, each with its own random stream."""

    def iter_partitions(self, index: int) -> Iterator[Partition]:
        """Yield the partitions of replicate `index`. Each subject is in exactly one of their test sets."""


@dataclass(frozen=True)
class BootstrapResampler:
    """Draws from `seed`, with replacement, the `units`: each subject's own or cluster's code, from 0."""

    units: IntArray
    seed: int

    def iter_partitions(self, index: int) -> Iterator[Partition]:
        """Yield resample `index`, whose fit is tested on all subjects."""
        unit_count = int(self.units.max()) + 1
        draws = np.random.default_rng([self.seed, index, _STREAM]).integers(unit_count, size=unit_count)
        yield Partition(np.bincount(draws, minlength=unit_count)[self.units], np.ones(len(self.units), bool))


@dataclass(frozen=True)
class KFoldResampler:
    """Assigns `units` from `seed` to `fold_count` folds, stratified by `strata` (the last is primary)."""

    units: IntArray
    strata: tuple[FloatArray, ...]
    fold_count: int
    seed: int

    def iter_partitions(self, index: int) -> Iterator[Partition]:
        """Yield the folds of repeat `index`: each block of `fold_count` similar units has one in each."""
        rng, sizes = np.random.default_rng([self.seed, index, _STREAM]), np.bincount(self.units)
        means = [np.bincount(self.units, values) / sizes for values in self.strata]
        blocks = np.tile(np.arange(self.fold_count), (-(-len(sizes) // self.fold_count), 1))
        folds = np.empty(len(sizes), np.intp)
        folds[np.lexsort([rng.random(len(sizes)), *means])] = rng.permuted(blocks, axis=1).flat[: len(sizes)]
        return LeaveOneOutResampler(folds[self.units]).iter_partitions(index)


@dataclass(frozen=True)
class LeaveOneOutResampler:
    """Holds out each distinct value of the subjects' `codes` in turn."""

    codes: IntArray

    def iter_partitions(self, index: int) -> Iterator[Partition]:
        """Yield one partition for each code, whatever the `index`."""
        for code in np.unique(self.codes):
            is_test = self.codes == code
            yield Partition((~is_test).astype(np.intp), is_test)


def choose_replicate_count(max_count: int, support: int) -> int:
    """Return `max_count` · min(1, 5000 / `support`), rounded up to a multiple of 50.

    The Monte Carlo error of the optimism is proportional to 1 / √(replicates · `support`), where `support`
    is min(events, event-free, clusters). So it never exceeds that of `max_count` replicates at 5,000.
    """
    step_count = -(-max_count * _LARGE_COHORT_SUPPORT // (max(support, 1) * _REPLICATE_STEP))
    return min(max(step_count * _REPLICATE_STEP, _MIN_REPLICATES), max_count)
