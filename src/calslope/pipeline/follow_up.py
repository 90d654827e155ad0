"""How far the follow-up and the known outcomes support an analysis."""

from dataclasses import replace

import numpy as np

from calslope.pipeline.grids import build_round_grid
from calslope.pipeline.selection import Selection
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.estimation.evaluation import Evaluation
from calslope.stats.survival.horizon import find_late_entries

MAX_WEIGHT = 10
MAX_MEAN_WEIGHT_DEVIATION = 0.05
_WEIGHT_MEASURES = ("max_weight", "mean_weight")


def diagnose_support(selection: Selection, evaluation: Evaluation) -> dict[str, float]:
    """Return the columns `unsupported` and `latest_horizon` for the `evaluation` of `selection`."""
    diagnostics: dict[str, float] = {}
    risk, horizon = selection.ranking.prediction, selection.cell.horizon
    if "supported_from" in evaluation.diagnostics:
        low, high = evaluation.diagnostics["supported_from"], evaluation.diagnostics["supported_to"]
        diagnostics["unsupported"] = int(np.count_nonzero((risk < low) | (risk > high)))
    if horizon and selection.variant.settings.is_weighted and _is_sparse(selection, evaluation):
        diagnostics["latest_horizon"] = _find_latest_horizon(selection, horizon)
    return diagnostics


def _is_sparse(selection: Selection, evaluation: Evaluation) -> bool:
    max_weight, mean_weight = (evaluation.estimates[name].estimate for name in _WEIGHT_MEASURES)
    # Weights that average 1 by construction deviate only through a requested cap.
    has_unit_mean = selection.variant.settings.censoring.spec.has_unit_mean_weight
    is_deviant = not has_unit_mean and abs(mean_weight - 1) > MAX_MEAN_WEIGHT_DEVIATION
    return not max_weight <= MAX_WEIGHT or is_deviant or evaluation.diagnostics.get("merged", 0) > 0


def _find_latest_horizon(selection: Selection, horizon: float) -> float:
    """Return the latest round time before `horizon` at which follow-up is not sparse, or 0."""
    end = min(horizon, selection.ranking.arrays["time"].max())
    grid = build_round_grid(0, end, 12)
    for candidate in grid[(grid > 0) & (grid <= end) & (grid < horizon)][::-1].tolist():
        sample = replace(selection.sample, horizon=candidate)
        if (entry := selection.status.entry) is not None:
            sample = sample.select_rows(np.flatnonzero(~find_late_entries(entry, candidate)))
        if not _is_sparse(selection, analyse_sample(sample, selection.variant.options, _WEIGHT_MEASURES)):
            return float(candidate)
    return 0
