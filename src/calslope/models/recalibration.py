"""Recalibration of a base model: expit(a + b · logit p) at each horizon, or a + b · p for a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import InputError
from calslope.common.reasons import Reason
from calslope.models.fitting import RegressionSpec
from calslope.models.interface import PredictionModel, Predictors
from calslope.stats.estimation.analysis import analyse_sample
from calslope.stats.inference.intervals import Estimate
from calslope.stats.numeric.links import from_logit, to_logit
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.numeric.ties import merge_near_ties
from calslope.stats.outcomes import Outcome, SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample
from calslope.stats.survival.horizon import classify_at_horizon, find_late_entries
from calslope.study import format_horizon

# Predictor columns that only the fit reads. A group of −1 marks a subject who lacks a censoring column.
CENSORING_GROUP, CENSORING_COVARIATE = "censoring group", "censoring covariate "


def format_base_column(horizon: float | None) -> str:
    """Return the name of the predictor column that holds fixed base predictions at `horizon`."""
    return f"base prediction {format_horizon(horizon)}"


class ColumnModel:
    """A model whose predictions are columns of the predictors."""

    def predict_outcome(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return the column of `predictors` for `horizon`."""
        return np.asarray(predictors[format_base_column(horizon)], np.float64)


@dataclass(frozen=True)
class LineFit:
    """The `intercept` and `slope` of the free line, and the `offset`: the intercept at a slope of 1.

    `support` is the least of the counts of subjects, cases and controls behind them.
    """

    intercept: Estimate
    slope: Estimate
    offset: Estimate
    support: int


@dataclass(frozen=True)
class RecalibratedModel:
    """The predictions of `base`, as risks if `is_risk`, under the (intercept, slope) of `lines` by horizon.

    Base risks are first limited to [`clip`, 1 − `clip`]. `fits` has the estimates behind `lines`.
    """

    base: PredictionModel
    lines: Mapping[float | None, tuple[float, float]]
    is_risk: bool
    clip: float = 0
    fits: Mapping[float | None, LineFit] = field(default_factory=dict)

    def predict_outcome(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return the highest prediction for `predictors` at any horizon up to `horizon`, so none falls."""
        values = self.apply_line(predictors, horizon)
        for earlier in self.lines:
            if horizon and earlier and earlier < horizon:
                earlier_values = self.apply_line(predictors, earlier)
                values = np.where(earlier_values > values, earlier_values, values)
        return values

    def apply_line(self, predictors: Predictors, horizon: float | None) -> FloatArray:
        """Return the prediction for `predictors` from the line of `horizon` alone; NaN if it has none."""
        if horizon not in self.lines:
            return np.full(len(predictors), np.nan)
        (intercept, slope), values = self.lines[horizon], self.base.predict_outcome(predictors, horizon)
        if not self.is_risk:
            return intercept + slope * values
        values = values.clip(self.clip, 1 - self.clip)
        with np.errstate(divide="ignore", invalid="ignore"):
            risk = from_logit(intercept + slope * to_logit(values))
        return np.where((values > 0) & (values < 1), risk, values)  # `boundary` then applies to 0 and 1


@dataclass(frozen=True, kw_only=True)
class RecalibrationSpec:
    """An unfitted recalibration at `horizons`, of the intercept and, if `fits_slope`, of the slope.

    `base` is fitted to the same sample; if it is None, the base predictions are columns of the predictors.
    `options` and `day_length` define the censoring weights. Base risks are limited by `clip`, and the fit
    omits any of 0 or 1.
    """

    base: RegressionSpec | RecalibrationSpec | None
    horizons: tuple[float | None, ...]
    fits_slope: bool
    options: AnalysisOptions
    day_length: float | None = None
    clip: float = 0

    def resolve_basis(self, predictors: Predictors, imputation_count: int = 1) -> Self:
        """Fix the levels and knots of the base from `predictors`, which stack `imputation_count` sets."""
        return replace(self, base=self.base and self.base.resolve_basis(predictors, imputation_count))

    def fit_model(
        self, predictors: Predictors, outcome: Outcome, weights: FloatArray, clusters: IntArray | None = None
    ) -> RecalibratedModel:
        """Fit complete `predictors` to `outcome` under positive `weights`; `clusters` affect the variance.

        A horizon whose line is not estimable gets no predictions. Raise InputError if that is every horizon.
        """
        base: PredictionModel = (
            self.base.fit_model(predictors, outcome, weights, clusters) if self.base else ColumnModel()
        )
        fits, lines = {}, {}
        for horizon in self.horizons:
            prediction = base.predict_outcome(predictors, horizon)
            sample = self._build_sample(prediction, predictors, outcome, horizon, weights, clusters)
            fit = fits[horizon] = _fit_line(sample, self.options)
            line = (
                (fit.intercept.estimate, fit.slope.estimate) if self.fits_slope else (fit.offset.estimate, 1)
            )
            if np.isfinite(line).all():
                lines[horizon] = line
        if not lines:
            estimate = fit.slope if self.fits_slope else fit.offset
            raise InputError(f"the recalibration cannot be fitted to the development set: {estimate.note}.")
        return RecalibratedModel(base, lines, outcome.type != "continuous", self.clip, fits)

    def _build_sample(
        self,
        prediction: FloatArray,
        predictors: Predictors,
        outcome: Outcome,
        horizon: float | None,
        weights: FloatArray,
        clusters: IntArray | None,
    ) -> Sample:
        is_risk, is_usable = outcome.type != "continuous", np.isfinite(prediction)
        prediction = merge_near_ties(prediction, is_risk=is_risk)
        if is_risk:
            prediction = prediction.clip(self.clip, 1 - self.clip)
            is_usable &= (prediction > 0) & (prediction < 1)
        group = predictors[CENSORING_GROUP].to_numpy(np.int64) if CENSORING_GROUP in predictors else None
        if group is not None:
            is_usable &= group >= 0
        if isinstance(outcome, SurvivalOutcome) and outcome.entry is not None and horizon:
            is_usable &= ~find_late_entries(outcome.entry, horizon)
        names = [name for name in predictors.columns if name.startswith(CENSORING_COVARIATE)]
        sample = Sample(
            prediction,
            outcome,
            horizon,
            self.day_length,
            censoring_group=group if group is not None and group.max(initial=0) > 0 else None,
            covariates=predictors[names].to_numpy(np.float64) if names else None,
            sampling_weight=None if np.all(weights == 1) else weights,
            cluster=clusters,
        )
        rows = np.flatnonzero(is_usable)
        return sample.select_rows(rows[find_sort_order(prediction[rows])] if len(rows) else rows)


def _fit_line(sample: Sample, options: AnalysisOptions) -> LineFit:
    if not len(sample):
        return LineFit(*(Estimate(reason=Reason.NO_SUBJECTS),) * 3, support=0)
    names = ("intercept", "slope", "mean_error" if sample.outcome.type == "continuous" else "citl")
    estimates = analyse_sample(sample, options, names).estimates
    intercept, slope, offset = (replace(estimates[name], influence=None) for name in names)
    counts = classify_at_horizon(sample, options).count_subjects()
    return LineFit(intercept, slope, offset, min(counts.get(n, len(sample)) for n in ("cases", "controls")))
