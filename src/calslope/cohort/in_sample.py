"""Detect predictions that were fitted to the validation set's own outcomes.

A maximum-likelihood fit makes the scores of the calibration intercept and slope exactly 0. For any other
calibrated model each standardised score is about N(0, 1) at every sample size, so it is within t of 0 with
probability 0.8 t. The tolerances cover round-off, and are capped so that chance meets them all under once
in 2,000 cohorts.
"""

import numpy as np

from calslope.cohort.model_context import ModelContext, Predictions
from calslope.common.arrays import FloatArray
from calslope.models.categories import has_few_values
from calslope.stats.numeric.links import to_cloglog, to_logit
from calslope.stats.outcomes import EVENT, BinaryOutcome, Outcome, SurvivalOutcome, build_outcome
from calslope.stats.survival.cox import CoxLikelihood, CoxObjective, EfronTerms
from calslope.stats.survival.risk_sets import RiskSets, build_risk_sets

_MIN_SUBJECTS, _MIN_ROUNDED_VALUES, _MAX_DECIMALS = 20, 10, 8
_LINE_TOLERANCE, _MAX_LINE_TOLERANCE = 1e-3, 0.015  # of the intercept's score and of the slope's
_COX_TOLERANCE = 1e-5  # of the slope's score alone
_JOINT_COX_TOLERANCE, _MAX_COX_TOLERANCE, _BASELINE_TOLERANCE = 2e-4, 3e-3, 0.04
_MIN_BINNED_COUNT, _BINNING_MARGIN = 20_000, 0.05
_ROUNDING_MARGIN = 4  # rounding to a step s moves a score by about 0.3 s / √(information per subject)


def warn_if_in_sample(context: ModelContext, predictions: Predictions) -> None:
    """Add an `in_sample` note to `context` if `predictions` were fitted to its cohort."""
    cohort_rows = context.cohort_rows
    if not predictions or not cohort_rows.is_valid:
        return
    # Rounding loses least of the linear predictor at the horizon with the fewest risks near 0 or 1.
    horizon = max(predictions, key=lambda h: np.count_nonzero(np.abs(predictions[h][:1000] - 0.5) < 0.48))
    select, prediction = cohort_rows.select_validation_rows, predictions[horizon]
    sets = select(cohort_rows.imputations.numbers)
    mask = np.isfinite(prediction) & (sets == sets[:1])
    rows = slice(None) if mask.all() else mask
    outcome = build_outcome({name: select(values)[rows] for name, values in cohort_rows.outcome.items()})
    weights = [np.ones(np.count_nonzero(mask))]
    if "weight" in cohort_rows.identity:  # the fit may have used them or not
        weights.append(select(cohort_rows.identity["weight"])[rows])
    if any(is_in_sample(prediction[rows], outcome, horizon, weight) for weight in weights):
        context.diagnostics.add_note(
            f"The predictions of model {context.name} were evidently fitted to these same outcomes: their "
            "slope is 1 to within round-off. Its performance is apparent, and optimistic.",
            "in_sample",
        )


def is_in_sample(prediction: FloatArray, outcome: Outcome, horizon: float | None, weight: FloatArray) -> bool:
    """Return whether `prediction`, at `horizon`, solves the score equations for `outcome` under `weight`."""
    if len(prediction) < _MIN_SUBJECTS or not np.ptp(prediction):
        return False
    step, weight = _find_rounding_step(prediction), weight / weight.mean()
    if step and has_few_values(prediction, _MIN_ROUNDED_VALUES):
        return False  # a few round risks can equal the observed fractions by chance
    with np.errstate(all="ignore"):  # a degenerate score is NaN, which fails every comparison
        if not isinstance(outcome, SurvivalOutcome | BinaryOutcome):
            residual = outcome.value - prediction
            return _solves_line(prediction, weight * residual, weight * np.mean(residual**2), step)
        risk = prediction.clip(step / 4 or 1e-15, 1 - (step / 4 or 1e-15))
        if isinstance(outcome, BinaryOutcome):
            residual = (outcome.status == EVENT) - risk
            return _solves_line(to_logit(risk), weight * residual, weight * risk * (1 - risk), step)
        return _solves_cox(to_cloglog(risk), outcome, horizon or np.inf, weight, step)


