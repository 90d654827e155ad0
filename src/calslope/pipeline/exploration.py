"""The stage `explore`: the primary analysis under other settings, in centres, and for model pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from calslope.cohort import format_descriptive_column
from calslope.common.arrays import IntArray
from calslope.common.errors import NotEstimable
from calslope.common.group_sizes import is_disclosive
from calslope.pipeline.boundary import check_boundary, list_alternative_boundaries
from calslope.pipeline.description import describe_outcomes
from calslope.pipeline.influence import align_estimate
from calslope.pipeline.ranking import Ranking
from calslope.pipeline.rows import RowCollector
from calslope.pipeline.selection import Selection, select_subjects
from calslope.pipeline.surrogates import SurrogateSelector, add_results, find_unusable_rows, replace_additive
from calslope.pipeline.variant import Variant
from calslope.results import Tables, get_reason_columns
from calslope.stats.censoring.strata import choose_stratum_count
from calslope.stats.estimation.tipping_point import find_tipping_point
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.joint import compute_difference
from calslope.stats.measures.spec import IntervalMethod
from calslope.study import Analysis

_MAX_TIPPING_SUBJECTS = 50_000
_MAX_MODELS_FOR_ALL_PAIRS = 5


def explore_primary(variant: Variant, tipping_point: Literal["auto"] | bool) -> Tables:
    """Return the tables of all refits of the primary `variant`. `tipping_point` is the study's key."""
    check_boundary(variant)
    rows, targets, centre_variant = RowCollector(), variant.design.targets, _drop_centre_clusters(variant)
    unusable_rows, surrogate_rows = find_unusable_rows(variant), dict[int, IntArray]()
    for target_index in range(len(targets)):
        full_ranking = variant.load_ranking(target_index)
        for cell, ranking in variant.split_ranking(target_index, full_ranking, None):
            selection = select_subjects(variant, cell, ranking)
            if cell.model not in variant.design.corrected_models:  # these cannot be corrected for optimism
                _add_refits(selection, ranking, rows)
                _add_tipping_point(selection, tipping_point, rows)
            analysed_rows = SurrogateSelector(selection, unusable_rows).full_cohort.ranking.rows
            if is_disclosive(cell.subject_count - len(analysed_rows)):
                surrogate_rows.setdefault(cell.imputation, analysed_rows)
        if variant.design.centre:
            _add_centres(centre_variant, target_index, full_ranking, unusable_rows, rows)
        _add_model_pairs(variant, target_index, full_ranking, unusable_rows, rows)
        variant.report_progress(1 / len(targets))
    describe_outcomes(variant, surrogate_rows, rows)
    return rows.build_tables()


def estimate_centres(variant: Variant, targets: Iterable[tuple[str, float | None]]) -> Tables:
    """Return the table `centres` of `variant` for `targets` alone."""
    check_boundary(variant)
    rows, centre_variant = RowCollector(), _drop_centre_clusters(variant)
    for index in sorted(map(variant.design.targets.index, targets)):
        _add_centres(centre_variant, index, variant.load_ranking(index), find_unusable_rows(variant), rows)
    return rows.build_tables()


def _add_refits(selection: Selection, ranking: Ranking, rows: RowCollector) -> None:
    variant, cell, counts = selection.variant, selection.cell, selection.exclusion_counts
    has_boundary = counts.get("at_boundary") or counts.get("clipped")
    boundaries = list_alternative_boundaries(variant.settings) if has_boundary else {}
    for key, alternatives in {
        "risk_strata": _list_alternative_strata(selection),
        "boundary": boundaries,
    }.items():
        for label, settings in alternatives.items():
            slope = select_subjects(replace(variant, settings=settings), cell, ranking).estimate_measures(
                ["slope"]
            )
            rows.add_estimate("refits", cell.key_columns, slope["slope"], key=key, setting=label)


def _list_alternative_strata(selection: Selection) -> dict[str, Analysis]:
    """Return the settings with about half and twice as many risk strata, whose number is a heuristic."""
    settings, requested = selection.variant.settings, selection.variant.options.risk_strata
    if selection.cell.horizon is None or not settings.has_risk_strata or selection.too_small_reason:
        return {}
    groups = selection.sample.censoring_group
    count = choose_stratum_count(
        len(selection.ranking) if groups is None else int(np.bincount(groups).max()), requested
    )
    return {
        str(other): settings.model_copy(
            update={"censoring": settings.censoring.model_copy(update={"risk_strata": other})}
        )
        for other in sorted({max(round(count / 2), 1), 2 * count} - {count})
    }


