"""Two-dimensional dominance sums in O(n log n), by a wavelet matrix."""

import numpy as np

from calslope.common.arrays import FloatArray, IntArray


class DominanceIndex:
    """The linear map from a weight for each of `values` to a sum for each query, and its transpose.

    Query q sums the first `stops`[q] points whose value is above `ranks`[q], and `tie_factors`[q] times those
    whose value equals it. Values and ranks are integers from 0 to `max_rank`.
    """

    def __init__(
        self, values: IntArray, max_rank: int, stops: IntArray, ranks: IntArray, tie_factors: FloatArray
    ) -> None:
        self._size, self._ranks, self._tie_factors = len(values) + 1, ranks, tie_factors
        self._rank_count = max_rank + 1
        # A query is a range of points at each level. Its start depends on the rank alone, so the starts are
        # tracked once for each rank, as extra queries with a stop of 0.
        positions = np.concatenate([np.zeros(self._rank_count, np.int32), stops], dtype=np.int32)
        ranks = np.concatenate([np.arange(self._rank_count), ranks], dtype=np.int32)
        self._levels: list[tuple[IntArray, IntArray, IntArray]] = []
        for bit in reversed(range(max_rank.bit_length())):
            is_high = (values & (1 << bit)).astype(bool)
            high_before = np.zeros(self._size, np.int32)
            np.cumsum(is_high, out=high_before[1:])
            low_count = len(values) - high_before[-1]
            next_positions = np.concatenate(
                [np.arange(self._size, dtype=np.int32) - high_before, high_before + low_count]
            )
            positions += (ranks >> bit & 1) * np.int32(self._size)
            order = np.concatenate([np.flatnonzero(~is_high), np.flatnonzero(is_high)])
            self._levels.append((order, high_before, positions))
            values, positions = values.take(order), next_positions.take(positions)
        self._final_positions = positions

    def sum_points(self, weight: FloatArray) -> FloatArray:
        """Return each query's sum of the points' `weight`."""
        sums, table = np.zeros(len(self._final_positions)), np.zeros(2 * self._size)
        for order, high_before, positions in self._levels:
            weight = weight.take(order)
            high_sums = np.append(0, weight[len(weight) - high_before[-1] :].cumsum())
            high_sums.take(
                high_before, out=table[: self._size], mode="clip"
            )  # a rank's high bit adds nothing
            sums += table.take(positions, mode="clip")
        ties = np.append(0, weight.cumsum()).take(self._final_positions)
        return self._subtract_starts(sums) + self._tie_factors * self._subtract_starts(ties)

    def sum_queries(self, weight: FloatArray) -> FloatArray:
        """Return, for each point, the sum of `weight` over the queries that include it."""
        ties = np.bincount(self._final_positions, self._add_starts(weight * self._tie_factors), self._size)
        sums, weight = _sum_from_next(ties), self._add_starts(weight)
        for order, high_before, positions in reversed(self._levels):
            totals = np.bincount(positions, weight, self._size)[: self._size]
            high_count = int(high_before[-1])
            sums[len(sums) - high_count :] += _sum_from_next(np.bincount(high_before, totals, high_count + 1))
            sums[order] = sums.copy()
        return sums

    def _subtract_starts(self, sums: FloatArray) -> FloatArray:
        return sums[self._rank_count :] - sums.take(self._ranks)

    def _add_starts(self, weight: FloatArray) -> FloatArray:
        return np.concatenate([-np.bincount(self._ranks, weight, self._rank_count), weight])


def _sum_from_next(values: np.ndarray) -> FloatArray:
    """Return, for each element of `values` but the last, the sum of the later elements."""
    return np.asarray(values[:0:-1].cumsum()[::-1], np.float64)
