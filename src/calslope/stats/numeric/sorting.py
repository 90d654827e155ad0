"""Sorting and runs. The stable argsort is several times as fast as numpy's, as it sorts packed integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calslope.common.arrays import FloatArray, IntArray

type SortKeys = NDArray[np.uint64]


def to_sort_keys(values: FloatArray) -> SortKeys:
    """Return integers in the order of `values`. If all values are non-negative, the top bit stays free."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # adding 0 turns −0 into 0
    if bits.min(initial=0) >= 0:
        return bits.view(np.uint64)
    return (bits ^ ((bits >> 63) | np.int64(-(2**63)))).view(np.uint64)


def find_sort_order(values: FloatArray, groups: IntArray | None = None) -> IntArray:
    """Return the stable order by `groups` (codes ≥ 0) and then by `values`."""
    return sort_keys(to_sort_keys(values), groups)[0]


def sort_keys(keys: SortKeys, groups: IntArray | None = None) -> tuple[IntArray, SortKeys]:
    """Return the stable order by `groups` and then by `keys`, and the keys in that order."""
    if len(keys) < 2:
        return np.arange(len(keys)), keys
    index_bits = (len(keys) - 1).bit_length()
    packed = _pack_keys(keys, groups, index_bits)
    packed.sort()
    order = packed.view(np.int64) & ((1 << index_bits) - 1)
    sorted_keys = keys.take(order)
    _sort_collisions(order, sorted_keys, packed, index_bits)
    return order, sorted_keys


def find_run_starts(sorted_values: NDArray[Any]) -> NDArray[np.intp]:
    """Return the index at which each run of equal `sorted_values` begins."""
    is_start = np.ones(len(sorted_values), dtype=bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def split_into_quantile_groups(sorted_values: FloatArray, group_count: int) -> IntArray:
    """Return the sizes of the non-empty groups floor(`group_count` · b / n) of `sorted_values`.

    b counts the strictly lower values, so that ties stay in one group.
    """
    last_rows = -(-np.arange(1, group_count + 1) * len(sorted_values) // group_count) - 1
    sizes = sorted_values.searchsorted(sorted_values[last_rows], side="right")
    sizes[1:] -= sizes[:-1].copy()
    return sizes[sizes > 0]


def to_dense_codes(codes: IntArray) -> IntArray:
    """Renumber `codes` from 0 without gaps, preserving their order."""
    if codes.max(initial=0) > 8 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)[1]
    return np.asarray((np.bincount(codes) > 0).cumsum() - 1).take(codes)


def _pack_keys(keys: SortKeys, groups: IntArray | None, index_bits: int) -> SortKeys:
    """Pack the group, the key's leading bits and the row index into one integer."""
    group_bits = 0 if groups is None else int(groups.max()).bit_length()
    packed: SortKeys = keys - keys.min()
    packed >>= max(int(packed.max()).bit_length() - (64 - group_bits - index_bits), 0)
    packed <<= index_bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    if groups is not None and group_bits:
        packed |= np.left_shift(groups, 64 - group_bits, dtype=np.uint64, casting="unsafe")
    return packed


def _sort_collisions(order: IntArray, sorted_keys: SortKeys, packed: SortKeys, index_bits: int) -> None:
    """Sort, in place, the few runs of keys that differ only in the bits that packing discarded."""
    inversions = np.flatnonzero(sorted_keys[1:] < sorted_keys[:-1])
    prefixes = packed[inversions] >> index_bits
    prefixes = prefixes[prefixes == packed[inversions + 1] >> index_bits]
    if not len(prefixes):
        return
    run_minima = np.unique(prefixes) << index_bits
    starts = packed.searchsorted(run_minima)
    sizes = packed.searchsorted(run_minima | ((1 << index_bits) - 1), side="right") - starts
    rows = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    reordered = rows[np.lexsort((sorted_keys[rows], packed[rows] >> index_bits))]
    order[rows], sorted_keys[rows] = order[reordered], sorted_keys[reordered]
