"""The minimum group sizes behind a published number. These rules apply under every setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_GROUP_SIZE = 10  # in a named level, or behind a point of a figure
MIN_COHORT_SIZE = 3  # in a whole analysis: a mean and its standard error give back both of two values
MIN_DIFFERENCE = 5  # between two aggregates that a reader can subtract, unless they differ by 0
POOLED_LEVEL = "(rare levels)"


def is_disclosive(subject_count: ArrayLike) -> NDArray[Any]:
    """Return whether two aggregates that differ by `subject_count` subjects expose them by subtraction."""
    magnitude = np.abs(np.asarray(subject_count))
    return np.asarray((magnitude > 0) & (magnitude < MIN_DIFFERENCE))


def is_disclosive_against(counts: NDArray[Any], reference_counts: NDArray[Any]) -> NDArray[Any]:
    """Return, for each row of `counts`, whether it is disclosive against any row of `reference_counts`.

    Both have one column for each cumulative count of a curve.
    """
    return np.asarray(is_disclosive(counts[:, None] - reference_counts).any(axis=(1, 2)))


def pool_rare_levels(names: Sequence[str], sizes: NDArray[Any]) -> tuple[list[str], NDArray[np.int16]]:
    """Return the published `names` and a lookup from old to new codes, which maps −1 (missing) to itself.

    Levels whose `sizes` are below MIN_GROUP_SIZE become POOLED_LEVEL, which comes last.
    """
    is_named = (sizes >= MIN_GROUP_SIZE) & (np.array(names, object) != POOLED_LEVEL)
    published = [name for name, keep in zip(names, is_named, strict=True) if keep]
    lookup = np.append(np.where(is_named, np.cumsum(is_named) - 1, len(published)), -1).astype(np.int16)
    return published + [POOLED_LEVEL] * bool(sizes[~is_named].any()), lookup
