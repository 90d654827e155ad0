"""The real cohorts with their studies, and small made-up ones."""

from pathlib import Path

import numpy as np
import pandas as pd

import calslope

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
YEARS = {"time": "years", "unit": "years", "status": "status", "event": 1}
GBSG = {
    "outcome": YEARS,
    "horizons": [1, 2, 3, 5],
    "models": {"base": {"risk": "risk_{horizon}"}, "pgr": {"risk": "pgr_risk_{horizon}"}},
}
MGUS = {
    "outcome": {"time": "months", "unit": "months", "status": "status", "event": 1, "competing": 2},
    "horizons": [60, 120, 180],
    "models": {"base": {"risk": "risk_{horizon}"}},
}
DIABETES = {
    "outcome": {"type": "binary", "status": "diabetes", "event": "Yes"},
    "models": {"base": {"risk": "risk"}},
}
GLUCOSE = {
    "outcome": {"type": "continuous", "value": "glucose", "unit": "mg/dl"},
    "models": {"base": {"prediction": "predicted_glucose"}},
}
# One model at one horizon with no variants, for tests of something else.
SMALL = {"outcome": YEARS, "horizons": [5], "models": {"base": {"risk": "risk_5"}}, "sensitivity": {}}
INTERVAL_COLUMNS = ["estimate", "se", "lower", "upper"]


def read_cohort(name):
    return pd.read_csv(ROOT / "config" / "gbsg.csv" if name == "gbsg" else DATA / f"{name}.csv")


def simulate_cohort(people=600, seed=1, drop_out=0.05):
    """Calibrated risks at 5 years, and drop-out at a constant rate."""
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-0.5, 1, people)))
    event, lost = rng.exponential(5 / -np.log1p(-risk)), rng.exponential(1 / drop_out, people)
    return pd.DataFrame(
        {"years": np.minimum(event, lost), "status": (event <= lost).astype(int), "risk_5": risk}
    )


def run_study(frame, study=SMALL, **changes):
    return calslope.validate(frame, **(study | changes))


def select_rows(table, **conditions):
    for column, value in conditions.items():
        table = table[table[column] == value]
    return table


def get_single_row(table, **conditions):
    rows = select_rows(table, **conditions)
    assert len(rows) == 1, rows
    return rows.iloc[0]


def get_warning_text(result, kind):
    return " ".join(
        f"{row.text} {row.advice}" for row in select_rows(result.tables["warnings"], kind=kind).itertuples()
    )
