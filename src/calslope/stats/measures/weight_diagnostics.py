"""How uneven the censoring weights are."""

from dataclasses import replace

import numpy as np

from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput
from calslope.stats.measures.spec import IntervalMethod, MeasureGroup, MeasureSpec, count_minority_class
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.reductions import apply_weight


def compute_max_weight(data: MeasureInput) -> Statistic:
    """Return the largest w of `data`."""
    return Statistic(float(data.weight.max()))


def compute_mean_weight(data: MeasureInput) -> Statistic:
    """Return Σw / n over `data`; with delayed entry, n is Σu."""
    size = len(data.weight) if data.cohort_weight is None else data.cohort_weight.sum()
    return Statistic(float(apply_weight(data.weight, data.sampling_weight).sum() / size))


def compute_effective_size(data: MeasureInput) -> Statistic:
    """Return (Σw)² / Σw² over `data`, with any sampling weight inside w."""
    weight = apply_weight(data.weight, data.sampling_weight)
    return Statistic(float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0)


def _count_censored(data: MeasureInput) -> int:
    return int(np.count_nonzero(data.subjects.status.is_censored))


MEAN_WEIGHT = MeasureSpec(
    name="mean_weight",
    label="Mean weight",
    group=MeasureGroup.WEIGHTS,
    compute=compute_mean_weight,
    count_support=_count_censored,
    suppression_reason=Reason.SUPPRESSED_CENSORED,
    outcome_types=frozenset({"survival"}),
    interval=IntervalMethod.NONE,
    is_performance=False,
)
MAX_WEIGHT = replace(
    MEAN_WEIGHT, name="max_weight", label="Largest weight", compute=compute_max_weight, is_additive=False
)
EFFECTIVE_N = replace(
    MEAN_WEIGHT,
    name="effective_n",
    label="Effective sample size",
    compute=compute_effective_size,
    count_support=count_minority_class,
    suppression_reason=Reason.SUPPRESSED_OUTCOMES,
    is_count=True,
    decimals=0,
)
