"""Read predictions stored in the extract: risks, survival probabilities, or predicted values."""

from itertools import pairwise

import numpy as np

from calslope.cohort.diagnostics import describe_fraction
from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.scales import has_mixed_scales
from calslope.cohort.sentinels import (
    MISSING_VALUE_HINT,
    raise_if_sentinel_number,
    read_checked_numbers,
)
from calslope.cohort.study_extract import format_verification_hint
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.study import format_horizon

_MONOTONICITY_TOLERANCE = 1e-7  # single-precision round-off
RANGE_TOLERANCE = 1e-3  # a risk this far outside [0, 1] is a rounded 0 or 1
_COMMON_CASE_COUNT, _COMMON_CASE_FRACTION = 10, 0.05


def read_predicted_values(context: ModelContext) -> Predictions:
    """Read the `prediction` column of the model in `context`."""
    name = str(context.model.prediction)
    values = read_checked_numbers(context.extract, name, context.cohort_rows.is_validation)
    return {None: context.cohort_rows.select_validation_rows(values)}


def read_risks(context: ModelContext) -> Predictions:
    """Read the `risk` or `survival` columns of the model in `context`, as risks."""
    risks: Predictions = {}
    for horizon in context.horizons:
        with context.diagnostics.collect_errors(context.key):
            risks[horizon] = _read_risk(context, horizon)
    for earlier, later in pairwise(risks):
        _check_monotonicity(context, risks, earlier, later)
    return risks


def _read_risk(context: ModelContext, horizon: float | None) -> FloatArray:
    model, extract, name = context.model, context.extract, str(context.model.get_column(horizon))
    # The reader has already divided cells such as 12% by 100.
    scale = 100 if model.percent and not extract.is_percent(name) else 1
    column = extract.parse_numbers(name)
    values = context.cohort_rows.select_validation_rows(column)
    if np.fmin.reduce(values, initial=0) < 0 or np.fmax.reduce(values, initial=0) > scale:
        is_invalid = context.cohort_rows.is_validation & (
            np.abs(column / scale - 0.5) > 0.5 + RANGE_TOLERANCE
        )
        hint = _get_range_hint(context, values, horizon)
        extract.raise_if_invalid(name, is_invalid, f"a value outside 0 to {scale}", hint)
        context.diagnostics.add_note(
            f"Values of `{name}` outside 0 to {scale} by at most {RANGE_TOLERANCE * scale:g} were read as 0 "
            f"or {scale}, and `boundary` applies to them."
        )
        values = values.clip(0, scale)
    if scale == 100 and not extract.is_verified(name):
        raise_if_sentinel_number(extract, name, column, context.cohort_rows.is_validation)
        _check_percentages(context, name, column, horizon)
    risk = scale - values if model.source.is_complement else values
    return risk / scale if scale > 1 else risk


def _check_percentages(context: ModelContext, name: str, column: FloatArray, horizon: float | None) -> None:
    """Percentages of at most 1 imply a rare event, so the outcome can show that they are fractions."""
    cohort_rows, values = context.cohort_rows, context.cohort_rows.select_validation_rows(column)
    high_count, low_count = np.count_nonzero(values > 1), np.count_nonzero((values > 0) & (values <= 1))
    if high_count < low_count / 50 and (
        context.model.source.is_complement or _is_common_outcome(context, horizon)
    ):
        raise InputError(
            f"`{name}` is read as percentages, but {high_count:,} of its values are above 1, which does not "
            "fit the outcome. Remove `percent`: these are proportions, as a spreadsheet stores the cells "
            f"that it shows with a % sign. {format_verification_hint(name)}"
        )
    if low_count and not high_count:
        context.diagnostics.add_warning(
            f"`{name}` is read as percentages, but none of its values is above 1. If they are proportions, "
            "remove `percent`."
        )
    is_case = cohort_rows.select_validation_rows(_get_case_mask(context, horizon))
    if has_mixed_scales(values, ~is_case if context.model.source.is_complement else is_case):
        is_fraction = cohort_rows.is_validation & (column > 0) & (column < 1)
        hint = f"Multiply the fractions by 100. {format_verification_hint(name)}"
        context.extract.raise_if_invalid(name, is_fraction, "a probable fraction among percentages", hint)


def _get_case_mask(context: ModelContext, horizon: float | None) -> BoolArray:
    outcome = context.cohort_rows.outcome
    is_before_horizon = outcome["time"] <= horizon if horizon and outcome else True
    return np.asarray(context.cohort_rows.is_validation & (outcome.get("status") == 1) & is_before_horizon)


def _is_common_outcome(context: ModelContext, horizon: float | None) -> bool:
    min_count = max(_COMMON_CASE_COUNT, _COMMON_CASE_FRACTION * context.cohort_rows.is_validation.sum())
    return bool(_get_case_mask(context, horizon).sum() >= min_count)


def _get_range_hint(context: ModelContext, values: FloatArray, horizon: float | None) -> str:
    if context.model.percent or np.nanmin(values) < 0 or np.nanmax(values) > 100:
        return f"{MISSING_VALUE_HINT} If the column is a linear predictor, name it as `linear_predictor`."
    is_mostly_fractions = np.count_nonzero(values <= 1) > np.count_nonzero(values > 1)
    if is_mostly_fractions and (context.model.source.is_complement or _is_common_outcome(context, horizon)):
        return (
            "The other values are fractions. Divide a percentage by 100, and replace a risk that exceeds 1 "
            f"with 1. {MISSING_VALUE_HINT}"
        )
    return f"If the whole column holds percentages, add `percent: true` to the model. {MISSING_VALUE_HINT}"


def _check_monotonicity(
    context: ModelContext, risks: Predictions, earlier: float | None, later: float | None
) -> None:
    decrease_count = np.count_nonzero(risks[later] < risks[earlier] - _MONOTONICITY_TOLERANCE)
    if not decrease_count:
        return
    fraction = decrease_count / np.count_nonzero(~np.isnan(risks[later] + risks[earlier]))
    interval = f"from horizon {format_horizon(earlier)} to {format_horizon(later)}"
    if fraction > 0.5:
        kind, direction, other_kind = (
            ("survival", "rises", "risk")
            if context.model.source.is_complement
            else ("risk", "falls", "survival")
        )
        raise InputError(
            f"the {kind} {direction} {interval} for most people, which is impossible. If the columns hold "
            f"{other_kind}, write `{other_kind}:` for `{kind}:`; otherwise check the horizon of each column."
        )
    context.diagnostics.add_warning(
        f"The risk of model {context.name} falls {interval} for some people ({describe_fraction(fraction)}), "
        "which a true risk cannot. Check the columns, unless each horizon has a separate model."
    )
