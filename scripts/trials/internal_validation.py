"""Trials of internal validation, against the fitted model's true slope and AUC in new people."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from calslope.common.arrays import FloatArray, IntArray
from calslope.common.errors import InputError, NotEstimable
from calslope.models.design import LinearTerm
from calslope.models.fitting import RegressionSpec
from calslope.stats.estimation.analysis import Evaluator, fit_evaluator, select_measures
from calslope.stats.estimation.values import compute_values
from calslope.stats.inference.optimism import Optimism, correct_estimate
from calslope.stats.inference.resamplers import (
    BootstrapResampler,
    KFoldResampler,
    LeaveOneOutResampler,
    Partition,
    Resampler,
)
from calslope.stats.outcomes import BinaryOutcome, Outcome, SurvivalOutcome
from calslope.stats.sample import Sample
from calslope.stats.survival.horizon import classify_at_horizon
from trials.common import DEFAULT, Row, check_coverage

SCENARIOS = ("binary", "survival")
SIZES = (200, 400, 2_000)  # 5, 10 and 50 events for each parameter, since a quarter have the event
COEFFICIENTS = np.array([0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0, 0, 0, 0])
_REPLICATE_COUNT, _FOLD_COUNT, _CENTRE_COUNT, _HORIZON = 40, 10, 5, 5
_SPECS = list(select_measures(DEFAULT, "binary", ("slope", "auc")).values())
_MODEL = RegressionSpec(tuple(LinearTerm(f"x{index}") for index in range(len(COEFFICIENTS))))
_NODES, _WEIGHTS = np.linspace(-6, 6, 401), np.exp(-(np.linspace(-6, 6, 401) ** 2) / 2)


@dataclass(frozen=True)
class DevelopmentCohort:
    """Independent standard normal `predictors`, an `outcome` at `horizon`, and the resampling `seed`."""

    predictors: pd.DataFrame
    outcome: Outcome
    horizon: float | None
    seed: int


def compute_true_risk(scenario: str, linear_predictor: FloatArray) -> FloatArray:
    """Return the risk in `scenario` at the true `linear_predictor`."""
    if scenario == "binary":
        return expit(linear_predictor - 1.3)
    return -np.expm1(-0.265 * np.exp(linear_predictor))


def simulate_development(scenario: str, size: int, rng: np.random.Generator) -> DevelopmentCohort:
    """Draw `size` subjects of `scenario` from `rng`. Survival has drop-out at 8% a year."""
    values = rng.normal(size=(size, len(COEFFICIENTS)))
    predictors = pd.DataFrame(values, columns=[term.predictor for term in _MODEL.terms])
    risk, seed = compute_true_risk(scenario, values @ COEFFICIENTS), int(rng.integers(2**32))
    if scenario == "binary":
        return DevelopmentCohort(predictors, BinaryOutcome((rng.random(size) < risk).astype(int)), None, seed)
    event, end = rng.exponential(_HORIZON / -np.log1p(-risk)), np.minimum(rng.exponential(12.5, size), 5.5)
    outcome = SurvivalOutcome(np.minimum(event, end), (event <= end).astype(int))
    return DevelopmentCohort(predictors, outcome, _HORIZON, seed)


def evaluate_methods(scenario: str, cohort: DevelopmentCohort) -> Row:
    """Return each method's error and coverage for the model fitted to `cohort` in `scenario`."""
    units, status = np.arange(len(cohort.predictors)), cohort.outcome.to_arrays()["status"]
    model = _MODEL.fit_model(cohort.predictors, cohort.outcome, np.ones(len(units)))
    risk = model.predict_outcome(cohort.predictors, cohort.horizon)
    direction = model.equations[0].coefficients / np.linalg.norm(model.equations[0].coefficients)
    nodes = pd.DataFrame(np.outer(_NODES, direction), columns=cohort.predictors.columns)
    truth = compute_true_performance(scenario, direction, model.predict_outcome(nodes, cohort.horizon))
    apparent = _build_evaluator(cohort, risk, units).evaluate_measures(truth).estimates
    estimates = {"apparent": apparent}
    times = [cohort.outcome.time] if isinstance(cohort.outcome, SurvivalOutcome) else []
    for method, (resampler, count) in {
        "bootstrap": (BootstrapResampler(units, cohort.seed), _REPLICATE_COUNT),
        "cross-validation": (KFoldResampler(units, (*times, status), _FOLD_COUNT, cohort.seed), 1),
        "leave-one-out": (LeaveOneOutResampler(units % _CENTRE_COUNT), 1),
    }.items():
        values = np.array([apparent[spec.name].estimate for spec in _SPECS])
        replicates = np.array([_run_replicate(cohort, resampler, index, values) for index in range(count)])
        estimates[method] = {
            spec.name: correct_estimate(apparent[spec.name], Optimism.from_replicates(column), spec.scale)
            for spec, column in zip(_SPECS, replicates.T, strict=True)
        }
    row = {"truth:events per parameter": status.sum() / len(COEFFICIENTS)}
    for name, true_value in truth.items():
        row[f"truth:{name}"] = true_value
        for method, by_measure in estimates.items():
            row[f"{name} bias:{method}"] = by_measure[name].estimate - true_value
            row[f"{name} coverage:{method}"] = check_coverage(by_measure[name], true_value)
    return row


