"""Bootstrap resamples, as the frequency of each subject."""

from collections.abc import Iterator

import numpy as np

from calslope.common.arrays import IntArray
from calslope.stats.sample import Sample


def sort_canonically(sample: Sample) -> Sample:
    """Break the ties in the predictions of `sample` by its other arrays, so that row order has no effect."""
    prediction = sample.prediction
    order, equal = np.arange(len(sample)), np.flatnonzero(prediction[1:] == prediction[:-1])
    tied = np.union1d(equal, equal + 1)
    keys = [
        *(prediction, *sample.outcome.to_arrays().values()),
        *(sample.sampling_weight, sample.censoring_score, sample.censoring_group),
        *(() if sample.covariates is None else sample.covariates.T),
        sample.cluster,
    ]
    order[tied] = tied[np.lexsort([key[tied] for key in reversed(keys) if key is not None])]
    return sample.select_rows(order)


def draw_frequencies(
    subject_count: int, cluster: IntArray | None, seed: int, indices: range
) -> Iterator[IntArray]:
    """Yield how often each of `subject_count` subjects is drawn, by whole `cluster`, in each of `indices`.

    Each replicate has its own random stream from `seed`, so any range of them can run in any job.
    """
    unit = None if cluster is None else _renumber_by_first_row(cluster)
    unit_count = subject_count if unit is None else int(unit.max(initial=-1)) + 1
    for index in indices if unit_count > 1 else ():
        draws = np.random.default_rng([seed, index]).integers(unit_count, size=unit_count)
        frequency = np.bincount(draws, minlength=unit_count)
        yield frequency if unit is None else frequency.take(unit)


def _renumber_by_first_row(cluster: IntArray) -> IntArray:
    _, first_rows, codes = np.unique(cluster, return_index=True, return_inverse=True)
    return np.asarray(first_rows.argsort().argsort()[codes])
