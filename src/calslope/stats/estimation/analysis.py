"""One analysis in three steps, which can run as separate jobs: fit the censoring model, weight, evaluate."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pkgutil import resolve_name

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray
from calslope.common.errors import InputError, NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.censoring.adjustment import CensoringAdjustment
from calslope.stats.censoring.registry import CENSORING_MODELS
from calslope.stats.censoring.weights import CensoringWeights
from calslope.stats.estimation import curves
from calslope.stats.estimation.evaluation import Evaluation, catch_not_estimable
from calslope.stats.estimation.grids import THRESHOLD_GRID
from calslope.stats.estimation.registry import ESTIMATORS, EstimatorSpec
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.jackknife import InfinitesimalJackknife
from calslope.stats.inference.variance import LeastSquaresVariance, SandwichVariance, SatterthwaiteVariance
from calslope.stats.measures.classification import compute_decision_curve, compute_fraction, compute_roc_curve
from calslope.stats.measures.inputs import MeasureInput
from calslope.stats.measures.registry import list_measures
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec
from calslope.stats.numeric.blas import limit_blas_threads
from calslope.stats.outcomes import OutcomeType
from calslope.stats.sample import AnalysisOptions, Sample
from calslope.stats.survival.horizon import HorizonStatus, classify_at_horizon


def get_estimator(options: AnalysisOptions, outcome_type: OutcomeType) -> EstimatorSpec:
    """Return the estimator of `options`. Any other `outcome_type` than survival has complete cases."""
    return ESTIMATORS[options.estimator if outcome_type == "survival" else "complete_case"]


def select_measures(
    options: AnalysisOptions, outcome_type: OutcomeType, names: Collection[str] | None = None
) -> dict[str, MeasureSpec]:
    """Return the measures that `options` define for `outcome_type`: all, or those in `names`."""
    measures = list_measures(outcome_type, options.thresholds)
    defined = get_estimator(options, outcome_type).regression_measures or measures
    return {name: measures[name] for name in defined if names is None or name in names}


def get_adjustment_class(status: HorizonStatus) -> type[CensoringAdjustment]:
    """Return the class that the options of `status` call for."""
    options, model = status.options, CENSORING_MODELS[status.options.censoring_model]
    estimator, name = get_estimator(options, status.sample.outcome.type), model.entry_implementation
    if status.entry is None:
        name = model.implementation if options.lost_odds_ratio == 1 else model.odds_ratio_implementation
    elif not estimator.supports_entry or options.lost_odds_ratio != 1 or not (name or estimator.adjustment):
        raise InputError(
            "entry: delayed entry needs Kaplan–Meier weights with no odds ratio, or `estimator: cox`."
        )
    if (name := estimator.adjustment or name) is None:
        raise InputError(
            "lost_odds_ratio: this needs Kaplan–Meier weights; set it to 1, or change `censoring`."
        )
    module, _, class_name = name.partition(".")
    adjustment_class: type[CensoringAdjustment] = resolve_name(
        f"calslope.stats.censoring.{module}:{class_name}"
    )
    return adjustment_class


@limit_blas_threads()
def fit_adjustment(status: HorizonStatus) -> CensoringAdjustment:
    """Fit the censoring adjustment of `status`, or raise NotEstimable."""
    if not len(status.sample):
        raise NotEstimable(Reason.NO_SUBJECTS)
    return get_adjustment_class(status).fit_model(status)


@limit_blas_threads()
def compute_weights(status: HorizonStatus, adjustment: CensoringAdjustment) -> CensoringWeights:
    """Return the weights of `adjustment`, truncated as the options of `status` ask."""
    return adjustment.compute_weights(status).truncate_at(status.options.truncate_weights)


def fit_evaluator(status: HorizonStatus) -> Evaluator:
    """Fit the adjustment of `status` and compute its weights, or raise NotEstimable."""
    adjustment = fit_adjustment(status)
    return Evaluator(status, adjustment, compute_weights(status, adjustment))


def analyse_sample(
    sample: Sample,
    options: AnalysisOptions,
    measure_names: Collection[str] | None = None,
    with_curves: bool = False,
) -> Evaluation:
    """Estimate `measure_names`, or all, in `sample` under `options`. `with_curves` adds the curves."""
    try:
        evaluator = fit_evaluator(classify_at_horizon(sample, options))
    except NotEstimable as error:
        return Evaluation.from_reason(
            select_measures(options, sample.outcome.type, measure_names), error.reason
        )
    return evaluator.evaluate_measures(measure_names, with_curves)


@dataclass(frozen=True)
class Evaluator:
    """Computes the measures of `status` under its fitted `adjustment` and the resulting `weights`."""

    status: HorizonStatus
    adjustment: CensoringAdjustment
    weights: CensoringWeights

    @cached_property
    def data(self) -> MeasureInput:
        return MeasureInput.from_status(self.status, self.weights)

    @cached_property
    def estimator(self) -> EstimatorSpec:
        return get_estimator(self.status.options, self.status.sample.outcome.type)

    @cached_property
    def jackknife(self) -> InfinitesimalJackknife:
        status, sample, level = self.status, self.status.sample, self.status.options.confidence_level
        if self.estimator.regression or sample.outcome.type == "continuous":
            variance_class = SandwichVariance if self.estimator.regression else LeastSquaresVariance
            return InfinitesimalJackknife(level, variance_class(sample.cluster, sample.sampling_weight))
        leverage, mask_capped = self.adjustment.compute_leverage(status), self.weights.mask_capped
        leverage = None if leverage is None else mask_capped(leverage)
        variance = SatterthwaiteVariance(sample.cluster, sample.sampling_weight, leverage)
        multiply = self.adjustment.build_vector_jacobian_product(status)
        return InfinitesimalJackknife(
            level,
            variance,
            multiply and (lambda gradient: multiply(mask_capped(gradient))),
            self.adjustment.build_entry_product(status),
        )

    @limit_blas_threads()
    def evaluate_measures(
        self, names: Collection[str] | None = None, with_curves: bool = False
    ) -> Evaluation:
        """Estimate the measures in `names`, or all. `with_curves` adds the curves of predicted risks."""
        outcome_type = self.status.sample.outcome.type
        measures = select_measures(self.status.options, outcome_type, names)
        result = Evaluation({})
        if self.estimator.regression:
            estimates = self._fit_regression(measures)
        else:
            estimates = self._estimate_weighted(
                measures, result, with_curves and outcome_type != "continuous"
            )
        result.estimates.update({name: estimates[name] for name in measures})
        if (slope := result.estimates.get("slope", Estimate())).se > 0:
            result.diagnostics.update(dominance=self.jackknife.compute_dominance(slope), df=slope.df)
        return result

    @limit_blas_threads()
    def tabulate_difference(self, grid: FloatArray) -> ArrayDict:
        """Return the fitted difference of a continuous outcome at the predictions in `grid`."""
        return curves.tabulate_difference(self.data, self.jackknife, grid)

    @limit_blas_threads()
    def estimate_observed(self, rows: slice) -> Estimate:
        """Return the observed risk among `rows`, under the weights of the whole sample."""
        weight = np.zeros(len(self.status.sample))
        weight[rows] = self.data.combined_weight[rows]
        compute = partial(compute_fraction, self.data.response, weight, Reason.NO_KNOWN_OUTCOMES)
        return catch_not_estimable(lambda: self.jackknife.build_estimate(compute(), Scale.LOGIT))

    def tabulate_decisions(self) -> ArrayDict:
        """Return the decision curve on the fixed grid of thresholds."""
        return compute_decision_curve(self.data, THRESHOLD_GRID)

    def tabulate_roc(self) -> ArrayDict:
        """Return the ROC curve on the fixed grid of thresholds."""
        return compute_roc_curve(self.data, THRESHOLD_GRID)

    def _fit_regression(self, names: Collection[str]) -> dict[str, Estimate]:
        fit: Callable[..., dict[str, Estimate]] = resolve_name(f"{__package__}.{self.estimator.regression}")
        try:
            return fit(self.status, self.jackknife)
        except NotEstimable as error:
            return Evaluation.from_reason(names, error.reason).estimates

    def _estimate_weighted(
        self, measures: dict[str, MeasureSpec], result: Evaluation, with_curves: bool
    ) -> dict[str, Estimate]:
        """Return the estimates of `measures`, and add the diagnostics and any curves to `result`."""
        data, jackknife = self.data, self.jackknife
        result.diagnostics.update(self.adjustment.get_diagnostics() | self.weights.get_diagnostics())
        estimates = {
            name: self._estimate_measure(s) for name, s in measures.items() if s.group is MeasureGroup.CURVE
        }
        if estimates or with_curves:
            result.diagnostics.update(curves.diagnose_calibration_curve(data))
        if with_curves:
            _add_curve(result, "curves", partial(curves.tabulate_calibration_curve, data, jackknife))
        data.clear_cache()  # frees the spline before the other measures allocate their influence values
        estimates |= {
            name: self._estimate_measure(spec) for name, spec in measures.items() if name not in estimates
        }
        if with_curves:
            _add_curve(result, "recalibrated", partial(curves.tabulate_recalibration, data, jackknife))
        return estimates

    def _estimate_measure(self, spec: MeasureSpec) -> Estimate:
        return catch_not_estimable(lambda: self.jackknife.build_estimate(spec.compute(self.data), spec.scale))


def _add_curve(result: Evaluation, table_name: str, tabulate: Callable[[], ArrayDict]) -> None:
    with suppress(NotEstimable):
        result.curves[table_name] = tabulate()
