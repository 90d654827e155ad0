"""Time calslope against R, and print the tables of docs/speed.md.

    python scripts/benchmark.py [PART ...] [--rscript PATH] [--scenario NAME] [--seed N] [--cohorts DIRECTORY]

`slopes` and `million` need R with mets, prodlim and data.table, and `validation` needs rms.
"""

import argparse
import tempfile
from pathlib import Path

from bench import features, slopes, studies, validation
from bench.harness import Benchmark

# The last two parts load cohorts into this process, and a child process inherits its parent's peak memory.
PARTS = {
    "example": studies.time_example,
    "million": studies.time_million,
    "ten_million": studies.time_ten_million,
    "features": features.time_features,
    "slopes": slopes.time_slopes,
    "validation": validation.time_validation,
}


def main() -> None:
    """Run the parts that the command-line arguments name."""
    parser = argparse.ArgumentParser(description="Time calslope against R.")
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--scenario", default="staggered", help="a scenario of cohorts.py")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cohorts", type=Path, help="a directory that caches the simulated extracts")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each row count, for a smoke test")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(
            directory=Path(directory),
            extract_directory=Path(arguments.cohorts or directory).resolve(),
            scenario=arguments.scenario,
            seed=arguments.seed,
            rscript=arguments.rscript,
            scale=arguments.scale,
        )
        if arguments.scale != 1:
            print(f"Smoke test: the actual row counts are {arguments.scale:g} times those shown.")
        for name, run_part in PARTS.items():
            if name in (arguments.parts or PARTS):
                run_part(benchmark)


if __name__ == "__main__":
    main()
