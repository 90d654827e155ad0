from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calslope import InputError
from calslope.cohort import build_cohort, format_prediction_column, load_extract
from calslope.study import Design, parse_section

DATA = Path(__file__).parents[1] / "data"
OUTCOME = {"time": "time", "status": "status", "event": 1}
SURVIVAL = {"outcome": OUTCOME, "horizons": [5], "models": {"m": {"risk": "risk"}}}
BINARY = {"outcome": {"type": "binary", "status": "status", "event": 1}, "horizons": []}
CONTINUOUS = {"outcome": {"type": "continuous", "value": "time"}, "horizons": []}


def make_four_rows(**columns):
    defaults = {"time": [1.0, 2, 6, 7], "status": [1, 0, 1, 0], "risk": [0.4, 0.3, 0.2, 0.1]}
    return pd.DataFrame(defaults | columns)


def simulate_cohort(row_count=400, seed=1):
    """Simulate `row_count` exponential times from `seed`; `risk` is the true risk at time 5."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    rate = 0.1 * np.exp(0.8 * x)
    event, censoring = rng.exponential(1 / rate), rng.uniform(0, 14, row_count)
    return pd.DataFrame(
        {
            "id": np.arange(row_count),
            "time": np.minimum(event, censoring),
            "status": (event <= censoring).astype(int),
            "risk": 1 - np.exp(-5 * rate),
            "x": x,
            "part": np.where(np.arange(row_count) % 2, "new", "old"),
        }
    )


def build_test_cohort(source, **keys):
    design = parse_section(Design, SURVIVAL | keys)
    return build_cohort(load_extract(source, design), design)


def get_error_message(source, **keys):
    with pytest.raises(InputError) as error:
        build_test_cohort(source, **keys)
    return str(error.value)


def get_predictions(cohort, horizon=5, model="m"):
    return cohort.validation_set[format_prediction_column(model, horizon)].to_numpy()


def get_notes(cohort, kind="warning"):
    notes = cohort.tables["notes"]
    return " ".join(notes.text[notes.kind == kind])


def get_flow_rows(cohort):
    return [tuple(row) for row in cohort.tables["flow"].itertuples(index=False)]
