"""Detect horizons and follow-up times that are in different units."""

import numpy as np
import pandas as pd

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.names import format_prediction_column
from calslope.study import Design, format_horizon

_HINT = (
    "The units of the horizons and of the times probably differ: give that of the times as `outcome.unit`, "
    "and that of the horizons as `horizon_unit`."
)


def check_time_units(validation_set: pd.DataFrame, design: Design, diagnostics: DiagnosticCollector) -> None:
    """Add a warning to `diagnostics` if the horizons of `design` do not fit the times of `validation_set`."""
    if not design.horizons:
        return
    max_horizon = max(design.horizons)
    label = f"{format_horizon(max_horizon)} {design.unit or ''}".strip()
    max_time = validation_set["time"].max()
    if min(design.horizons) > max_time and max_horizon > 3 * max_time:
        diagnostics.add_warning(f"The horizon of {label} lies far beyond all follow-up. {_HINT}")
    elif _is_too_early(validation_set, design, max_horizon):
        diagnostics.add_warning(
            f"The horizon of {label} is a small fraction of most people's follow-up. {_HINT}"
        )


def _is_too_early(validation_set: pd.DataFrame, design: Design, horizon: float) -> bool:
    """An early `horizon` may be intended, as in 30-day mortality, but then the expected events occur."""
    time, is_event = validation_set["time"].to_numpy(), validation_set["status"].to_numpy() == 1
    if np.mean(time > 4 * horizon) < 0.5:
        return False
    case_count = np.count_nonzero(is_event & (time <= horizon))
    expected_count = min(
        validation_set[format_prediction_column(model, horizon)].sum() for model in design.models
    )
    return bool(case_count < 0.01 * np.count_nonzero(is_event) or case_count < expected_count / 4)
