"""Seeded samples whose predictors are difficult for Newton's method."""

import numpy as np
import pandas as pd

SCENARIOS = ("rare", "strong", "skewed", "strong_skewed", "outlier", "collinear", "scales", "ties", "weights")


def simulate_sample(scenario, seed, row_count=1000):
    """Simulate `row_count` rows of `scenario` from `seed`, with a survival and a binary outcome."""
    rng = np.random.default_rng(seed)
    a, z = rng.normal(size=(2, row_count))
    rare, skewed = (np.arange(row_count) < 15) * 1.0, np.exp(3 * z)
    b, effect = {
        "rare": (rare, 3 * rare),
        "strong": (z, 6 * z),
        "skewed": (skewed, 0.5 * z),
        "strong_skewed": (np.exp(2 * z), 0.5 * np.exp(2 * z)),
        "outlier": (np.append(1e6, z[1:]), 0.5 * z),
        "collinear": (a + 1e-4 * z, 0.5 * z),
        "scales": (1e9 * (z + 100), z),
        "ties": (rare, 2 * rare),
        "weights": (np.exp(z), 0.3 * np.exp(z)),
    }[scenario]
    linear_predictor = 0.5 * a + effect
    event_time, censoring_time = (
        rng.exponential(10 * np.exp(-linear_predictor)),
        rng.uniform(0, 10, row_count),
    )
    time = np.minimum(event_time, censoring_time)
    return pd.DataFrame(
        {
            "a": a * 1e-9 if scenario == "scales" else a,
            "b": b,
            "time": np.ceil(time / 3) if scenario in ("ties", "weights") else time.argsort().argsort() + 1.0,
            "status": (event_time <= censoring_time).astype(int),
            "y": (rng.logistic(size=row_count) < linear_predictor - 2).astype(int),
            "weight": rng.lognormal(size=row_count) if scenario == "weights" else 1.0,
        }
    )
