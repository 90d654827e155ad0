"""Every measure, in the order of the results."""

from collections.abc import Sequence
from dataclasses import replace

from calslope.stats.measures import (
    auc,
    brier,
    calibration_curve,
    calibration_line,
    concordance,
    continuous,
    mean_calibration,
    weight_diagnostics,
)
from calslope.stats.measures.classification import define_threshold_measures
from calslope.stats.measures.spec import MeasureSpec
from calslope.stats.outcomes import OutcomeType

MEASURES: list[MeasureSpec] = [
    *(calibration_line.SLOPE, calibration_line.INTERCEPT, calibration_line.CITL),
    *(mean_calibration.OBSERVED, mean_calibration.EXPECTED, mean_calibration.OE_RATIO),
    *(brier.BRIER, brier.SCALED_BRIER, auc.AUC, concordance.HARRELL_C, concordance.UNO_C),
    *(calibration_curve.ICI, calibration_curve.E50, calibration_curve.E90, calibration_curve.CURVATURE_P),
    calibration_line.JOINT_P,
    *(weight_diagnostics.MAX_WEIGHT, weight_diagnostics.MEAN_WEIGHT, weight_diagnostics.EFFECTIVE_N),
    *continuous.MEASURES,
]


def list_measures(outcome_type: OutcomeType, thresholds: Sequence[float] = ()) -> dict[str, MeasureSpec]:
    """Return the measures of `outcome_type` by name, with those at each of `thresholds`."""
    at_thresholds = (_bind_threshold(spec, t) for t in thresholds for spec in define_threshold_measures(t))
    return {spec.name: spec for spec in (*MEASURES, *at_thresholds) if outcome_type in spec.outcome_types}


def _bind_threshold(spec: MeasureSpec, threshold: float) -> MeasureSpec:
    # repr is exact, so distinct thresholds have distinct names.
    return replace(spec, name=f"{spec.name}_{float(threshold)!r}", threshold=threshold)
