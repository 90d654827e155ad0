"""The slope from arrays and its bootstrap, against R. Imports are local, to keep other parts' memory low."""

import resource
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from bench.harness import Benchmark, print_table, time_function, time_reference

# The label and the row counts of each task of reference.R.
_TASKS = {
    "marginal": ("four slopes, default weights", (10_000, 100_000, 1_000_000)),
    "cox": ("four slopes, Cox weights", (100_000, 1_000_000)),
    "bootstrap": ("one bootstrap replicate", (10_000, 100_000)),
}
_REPLICATE_COUNT = 200


def time_slopes(benchmark: Benchmark) -> None:
    """Print the times of R and calslope for each task, on the extracts of `benchmark`."""
    rows = (
        [label, f"{row_count:,}", *_time_task(benchmark, task, row_count)]
        for task, (label, row_counts) in _TASKS.items()
        for row_count in row_counts
    )
    header = ["task", "people", "R (s)", "calslope (s)", "speedup"]
    print_table("The slope", header, chain(rows, _time_registry_tasks(benchmark, 1_000_000)))
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def _time_registry_tasks(benchmark: Benchmark, row_count: int) -> Iterator[list[str]]:
    """Time the estimators that R lacks against its plain slopes, with random covariates and entry times."""
    import numpy as np
    import pandas as pd

    frame, rng = pd.read_csv(benchmark.write_extract(row_count)), np.random.default_rng(benchmark.seed)
    entry = np.minimum(frame["years"].to_numpy(), 1) * rng.random(len(frame)) * (rng.random(len(frame)) < 0.5)
    tasks: dict[str, dict[str, Any]] = {
        "four slopes, doubly robust, 5 covariates": {"covariates": rng.normal(size=(len(frame), 5))},
        "four slopes, delayed entry": {"entry": entry},
    }
    reference_seconds = time_reference(benchmark, "marginal", row_count)[0]
    for label, arrays in tasks.items():
        seconds = time_function(partial(_fit_registry_slopes, frame, **arrays), 2)
        yield [label, f"{row_count:,}", *_format_times(reference_seconds, seconds)]


def _fit_registry_slopes(frame: Any, entry: Any = None, covariates: Any = None) -> None:
    from calslope.stats.estimation.analysis import analyse_sample
    from calslope.stats.numeric.sorting import find_sort_order
    from calslope.stats.outcomes import SurvivalOutcome
    from calslope.stats.sample import AnalysisOptions, Sample

    outcome = SurvivalOutcome(frame["years"].to_numpy(), frame["status"].to_numpy(), entry)
    options = AnalysisOptions(censoring_model="kaplan_meier" if covariates is None else "doubly_robust")
    for horizon in (1, 2, 3, 5):
        risk = frame[f"risk_{horizon}"].to_numpy()
        sample = Sample(risk, outcome, horizon, covariates=covariates).select_rows(find_sort_order(risk))
        if reason := analyse_sample(sample, options, ["slope"]).estimates["slope"].reason:
            sys.exit(f"The slope at {horizon} years is not estimable: {reason}.")


def _time_task(benchmark: Benchmark, task: str, row_count: int) -> list[str]:
    import pandas as pd

    frame = pd.read_csv(benchmark.write_extract(row_count))
    reference_seconds, reference_slope = time_reference(benchmark, task, row_count)
    if task == "marginal":
        _require_agreement(frame, reference_slope)
    if task == "bootstrap":
        seconds = time_function(partial(_bootstrap_slope, frame), 3) / _REPLICATE_COUNT
    else:
        censoring = {"model": "cox"} if task == "cox" else {}
        seconds = time_function(partial(_fit_slopes, frame, censoring), 3 if row_count == 1_000_000 else 10)
    return _format_times(reference_seconds, seconds)


def _format_times(reference_seconds: float, seconds: float) -> list[str]:
    return [f"{reference_seconds:.3g}", f"{seconds:.3g}", f"{reference_seconds / seconds:.0f}"]


def _fit_slopes(frame: Any, censoring: dict[str, Any]) -> list[float]:
    from calslope import calibration_slope

    fit_slope = partial(calibration_slope, frame["years"], frame["status"], censoring=censoring)
    return [fit_slope(frame[f"risk_{horizon}"], horizon).estimate for horizon in (1, 2, 3, 5)]


def _bootstrap_slope(frame: Any) -> None:
    from calslope.stats.estimation.bootstrap import bootstrap_measures
    from calslope.stats.numeric.sorting import find_sort_order
    from calslope.stats.outcomes import SurvivalOutcome
    from calslope.stats.sample import AnalysisOptions, Sample

    risk, time, status = (frame[name].to_numpy() for name in ("risk_5", "years", "status"))
    sample = Sample(risk, SurvivalOutcome(time, status), horizon=5).select_rows(find_sort_order(risk))
    bootstrap_measures(sample, AnalysisOptions(), ["slope"], seed=1, indices=range(_REPLICATE_COUNT))


def _require_agreement(frame: Any, reference_slope: float) -> None:
    """Exit unless both programs compute the same slope under marginal weights."""
    slope = _fit_slopes(frame, {"risk_strata": 1})[-1]
    has_many_ties = frame["years"].nunique() < len(frame) / 2  # mets has another convention for ties
    if not (abs(slope - reference_slope) <= 1e-3 or has_many_ties):
        sys.exit(f"With marginal weights, the slope is {reference_slope} in R and {slope} in calslope.")
