"""Cohorts with predictors, and the predictions that `validate` derives from an object."""

import numpy as np
import pandas as pd

from calslope.api.model_objects import parse_study
from tests.support.studies import YEARS

SURVIVAL = {"outcome": YEARS, "horizons": [2, 5], "sensitivity": {}}
BINARY = {"outcome": {"type": "binary", "status": "status", "event": 1}}
CONTINUOUS = {"outcome": {"type": "continuous", "value": "value"}}
PREDICTORS = ["age", "marker"]


def simulate_predictors(row_count=300, seed=1):
    """The index is shuffled, so that alignment by position and by label differ."""
    rng = np.random.default_rng(seed)
    age, marker = rng.normal(size=(2, row_count))
    event_time, censoring_time = rng.exponential(6 / np.exp(age + marker / 2)), rng.uniform(0, 14, row_count)
    status = (event_time <= censoring_time).astype(int)
    columns = {
        "years": np.minimum(event_time, censoring_time),
        "status": status,
        "age": age,
        "marker": marker,
    }
    columns |= {
        "site": rng.choice(["north", "east", "south"], row_count),
        "value": 9 + age + rng.normal(size=row_count),
    }
    return pd.DataFrame(columns | {"died": np.where(status, "Dead", "Living")}, rng.permutation(row_count))


def get_predictions(frame, model, study):
    """Return one row of risks or values for each horizon."""
    parsed, extended = parse_study(frame, study | {"models": {"model": model}})
    settings = parsed.models["model"]
    values = extended[[settings.get_column(horizon) for _, horizon in parsed.targets]].to_numpy().T
    return np.squeeze(1 - values if settings.survival else values)
