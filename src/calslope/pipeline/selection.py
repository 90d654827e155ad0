"""The subjects of one analysis, and the counts of those excluded from it."""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calslope.cohort import format_prediction_column
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray, IntArray
from calslope.common.group_sizes import MIN_COHORT_SIZE, MIN_GROUP_SIZE
from calslope.common.reasons import Reason
from calslope.pipeline.boundary import check_boundary, clip_risks, is_at_boundary
from calslope.pipeline.ranking import Ranking
from calslope.pipeline.variant import Cell, Variant
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.estimation.evaluation import Evaluation
from calslope.stats.inference.intervals import Estimate
from calslope.stats.measures.inputs import MeasureInput, SortedPredictions, find_first_positive
from calslope.stats.numeric.links import to_logit
from calslope.stats.outcomes import build_outcome
from calslope.stats.sample import Sample
from calslope.stats.survival.horizon import HorizonStatus, classify_at_horizon, find_late_entries

_OTHER_MODEL = "prediction of "  # the prefix of another model's predictions among a ranking's arrays


@dataclass(frozen=True)
class Selection:
    """The `ranking` of the subjects that `variant` analyses in `cell`, with `exclusion_counts` by column."""

    variant: Variant
    cell: Cell
    ranking: Ranking
    exclusion_counts: dict[str, int]
    hidden_count: int = 0  # in a surrogate: the subjects by whom it differs from the analysis

    @property
    def is_continuous(self) -> bool:
        return self.variant.design.outcome.type == "continuous"

    @property
    def too_small_reason(self) -> Reason | None:
        """Why the analysis has too few subjects for any estimate, if it has."""
        if self.cell.column is not None:
            return Reason.SMALL_GROUP if len(self.ranking) < MIN_GROUP_SIZE else None
        if not len(self.ranking):
            return Reason.NO_SUBJECTS
        return Reason.SMALL_COHORT if len(self.ranking) < MIN_COHORT_SIZE else None

    @cached_property
    def sample(self) -> Sample:
        arrays = self.ranking.arrays
        covariates = [values for name, values in arrays.items() if name.startswith("covariate")]
        return Sample(
            prediction=self.ranking.prediction,
            outcome=build_outcome(arrays),
            horizon=self.cell.horizon,
            day_length=self.variant.design.day_length,
            censoring_score=arrays.get("censoring_score"),
            censoring_group=arrays.get("group"),
            covariates=np.column_stack(covariates) if covariates else None,
            sampling_weight=self._get_column("weight"),
            cluster=self._get_column("cluster"),
        )

    @cached_property
    def status(self) -> HorizonStatus:
        return classify_at_horizon(self.sample, self.variant.options)

    @cached_property
    def unweighted_input(self) -> MeasureInput:
        """The input from which a measure counts its support."""
        subjects = SortedPredictions(self.status, ~self.status.is_censored)
        return MeasureInput(subjects, CensoringWeights(np.broadcast_to(1.0, len(self.ranking))), None)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The counts to publish. An analysis that is too small has none of outcomes."""
        is_hidden = self.too_small_reason not in (None, Reason.NO_SUBJECTS)
        return {"n": len(self.ranking)} if is_hidden else self.status.count_subjects()

    @property
    def support(self) -> int:
        """min(subjects, events, event-free), on which `disclosure.min_count` suppresses the analysis."""
        return min(self.counts[name] for name in ("n", "cases", "controls") if name in self.counts)

    @cached_property
    def ordering(self) -> int:
        """A checksum of the subjects' order, which a model shares with its recalibration."""
        return zlib.crc32(self.ranking.rows.tobytes())

    @property
    def common(self) -> Selection:
        """The subjects who have every model's prediction, with one censoring score for all models."""
        return self._common or self

    def split_measures(self, names: Collection[str]) -> list[tuple[Selection, list[str]]]:
        """Pair this selection, and then `common` if needed, with those of `names` that it estimates."""
        shared = [name for name in names if self.variant.measures[name].uses_common_weights]
        if not shared or self.common is self:
            return [(self, list(names))]
        return [(self, [name for name in names if name not in shared]), (self.common, shared)]

    def count_outcomes_from(self, starts: IntArray) -> tuple[IntArray, IntArray]:
        """Return the counts of events and of event-free subjects from each index in `starts` onwards."""
        events, event_free = (len(rows) - np.searchsorted(rows, starts) for rows in self._outcome_rows)
        return events, event_free

    def count_outcomes_above(self, thresholds: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the counts of events and of event-free subjects at or above each of `thresholds`."""
        return self.count_outcomes_from(find_first_positive(self.ranking.prediction, thresholds))

    def estimate_measures(self, names: Collection[str]) -> dict[str, Estimate]:
        """Return the measures in `names`, fitting the censoring model first."""
        if self.too_small_reason:
            return Evaluation.from_reason(names, self.too_small_reason).estimates
        return analyse_sample(self.sample, self.variant.options, names).estimates

    @cached_property
    def _common(self) -> Selection | None:
        models = self.variant.models_by_horizon[self.cell.horizon]
        return select_subjects(self.variant, self.cell, self.ranking, models) if len(models) > 1 else None

    @cached_property
    def _outcome_rows(self) -> tuple[IntArray, IntArray]:
        return np.flatnonzero(self.status.is_case), np.flatnonzero(
            ~self.status.is_case & ~self.status.is_censored
        )

    def _get_column(self, name: str) -> NDArray[Any] | None:
        subjects = self.variant.subjects
        return subjects[name].to_numpy()[self.ranking.rows] if name in subjects else None


def iter_selections(variant: Variant) -> Iterator[Selection]:
    """Yield the selection of each cell of `variant`."""
    check_boundary(variant)
    return (select_subjects(variant, cell, ranking) for cell, ranking in variant.iter_cells())


def select_subjects(
    variant: Variant, cell: Cell, ranking: Ranking, paired_models: Collection[str] = ()
) -> Selection:
    """Select from the `ranking` of `cell` those with all that `variant` and `paired_models` need."""
    risk_from = variant.settings.censoring.risk_from if variant.settings.is_weighted else None
    other_models = [model for model in (*paired_models, risk_from) if model and model != cell.model]
    ranking = ranking.with_arrays(**_read_extra_columns(variant, cell, ranking.rows, other_models))
    entered = ranking
    if "entry" in ranking.arrays and cell.horizon is not None:
        entered = ranking.drop_rows(find_late_entries(ranking.arrays["entry"], cell.horizon))
    complete = entered.drop_rows(_find_incomplete(entered))
    counts = {
        "no_prediction": cell.subject_count - len(ranking),
        "late_entry": len(ranking) - len(entered),
        "no_covariate": len(entered) - len(complete),
    }
    if variant.design.outcome.type == "continuous":
        return Selection(variant, cell, complete, counts)
    retained, boundary_counts = _apply_boundary_rule(variant, complete)
    score_models = (
        [risk_from]
        if risk_from
        else [m for m in variant.design.models if m == cell.model or m in paired_models]
    )
    if cell.horizon is not None and score_models != [cell.model]:
        risks = [retained.arrays.get(_OTHER_MODEL + model, retained.prediction) for model in score_models]
        retained = retained.with_arrays(censoring_score=np.mean([to_logit(risk) for risk in risks], axis=0))
    return Selection(variant, cell, retained, counts | boundary_counts)


def _read_extra_columns(variant: Variant, cell: Cell, rows: IntArray, models: Collection[str]) -> ArrayDict:
    """Return the `rows` of the censoring model's columns, and of the predictions of `models`."""
    columns = {_OTHER_MODEL + m: variant.subjects[format_prediction_column(m, cell.horizon)] for m in models}
    if variant.censoring_columns is not None and variant.settings.is_weighted:
        columns |= {str(name): values for name, values in variant.censoring_columns.items()}
    return {name: values.to_numpy()[rows] for name, values in columns.items()}


def _find_incomplete(ranking: Ranking) -> BoolArray:
    is_incomplete = np.zeros(len(ranking), dtype=bool)
    for name, values in ranking.arrays.items():
        if name == "group":
            is_incomplete |= values < 0
        elif name.startswith(("covariate", _OTHER_MODEL)):
            is_incomplete |= np.isnan(values)
    return is_incomplete


def _apply_boundary_rule(variant: Variant, ranking: Ranking) -> tuple[Ranking, dict[str, int]]:
    settings, counts = variant.settings, {"at_boundary": 0, "excluded_boundary": 0, "clipped": 0}
    if settings.boundary == "stop":  # check_boundary has found no such risk
        return ranking, counts
    risks = {name: values for name, values in ranking.arrays.items() if name.startswith("prediction")}
    is_extreme = np.any([is_at_boundary(risk) for risk in risks.values()], axis=0)
    counts["at_boundary"] = int(is_extreme.sum())
    if settings.boundary == "exclude":
        return ranking.drop_rows(is_extreme), counts | {"excluded_boundary": counts["at_boundary"]}
    clipped = ranking.with_arrays(**{name: clip_risks(risk, settings) for name, risk in risks.items()})
    return clipped, counts | {"clipped": int(np.count_nonzero(clipped.prediction != ranking.prediction))}