def _find_rounding_step(values: FloatArray) -> float:
    """Return the power of 10 to which `values` are rounded, or 0 if there is none."""
    head = values[:1000]
    for decimals in range(_MAX_DECIMALS + 1):
        scaled = head * 10**decimals
        if np.abs(scaled - scaled.round()).max() < 1e-3 and np.abs(scaled).max() >= 1:
            return float(10.0**-decimals)
    return 0


def _solves_line(x: FloatArray, residual: FloatArray, information: FloatArray, step: float) -> bool:
    total = information.sum()
    tolerance = min(_LINE_TOLERANCE + _ROUNDING_MARGIN * step / np.sqrt(total / len(x)), _MAX_LINE_TOLERANCE)
    centred = x - information @ x / total
    scores = np.array([residual.sum(), residual @ centred]) / np.sqrt([total, information @ centred**2])
    return bool(np.all(np.abs(scores) < tolerance))


class _BreslowTerms(EfronTerms):
    """One term for each step of `risk_sets`, however many failures are tied there."""

    def __init__(self, risk_sets: RiskSets) -> None:
        super().__init__(risk_sets)
        self.term_count, self.has_ties = np.ones_like(self.term_count), False


def _is_far_from_zero(x: FloatArray, outcome: SurvivalOutcome, weight: FloatArray) -> bool:
    """Bracket the Cox score of `x` without a sort, by the risk sets early and late in narrow bins of time."""
    time = np.maximum(outcome.time, outcome.time.max() / 2**20, dtype=np.float64)
    bins = time.view(np.int64) >> 40  # the exponent and 12 bits of the mantissa: bins 0.02% wide
    bins -= bins.min()
    hazard, failure_weight = weight * np.exp(x), weight * (outcome.status == EVENT)
    failures, moment = np.bincount(bins, failure_weight), hazard * x
    exits = np.array([np.bincount(bins, values) for values in (hazard, moment, moment * x)])
    at_risk, scores = exits[:, ::-1].cumsum(axis=1)[:, ::-1], []
    for total, first, second in (at_risk, at_risk - 0.75 * exits):
        mean = first / total
        scores.append((failure_weight @ x - failures @ mean) / np.sqrt(failures @ (second / total - mean**2)))
    return bool(min(scores) > _BINNING_MARGIN or max(scores) < -_BINNING_MARGIN)


def _solves_cox(
    x: FloatArray, outcome: SurvivalOutcome, horizon: float, weight: FloatArray, step: float
) -> bool:
    """`x` is the log cumulative hazard at `horizon`, so a fit's baseline hazard sums to 1 by then."""
    is_event = outcome.status == EVENT
    if not (case_count := np.count_nonzero(is_event & (outcome.time <= horizon))):
        return False
    if len(x) > _MIN_BINNED_COUNT and outcome.entry is None and _is_far_from_zero(x, outcome, weight):
        return False
    risk_sets = build_risk_sets(outcome.time, is_event, entry=outcome.entry)
    tolerance = _JOINT_COX_TOLERANCE + _ROUNDING_MARGIN * step / np.sqrt(case_count / len(x))
    efron, is_by_horizon = EfronTerms(risk_sets), risk_sets.get_step_times(outcome.time) <= horizon
    # R uses Efron's ties, and Stata and SAS Breslow's. lifelines has Efron's with Breslow's baseline.
    score = np.inf
    for terms in (efron, _BreslowTerms(risk_sets)) if efron.has_ties else (efron,):
        objective = CoxObjective(CoxLikelihood(terms, x[None], weight), np.ones(1))
        score = min(score, abs(objective.score[0]) / np.sqrt(objective.information[0, 0]))
        baseline = abs(terms.to_steps(objective.baseline_hazard)[is_by_horizon].sum() - 1) * case_count**0.5
        if score < (min(tolerance, _MAX_COX_TOLERANCE) if baseline < _BASELINE_TOLERANCE else _COX_TOLERANCE):
            return True
    return False
