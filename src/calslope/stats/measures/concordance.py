"""Harrell's and Uno's C, truncated at the horizon.

A case i is comparable with j if j is at risk after i's event, or had a competing event before it. The pair
is concordant if pᵢ > pⱼ, and counts half if they are equal.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.adjustment import Refit
from calslope.stats.censoring.kaplan_meier import KaplanMeierWeights
from calslope.stats.measures.calibration_line import check_variation
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, memoize
from calslope.stats.measures.scale import Scale, snap_to_bounds
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.dominance import DominanceIndex
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.numeric.sorting import find_run_starts, find_sort_order
from calslope.stats.survival.horizon import HorizonStatus
from calslope.stats.survival.risk_sets import build_event_risk_sets


class _PairIndex:
    """Sums over pairs of a case and another subject. Row 0 is for concordant pairs, row 1 for all."""

    def __init__(self, subjects: SortedPredictions) -> None:
        risk, case_rows = subjects.prediction, np.flatnonzero(subjects.is_case)
        sets = build_event_risk_sets(subjects.status, subjects.is_case)
        step = sets.slot >> 1
        self.case_rows = case_rows[find_sort_order(step[case_rows].astype(np.float64))]  # in order of time
        cases_before_step = np.append(0, np.bincount(step[case_rows]).cumsum())
        earlier_counts = cases_before_step.take(step)
        # A subject's rank is that of the lowest distinct case risk at or above their own.
        case_risks = risk[case_rows][find_run_starts(risk[case_rows])]
        self.rank_count = len(case_risks) + 1
        self.ranks = np.arange(self.rank_count).repeat(
            np.diff(risk.searchsorted(case_risks, "right"), prepend=0, append=len(risk))
        )
        self.tie_factors = 1 - 0.5 * (np.append(case_risks, np.inf).take(self.ranks) == risk)
        self.case_ranks = self.ranks[self.case_rows]
        # Those who outlast every case need no index.
        self.is_late = earlier_counts == len(case_rows)
        rows = np.flatnonzero(~self.is_late)
        stops, self.signs = earlier_counts[rows], np.ones(len(rows))
        if sets.entry_step is not None:  # a second query subtracts the cases before a subject's entry
            missed_counts = cases_before_step.take(sets.entry_step)
            delayed = np.flatnonzero(missed_counts)
            rows, stops = np.append(rows, delayed), np.append(stops, missed_counts[delayed])
            self.signs = np.append(self.signs, -np.ones(len(delayed)))
        self.query_rows, self.stops = rows, stops
        self.index = DominanceIndex(
            self.case_ranks, len(case_risks), stops, self.ranks[rows], self.tie_factors[rows]
        )

    def sum_all_subjects(self, weight: FloatArray) -> FloatArray:
        """Return, for each case, the sums of the subjects' `weight` at any time."""
        totals, ties = (
            np.bincount(self.ranks, w, self.rank_count) for w in (weight, weight * self.tie_factors)
        )
        return np.array(
            [
                (totals.cumsum() - totals + ties).take(self.case_ranks),
                np.full(len(self.case_rows), totals.sum()),
            ]
        )

    def sum_later_subjects(self, weight: FloatArray) -> FloatArray:
        """Return, for each case, the sums of `weight` over the subjects at risk after its event."""
        sums, query_weight = (
            self.sum_all_subjects(weight * self.is_late),
            weight.take(self.query_rows) * self.signs,
        )
        sums[0] += self.index.sum_queries(query_weight)
        sums[1] += np.bincount(self.stops, query_weight, len(self.case_rows) + 1)[:0:-1].cumsum()[::-1]
        return sums

    def sum_all_cases(self, weight: FloatArray) -> FloatArray:
        """Return, for each subject, the sums of the cases' `weight` at any time."""
        totals = np.bincount(self.case_ranks, weight, self.rank_count)
        higher = (totals.sum() - totals.cumsum()).take(self.ranks) + self.tie_factors * totals.take(
            self.ranks
        )
        return np.array([higher, np.full(len(higher), totals.sum())])

    def sum_earlier_cases(self, weight: FloatArray) -> FloatArray:
        """Return, for each subject, the sums of `weight` over the cases that they outlast."""
        sums = self.sum_all_cases(weight) * self.is_late
        for row, values in enumerate(
            [self.index.sum_points(weight), np.append(0, weight.cumsum()).take(self.stops)]
        ):
            sums[row] += np.bincount(self.query_rows, values * self.signs, len(self.is_late))
        return np.asarray(sums)


