"""Simulated extracts, study files, and the measurement of time and memory."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

SCRIPT_DIRECTORY = Path(__file__).parents[1]
CALSLOPE, SNAKEMAKE = (Path(sys.executable).with_name(name) for name in ("calslope", "snakemake"))
OUTCOME = {"time": "years", "unit": "years", "status": "status", "event": 1, "competing": 2}
STUDY = {
    "id": "id",
    "outcome": OUTCOME,
    "horizons": [1, 2, 3, 5],
    "models": {"new": {"risk": "risk_{horizon}"}, "old": {"risk": "old_risk_{horizon}"}},
}


@dataclass(frozen=True, order=True)
class Measurement:
    """A process's wall time in `seconds`, peak resident memory in `gigabytes`, and `output`."""

    seconds: float
    gigabytes: float
    output: str = ""


def measure_command(*arguments: str | Path, cwd: Path | None = None) -> Measurement:
    """Run the command `arguments` in `cwd`, and exit if it fails."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        arguments, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{output}")
    return Measurement(time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9, output)


def time_function(function: Callable[[], object], run_count: int) -> float:
    """Return the minimum wall time in seconds of `run_count` calls of `function`."""
    return min(timeit.repeat(function, setup="gc.enable()", repeat=run_count, number=1))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `title`, then `header` and `rows` as a Markdown table."""
    print(f"\n{title}\n")
    for cells in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(cells)} |", flush=True)


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The command-line options of one benchmark run, and its temporary `directory`."""

    directory: Path
    extract_directory: Path
    scenario: str
    seed: int
    rscript: str
    scale: float

    def write_extract(self, row_count: int, suffix: str = "csv") -> Path:
        """Return the path of an extract of `row_count` rows in the format `suffix`, simulated once."""
        row_count = round(row_count * self.scale)
        path = self.extract_directory / f"{self.scenario}-{self.seed}-{row_count}.{suffix}"
        if not path.exists():
            self.extract_directory.mkdir(parents=True, exist_ok=True)
            # In a subprocess, since later child processes would inherit this one's peak memory.
            script = SCRIPT_DIRECTORY / "cohorts.py"
            measure_command(
                sys.executable, script, self.scenario, str(row_count), path, f"--seed={self.seed}"
            )
        return path

    def write_study(self, name: str, extract_path: Path, **keys: Any) -> Path:
        """Write the default study of `extract_path`, updated with `keys`, in the subdirectory `name`."""
        path = self.directory / name / "study.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(STUDY | {"data": str(extract_path)} | keys, sort_keys=False))
        return path


@cache
def time_reference(benchmark: Benchmark, task: str, row_count: int) -> tuple[float, float]:
    """Return R's minimum wall time for `task` on `row_count` rows of `benchmark`, and its 5-year slope."""
    run_count = 20 if task == "bootstrap" else 3 if row_count < 1_000_000 else 2
    script, extract_path = SCRIPT_DIRECTORY / "bench/reference.R", benchmark.write_extract(row_count)
    output = measure_command(benchmark.rscript, script, extract_path, task, str(run_count)).output
    seconds, slope = map(float, output.split()[-2:])
    return seconds, slope
