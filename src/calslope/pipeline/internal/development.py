"""The development set with its fitted models, which a replicate fits again."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from calslope.cohort import (
    build_cohort,
    format_descriptive_column,
    format_prediction_column,
    read_censoring_columns,
)
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.pipeline.ranking import rank_predictions
from calslope.pipeline.variant import Variant
from calslope.stats.inference.resamplers import (
    BootstrapResampler,
    KFoldResampler,
    LeaveOneOutResampler,
    Partition,
    Resampler,
    choose_replicate_count,
)
from calslope.stats.numeric.ties import merge_near_ties
from calslope.stats.outcomes import EVENT, OUTCOME_COLUMNS, build_outcome
from calslope.study import Analysis, Design, InternalValidation

type Target = tuple[str, float | None]
type Predictions = dict[Target, FloatArray]  # for every row of the development set
_MIN_REPLICATES_PER_SET = 20


def _drop_unused_models(design: Design, analyses: dict[str, Analysis]) -> Design:
    """Drop the models that no refit needs, whose columns may be empty outside the validation set."""
    names = {*design.fitted_models, *(analysis.censoring.risk_from for analysis in analyses.values())}
    names |= {base for name in design.fitted_models for base in design.list_base_models(name)}
    return design.model_copy(update={"models": {n: m for n, m in design.models.items() if n in names}})


class DevelopmentSet:
    """The subjects in `extract` to whom `design` fits its models, with a variant for each of `analyses`."""

    def __init__(self, extract: StudyExtract, design: Design, analyses: dict[str, Analysis]) -> None:
        design = _drop_unused_models(design, analyses) if design.split else design
        cohort = build_cohort(extract, design, is_development=True)
        self.design, self.settings = design, design.resampling or InternalValidation()
        self.subjects, self._rankings = cohort.validation_set, dict[str, ArrayDict]()
        rows = self.subjects["row"].to_numpy()
        self._models = {name: (spec, frame.iloc[rows]) for name, (spec, frame) in cohort.model_specs.items()}
        self._is_complete = {
            n: frame.notna().all(axis=1).to_numpy() for n, (_, frame) in self._models.items()
        }
        self._outcome = build_outcome(
            {n: self.subjects[n].to_numpy() for n in OUTCOME_COLUMNS if n in self.subjects}
        )
        self._weights = np.asarray(self.subjects.get("weight", np.ones(len(rows))))
        self.apparent: Predictions = {
            target: self.subjects[format_prediction_column(*target)].to_numpy()
            for target in design.targets
            if target[0] in design.fitted_models
        }
        self.variants = [
            Variant(
                name,
                analysis,
                design,
                self.subjects,
                self._rankings,
                read_censoring_columns(extract, analysis.censoring, rows, self.subjects)
                if analysis.censoring.columns
                else None,
            )
            for name, analysis in analyses.items()
        ]
        self.mean_predictions = {
            t: self.subjects[format_prediction_column(*t)].mean() for t in design.targets
        }
        # A comparison pairs the replicates of both models, so that their shared noise cancels.
        self.reference_targets = [t for t in design.targets if t not in self.apparent and not design.split]
        self.install_predictions({})

    @property
    def cross_validated_learners(self) -> list[str]:
        """The models whose apparent values and standard errors say nothing of their out-of-fold ones."""
        return [] if self.settings.is_bootstrap else self.design.learners

    def install_predictions(self, predictions: Predictions) -> None:
        """Make `variants` analyse `predictions`, and the apparent predictions of any other target."""
        for target, values in (self.apparent | predictions).items():
            self.subjects[format_prediction_column(*target)] = values
        rank_predictions(self.design, self.subjects, self._rankings)

    @cached_property
    def rows_by_set(self) -> dict[int, IntArray]:
        """The rows of each imputed set, in an order that does not depend on the extract's."""
        identity = [self.subjects[name].to_numpy() for name in ("weight", "person") if name in self.subjects]
        order = np.lexsort([*self._outcome.to_arrays().values(), *self.apparent.values(), *identity])
        numbers = self.subjects["set"].to_numpy()[order]
        return {number: order[numbers == number] for number in self.variants[0].imputations}

    def list_replicates(self) -> list[tuple[int, int]]:
        """Return each replicate's imputed set and index. The sets share a bootstrap's replicates."""
        settings, numbers = self.settings, list(self.rows_by_set)
        count = 1 if settings.column else settings.repeats
        if settings.is_bootstrap:
            count = settings.fit_count
            if settings.replicates == "auto":
                count = choose_replicate_count(count, self._count_support())
            count = max(-(-count // len(numbers)), _MIN_REPLICATES_PER_SET)
        return [(number, index) for index, number in enumerate(numbers * count)]

    def iter_partitions(self, set_number: int, index: int) -> Iterator[Partition]:
        """Yield the partitions of replicate `index` of imputed set `set_number`, over all rows."""
        rows, row_count = self.rows_by_set[set_number], len(self.subjects)
        for partition in self._resamplers[set_number].iter_partitions(index):
            frequency, is_test = np.zeros(row_count, np.intp), np.zeros(row_count, bool)
            frequency[rows], is_test[rows] = partition
            yield Partition(frequency, is_test)

    def refit_models(self, partitions: Iterator[Partition]) -> Predictions:
        """Fit each model to each of `partitions` and predict for its test set. Omit the targets that fail."""
        predictions = {target: values.copy() for target, values in self.apparent.items()}
        for partition in partitions:
            for model in {model for model, _ in predictions}:
                targets = {t: predictions.pop(t) for t in list(predictions) if t[0] == model}
                with suppress(InputError):
                    predictions |= self._refit_model(model, partition, targets)
        is_risk = self._outcome.type != "continuous"
        return {target: merge_near_ties(values, is_risk=is_risk) for target, values in predictions.items()}

    def _refit_model(self, name: str, partition: Partition, predictions: Predictions) -> Predictions:
        (spec, predictors), is_complete = self._models[name], self._is_complete[name]
        # Rows are repeated: for quantiles and for Efron's ties, a weight of 2 is not two rows.
        train = np.arange(len(is_complete)).repeat(partition.train_frequency * is_complete)
        test = np.flatnonzero(partition.is_test & is_complete)
        if not len(test):
            return predictions
        if not len(train):
            return {}
        model = spec.fit_model(predictors.iloc[train], self._outcome.select_rows(train), self._weights[train])
        test_predictors, updated = predictors if len(test) == len(predictors) else predictors.iloc[test], {}
        for (_, horizon), values in predictions.items():
            if not np.isnan(values[test]).all():
                values[test] = model.predict_outcome(test_predictors, horizon)
                if np.isfinite(values[test]).all():
                    updated[name, horizon] = values
        return updated

    @cached_property
    def _resamplers(self) -> dict[int, Resampler]:
        return {number: self._build_resampler(rows) for number, rows in self.rows_by_set.items()}

    def _build_resampler(self, rows: IntArray) -> Resampler:
        settings, units = self.settings, self._get_units(rows)
        if settings.column:
            codes = self.subjects[format_descriptive_column(settings.column)].cat.codes.to_numpy()
            return LeaveOneOutResampler(codes[rows].astype(np.intp))
        if settings.is_bootstrap:
            return BootstrapResampler(units, settings.seed)
        arrays = self._outcome.select_rows(rows).to_arrays()
        strata = [arrays[name] for name in ("value", "time") if name in arrays]
        if "status" in arrays:
            strata += [arrays["status"], arrays["status"] == EVENT]
        return KFoldResampler(units, tuple(strata), settings.folds, settings.seed)

    def _get_units(self, rows: IntArray) -> IntArray:
        if "cluster" not in self.subjects:
            return np.arange(len(rows))
        return np.asarray(np.unique(self.subjects["cluster"].to_numpy()[rows], return_inverse=True)[1])

    def _count_support(self) -> int:
        """Return min(subjects, clusters, events, event-free) in the first imputed set."""
        rows = next(iter(self.rows_by_set.values()))
        counts = [int(self._get_units(rows).max()) + 1]
        if "status" in self.subjects:
            event_count = int(np.count_nonzero(self.subjects["status"].to_numpy()[rows] == EVENT))
            counts += [event_count, len(rows) - event_count]
        return min(counts)
