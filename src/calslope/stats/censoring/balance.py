"""How strongly each covariate predicts censoring, and how well the weights balance it."""

from collections.abc import Iterator, Sequence

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.group_sizes import MIN_GROUP_SIZE
from calslope.stats.censoring.working_models import WorkingDesign
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import build_censoring_risk_sets


def compute_balance(
    status: HorizonStatus, weight: FloatArray, terms: Sequence[Sequence[int]]
) -> Iterator[dict[str, float]]:
    """Yield the diagnostics of each covariate of `status`, whose `terms` index the sample's covariates.

    `hazard_ratio` is that of censoring for one standard deviation, in a Cox model with all linear terms.
    `unweighted` and `weighted` are (mean among known outcomes − mean among all) / SD, without and with
    the censoring `weight`. With several terms, they are the SD of their joint effect and the largest.
    """
    design, sampling_weight = WorkingDesign(status), status.sample.sampling_weight
    risk_sets = build_censoring_risk_sets(status, status.censoring_group)
    coefficients = design.fit_linear_coefficients(risk_sets, sampling_weight)
    weights = {
        name: apply_weight(values, sampling_weight)
        for name, values in {"unweighted": 1.0 * ~status.is_censored, "weighted": weight}.items()
    }
    for indices in terms:
        rows = np.add(indices, 1)  # the design's first row is the prediction
        effect = _compute_moments(coefficients[rows] @ design.matrix[rows], sampling_weight)[1]
        is_factor = len(rows) > 1 and len(np.unique(design.matrix[rows[0]])) <= 2
        sign = 1 if is_factor else np.sign(coefficients[rows[0]])
        if common_terms := [x for x in design.matrix[rows] if _count_non_modal(x) >= MIN_GROUP_SIZE]:
            yield {"hazard_ratio": float(np.exp(sign * effect))} | {
                name: max((_standardise_shift(x, w, sampling_weight) for x in common_terms), key=abs)
                for name, w in weights.items()
            }
        else:
            yield {}


def _count_non_modal(values: FloatArray) -> int:
    return int(np.count_nonzero(values != np.median(values)))


def _compute_moments(values: FloatArray, weight: FloatArray | None) -> tuple[float, float]:
    mean = np.average(values, weights=weight)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weight)))


def _standardise_shift(values: FloatArray, weight: FloatArray, sampling_weight: FloatArray | None) -> float:
    mean, sd = _compute_moments(values, sampling_weight)
    return (float(np.average(values, weights=weight)) - mean) / sd
