"""Strata of predicted risk, and the merging of those without complete follow-up."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.stats.numeric.sorting import find_sort_order, split_into_quantile_groups
from calslope.stats.survival.horizon import HorizonStatus


@dataclass(frozen=True)
class RiskStrata:
    """Each subject's `stratum`, numbered by censoring group, then by risk. `offsets` delimits the groups."""

    stratum: IntArray
    offsets: IntArray


def choose_stratum_count(subject_count: int, requested: int | None) -> int:
    """Return `requested`, or by default round(`subject_count` ^ (1/3))."""
    return requested or max(round(float(subject_count ** (1 / 3))), 1)


def assign_risk_strata(status: HorizonStatus) -> RiskStrata:
    """Stratify the subjects of `status` by their censoring score, within each censoring group."""
    sample, groups = status.sample, status.censoring_group
    score = sample.prediction if sample.censoring_score is None else sample.censoring_score
    order = None if sample.censoring_score is None and groups is None else find_sort_order(score, groups)
    edges = [0, len(score)] if groups is None else [0, *np.bincount(groups).cumsum().tolist()]
    sorted_score = score if order is None else score.take(order)
    sizes = [
        _compute_stratum_sizes(sorted_score[start:stop], status.options.risk_strata)
        for start, stop in pairwise(edges)
    ]
    offsets = np.cumsum([0, *map(len, sizes)])
    stratum = np.repeat(np.arange(offsets[-1]), np.concatenate(sizes))
    if order is not None:
        stratum[order] = stratum.copy()
    return RiskStrata(stratum, offsets)


def merge_strata(offsets: IntArray, has_censoring: BoolArray, has_follow_up: BoolArray) -> IntArray:
    """Return the new index of each stratum. One with `has_censoring` but not `has_follow_up` is merged.

    Strata merge only within the groups that `offsets` delimits, each of which must have follow-up.
    """
    is_start = np.ones(len(has_censoring), dtype=bool)
    if (has_censoring & ~has_follow_up).any():
        for group in map(slice, offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
            _merge_group(is_start[group], has_censoring[group].tolist(), has_follow_up[group].tolist())
    return np.asarray(is_start.cumsum() - 1)


def _compute_stratum_sizes(sorted_score: FloatArray, requested: int | None) -> IntArray:
    return split_into_quantile_groups(sorted_score, choose_stratum_count(len(sorted_score), requested))


def _merge_group(is_start: BoolArray, has_censoring: list[bool], has_follow_up: list[bool]) -> None:
    """Clear `is_start` for each stratum that merges into the one below it."""
    is_unsupported = False
    for stratum in reversed(range(len(is_start))):
        is_unsupported = (is_unsupported or has_censoring[stratum]) and not has_follow_up[stratum]
        is_start[stratum] = not is_unsupported
    if is_unsupported:  # the lowest merges upwards, through the first stratum with follow-up
        is_start[: has_follow_up.index(True) + 1] = False
        is_start[0] = True
