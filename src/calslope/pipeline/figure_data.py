"""The aggregates behind the figures of a primary analysis, on full grids that thinning.py later reduces."""

from contextlib import suppress

import numpy as np

from calslope.cohort import format_prediction_column
from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.errors import NotEstimable
from calslope.common.group_sizes import MIN_GROUP_SIZE, is_disclosive, is_disclosive_against
from calslope.pipeline.grids import build_round_grid, build_time_grid
from calslope.pipeline.risk_groups import add_risk_groups, assign_risk_groups
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection
from calslope.results import TERTILES
from calslope.stats.estimation.analysis import Evaluator, fit_evaluator
from calslope.stats.measures.inputs import find_first_positive
from calslope.stats.numeric.reductions import apply_weight
from calslope.stats.outcomes import CENSORED, EVENT, SurvivalOutcome
from calslope.stats.survival.life_table import LifeTable

_BINS_PER_DOUBLING = 4


def add_figure_data(
    selection: Selection, evaluator: Evaluator | None, curves: dict[str, ArrayDict], rows: RowCollector
) -> None:
    """Add to `rows` the `curves` of `selection`, its histograms, and what only its `evaluator` gives."""
    cell = selection.cell
    # From the whole column, so that all imputed sets have the same bins.
    predictions = selection.variant.subjects[format_prediction_column(cell.model, cell.horizon)].to_numpy()
    edges = build_round_grid(
        np.nanmin(predictions) if selection.is_continuous else 0, np.nanmax(predictions), 50
    )
    rows.add_columns("histograms", cell.key_columns, _bin_predictions(selection, edges))
    if evaluator and not selection.is_continuous and not evaluator.estimator.regression:
        _add_risk_curves(selection, evaluator, curves, rows)
    if evaluator and selection.is_continuous:
        with suppress(NotEstimable):
            rows.add_columns("lines", cell.key_columns, evaluator.tabulate_difference(edges))
    if cell.horizon is not None:
        _add_censoring_curves(selection, cell.horizon, rows)
        if evaluator and selection.variant.settings.is_weighted:
            rows.add_columns("weights", cell.key_columns, _bin_weights(evaluator.weights.weight))


def _bin_predictions(selection: Selection, edges: FloatArray) -> ArrayDict:
    sizes = np.diff(
        [0, *find_first_positive(selection.ranking.prediction, edges[1:-1]), len(selection.ranking)]
    )
    bins: ArrayDict = {"from": edges[:-1], "to": edges[1:], "people": sizes}
    if selection.is_continuous:
        bin_index, weight = np.repeat(np.arange(len(sizes)), sizes), selection.sample.sampling_weight
        bins["outcome_sum"] = np.bincount(
            bin_index, apply_weight(selection.status.response, weight), len(sizes)
        )
        bins["weight_sum"] = np.bincount(bin_index, weight, len(sizes))
    return bins


def _add_risk_curves(
    selection: Selection, evaluator: Evaluator, curves: dict[str, ArrayDict], rows: RowCollector
) -> None:
    curves, score_points, groups = dict(curves), None, assign_risk_groups(selection)
    add_risk_groups(selection, evaluator, groups, rows)
    if "points" in curves.get("curves", {}).get("kind", ()):
        curves["curves"] = score_points = _select_score_points(selection, curves["curves"], groups.edges)
    with suppress(NotEstimable):
        common = selection.common
        decisions = (evaluator if common is selection else fit_evaluator(common.status)).tabulate_decisions()
        curves["decisions"] = decisions | _count_treated(
            selection, decisions["threshold"], groups.edges, score_points
        )
        curves["decisions"] |= evaluator.tabulate_roc()
    for table, columns in curves.items():
        rows.add_columns(
            table,
            selection.cell.key_columns | {"support": selection.support, "ordering": selection.ordering},
            columns,
        )


