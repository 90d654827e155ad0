"""The area under the ROC curve."""

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.stats.measures.calibration_line import check_variation
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, memoize
from calslope.stats.measures.scale import Scale, snap_to_bounds
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class
from calslope.stats.measures.statistic import Statistic
from calslope.stats.numeric.sorting import find_run_starts


def compute_auc(data: MeasureInput) -> Statistic:
    """Return the weighted P(p of a case > p of a control) in `data`, counting ties as ½."""
    check_variation(data)
    subjects, cases, controls = data.subjects, data.case_weight, data.control_weight
    case_total, control_total = float(cases.sum()), float(controls.sum())
    # With a fractional y a subject is part case and part control, and is not paired with themselves.
    pair_total, controls_below = (
        case_total * control_total - float(cases @ controls),
        _sum_below(subjects, controls),
    )
    auc = snap_to_bounds(float(cases @ controls_below) / pair_total)

    def compute_gradient() -> FloatArray:
        gradient = (controls_below - auc * (control_total - controls)) * cases
        gradient += ((1 - auc) * (case_total - cases) - _sum_below(subjects, cases)) * controls
        gradient *= (auc not in (0, 1)) / pair_total
        return gradient

    return Statistic(auc, compute_gradient)


@memoize
def _find_ties(subjects: SortedPredictions) -> tuple[IntArray, IntArray] | None:
    """Return the start and the size of each run of equal risks, or None if all risks differ."""
    risk = subjects.prediction
    if not (risk[1:] == risk[:-1]).any():
        return None
    starts = find_run_starts(risk)
    return starts, np.diff(starts, append=len(risk))


def _sum_below(subjects: SortedPredictions, weight: FloatArray) -> FloatArray:
    """Return, for each subject, the others' `weight` at lower risks plus half of that at the same risk."""
    ties = _find_ties(subjects)
    if ties is None:
        return weight.cumsum() - weight
    run_weight = np.add.reduceat(weight, ties[0])
    return np.asarray((run_weight.cumsum() - run_weight / 2).repeat(ties[1]) - weight / 2)


AUC = MeasureSpec(
    name="auc",
    label="AUC",
    group=MeasureGroup.DISCRIMINATION,
    compute=compute_auc,
    count_support=count_minority_class,
    scale=Scale.LOGIT,
    null_value=0.5,
    is_summary=True,
    is_meta_analysed=True,
)
