"""The bootstrap of a whole analysis. A resample is a new set of sampling weights on subjects sorted once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import nan

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.stats.estimation.analysis import (
    analyse_sample,
    fit_evaluator,
    get_estimator,
    select_measures,
)
from calslope.stats.inference.resampling import draw_frequencies, sort_canonically
from calslope.stats.measures.inputs import MeasureInput
from calslope.stats.measures.spec import MeasureSpec
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.sample import AnalysisOptions, Sample
from calslope.stats.survival.horizon import classify_at_horizon

type _ReplicateEvaluator = Callable[[IntArray], list[float]]


@limit_blas_threads()
def bootstrap_measures(
    sample: Sample,
    options: AnalysisOptions,
    measure_names: Sequence[str],
    seed: int,
    indices: range,
    report_progress: Callable[[], None] = lambda: None,
) -> FloatArray:
    """Return one row for each replicate in `indices` and one column for each of `measure_names`.

    `sample` is resampled from `seed` and analysed under `options`. A failure is NaN, and so is a p-value.
    `report_progress` is called after each replicate.
    """
    sample, measures = sort_canonically(sample), select_measures(options, sample.outcome.type)
    is_regression = get_estimator(options, sample.outcome.type).regression
    build_evaluator = _build_row_evaluator if is_regression else _build_weight_evaluator
    replicates = np.full((len(indices), len(measure_names)), nan)
    with suppress(NotEstimable):
        evaluate = build_evaluator(sample, options, [measures[name] for name in measure_names])
        for row, frequency in enumerate(draw_frequencies(len(sample), sample.cluster, seed, indices)):
            with suppress(NotEstimable):
                replicates[row] = evaluate(frequency)
            report_progress()
    return replicates


def _build_weight_evaluator(
    sample: Sample, options: AnalysisOptions, specs: list[MeasureSpec]
) -> _ReplicateEvaluator:
    evaluator = fit_evaluator(classify_at_horizon(sample, options))
    original, refit_weights = evaluator.data, evaluator.adjustment.build_refit(evaluator.status)

    def evaluate_replicate(frequency: IntArray) -> list[float]:
        sampling_weight = apply_weight(frequency.astype(np.float64), sample.sampling_weight)
        weights = refit_weights(sampling_weight).truncate_at(options.truncate_weights, frequency)
        data = MeasureInput(original.subjects, weights, sampling_weight, original)
        return [compute_value(spec, data) for spec in specs]

    return evaluate_replicate


def compute_value(spec: MeasureSpec, data: MeasureInput) -> float:
    """Return the value of `spec` in `data`; NaN for a failure or a p-value."""
    try:
        statistic = spec.compute(data)
    except NotEstimable:
        return nan
    return statistic.value if isinstance(statistic, Statistic) else nan


def _build_row_evaluator(
    sample: Sample, options: AnalysisOptions, specs: list[MeasureSpec]
) -> _ReplicateEvaluator:
    """Repeat rows: for Efron's ties and the leave-one-out jackknife, a weight of 2 is not two rows."""
    names = [spec.name for spec in specs if not spec.is_p_value]

    def evaluate_replicate(frequency: IntArray) -> list[float]:
        resample = sample.select_rows(np.arange(len(frequency)).repeat(frequency))
        estimates = analyse_sample(resample, options, names).estimates
        return [nan if spec.is_p_value else estimates[spec.name].estimate for spec in specs]

    return evaluate_replicate
