"""Measures at a threshold t. A subject is positive, or treated, if p ≥ t."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput
from calslope.stats.measures.scale import Scale, snap_to_bounds
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class, count_minority_in
from calslope.stats.measures.statistic import Statistic


def compute_net_benefit(data: MeasureInput, threshold: float) -> Statistic:
    """Return Σw · (y − t)/(1 − t) · [p ≥ t] / Σw over `data`, where t is `threshold`."""
    benefit = (data.response - threshold) * (1 / (1 - threshold))
    benefit[_split_rows(data, threshold)[0]] = 0
    return data.compute_mean(benefit)


def compute_treat_all(data: MeasureInput, threshold: float) -> Statistic:
    """Return Σw · (y − t)/(1 − t) / Σw over `data`, where t is `threshold`."""
    return data.compute_mean((data.response - threshold) * (1 / (1 - threshold)))


def compute_treated(data: MeasureInput, threshold: float) -> Statistic:
    """Return the fraction of all subjects of `data`, the censored included, with p ≥ `threshold`."""
    return data.compute_cohort_mean(_flag_positive(data, threshold))


def compute_sensitivity(data: MeasureInput, threshold: float) -> Statistic:
    """Return Σwy · [p ≥ `threshold`] / Σwy over `data`."""
    return compute_fraction(_flag_positive(data, threshold), data.case_weight, Reason.NO_EVENTS)


def compute_specificity(data: MeasureInput, threshold: float) -> Statistic:
    """Return Σw(1 − y) · [p < `threshold`] / Σw(1 − y) over `data`."""
    return compute_fraction(1 - _flag_positive(data, threshold), data.control_weight, Reason.NO_EVENT_FREE)


def compute_ppv(data: MeasureInput, threshold: float) -> Statistic:
    """Return the weighted mean of y among the subjects of `data` with p ≥ `threshold`."""
    return compute_fraction(
        data.response, data.combined_weight * _flag_positive(data, threshold), Reason.EMPTY_SIDE
    )


def compute_npv(data: MeasureInput, threshold: float) -> Statistic:
    """Return the weighted mean of 1 − y among the subjects of `data` with p < `threshold`."""
    weight = data.combined_weight * (1 - _flag_positive(data, threshold))
    return compute_fraction(1 - data.response, weight, Reason.EMPTY_SIDE)


def compute_fraction(indicator: FloatArray, weight: FloatArray, if_empty: Reason) -> Statistic:
    """Return the mean of `indicator` under `weight`, a multiple of v·w, or raise NotEstimable(`if_empty`)."""
    total = float(weight.sum())
    if not total > 0:
        raise NotEstimable(if_empty)
    fraction = snap_to_bounds(float(weight @ indicator) / total)
    return Statistic(fraction, weight_gradient=lambda: (indicator - fraction) * weight * (1 / total))


def compute_decision_curve(data: MeasureInput, thresholds: FloatArray) -> ArrayDict:
    """Return the net benefit in `data` of the model, and of treating all, at each of `thresholds`."""
    cases, treated = _sum_positive(data, thresholds) / data.total_weight
    return {
        "threshold": thresholds,
        "net_benefit": (cases[1:] - thresholds * treated[1:]) / (1 - thresholds),
        "treat_all": (cases[0] - thresholds) / (1 - thresholds),
    }


def compute_roc_curve(data: MeasureInput, thresholds: FloatArray) -> ArrayDict:
    """Return the sensitivity and the specificity in `data` at each of `thresholds`."""
    data.check_both_outcomes()
    cases, treated = _sum_positive(data, thresholds)
    controls = treated - cases
    return {"sensitivity": cases[1:] / cases[0], "specificity": 1 - controls[1:] / controls[0]}


def define_threshold_measures(threshold: float) -> list[MeasureSpec]:
    """Declare the measures at `threshold`."""

    def define_measure(
        name: str, label: str, compute: Callable[[MeasureInput, float], Statistic]
    ) -> MeasureSpec:
        return MeasureSpec(
            name=name,
            label=label,
            group=MeasureGroup.CLASSIFICATION,
            compute=lambda data: compute(data, threshold),
            count_support=lambda data: min(
                count_minority_in(data, rows) for rows in _split_rows(data, threshold)
            ),
            suppression_reason=Reason.SUPPRESSED_THRESHOLD,
            scale=Scale.LOGIT,
        )

    as_benefit = partial(replace, scale=Scale.IDENTITY, decimals=3, uses_common_weights=True)
    return [
        as_benefit(
            define_measure("net_benefit", "Net benefit", compute_net_benefit),
            count_support=lambda data: count_minority_in(data, _split_rows(data, threshold)[1]),
            null_value=0,
            compute_control=lambda data: compute_treat_all(data, threshold),
        ),
        as_benefit(
            define_measure("treat_all", "Net benefit of treating all", compute_treat_all),
            count_support=count_minority_class,
            is_compared=False,
            is_performance=False,
        ),
        replace(
            define_measure("treated", "Treated", compute_treated),
            count_support=lambda data: min(
                len(data.prediction[rows]) for rows in _split_rows(data, threshold)
            ),
            uses_common_weights=True,
            is_performance=False,
            is_percentage=True,
            decimals=1,
        ),
        define_measure("sensitivity", "Sensitivity", compute_sensitivity),
        define_measure("specificity", "Specificity", compute_specificity),
        define_measure("ppv", "Positive predictive value", compute_ppv),
        define_measure("npv", "Negative predictive value", compute_npv),
    ]


def _split_rows(data: MeasureInput, threshold: float) -> tuple[slice, slice]:
    """Return the rows of the negative and of the positive subjects."""
    first_positive = int(data.subjects.find_first_positive(threshold))
    return slice(first_positive), slice(first_positive, None)


def _flag_positive(data: MeasureInput, threshold: float) -> FloatArray:
    indicator = np.zeros(len(data.prediction))
    indicator[_split_rows(data, threshold)[1]] = 1
    return indicator


def _sum_positive(data: MeasureInput, thresholds: FloatArray) -> FloatArray:
    """Return the weight of the cases, and of all subjects: in total, and then at or above each threshold."""
    rows = np.append(0, data.subjects.find_first_positive(thresholds))
    return np.array([_sum_from(weight, rows) for weight in (data.case_weight, data.combined_weight)])


def _sum_from(weight: FloatArray, rows: IntArray) -> FloatArray:
    """Return the sum of `weight` from each of `rows` to the end."""
    starts = np.unique(rows[rows < len(weight)])
    tail_sums = np.append(np.add.reduceat(weight, starts)[::-1].cumsum()[::-1], 0)
    return np.asarray(tail_sums[starts.searchsorted(rows)])