def _select_score_points(selection: Selection, curve: ArrayDict, group_edges: IntArray) -> ArrayDict:
    """Drop points until no 1 to 4 known outcomes between two thresholds or `group_edges` are in no point."""
    prediction, thresholds = selection.ranking.prediction, np.array(selection.variant.settings.thresholds)
    starts, stops = prediction.searchsorted(curve["risk"]), prediction.searchsorted(curve["risk"], "right")
    events, event_free = np.subtract(
        selection.count_outcomes_from(starts), selection.count_outcomes_from(stops)
    )
    known_counts, edges = (
        events + event_free,
        np.union1d(group_edges, find_first_positive(prediction, thresholds)).astype(np.intp),
    )
    is_retained, segments = ~is_disclosive(known_counts), edges.searchsorted(starts, "right") - 1
    for segment, total in enumerate(-np.diff(np.add(*selection.count_outcomes_from(edges)))):
        points = np.flatnonzero(is_retained & (segments == segment))
        if len(points) and is_disclosive(total - known_counts[points].sum()):
            is_retained[points[known_counts[points].argmin()]] = False
    counts = {
        "people": stops - starts,
        "support": np.minimum(events, event_free),
        "known_above": known_counts,
    }
    return {column: values[is_retained] for column, values in (curve | counts).items()}


def _count_treated(
    selection: Selection, thresholds: FloatArray, group_edges: IntArray, score_points: ArrayDict | None
) -> ArrayDict:
    """Return the counts at or above `thresholds` that thinning and suppression need.

    The ROC curve counts the subjects of `selection`, and the decision curve those that all models share.
    The `group_edges` include both ends, so they also give the totals.
    """
    prediction, common = selection.ranking.prediction, selection.common
    starts = np.append(find_first_positive(prediction, thresholds), group_edges)
    first_risks = np.where(starts < len(prediction), prediction.take(starts, mode="clip"), np.inf)
    common_starts = common.ranking.prediction.searchsorted(first_risks)
    outcomes, common_outcomes = (
        np.array(selection.count_outcomes_from(starts)),
        common.count_outcomes_from(common_starts),
    )
    series = {
        "treated": len(common.ranking) - common_starts,
        "known_above": np.add(*common_outcomes),
        "own_known_above": outcomes.sum(axis=0),
    }
    if score_points:
        is_above = prediction.searchsorted(score_points["risk"]) >= starts[:, None]
        series["unlisted_above"] = series["own_known_above"] - is_above @ score_points["known_above"]
    series["unshared_above"] = series["own_known_above"] - series["known_above"]
    counts, totals = np.column_stack([*series.values()]), outcomes[:, [len(thresholds)]]
    series |= {
        "support": np.minimum(*common_outcomes),
        "roc_support": np.minimum(outcomes, totals - outcomes).min(axis=0),
        "is_exposed": is_disclosive_against(counts, counts[len(thresholds) :]),
    }
    return {column: values[: len(thresholds)] for column, values in series.items()}


def _add_censoring_curves(selection: Selection, horizon: float, rows: RowCollector) -> None:
    risks, weight, horizon_status = (
        selection.ranking.prediction,
        selection.sample.sampling_weight,
        selection.status,
    )
    grid = build_time_grid(horizon, 25)
    # The last point includes censorings at the horizon itself, if `at_horizon` counts them.
    times, is_end = np.append(grid[:-1], np.nextafter(horizon, np.inf)), np.isin(grid, [0, horizon])
    starts = [*risks.searchsorted(risks[[0, len(risks) // 3, 2 * len(risks) // 3]]), len(risks)]
    for tertile, index in zip(TERTILES, map(slice, starts, starts[1:], strict=False), strict=True):
        if index.stop - index.start >= MIN_GROUP_SIZE:
            exit_time = horizon_status.truncate_times(np.arange(index.start, index.stop))
            exit_time[~horizon_status.exits_early[index]] = np.inf
            status = np.where(horizon_status.is_censored[index], CENSORED, EVENT)
            entry = None if horizon_status.entry is None else horizon_status.entry[index]
            life_table = LifeTable(
                SurvivalOutcome(exit_time, status, entry), None if weight is None else weight[index]
            )
            censored = life_table.count_censored(times)
            curve = {"time": grid, "lost": censored, "uncensored": life_table.compute_uncensored(times)}
            curve |= {"priority": is_end, "is_exposed": is_disclosive(censored[-1] - censored) & ~is_end}
            rows.add_columns("censoring", selection.cell.key_columns | {"group": tertile}, curve)


def _bin_weights(weight: FloatArray) -> ArrayDict:
    indices = np.floor(np.log2(weight[weight > 0]) * _BINS_PER_DOUBLING + 1e-9).astype(np.intp)
    first = indices.min(initial=0)  # under delayed entry a weight can be below 1
    sizes = np.bincount(indices - first)
    edges = 2 ** ((first + np.arange(len(sizes) + 1)) / _BINS_PER_DOUBLING)
    return {"from": edges[:-1], "to": edges[1:], "people": sizes}
