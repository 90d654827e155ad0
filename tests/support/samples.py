"""Samples for the tests of the statistics."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from calslope.stats.estimation.analysis import analyse_sample, compute_weights, fit_adjustment
from calslope.stats.numeric.sorting import find_sort_order
from calslope.stats.outcomes import BinaryOutcome, ContinuousOutcome, SurvivalOutcome
from calslope.stats.sample import AnalysisOptions, Sample
from calslope.stats.survival.horizon import classify_at_horizon

ROOT = Path(__file__).parents[2]
OPTIONAL_ARRAYS = ["censoring_group", "covariates", "sampling_weight", "cluster", "censoring_score"]
ALL_ESTIMATORS = [
    AnalysisOptions(),
    AnalysisOptions(censoring_model="cox"),
    AnalysisOptions(censoring_model="doubly_robust"),
    AnalysisOptions(truncate_weights=0.9, lost_odds_ratio=2, at_horizon="unknown"),
    *(AnalysisOptions(estimator=name) for name in ("complete_case", "lost_as_event_free", "cox", "pseudo")),
]


@cache
def read_data(name):
    return pd.read_csv(ROOT / ("config/gbsg.csv" if name == "gbsg" else f"tests/data/{name}.csv"))


def sort_sample(sample):
    return sample.select_rows(find_sort_order(sample.prediction))


def shuffle_sample(sample, seed):
    """Permute the subjects who have equal predictions."""
    return sort_sample(sample.select_rows(np.random.default_rng(seed).permutation(len(sample))))


def build_sample(risk, status, time=None, horizon=None, day_length=None, **arrays):
    """Return the sorted sample of subjects in any order. Without `time` the outcome is binary."""
    status = np.asarray(status, dtype=int)
    outcome = (
        BinaryOutcome(status) if time is None else SurvivalOutcome(np.asarray(time, dtype=float), status)
    )
    arrays = {name: np.asarray(values) for name, values in arrays.items()}
    return sort_sample(Sample(np.asarray(risk, dtype=float), outcome, horizon, day_length, **arrays))


def build_continuous_sample(prediction, value, **arrays):
    outcome = ContinuousOutcome(np.asarray(value, dtype=float))
    return sort_sample(Sample(np.asarray(prediction, dtype=float), outcome, **arrays))


def build_ordered_sample(time, status, horizon, **arrays):
    """Return a sample whose risks increase with the row index."""
    return build_sample(np.linspace(0.1, 0.9, len(time)), status, time, horizon, **arrays)


def replace_outcome(sample, **arrays):
    return replace(sample, outcome=replace(sample.outcome, **arrays))


def jitter_times(sample, seed=0):
    """Break the ties of `simulate_tied_sample`."""
    noise = np.random.default_rng(seed).uniform(0, 0.5, len(sample))
    return replace_outcome(sample, time=sample.outcome.time - noise)


def load_sample(cohort_name, horizon, model="base", with_covariates=False):
    cohort, is_gbsg = read_data(cohort_name), cohort_name == "gbsg"
    risk = cohort[f"{'pgr_' if model == 'pgr' else ''}risk_{horizon:g}"]
    arrays = {}
    if with_covariates:
        columns = cohort[["age", "hormon", "size"] if is_gbsg else ["dxyr", "sex"]]
        arrays["covariates"] = pd.get_dummies(columns, drop_first=True).to_numpy(float)
    return build_sample(risk, cohort["status"], cohort["years" if is_gbsg else "months"], horizon, **arrays)


def simulate_tied_sample(seed, n=120, competing=True, optional=(), decimals=2):
    """Round times to halves and risks to `decimals`, so that there are ties, at the horizon of 3 too."""
    rng = np.random.default_rng(seed)
    x = rng.normal(-0.6, 1, n)
    event_time = np.ceil(2 * rng.exponential(3 / -np.log1p(-expit(x)))) / 2
    censoring_time = np.ceil(2 * rng.exponential(6 * np.exp(-0.4 * x))) / 2
    cause = rng.choice([1, 2], n, p=[0.8, 0.2]) if competing else 1
    arrays = {
        "censoring_group": rng.choice([2, 7], n),
        "covariates": np.column_stack([rng.normal(60, 9, n), rng.integers(2, size=n)]),
        "sampling_weight": rng.uniform(0.5, 3, n),
        "cluster": 3 * rng.integers(n // 4, size=n),
        "censoring_score": (x + rng.normal(0, 0.5, n)).round(1),
    }
    risk = expit(x).round(decimals).clip(0.01, 0.99)
    time, status = np.minimum(event_time, censoring_time), np.where(event_time <= censoring_time, cause, 0)
    return build_sample(risk, status, time, 3.0, **{name: arrays[name] for name in optional})


def estimate_measures(sample, measure_names=None, **options):
    return analyse_sample(sample, AnalysisOptions(**options), measure_names).estimates


def estimate_weights(sample, **options):
    status = classify_at_horizon(sample, AnalysisOptions(**options))
    return compute_weights(status, fit_adjustment(status)).weight


def compute_aalen_johansen(time, status, horizon=3):
    """Return the cumulative incidence of status 1 at `horizon`, straight from its definition."""
    survival, risk = 1.0, 0.0
    for failure_time in np.unique(time[time <= horizon]):
        at_risk, exits = (time >= failure_time).sum(), status[time == failure_time]
        risk += survival * (exits == 1).sum() / at_risk
        survival *= 1 - (exits > 0).sum() / at_risk
    return risk


def add_delayed_entry(sample, seed=0):
    """Give half of `sample` an entry in halves, and keep those who enter before their exit."""
    rng = np.random.default_rng(seed)
    entry = rng.integers(1, 6, len(sample)) / 2 * (rng.random(len(sample)) < 0.5)
    return replace_outcome(sample, entry=entry).select_rows(np.flatnonzero(entry < sample.outcome.time))


def differentiate_numerically(compute, sample, direction, step=1e-5):
    """Return the central difference of `compute` as the log sampling weights move in `direction`."""
    weight = np.ones(len(sample)) if sample.sampling_weight is None else sample.sampling_weight
    high, low = (
        compute(replace(sample, sampling_weight=weight * (1 + s * direction))) for s in (step, -step)
    )
    return (high - low) / (2 * step)
