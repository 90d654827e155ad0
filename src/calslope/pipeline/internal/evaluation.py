"""The point estimates of one set of predictions, in every cell of every variant."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.pipeline.boundary import is_at_boundary
from calslope.pipeline.internal.development import DevelopmentSet, Target
from calslope.pipeline.selection import Selection, select_subjects
from calslope.pipeline.variant import Variant
from calslope.stats.estimation.analysis import Evaluator, fit_evaluator
from calslope.stats.estimation.values import compute_curve_log_odds, compute_values
from calslope.stats.measures.spec import IntervalMethod, MeasureSpec

CURVE, NET_BENEFIT, INSTABILITY = "calibration curve", "decision curve", "instability"  # besides measures


def format_key(
    variant: str, model: str, horizon: float | None, set_number: float, group: str, name: str
) -> str:
    """Return the key of quantity `name` of `model` at `horizon`, in `variant`, `set_number` and `group`."""
    horizon = None if horizon is None or np.isnan(horizon) else float(horizon)
    return json.dumps([variant, model, horizon, int(set_number), group, name])


def is_correctable(spec: MeasureSpec) -> bool:
    """Return whether `spec` measures performance, and so has an optimism. A test or a diagnostic has none."""
    return spec.is_performance and spec.interval is not IntervalMethod.NONE


def evaluate_targets(
    development: DevelopmentSet,
    targets: Collection[Target],
    set_number: int,
    frequency: IntArray | None = None,
) -> ArrayDict:
    """Return by key the values of `targets` in set `set_number` of `development`, resampled by `frequency`.

    Each analysis has its own strata and censoring model. One that fails has no key, or the value NaN.
    """
    values: ArrayDict = {}
    for variant in development.variants:
        for selection in _iter_selections(variant, targets, set_number, frequency):
            cell = selection.cell
            mean_risk = development.mean_predictions[cell.model, cell.horizon]
            with suppress(NotEstimable):
                for name, value in _evaluate_selection(
                    selection, development.settings.is_bootstrap, mean_risk
                ):
                    key = format_key(variant.name, cell.model, cell.horizon, set_number, cell.subgroup, name)
                    values[key] = np.atleast_1d(value)
    return values


def _iter_selections(
    variant: Variant, targets: Collection[Target], set_number: int, frequency: IntArray | None
) -> Iterator[Selection]:
    design = variant.design
    columns = dict.fromkeys([None, *design.subgroup_names, design.centre if _has_centres(variant) else None])
    rejects_boundary = variant.settings.boundary == "stop" and design.outcome.type != "continuous"
    for target_index in map(design.targets.index, targets):
        is_fitted = design.targets[target_index][0] in design.fitted_models
        if not (is_fitted or variant.is_primary):
            continue
        ranking = variant.load_ranking(target_index)
        if frequency is not None:
            ranking = ranking.select_rows(np.arange(len(ranking)).repeat(frequency[ranking.rows]))
        if not len(ranking) or (rejects_boundary and is_at_boundary(ranking.prediction[[0, -1]]).any()):
            continue
        for column in columns if is_fitted else [None]:
            for cell, part in variant.split_ranking(target_index, ranking, column):
                if cell.imputation == set_number:
                    selection = select_subjects(variant, cell, part)
                    if not selection.too_small_reason:
                        yield selection


def _has_centres(variant: Variant) -> bool:
    return variant.is_primary and not variant.design.split


def _evaluate_selection(
    selection: Selection, is_approximate: bool, mean_risk: float
) -> Iterator[tuple[str, float | FloatArray]]:
    """Below `mean_risk`, net benefit is net of treating all, or noise could put a model above that line."""
    variant, column = selection.variant, selection.cell.column
    is_centre = column is not None and column not in variant.design.subgroup_names
    names = [
        n for n, s in variant.measures.items() if is_correctable(s) and (s.is_meta_analysed or not is_centre)
    ]
    evaluators: list[Evaluator] = []
    for subjects, subset in selection.split_measures(names):
        evaluators.append(evaluator := fit_evaluator(subjects.status))
        evaluator.data.is_approximate = is_approximate
        specs = [variant.measures[name] for name in subset]
        for spec, value in zip(specs, compute_values(evaluator, specs), strict=True):
            if spec.compute_control and (spec.threshold or 0) < mean_risk:
                yield spec.name, value - spec.compute_control(evaluator.data).value
            else:
                yield spec.name, value
    own, *shared = evaluators
    if variant.is_primary and column is None and not (selection.is_continuous or own.estimator.regression):
        if not shared and selection.common is not selection:
            shared = [fit_evaluator(selection.common.status)]
        decisions = (shared or [own])[0].tabulate_decisions()
        yield (
            NET_BENEFIT,
            decisions["net_benefit"] - decisions["treat_all"] * (decisions["threshold"] < mean_risk),
        )
        yield CURVE, compute_curve_log_odds(own)
