"""The stage `resample`: the optimism of every estimate in a range of replicates."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.progress import ProgressCallback
from calslope.pipeline.internal.development import DevelopmentSet, Predictions, Target
from calslope.pipeline.internal.evaluation import INSTABILITY, evaluate_targets, format_key
from calslope.pipeline.internal.instability import sample_groups
from calslope.pipeline.ranking import Store
from calslope.results import FULL_COHORT
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.study import PRIMARY

HELD_OUT = "held-out predictions"
_VALUES, _WIDTHS = "values", "widths"


@limit_blas_threads()
def run_replicates(
    development: DevelopmentSet, part: int, part_count: int, store: Store, report_progress: ProgressCallback
) -> None:
    """Put in `store` range number `part` of `part_count` for `development`, calling `report_progress`."""
    replicates = development.list_replicates()
    replicates = replicates[len(replicates) * part // part_count : len(replicates) * (part + 1) // part_count]
    runner, rows = _ReplicateRunner(development), defaultdict[str, list[FloatArray]](list)
    for set_number, index in replicates:
        for key, values in runner.run_replicate(set_number, index).items():
            rows[key].append(values)
        report_progress(1 / len(replicates))
    store[_VALUES] = {key: np.concatenate(values) for key, values in rows.items()}
    store[_WIDTHS] = {key: np.array([len(values[0])]) for key, values in rows.items()}


def load_replicates(stores: Sequence[Store]) -> ArrayDict:
    """Return by key the values in all `stores`, with a row for each replicate in which the key has any."""
    parts = defaultdict[str, list[FloatArray]](list)
    for store in stores:
        widths = store[_WIDTHS]
        for key, values in store[_VALUES].items():
            parts[key].append(values.reshape(-1, int(widths[key][0])))
    return {key: np.concatenate(values) for key, values in parts.items()}


class _ReplicateRunner:
    def __init__(self, development: DevelopmentSet) -> None:
        self._development = development
        self._get_apparent, self._get_members = cache(self._evaluate_apparent), cache(self._sample_members)

    def run_replicate(self, set_number: int, index: int) -> ArrayDict:
        """Return the optimism of everything that has an apparent value; NaN is a failure."""
        development, apparent = self._development, self._get_apparent(set_number)
        predictions = development.refit_models(development.iter_partitions(set_number, index))
        development.install_predictions(predictions)
        targets = [*predictions, *development.reference_targets]
        test, training = evaluate_targets(development, targets, set_number), apparent
        if development.settings.is_bootstrap:
            frequency = next(development.iter_partitions(set_number, index)).train_frequency
            training = evaluate_targets(development, targets, set_number, frequency)
        optimism = {
            key: training[key] - test[key]
            if key in training and key in test
            else np.full(len(values), np.nan)
            for key, values in apparent.items()
        }
        return optimism | self._collect_predictions(predictions, set_number)

    def _evaluate_apparent(self, set_number: int) -> ArrayDict:
        development = self._development
        development.install_predictions({})
        return evaluate_targets(
            development, [*development.apparent, *development.reference_targets], set_number
        )

    def _sample_members(self, target: Target, set_number: int) -> IntArray:
        return sample_groups(
            self._development.apparent[target], self._development.rows_by_set[set_number]
        ).ravel()

    def _collect_predictions(self, predictions: Predictions, set_number: int) -> ArrayDict:
        development, arrays = self._development, {}
        for target, values in predictions.items():
            if development.settings.column or target[0] in development.cross_validated_learners:
                key = format_key(PRIMARY, *target, set_number, FULL_COHORT, HELD_OUT)
                arrays[key] = values[development.rows_by_set[set_number]]
            elif development.settings.is_bootstrap and len(rows := self._get_members(target, set_number)):
                key = format_key(PRIMARY, *target, set_number, FULL_COHORT, INSTABILITY)
                arrays[key] = values[rows] - development.apparent[target][rows]
        return arrays
