"""Risks of exactly 0 or 1, which have no logit."""

import numpy as np

from calslope.cohort import format_prediction_column
from calslope.common.arrays import BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.pipeline.variant import Variant
from calslope.study import Analysis, Clip, format_horizon


def is_at_boundary(risk: FloatArray) -> BoolArray:
    """Return where `risk` is 0 or 1."""
    return (risk <= 0) | (risk >= 1)


def clip_risks(risk: FloatArray, settings: Analysis) -> FloatArray:
    """Return `risk`, clipped if the `boundary` of `settings` asks for it."""
    rule = settings.boundary
    return np.clip(risk, rule.clip, 1 - rule.clip) if isinstance(rule, Clip) else risk


def format_boundary_error(count: int, key: str) -> str:
    """Return the message for `count` risks of 0 or 1 under the study's `key`."""
    return (
        f"{key}: {count:,} of the risks {'is' if count == 1 else 'are'} exactly 0 or 1, which has no logit. "
        "Set `boundary: exclude` to exclude those people, or `boundary: {clip: 0.0001}` to clip their risks. "
        "Either changes the slope."
    )


def check_boundary(variant: Variant) -> None:
    """Raise InputError if `variant` has risks of 0 or 1 and no `boundary` rule for them."""
    if variant.settings.boundary != "stop" or variant.design.outcome.type == "continuous":
        return
    messages = []
    for model, horizon in variant.design.targets:
        risk = variant.subjects[format_prediction_column(model, horizon)].to_numpy()
        if count := int(np.count_nonzero(is_at_boundary(risk))):
            suffix = "" if horizon is None else f" at horizon {format_horizon(horizon)}"
            messages.append(format_boundary_error(count, f"models.{model}{suffix}"))
    if messages:
        raise InputError(*messages)


def list_alternative_boundaries(settings: Analysis) -> dict[str, Analysis]:
    """Return `settings` under the other `boundary` rule and under other values of ε, by label."""
    rule, epsilons = settings.boundary, [1e-6, 1e-4, 1e-3]
    rules: dict[str, object] = {}
    if isinstance(rule, Clip):
        epsilons = [rule.clip / 10, rule.clip * 10 if rule.clip < 0.01 else rule.clip / 100]
        rules["exclude"] = "exclude"
    rules |= {f"clip {epsilon:g}": Clip(clip=epsilon) for epsilon in sorted(epsilons) if epsilon >= 1e-15}
    return {label: settings.model_copy(update={"boundary": other}) for label, other in rules.items()}
