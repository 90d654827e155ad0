"""Groups of predicted risk: their observed risks, and their incidence curves."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.group_sizes import MIN_DIFFERENCE, MIN_GROUP_SIZE, is_disclosive
from calslope.pipeline.grids import build_time_grid
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection
from calslope.stats.estimation.analysis import Evaluator
from calslope.stats.measures.inputs import find_first_positive
from calslope.stats.numeric.reductions import compute_mean
from calslope.stats.numeric.sorting import split_into_quantile_groups
from calslope.stats.outcomes import EVENT, SurvivalOutcome
from calslope.stats.survival.life_table import LifeTable

_MAX_DEFAULT_GROUPS, _EVENTS_PER_GROUP = 10, 20


@dataclass(frozen=True)
class RiskGroups:
    """The row `edges` of the groups in a ranking, and the study's `cut_points` there, or NaN."""

    edges: IntArray
    cut_points: FloatArray


def assign_risk_groups(selection: Selection) -> RiskGroups:
    """Group `selection` as its `risk_groups` asks, merging any group that is too small to publish."""
    risk, requested = selection.ranking.prediction, selection.variant.settings.risk_groups
    if isinstance(requested, list):
        cut_points = np.array([0, *sorted(requested), 1])
        edges = np.array([0, *find_first_positive(risk, cut_points[1:-1]), len(risk)])
    else:
        count = _choose_group_count(selection) if requested == "auto" else requested
        edges = np.append(0, split_into_quantile_groups(risk, count).cumsum())
        edges = _move_onto_thresholds(selection, edges) if requested == "auto" else edges
        cut_points = np.full(len(edges), np.nan)
    known_counts, retained = np.add(*selection.count_outcomes_from(edges)), [0]

    def is_publishable(start: int, stop: int) -> bool:
        is_large = edges[stop] - edges[start] >= MIN_GROUP_SIZE
        return bool(is_large and not is_disclosive(known_counts[start] - known_counts[stop]))

    for index in range(1, len(edges) - 1):
        if is_publishable(retained[-1], index) and is_publishable(index, -1):
            retained.append(index)
    return RiskGroups(edges[[*retained, -1]], cut_points[[*retained, -1]])


def add_risk_groups(
    selection: Selection, evaluator: Evaluator, groups: RiskGroups, rows: RowCollector
) -> None:
    """Add to `rows` the `groups` of `selection`, under the weights of its `evaluator`."""
    sample, cell = selection.sample, selection.cell
    events, event_free = -np.diff(selection.count_outcomes_from(groups.edges))
    for index, (start, stop) in enumerate(
        pairwise(groups.edges.tolist()) if len(sample) >= MIN_GROUP_SIZE else ()
    ):
        keys, group = cell.key_columns | {"group": index + 1}, slice(start, stop)
        weight = None if evaluator.data.cohort_weight is None else evaluator.data.cohort_weight[group]
        observed = evaluator.estimate_observed(group)
        rows.add_row(
            "risk_groups",
            keys | {"from": groups.cut_points[index], "to": groups.cut_points[index + 1]},
            {name: getattr(observed, name) for name in ("se", "lower", "upper", "corrected_se", "df")},
            n=stop - start,
            cases=events[index],
            support=min(events[index], event_free[index]),
            expected=compute_mean(sample.prediction[group], weight),
            observed=observed.estimate,
        )
        if cell.horizon and cell.horizon == max(selection.variant.design.horizons):
            rows.add_columns("group_incidence", keys, _tabulate_incidence(selection, group, cell.horizon))


def _choose_group_count(selection: Selection) -> int:
    variant, event_count = selection.variant, selection.counts["cases"]
    if variant.design.imputation:  # all imputed sets need the same groups
        is_event = variant.subjects["status"] == EVENT
        if selection.cell.horizon:
            is_event &= variant.subjects["time"] <= selection.cell.horizon
        event_count = int(is_event.sum()) // len(variant.imputations)
    return min(max(event_count // _EVENTS_PER_GROUP, 2), _MAX_DEFAULT_GROUPS)


def _move_onto_thresholds(selection: Selection, edges: IntArray) -> IntArray:
    """Move an inner edge onto a threshold if the two would isolate the known outcomes of 1 to 4 subjects."""
    for start in find_first_positive(
        selection.ranking.prediction, np.array(selection.variant.settings.thresholds)
    ):
        known_counts = np.add(*selection.count_outcomes_from(np.append(edges[1:-1], start)))
        edges[1:-1][is_disclosive(known_counts[:-1] - known_counts[-1])] = start
    return np.unique(edges)


def _tabulate_incidence(selection: Selection, group: slice, horizon: float) -> ArrayDict:
    """Round the curve and its numbers at risk, so that two points differ by 0 or MIN_DIFFERENCE subjects.

    Thinning would not do: the full cohort's curve, minus the other groups', would restore a missing point.
    """
    weight, grid = selection.sample.sampling_weight, build_time_grid(horizon, 25)
    time = selection.status.snap_times(np.arange(group.start, group.stop))
    entry = None if selection.status.entry is None else selection.status.entry[group]
    outcome = SurvivalOutcome(time, selection.ranking.arrays["status"][group], entry)
    life_table, step = (
        LifeTable(outcome, None if weight is None else weight[group]),
        MIN_DIFFERENCE / len(time),
    )
    at_risk = life_table.count_at_risk(grid)
    incidence = np.minimum(np.round(life_table.compute_incidence(EVENT, grid) / step) * step, 1)
    return {
        "time": grid,
        "at_risk": np.round(at_risk / MIN_DIFFERENCE) * MIN_DIFFERENCE,
        "incidence": np.where(at_risk > 0, incidence, np.nan),
        "support": life_table.count_events(EVENT, grid),
    }
