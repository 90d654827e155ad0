"""Internal validation against `rms::validate`. Imports are local, to keep other parts' memory low."""

from functools import partial
from typing import Any

from bench.harness import SCRIPT_DIRECTORY, Benchmark, measure_command, print_table, time_function

_REPLICATE_COUNT = 200
STUDY = {
    "outcome": {"time": "years", "unit": "years", "status": "status", "event": 1},
    "horizons": [5],
    "models": {"cox": {"fit": "rcs(x0, 4) + rcs(x1, 4) + x2 + x3"}},
    "internal_validation": {"replicates": _REPLICATE_COUNT},
    "sensitivity": {},
}


def time_validation(benchmark: Benchmark) -> None:
    """Print the times of R and of a whole calslope study with all measures, on one core, for `benchmark`."""
    rows = ([f"{row_count:,}", *_time_row_count(benchmark, row_count)] for row_count in (2_000, 20_000))
    title = f"Internal validation: {_REPLICATE_COUNT} replicates of a Cox model with 8 coefficients"
    print_table(title, ["people", "R (s)", "calslope (s)", "speedup"], rows)


def simulate_extract(row_count: int, seed: int) -> Any:
    """Return a frame of `row_count` subjects from `seed`, with four predictors and staggered censoring."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["x0", "x1", "x2"])
    frame["x3"] = rng.binomial(1, 0.3, row_count)
    event = rng.exponential(15 * np.exp(-frame.to_numpy() @ [0.7, 0.6, 0.2, 0.4]))
    end = np.minimum(rng.exponential(12, row_count), rng.uniform(3, 10, row_count))
    return frame.assign(years=np.minimum(event, end), status=(event <= end).astype(int))


def _time_row_count(benchmark: Benchmark, row_count: int) -> list[str]:
    from calslope import validate

    frame = simulate_extract(round(row_count * benchmark.scale), benchmark.seed)
    frame.to_csv(path := benchmark.directory / "validation.csv", index=False)
    script = SCRIPT_DIRECTORY / "bench/validation.R"
    output = measure_command(benchmark.rscript, script, path, str(_REPLICATE_COUNT)).output
    reference_seconds, seconds = (
        float(output.split()[-1]),
        time_function(partial(validate, frame, **STUDY), 2),
    )
    return [f"{reference_seconds:.3g}", f"{seconds:.3g}", f"{reference_seconds / seconds:.1f}"]
