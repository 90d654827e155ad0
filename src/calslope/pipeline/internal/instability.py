"""How far a subject's prediction moves when the model is fitted to a resample, in groups of subjects."""

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.pipeline.grids import get_round_step, round_significant

_MAX_GROUP_COUNT, _MIN_GROUP_SIZE, _SAMPLE_SIZE = 20, 20, 50


def sample_groups(prediction: FloatArray, rows: IntArray) -> IntArray:
    """Return one row of evenly spaced members for each group of `rows` by ascending `prediction`."""
    rows = rows[~np.isnan(prediction[rows])]
    rows = rows[np.argsort(prediction[rows], kind="stable")]
    group_count = min(len(rows) // _MIN_GROUP_SIZE, _MAX_GROUP_COUNT)
    size = min(len(rows) // max(group_count, 1), _SAMPLE_SIZE)
    quantiles = (np.arange(group_count * size) + 0.5) / max(group_count * size, 1)
    return rows[(quantiles * len(rows)).astype(np.intp)].reshape(group_count, size)


def summarise_changes(prediction: FloatArray, changes: FloatArray, is_risk: bool) -> dict[str, FloatArray]:
    """Return the columns of the table `instability`, with the mean prediction rounded as `is_risk` requires.

    `prediction` has a row for each group, and `changes` a row with all its members for each replicate.
    """
    by_group = changes.reshape(len(changes), *prediction.shape).swapaxes(0, 1).reshape(len(prediction), -1)
    lower, upper = np.quantile(by_group, [0.025, 0.975], axis=1)
    means = prediction.mean(axis=1)
    if is_risk:
        rounded = np.array([round_significant(mean, 2) for mean in means])
    else:
        step = get_round_step((float(np.ptp(means)) or 1) / 100)
        rounded = np.array([round_significant(round(mean / step) * step, 12) for mean in means])
    return {
        "group": np.arange(1.0, len(means) + 1),
        "prediction": rounded,
        "lower_change": lower,
        "upper_change": upper,
        "mean_absolute_change": np.abs(by_group).mean(axis=1),
    }
