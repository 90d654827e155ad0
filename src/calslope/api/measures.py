"""Performance measures from arrays."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calslope.api.arrays import get_day_length, parse_arrays, parse_horizon
from calslope.common.arrays import ArrayDict
from calslope.common.errors import InputError
from calslope.pipeline.boundary import clip_risks, format_boundary_error, is_at_boundary
from calslope.pipeline.variant import to_options
from calslope.stats.estimation.analysis import analyse_sample, select_measures
from calslope.stats.inference.intervals import Estimate
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.numeric.ties import merge_near_ties
from calslope.stats.outcomes import OutcomeType, build_outcome
from calslope.stats.sample import Sample
from calslope.study import Analysis, Clip, parse_section
from calslope.study.section import coerce_to_list, format_keys
from calslope.study.study import UNSUPPORTED_KEYS

_USE_VALIDATE = "needs a whole study; use calslope.validate."
_WEIGHT_KEYS = ("censoring", "truncate_weights", "lost_odds_ratio")
_ARGUMENTS = ({"time", "status", "risk"}, {"status", "risk"}, {"value", "prediction"})
_COLUMNS = ("estimate", "se", "lower", "upper", "note")


def compute_measures(
    *,
    status: ArrayLike | None = None,
    risk: ArrayLike | None = None,
    time: ArrayLike | None = None,
    horizon: float | None = None,
    value: ArrayLike | None = None,
    prediction: ArrayLike | None = None,
    measures: str | Iterable[str] | None = None,
    unit: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return the `measures` (by default all) as rows of estimate, se, lower, upper and note.

    A binary outcome takes `status` and `risk`; a survival outcome also `time`, `horizon` and optionally their
    `unit`; a continuous one `value` and `prediction`. `settings` are those of `calibration_slope`, and
    `thresholds`.
    """
    arrays = parse_arrays(time=time, status=status, risk=risk, value=value, prediction=prediction)
    names = None if measures is None else [measures] if isinstance(measures, str) else list(measures)
    estimates, _ = estimate_measures(arrays, horizon, unit, names, settings)
    rows = [[getattr(estimate, column) for column in _COLUMNS] for estimate in estimates.values()]
    return pd.DataFrame(rows, pd.Index(list(estimates), name="measure"), _COLUMNS)


def estimate_measures(
    arrays: ArrayDict, horizon: float | None, unit: str | None, names: list[str] | None, keys: dict[str, Any]
) -> tuple[dict[str, Estimate], int]:
    """Return the measures `names` of `arrays` at `horizon` in `unit` under `keys`, and the subject count."""
    if set(arrays) not in _ARGUMENTS or ("time" not in arrays and horizon is not None):
        raise InputError(
            "Pass `status` and `risk` for a binary outcome, those with `time` and `horizon` for a survival "
            "outcome, or `value` and `prediction` for a continuous outcome."
        )
    analysis, specs = parse_analysis(keys, build_outcome(arrays).type, names)
    if analysis.boundary == "stop" and not any(map(_uses_logit, specs.values())):
        analysis = analysis.model_copy(update={"boundary": Clip(clip=1e-15)})  # a change within round-off
    sample = _build_sample(arrays, analysis, horizon, unit)
    estimates = analyse_sample(sample, to_options(analysis), specs).estimates
    return {name: estimates[name] for name in specs}, len(sample)


def parse_analysis(
    keys: dict[str, Any], outcome_type: OutcomeType, names: list[str] | None
) -> tuple[Analysis, dict[str, MeasureSpec]]:
    """Return the analysis that `keys` define for `outcome_type`, and its measures `names` or all of them."""
    if isinstance(censoring := keys.get("censoring"), Mapping):
        for key in ("strata", "covariates", "risk_from"):
            if coerce_to_list(censoring.get(key)):
                raise InputError(f"censoring.{key}: this {_USE_VALIDATE}")
    # A name such as net_benefit_0.2 implies its threshold.
    thresholds = [float(m[1]) for name in names or () if (m := re.search(r"_(0\.\d+)$", str(name)))]
    if thresholds and "thresholds" not in keys:
        keys = keys | {"thresholds": list(dict.fromkeys(thresholds))}
    analysis = parse_section(Analysis, keys)
    _check_analysis(analysis, outcome_type)
    specs = select_measures(to_options(analysis), outcome_type)
    if unknown := [name for name in names or () if name not in specs]:
        raise InputError(
            f"measures: this analysis of a {outcome_type} outcome has no {format_keys(unknown)}; "
            f"choose from {format_keys(specs)}."
        )
    return analysis, specs if names is None else {name: specs[name] for name in names}


def _check_analysis(analysis: Analysis, outcome_type: OutcomeType) -> None:
    if analysis.uncertainty.method == "bootstrap":
        raise InputError(f"uncertainty: the bootstrap {_USE_VALIDATE}")
    if analysis.get_non_default_keys("risk_groups"):
        raise InputError(f"risk_groups: this {_USE_VALIDATE}")
    if unsupported := analysis.get_non_default_keys(*UNSUPPORTED_KEYS[outcome_type]):
        raise InputError(f"{unsupported[0]}: a {outcome_type} outcome has none; remove this argument.")
    if (ignored := analysis.get_non_default_keys(*_WEIGHT_KEYS)) and not analysis.is_weighted:
        raise InputError(
            f"{ignored[0]}: `estimator={analysis.estimator!r}` uses no weights; remove this argument."
        )


def _uses_logit(spec: MeasureSpec) -> bool:
    return spec.group in (MeasureGroup.CALIBRATION, MeasureGroup.CURVE)


def _build_sample(arrays: ArrayDict, analysis: Analysis, horizon: float | None, unit: str | None) -> Sample:
    is_risk = "risk" in arrays
    prediction = arrays["risk" if is_risk else "prediction"]
    rows = find_sort_order(prediction)
    prediction = merge_near_ties(prediction.take(rows), is_risk=is_risk, is_sorted=True)
    if "time" in arrays:
        arrays, horizon = (
            arrays | {"time": merge_near_ties(arrays["time"], is_risk=False)},
            parse_horizon(horizon),
        )
    outcome = build_outcome(arrays).select_rows(rows)
    if not is_risk:
        return Sample(prediction, outcome)
    if not analysis.estimator_spec.supports_competing_events and np.any(arrays["status"] == 2):
        raise InputError(
            f"estimator: `{analysis.estimator}` does not allow for competing events; use `ipcw` or `pseudo`."
        )
    is_extreme = is_at_boundary(prediction)
    if analysis.boundary == "stop" and is_extreme.any():
        raise InputError(format_boundary_error(int(is_extreme.sum()), "risk"))
    sample = Sample(clip_risks(prediction, analysis), outcome, horizon, get_day_length(unit))
    return sample.select_rows(np.flatnonzero(~is_extreme)) if analysis.boundary == "exclude" else sample