def compute_true_performance(scenario: str, direction: FloatArray, prediction: FloatArray) -> Row:
    """Return by quadrature the slope and AUC in `scenario` of `prediction` at the nodes along `direction`."""
    weights, along = _WEIGHTS / _WEIGHTS.sum(), float(COEFFICIENTS @ direction)
    across = np.sqrt(COEFFICIENTS @ COEFFICIENTS - along**2)
    risk = compute_true_risk(scenario, along * _NODES[:, None] + across * _NODES[::8]) @ weights[::8]
    risk /= weights[::8].sum()
    cases, controls = weights * risk, weights * (1 - risk)
    auc = cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum())
    design, line = np.array([np.ones(len(risk)), logit(np.minimum(prediction, 1 - 1e-15))]), np.zeros(2)
    for _ in range(25):
        fitted = expit(line @ design)
        information = design * (weights * fitted * (1 - fitted)) @ design.T
        line += np.linalg.solve(information, design @ (cases - weights * fitted))
    return {"slope": line[1], "auc": auc}


def _run_replicate(
    cohort: DevelopmentCohort, resampler: Resampler, index: int, apparent: FloatArray
) -> FloatArray:
    rows, risk = np.arange(len(cohort.predictors)), np.empty(len(cohort.predictors))
    with suppress(InputError, NotEstimable):
        for partition in resampler.iter_partitions(index):
            risk[partition.is_test] = _predict_test_set(cohort, partition)
        if risk.max() < 1:
            if isinstance(resampler, BootstrapResampler):
                apparent = _compute_measures(cohort, risk, rows.repeat(partition.train_frequency))
            return apparent - _compute_measures(cohort, risk, rows)
    return np.full(len(_SPECS), np.nan)


def _predict_test_set(cohort: DevelopmentCohort, partition: Partition) -> FloatArray:
    train = np.arange(len(cohort.predictors)).repeat(partition.train_frequency)
    model = _MODEL.fit_model(
        cohort.predictors.iloc[train], cohort.outcome.select_rows(train), np.ones(len(train))
    )
    return model.predict_outcome(cohort.predictors, cohort.horizon)[partition.is_test]


def _compute_measures(cohort: DevelopmentCohort, risk: FloatArray, rows: IntArray) -> FloatArray:
    return np.array(compute_values(_build_evaluator(cohort, risk, rows), _SPECS))


def _build_evaluator(cohort: DevelopmentCohort, risk: FloatArray, rows: IntArray) -> Evaluator:
    sample = Sample(risk, cohort.outcome, cohort.horizon).select_rows(rows[risk[rows].argsort()])
    return fit_evaluator(classify_at_horizon(sample, DEFAULT))
