"""Bias, coverage and the size of each test, on cohorts whose truth is known. Prints Markdown tables.

python scripts/simulation.py [PART ...] [--share 0.1] [--seed 1] [--cores 2]
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cohorts
import numpy as np
import pandas as pd
from trials import calibration, classification, internal_validation, registry_data
from trials.common import Row

CENSORED_SCENARIOS = list(cohorts.SCENARIOS)[:8]


def simulate_scenario(scenario: str, size: int, rng: np.random.Generator) -> cohorts.SimulatedCohort:
    """Draw `size` subjects of one `scenario` of cohorts.py from `rng`."""
    return cohorts.simulate_cohort(cohorts.SCENARIOS[scenario], size, rng)


@dataclass(frozen=True)
class Part:
    """`replicate_count` runs of `trial`, on cohorts that `simulate` draws for all `scenarios` and `sizes`."""

    trial: Callable[[str, Any], Row]
    scenarios: Sequence[str]
    sizes: Sequence[int]
    replicate_count: int
    simulate: Callable[[str, int, np.random.Generator], Any] = simulate_scenario


_COVARIATES = Part(
    registry_data.evaluate_doubly_robust,
    registry_data.COVARIATE_SCENARIOS,
    [500, 3_000],
    1_000,
    registry_data.simulate_covariates,
)
_ENTRY = Part(
    registry_data.evaluate_entry,
    [*registry_data.ENTRY_SCENARIOS],
    [500, 3_000],
    2_000,
    registry_data.simulate_entry,
)
PARTS = {
    "default": Part(
        calibration.evaluate_default_and_tests,
        [*CENSORED_SCENARIOS, "uncensored"],
        (300, 1_000, 5_000),
        2_000,
    ),
    "estimators": Part(calibration.evaluate_estimators, CENSORED_SCENARIOS, [1_000], 2_000),
    "large": Part(calibration.evaluate_estimators, CENSORED_SCENARIOS, [100_000], 100),
    "missed_factor": Part(calibration.evaluate_missed_factor, ["missed_factor"], [5_000], 2_000),
    "designs": Part(calibration.evaluate_designs, ["clustered", "staggered"], [2_000], 2_000),
    "bootstrap": Part(calibration.evaluate_bootstrap, ["staggered", "heavy"], [300, 1_000], 500),
    "distances": Part(calibration.evaluate_distances, ["staggered", "heavy"], [300, 2_000], 500),
    "classification": Part(classification.evaluate_classification, CENSORED_SCENARIOS, [1_000], 2_000),
    "covariates": _COVARIATES,
    "covariates_large": replace(_COVARIATES, sizes=[100_000], replicate_count=20),
    "entry": _ENTRY,
    "entry_large": replace(_ENTRY, sizes=[100_000], replicate_count=40),
    "internal_validation": Part(
        internal_validation.evaluate_methods,
        internal_validation.SCENARIOS,
        internal_validation.SIZES,
        110,
        internal_validation.simulate_development,
    ),
}


def run_replicates(part: Part, count: int, seed: int, cell: tuple[int, str]) -> pd.DataFrame:
    """Return `count` rows of `part`. Each cohort depends on `seed`, `cell` (size, scenario) and its index."""
    size, scenario = cell
    streams = (
        np.random.default_rng([seed, size, zlib.crc32(scenario.encode()), index]) for index in range(count)
    )
    return pd.DataFrame([part.trial(scenario, part.simulate(scenario, size, rng)) for rng in streams])


def iter_tables(part: Part, fraction: float, seed: int, core_count: int) -> Iterator[str]:
    """Yield the means over `fraction` of the replicates of `part`, run from `seed` on `core_count` cores."""
    cells = [(size, scenario) for size in part.sizes for scenario in part.scenarios]
    count = max(round(part.replicate_count * fraction), 2)
    with ProcessPoolExecutor(core_count) as pool:
        results = list(pool.map(partial(run_replicates, part, count, seed), cells))
    means = pd.DataFrame([result.mean() for result in results], index=pd.Index(cells))
    titles = means.columns.str.rpartition(":").get_level_values(0)
    for title in titles.unique():
        yield f"{title}\n\n{_format_markdown(means.loc[:, titles == title].dropna(how='all'))}"
    failures = (result.isna().sum().loc[lambda counts: counts > 0].to_dict() for result in results)
    failures_by_cell = {cell: counts for cell, counts in zip(cells, failures, strict=True) if counts}
    yield f"Not estimable, of {count}: {failures_by_cell}"


def _format_markdown(means: pd.DataFrame) -> str:
    header = ["people", "scenario", *(name.rpartition(":")[2] for name in means.columns)]
    body = [
        [f"{size:,}", f"`{scenario}`", *(f"{value:z.3f}".replace("nan", "–") for value in values)]
        for (size, scenario), values in zip(means.index, means.to_numpy(), strict=True)
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *body])


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the simulation study.")
    parser.add_argument(
        "parts", nargs="*", metavar="PART", choices=PARTS, help=f"of {', '.join(PARTS)}; default: all"
    )
    parser.add_argument("--share", type=float, default=1, help="the fraction of the replicates to run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        tables = iter_tables(PARTS[name], arguments.share, arguments.seed, arguments.cores)
        print(f"## {name}", *tables, "", sep="\n\n", flush=True)


if __name__ == "__main__":
    main()
