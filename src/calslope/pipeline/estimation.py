"""The stages `fit_censoring`, `weights` and `estimate`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calslope.common.arrays import ArrayDict
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.pipeline.balance import add_balance
from calslope.pipeline.figure_data import add_figure_data
from calslope.pipeline.follow_up import diagnose_support
from calslope.pipeline.influence import store_estimate
from calslope.pipeline.ranking import Store
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection, iter_selections
from calslope.pipeline.surrogates import SurrogateSelector, add_results, find_unusable_rows, replace_additive
from calslope.pipeline.variant import Variant
from calslope.results import Tables
from calslope.stats.censoring.adjustment import CensoringAdjustment
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.estimation.analysis import (
    Evaluator,
    compute_weights,
    fit_adjustment,
    fit_evaluator,
    get_adjustment_class,
)
from calslope.stats.estimation.evaluation import Evaluation

_FAILURE_SUFFIX = "-failed"  # of the key under which a store holds the reason for a missing fit


def fit_censoring_models(variant: Variant, fits: Store) -> None:
    """Store in `fits` the censoring adjustment of each cell of `variant`, or the reason that it has none."""
    for selection in _iter_estimable(variant):
        try:
            fits[selection.cell.key] = fit_adjustment(selection.status).to_arrays()
        except NotEstimable as error:
            fits[selection.cell.key + _FAILURE_SUFFIX] = {
                "reason": np.frombuffer(error.reason.encode(), np.uint8)
            }


def compute_censoring_weights(variant: Variant, fits: Store, weights: Store) -> None:
    """Store in `weights` the weights of each cell of `variant` that has an adjustment in `fits`."""
    for selection in _iter_estimable(variant):
        if selection.cell.key in fits:
            adjustment = _load_adjustment(selection, fits)
            weights[selection.cell.key] = compute_weights(selection.status, adjustment).to_arrays()


def estimate_variant(variant: Variant, fits: Store, weights: Store, influences: Store) -> Tables:
    """Return the tables of `variant` from `fits` and `weights`, and fill `influences` for `compare`."""
    rows, unusable_rows = RowCollector(), find_unusable_rows(variant)
    selectors: dict[int, SurrogateSelector] = {}
    for selection in iter_selections(variant):
        if selection.cell.column is None:
            selectors[selection.cell.imputation] = SurrogateSelector(selection, unusable_rows)
        _estimate_cell(selection, selectors[selection.cell.imputation], fits, weights, influences, rows)
    return rows.build_tables()


def _estimate_cell(
    selection: Selection,
    selector: SurrogateSelector,
    fits: Store,
    weights: Store,
    influences: Store,
    rows: RowCollector,
) -> None:
    variant, cell = selection.variant, selection.cell
    keys = cell.key_columns | {"variant": variant.name, "subgroup": cell.subgroup}
    (_, names), *shared = selection.split_measures(variant.measures)
    evaluator, evaluation = _evaluate_cell(selection, names, fits, weights)
    surrogate = selector.select_surrogate(selection)
    estimates = replace_additive(evaluation.estimates, selection, surrogate, surrogate.estimate_measures)
    population = add_results(rows, "results", keys, selection, surrogate, estimates)
    rows.add_row("analyses", keys, _collect_diagnostics(selection, evaluation), population, replicates=0)
    add_balance(selection, evaluator if surrogate is selection else None, rows)
    for name, estimate in estimates.items():
        store_estimate(
            surrogate if variant.measures[name].is_additive else selection, name, estimate, influences
        )
    for common, common_names in shared:
        common_surrogate = selector.common.select_surrogate(common)
        add_results(
            rows, "results", keys, common, common_surrogate, common_surrogate.estimate_measures(common_names)
        )
    if _has_figures(surrogate):
        if surrogate is not selection and evaluator:
            evaluator, evaluation = _evaluate_surrogate(surrogate, evaluation)
        add_figure_data(surrogate, evaluator, evaluation.curves, rows)


def _iter_estimable(variant: Variant) -> Iterator[Selection]:
    return (selection for selection in iter_selections(variant) if not selection.too_small_reason)


def _has_figures(selection: Selection) -> bool:
    return selection.variant.is_primary and selection.cell.column is None and not selection.too_small_reason


def _load_adjustment(selection: Selection, fits: Store) -> CensoringAdjustment:
    return get_adjustment_class(selection.status).from_arrays(fits[selection.cell.key])


def _evaluate_cell(
    selection: Selection, names: list[str], fits: Store, weights: Store
) -> tuple[Evaluator | None, Evaluation]:
    key = selection.cell.key
    if key not in weights:
        reason = selection.too_small_reason or Reason(
            fits[key + _FAILURE_SUFFIX]["reason"].tobytes().decode()
        )
        return None, Evaluation.from_reason(names, reason)
    evaluator = Evaluator(
        selection.status, _load_adjustment(selection, fits), CensoringWeights(**weights[key])
    )
    return evaluator, evaluator.evaluate_measures(names, with_curves=_has_figures(selection))


def _collect_diagnostics(selection: Selection, evaluation: Evaluation) -> dict[str, float]:
    diagnostics = {**selection.exclusion_counts, **evaluation.diagnostics}
    if (cluster := selection.sample.cluster) is not None:
        diagnostics["clusters"] = int(np.count_nonzero(np.bincount(cluster)))
    return diagnostics | (diagnose_support(selection, evaluation) if _has_figures(selection) else {})


def _evaluate_surrogate(surrogate: Selection, evaluation: Evaluation) -> tuple[Evaluator | None, Evaluation]:
    """Return the evaluator of `surrogate`, and `evaluation` with the surrogate's additive curves."""
    curves = {name: curve for name, curve in evaluation.curves.items() if _is_smooth(name, curve)}
    with suppress(NotEstimable):
        evaluator = fit_evaluator(surrogate.status)
        return evaluator, replace(
            evaluation, curves=evaluator.evaluate_measures((), with_curves=True).curves | curves
        )
    return None, replace(evaluation, curves=curves)


def _is_smooth(table_name: str, curve: ArrayDict) -> bool:
    """Return whether `curve` is a regression fit, and so not a sum over subjects."""
    return table_name == "recalibrated" or "spline" in curve.get("kind", ())
