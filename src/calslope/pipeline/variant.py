"""One way to analyse the cohort, and the cells that it covers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from calslope.cohort import format_descriptive_column, format_prediction_column
from calslope.common.arrays import FloatArray, IntArray
from calslope.common.group_sizes import pool_rare_levels
from calslope.common.progress import ProgressCallback
from calslope.pipeline.ranking import Ranking, Store
from calslope.results import FULL_COHORT
from calslope.stats.estimation.analysis import select_measures
from calslope.stats.measures.spec import MeasureSpec
from calslope.stats.sample import AnalysisOptions
from calslope.study import PRIMARY, Analysis, Design


@dataclass(frozen=True)
class Cell:
    """One `model` at one `horizon` in one `imputation`, in the full cohort or in one `level` of `column`."""

    key: str  # in a Store
    model: str
    horizon: float | None
    imputation: int
    column: str | None
    level: str
    subject_count: int  # those without a prediction included

    @property
    def subgroup(self) -> str:
        return FULL_COHORT if self.column is None else f"{self.column}={self.level}"

    @property
    def key_columns(self) -> dict[str, object]:
        return {"model": self.model, "horizon": self.horizon, "set": self.imputation}


@dataclass(frozen=True)
class Variant:
    """The analysis `name` with its `settings`, on the `subjects` of `design` and their `rankings`."""

    name: str
    settings: Analysis
    design: Design
    subjects: pd.DataFrame
    rankings: Store
    censoring_columns: pd.DataFrame | None = None
    report_progress: ProgressCallback = lambda fraction: None

    @property
    def is_primary(self) -> bool:
        return self.name == PRIMARY

    @cached_property
    def options(self) -> AnalysisOptions:
        return to_options(self.settings)

    @cached_property
    def measures(self) -> dict[str, MeasureSpec]:
        measures = select_measures(self.options, self.design.outcome.type)
        return {name: spec for name, spec in measures.items() if self.is_primary or not spec.is_primary_only}

    @cached_property
    def models_by_horizon(self) -> dict[float | None, list[str]]:
        """The models that have any prediction at each horizon."""
        targets = [t for t in self.design.targets if self.subjects[format_prediction_column(*t)].count()]
        return {
            horizon: [model for model, h in targets if h == horizon] for _, horizon in self.design.targets
        }

    @cached_property
    def imputations(self) -> list[int]:
        return sorted(map(int, self.subjects["set"].unique())) if self.design.imputation else [0]

    def iter_cells(self) -> Iterator[tuple[Cell, Ranking]]:
        """Yield the full cohort and then each subgroup, for each target, and report the progress."""
        for target_index in range(len(self.design.targets)):
            ranking = self.load_ranking(target_index)
            for column in (None, *self.design.subgroup_names):
                yield from self.split_ranking(target_index, ranking, column)
            self.report_progress(1 / len(self.design.targets))

    def load_ranking(self, target_index: int) -> Ranking:
        """Return all subjects in the order of the prediction for `target_index`."""
        return Ranking(self.rankings[str(target_index)])

    def split_ranking(
        self, target_index: int, ranking: Ranking, column: str | None
    ) -> Iterator[tuple[Cell, Ranking]]:
        """Split the `ranking` of `target_index` by imputation and by the levels of `column`."""
        cells = self.list_cells(target_index, column)
        is_single = column is None and len(cells) == 1
        parts = [ranking] if is_single else ranking.split_by_code(self._get_cell_codes(column), len(cells))
        return zip(cells, parts, strict=True)

    def list_cells(self, target_index: int, column: str | None) -> list[Cell]:
        """Return the cells of `target_index`, by imputation and by level of `column`."""
        model, horizon = self.design.targets[target_index]
        levels = [FULL_COHORT] if column is None else self.get_levels(column)[0]
        keys = [(imputation, level) for imputation in self.imputations for level in levels]
        column_index = (
            self.design.subgroup_names.index(column) + 1 if column in self.design.subgroup_names else 0
        )
        is_single = column is None and len(keys) == 1
        sizes: Iterable[int] = (
            [len(self.subjects)]
            if is_single
            else np.bincount(self._get_cell_codes(column) + 1, minlength=len(keys) + 1)[1:]
        )
        return [
            Cell(
                f"{target_index}-{column_index}-{index}", model, horizon, imputation, column, level, int(size)
            )
            for index, ((imputation, level), size) in enumerate(zip(keys, sizes, strict=True))
        ]

    def get_levels(self, column: str) -> tuple[list[str], IntArray]:
        """Return the published levels of `column`, rare ones pooled, and each row's code (−1 if missing)."""
        if column not in self._level_cache:
            values = self.subjects[format_descriptive_column(column)]
            sizes = values.value_counts(sort=False).to_numpy() / len(self.imputations)
            names, lookup = pool_rare_levels(list(values.cat.categories), sizes)
            self._level_cache[column] = names, lookup[values.cat.codes]
        return self._level_cache[column]

    def align_influence(self, influence: FloatArray, rows: IntArray) -> FloatArray:
        """Return the `influence` of `rows` by cluster or subject, in the order that all cells share."""
        if self._units is None:
            aligned = np.zeros(len(self.subjects))
            aligned[rows] = influence
            return aligned
        return np.bincount(self._units[rows], influence, self._units.max() + 1).astype(float, copy=False)

    def _get_cell_codes(self, column: str | None) -> IntArray:
        if column is None:
            return self._imputation_codes
        levels, codes = self.get_levels(column)
        if len(self.imputations) == 1:
            return codes
        return np.where(codes < 0, -1, self._imputation_codes * len(levels) + codes)

    @cached_property
    def _level_cache(self) -> dict[str, tuple[list[str], IntArray]]:
        return {}

    @cached_property
    def _imputation_codes(self) -> IntArray:
        return np.searchsorted(self.imputations, self.subjects["set"].to_numpy())

    @cached_property
    def _units(self) -> IntArray | None:
        if "cluster" in self.subjects:
            return self.subjects["cluster"].to_numpy()
        return np.asarray(self.subjects.groupby("set").cumcount()) if len(self.imputations) > 1 else None


def to_options(settings: Analysis) -> AnalysisOptions:
    """Return `settings` in the form that the statistics take."""
    censoring = settings.censoring
    return AnalysisOptions(
        estimator=settings.estimator,
        censoring_model=censoring.model,
        risk_strata=None if censoring.risk_strata == "auto" else censoring.risk_strata,
        at_horizon=settings.at_horizon,
        truncate_weights=settings.truncate_weights,
        lost_odds_ratio=settings.lost_odds_ratio,
        confidence_level=settings.uncertainty.level,
        thresholds=tuple(settings.thresholds),
    )
