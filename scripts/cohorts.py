"""Simulate validation cohorts whose true calibration is known.

    python scripts/cohorts.py SCENARIO ROWS OUT.csv|OUT.parquet [--seed N]

The model's five-year log-odds x are normal with mean −1 and SD 1.1. The true five-year risk is
expit(−0.2 + 0.8·x), and each subject's hazard is constant, so the true risk is known at every horizon.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from calslope.common.arrays import FloatArray, IntArray

HORIZONS = (1, 2, 3, 5)
TRUE_INTERCEPT, TRUE_SLOPE = -0.2, 0.8
CENTRE_COUNT = 12
LOG_ODDS_MEAN, LOG_ODDS_SD = -1.0, 1.1
FRAILTY_EFFECT = 0.75  # added to the true log-odds where frailty = 1, and subtracted where frailty = 0


@dataclass(frozen=True)
class Scenario:
    """The censoring mechanism and the outcome model of a simulated cohort."""

    censoring_rate: Callable[[FloatArray], FloatArray]  # per year, as a function of x − LOG_ODDS_MEAN
    has_administrative_censoring: bool = True  # uniform on 3 to 10 years
    has_integer_times: bool = False
    has_competing_event: bool = False
    frailty_censoring_ratio: float | None = None  # censoring rate ratio of an unmeasured binary frailty
    centre_sd: float = 0  # between-centre SD of the true log-odds


def _make_rate(baseline_rate: float, log_rate_ratio: float) -> Callable[[FloatArray], FloatArray]:
    return lambda centred_log_odds: baseline_rate * np.exp(log_rate_ratio * centred_log_odds)


SCENARIOS = {
    "independent": Scenario(_make_rate(0.1, 0), has_administrative_censoring=False),
    "sicker_leave": Scenario(_make_rate(0.1, 0.5), has_administrative_censoring=False),
    "staggered": Scenario(_make_rate(0.1, 0.5)),
    "healthier_leave": Scenario(_make_rate(0.1, -0.5)),
    "both_ends_leave": Scenario(lambda centred_log_odds: _make_rate(0.05, 0.7)(np.abs(centred_log_odds))),
    "heavy": Scenario(_make_rate(0.25, 0.3)),
    "yearly": Scenario(_make_rate(0.1, 0.5), has_integer_times=True),
    "competing": Scenario(_make_rate(0.1, 0.5), has_competing_event=True),
    "missed_factor": Scenario(_make_rate(0.04, 0.5), frailty_censoring_ratio=6),
    "uncensored": Scenario(_make_rate(1e-12, 0), has_administrative_censoring=False),
    "clustered": Scenario(_make_rate(0.1, 0.5), centre_sd=0.5),
}


@dataclass(frozen=True)
class SimulatedCohort:
    """One element per subject. `status` is 0 for censoring, 1 for the event and 2 for a competing event."""

    log_odds: FloatArray
    time: FloatArray
    status: IntArray
    frailty: IntArray
    centre: IntArray


def compute_risk(log_odds: FloatArray, horizon: float) -> FloatArray:
    """Return 1 − (1 − expit(`log_odds`))^(`horizon` / 5): the risk under a constant hazard."""
    return np.asarray(-np.expm1(log_expit(-log_odds) * horizon / 5))


def compute_true_log_odds(
    scenario: Scenario,
    log_odds: FloatArray,
    frailty: IntArray | int = 0,
    centre_effect: FloatArray | float = 0,
) -> FloatArray:
    """Return the true five-year log-odds in `scenario`, given the model's `log_odds`.

    `frailty` is 0 or 1, and `centre_effect` is standard normal.
    """
    shift = 0 if scenario.frailty_censoring_ratio is None else FRAILTY_EFFECT * (2 * frailty - 1)
    return np.asarray(TRUE_INTERCEPT + TRUE_SLOPE * log_odds + shift + scenario.centre_sd * centre_effect)


def simulate_cohort(scenario: Scenario, row_count: int, rng: np.random.Generator) -> SimulatedCohort:
    """Draw `row_count` subjects of `scenario` from `rng`."""
    log_odds, frailty = rng.normal(LOG_ODDS_MEAN, LOG_ODDS_SD, row_count), rng.integers(2, size=row_count)
    centre, centre_effects = rng.integers(CENTRE_COUNT, size=row_count), rng.normal(size=CENTRE_COUNT)
    true_log_odds = compute_true_log_odds(scenario, log_odds, frailty, centre_effects[centre])
    event_time, cause = _simulate_events(scenario, true_log_odds, rng)
    rate_ratio = (scenario.frailty_censoring_ratio or 1) ** frailty
    censoring_time = rng.exponential(1 / (scenario.censoring_rate(log_odds - LOG_ODDS_MEAN) * rate_ratio))
    if scenario.has_administrative_censoring:
        censoring_time = np.minimum(censoring_time, rng.uniform(3, 10, row_count))
    if scenario.has_integer_times:
        event_time, censoring_time = np.ceil(event_time), np.ceil(censoring_time)
    status = np.where(event_time <= censoring_time, cause, 0)
    return SimulatedCohort(log_odds, np.minimum(event_time, censoring_time), status, frailty, centre)


def _simulate_events(
    scenario: Scenario, log_odds: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, IntArray]:
    time = rng.exponential(-5 / log_expit(-log_odds))
    if not scenario.has_competing_event:
        return time, np.ones(len(time), dtype=np.intp)
    # Restricting competing events to time > 5 leaves the cumulative incidence up to 5 years unchanged.
    competing_time = np.where(time > 5, rng.exponential(12, len(time)), np.inf)
    return np.minimum(time, competing_time), 1 + (competing_time < time)


def simulate_extract(scenario_name: str, row_count: int, seed: int = 1) -> pd.DataFrame:
    """Return `row_count` rows of `scenario_name` with two models: `risk_*` and the noisier `old_risk_*`."""
    rng, scenario = np.random.default_rng(seed), SCENARIOS[scenario_name]
    cohort = simulate_cohort(scenario, row_count, rng)
    models = {"risk": cohort.log_odds, "old_risk": cohort.log_odds + rng.normal(0, 0.6, row_count)}
    centre_labels = np.array([f"C{index + 1:02}" for index in range(CENTRE_COUNT)], dtype=object)
    columns = {
        "id": np.arange(1, row_count + 1),
        "years": cohort.time,
        "status": cohort.status,
        **{
            f"{name}_{horizon}": compute_risk(log_odds, horizon)
            for name, log_odds in models.items()
            for horizon in HORIZONS
        },
        "age": rng.normal(62 + 6 * (cohort.log_odds - LOG_ODDS_MEAN), 8).round(),
        "sex": np.array(["F", "M"], dtype=object)[rng.integers(2, size=row_count)],
        "centre": centre_labels[cohort.centre],
    }
    return pd.DataFrame(columns | ({"frail": cohort.frailty} if scenario.frailty_censoring_ratio else {}))


def compute_true_measures(scenario_name: str, horizon: float = 5) -> dict[str, float]:
    """Return each measure at `horizon` in the uncensored population of `scenario_name`, by quadrature."""
    from scipy.optimize import brentq, root

    log_odds = np.linspace(LOG_ODDS_MEAN - 8 * LOG_ODDS_SD, LOG_ODDS_MEAN + 8 * LOG_ODDS_SD, 20_001)
    density = np.exp(-(((log_odds - LOG_ODDS_MEAN) / LOG_ODDS_SD) ** 2) / 2)
    density /= density.sum()
    risk = compute_risk(log_odds, horizon)
    true_risk = _compute_marginal_risk(SCENARIOS[scenario_name], log_odds, horizon)
    design = np.array([np.ones(len(risk)), np.log(risk / (1 - risk))])
    fit = root(lambda beta: design @ (density * (true_risk - expit(beta @ design))), [0, 1], tol=1e-12)
    cases, controls = density * true_risk, density * (1 - true_risk)
    return {
        "slope": fit.x[1],
        "intercept": fit.x[0],
        "citl": brentq(lambda offset: density @ (true_risk - expit(offset + design[1])), -5, 5),
        "observed": cases.sum(),
        "oe_ratio": cases.sum() / (density @ risk),
        "brier": cases @ (1 - risk) ** 2 + controls @ risk**2,
        "auc": cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()),
    }


def _compute_marginal_risk(scenario: Scenario, log_odds: FloatArray, horizon: float) -> FloatArray:
    """Return the true risk, integrated over the frailty and the centre effect."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    risks = [
        [compute_risk(compute_true_log_odds(scenario, log_odds, frailty, node), horizon) for node in nodes]
        for frailty in (0, 1)
    ]
    return np.asarray(weights @ np.mean(risks, axis=0) / weights.sum())


def main() -> None:
    """Write the extract that the command-line arguments describe."""
    parser = argparse.ArgumentParser(description="Write a simulated cohort.")
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("rows", type=float)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    extract = simulate_extract(arguments.scenario, int(arguments.rows), arguments.seed)
    write_extract = extract.to_parquet if arguments.output.suffix == ".parquet" else extract.to_csv
    write_extract(arguments.output, index=False)


if __name__ == "__main__":
    main()
