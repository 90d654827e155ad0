"""Whole studies, each in a new process, from the extract to the report and its exports."""

import shutil
import sys
from pathlib import Path

from bench.harness import (
    CALSLOPE,
    SCRIPT_DIRECTORY,
    SNAKEMAKE,
    Benchmark,
    Measurement,
    measure_command,
    print_table,
    time_reference,
)

_MILLION = 1_000_000
_HEADER = ["task", "seconds", "baseline (s)", "ratio", "peak memory (GB)"]
_VALIDATE_SCRIPT = """
import sys, calslope, pandas, yaml
keys = yaml.safe_load(open(sys.argv[1]))
calslope.validate(pandas.read_csv(keys["data"], engine="pyarrow"), **keys).write_report(sys.argv[1] + ".html")
"""
_READ_SCRIPT = "import sys, pandas; pandas.read_csv(sys.argv[1], engine='pyarrow')"


def time_million(benchmark: Benchmark) -> None:
    """Print the times of each entry point on a million rows of `benchmark`, and the work directory's size."""
    extract_path = benchmark.write_extract(_MILLION)
    study_file = benchmark.write_study("million", extract_path)
    measurements = {
        "`validate`, HTML only": _measure_first_run(study_file, 1, sys.executable, "-c", _VALIDATE_SCRIPT),
        "`snakemake`": _measure_first_run(study_file, 2, SNAKEMAKE, "--cores", "all", "--configfile"),
        "`calslope run`": _measure_first_run(study_file, 2, CALSLOPE, "run"),
    }
    baseline_seconds, _ = time_reference(benchmark, "marginal", _MILLION)
    _print_ratios("A million people from CSV, against R's four slopes", measurements, baseline_seconds)
    work_bytes = sum(path.stat().st_size for path in study_file.with_name("work").rglob("*"))
    print(f"\nThe work directory holds {work_bytes / 1e9:.2f} GB.")
    _print_ratios(
        "`check`, against a process that reads the file with pandas and pyarrow",
        {"`calslope check`": _measure_fastest(2, CALSLOPE, "check", study_file)},
        _measure_fastest(2, sys.executable, "-c", _READ_SCRIPT, extract_path).seconds,
    )


def time_ten_million(benchmark: Benchmark) -> None:
    """Print the time of ten million rows of `benchmark`, relative to a million."""
    measurements = []
    for row_count, run_count in ((_MILLION, 2), (10 * _MILLION, 1)):
        study_file = benchmark.write_study("parquet", benchmark.write_extract(row_count, "parquet"))
        measurements.append(_measure_first_run(study_file, run_count, CALSLOPE, "run"))
        shutil.rmtree(study_file.parent)
    small, large = measurements
    title = "Ten million people from Parquet, against a million"
    _print_ratios(title, {"`calslope run`": large}, small.seconds)


def time_example(benchmark: Benchmark) -> None:
    """Print the times of the example study, in the directory of `benchmark`."""
    (benchmark.directory / "Snakefile").write_text("rule all:\n    input: []\n")
    dry_run = min(measure_command(SNAKEMAKE, "--dry-run", cwd=benchmark.directory) for _ in range(5))
    study_file = benchmark.directory / "example/study.yaml"
    measure_command(CALSLOPE, "demo", study_file.parent)
    measurements = {
        "first run": _measure_first_run(study_file, 3, CALSLOPE, "run"),
        "rerun with no change": _measure_fastest(5, CALSLOPE, "run", study_file),
        "`calslope --help`": _measure_fastest(5, CALSLOPE, "--help"),
    }
    _print_ratios("The example, against a dry run of an empty workflow", measurements, dry_run.seconds)


def _measure_first_run(study_file: Path, run_count: int, *command: str | Path) -> Measurement:
    """Return the fastest of `run_count` runs of `command` on `study_file`, each with no earlier results."""
    measurements = []
    for _ in range(run_count):
        for name in ("work", "reports"):
            shutil.rmtree(study_file.with_name(name), ignore_errors=True)
        measurements.append(measure_command(*command, study_file, cwd=SCRIPT_DIRECTORY.parent))
    return min(measurements)


def _measure_fastest(run_count: int, *command: str | Path) -> Measurement:
    return min(measure_command(*command) for _ in range(run_count))


def _print_ratios(title: str, measurements: dict[str, Measurement], baseline_seconds: float) -> None:
    rows = []
    for label, run in measurements.items():
        values = run.seconds, baseline_seconds, run.seconds / baseline_seconds, run.gigabytes
        rows.append([label, *(f"{value:.2f}" for value in values)])
    print_table(title, _HEADER, rows)