def _add_tipping_point(selection: Selection, requested: Literal["auto"] | bool, rows: RowCollector) -> None:
    variant, keys = selection.variant, selection.cell.key_columns
    is_requested = len(selection.ranking) <= _MAX_TIPPING_SUBJECTS if requested == "auto" else requested
    if (
        not (is_requested and variant.settings.allows_tipping(variant.design.outcome))
        or variant.design.imputation
    ):
        return
    try:
        if selection.too_small_reason:
            raise NotEstimable(selection.too_small_reason)
        tipping_point = find_tipping_point(selection.status)
    except NotEstimable as error:
        rows.add_row("tipping_points", keys, get_reason_columns(error.reason))
    else:
        rows.add_columns("tipping", keys, tipping_point.curve)
        rows.add_row("tipping_points", keys, below=tipping_point.below, above=tipping_point.above)


def _drop_centre_clusters(variant: Variant) -> Variant:
    """Ignore clusters that contain whole centres: they say nothing of the variance within a centre."""
    centre, subjects = variant.design.centre, variant.subjects
    if not (centre and variant.design.cluster):
        return variant
    cluster_counts = subjects.groupby(format_descriptive_column(centre), observed=True)["cluster"].nunique()
    return (
        replace(variant, subjects=subjects.drop(columns="cluster"))
        if (cluster_counts == 1).all()
        else variant
    )


def _add_centres(
    variant: Variant,
    target_index: int,
    full_ranking: Ranking,
    unusable_rows: list[IntArray],
    rows: RowCollector,
) -> None:
    names = [name for name, spec in variant.measures.items() if spec.is_meta_analysed]
    selectors = {
        cell.imputation: SurrogateSelector(select_subjects(variant, cell, ranking), unusable_rows)
        for cell, ranking in variant.split_ranking(target_index, full_ranking, None)
    }
    for cell, ranking in variant.split_ranking(target_index, full_ranking, variant.design.centre):
        selection = select_subjects(variant, cell, ranking)
        surrogate = selectors[cell.imputation].select_surrogate(selection)
        estimates = replace_additive(
            selection.estimate_measures(names), selection, surrogate, surrogate.estimate_measures
        )
        add_results(
            rows, "centres", cell.key_columns | {"centre": cell.level}, selection, surrogate, estimates
        )


def _add_model_pairs(
    variant: Variant,
    target_index: int,
    full_ranking: Ranking,
    unusable_rows: list[IntArray],
    rows: RowCollector,
) -> None:
    """Compare the target's model with each earlier one; among many models, with the first alone."""
    (model, horizon), models = variant.design.targets[target_index], list(variant.design.models)
    for reference in models[: models.index(model)][: None if len(models) <= _MAX_MODELS_FOR_ALL_PAIRS else 1]:
        reference_index = variant.design.targets.index((reference, horizon))
        reference_cells = variant.split_ranking(reference_index, variant.load_ranking(reference_index), None)
        for cell, reference_cell in zip(
            variant.split_ranking(target_index, full_ranking, None), reference_cells, strict=True
        ):
            pair = (
                select_subjects(variant, *cell, [reference]),
                select_subjects(variant, *reference_cell, [model]),
            )
            _add_differences(*pair, unusable_rows, rows)


def _add_differences(
    first: Selection, second: Selection, unusable_rows: list[IntArray], rows: RowCollector
) -> None:
    specs, keys = first.variant.measures.values(), first.cell.key_columns | {"reference": second.cell.model}
    names = [spec.name for spec in specs if spec.is_compared and spec.interval is IntervalMethod.INFLUENCE]
    for (selection, subset), (reference, _) in zip(
        first.split_measures(names), second.split_measures(names), strict=True
    ):
        surrogate, other = (SurrogateSelector(s, unusable_rows).full_cohort for s in (selection, reference))
        estimates, references = (
            _estimate_aligned(selection, surrogate, subset),
            _estimate_aligned(reference, other, subset),
        )
        differences, values = {}, {}
        for name, estimate, baseline in zip(subset, estimates, references, strict=True):
            difference = compute_difference(estimate, baseline, first.variant.options.confidence_level)
            differences[name] = replace(difference, influence=None)
            support = min(
                first.variant.measures[name].count_support(s.unweighted_input) for s in (selection, reference)
            )
            values[name] = {
                "model_estimate": estimate.estimate,
                "reference_estimate": baseline.estimate,
                "support": support,
            }
        add_results(rows, "differences", keys, selection, surrogate, differences, values)


def _estimate_aligned(selection: Selection, surrogate: Selection, names: list[str]) -> Iterator[Estimate]:
    """Yield the measures in `names`, the additive ones from `surrogate`, with aligned influence values."""
    estimates = replace_additive(
        selection.estimate_measures(names), selection, surrogate, surrogate.estimate_measures
    )
    for name in names:
        yield align_estimate(
            surrogate if selection.variant.measures[name].is_additive else selection, estimates.pop(name)
        )