def compute_harrell_c(data: MeasureInput) -> Statistic:
    """Return the concordant fraction of the comparable pairs of `data`."""
    concordance, differentiate = _compute_concordance(data, np.ones(len(data.prediction)))
    return Statistic(concordance, influence=lambda: differentiate()[0])


def compute_uno_c(data: MeasureInput) -> Statistic:
    """Return the concordance of `data` with pair weights wᵢ², or wᵢ·wⱼ after a competing event of j.

    w is always the marginal Kaplan–Meier weight, as in the published estimator.
    """
    if data.subjects.status.entry is not None:
        raise NotEstimable(Reason.DELAYED_ENTRY)
    status, model = _fit_marginal_model(data.subjects)
    weight = (
        model.compute_weights(status).weight
        if data.original is None
        else _build_refit(data.subjects)(_get_sampling_weight(data)).weight
    )
    concordance, differentiate = _compute_concordance(data, weight)
    sampling_weight = data.sampling_weight

    def compute_influence() -> FloatArray:
        influence, weight_gradient = differentiate()
        return influence + apply_weight(
            model.build_vector_jacobian_product(status)(weight_gradient), sampling_weight
        )

    return Statistic(concordance, influence=compute_influence)


def _compute_concordance(
    data: MeasureInput, weight: FloatArray
) -> tuple[float, Callable[[], tuple[FloatArray, FloatArray]]]:
    """Return C under the censoring `weight`, and a function for its gradients in log v and log w."""
    check_variation(data)
    pairs, sampling_weight = _build_pair_index(data.subjects), _get_sampling_weight(data)
    cases, has_competing = pairs.case_rows, data.subjects.status.has_competing_event
    if data.subjects.status.entry is not None and has_competing.any():
        raise NotEstimable(Reason.DELAYED_ENTRY)
    case_weight, competing_weight = (
        (sampling_weight * weight)[cases],
        sampling_weight * weight * has_competing,
    )
    at_risk_sums = _sum_later_subjects(data) * (case_weight * weight[cases])
    competing_sums = np.zeros_like(at_risk_sums)
    if has_competing.any():
        competing_sums = (
            pairs.sum_all_subjects(competing_weight) - pairs.sum_later_subjects(competing_weight)
        ) * case_weight
    concordant, comparable = (at_risk_sums + competing_sums).sum(axis=1).tolist()
    if not comparable > 0:
        raise NotEstimable(Reason.NO_COMPARABLE_PAIRS)
    concordance = snap_to_bounds(concordant / comparable)
    contrast = np.array([1, -concordance]) * (0 < concordance < 1) / comparable

    def differentiate() -> tuple[FloatArray, FloatArray]:
        influence = contrast @ pairs.sum_earlier_cases(case_weight * weight[cases]) * sampling_weight
        weight_gradient = np.zeros(len(weight))
        if has_competing.any():
            weight_gradient = (
                contrast
                @ (pairs.sum_all_cases(case_weight) - pairs.sum_earlier_cases(case_weight))
                * competing_weight
            )
            influence += weight_gradient
        influence[cases] += contrast @ (at_risk_sums + competing_sums)
        weight_gradient[cases] += contrast @ (2 * at_risk_sums + competing_sums)
        return influence, weight_gradient

    return concordance, differentiate


def _get_sampling_weight(data: MeasureInput) -> FloatArray:
    return np.ones(len(data.prediction)) if data.sampling_weight is None else data.sampling_weight


@memoize
def _build_pair_index(subjects: SortedPredictions) -> _PairIndex:
    return _PairIndex(subjects)


@memoize
def _sum_later_subjects(data: MeasureInput) -> FloatArray:
    return _build_pair_index(data.subjects).sum_later_subjects(_get_sampling_weight(data))


@memoize
def _fit_marginal_model(subjects: SortedPredictions) -> tuple[HorizonStatus, KaplanMeierWeights]:
    status = subjects.status.to_marginal()
    return status, KaplanMeierWeights.fit_model(status)


@memoize
def _build_refit(subjects: SortedPredictions) -> Refit:
    status, model = _fit_marginal_model(subjects)
    return model.build_refit(status)


HARRELL_C = MeasureSpec(
    name="harrell_c",
    label="Harrell’s C",
    group=MeasureGroup.DISCRIMINATION,
    compute=compute_harrell_c,
    count_support=count_minority_class,
    outcome_types=frozenset({"survival"}),
    scale=Scale.LOGIT,
    null_value=0.5,
    is_primary_only=True,
)
UNO_C = replace(HARRELL_C, name="uno_c", label="Uno’s C", compute=compute_uno_c)
