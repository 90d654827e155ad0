"""How each feature's time and memory grow with ten times the rows.

Each measurement is a subprocess (`python -m bench.features TASK EXTRACT`). It runs the task three times and
prints the minimum time, so that import time does not hide the growth.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import (
    CALSLOPE,
    OUTCOME,
    SCRIPT_DIRECTORY,
    STUDY,
    Benchmark,
    Measurement,
    measure_command,
    print_table,
    time_function,
)

_MINIMAL_KEYS = {
    "horizons": [5],
    "models": {"new": {"risk": "risk_5"}},
    "sensitivity": {},
    "tipping_point": False,
}
_HORIZONS = [index / 4 for index in range(1, 21)]
_PUBLISHED_MODEL = {"coefficients": {"log(risk_1)": 1}, "baseline_survival": {h: 0.4**h for h in _HORIZONS}}
_ANALYSIS_KEYS: dict[str, dict[str, Any]] = {
    "fit": {"models": {"new": {"fit": "age + sex + log(risk_5)"}}, "split": {"fraction": 0.5}},
    "pseudo": {"estimator": "pseudo"},
    "cox estimator": {"estimator": "cox", "outcome": OUTCOME | {"competing": [], "censored": [0, 2]}},
    "tipping point": {"tipping_point": True},
    "100 centres": {"centre": "site"},
    "subgroups and clusters": {"subgroups": ["sex", "centre"], "cluster": "family"},
    "20 horizons": {"horizons": _HORIZONS, "models": {"new": _PUBLISHED_MODEL}},
}
_ANALYSIS_ROW_COUNT = 100_000
# The smaller row count of each format. xls holds at most 65,536 rows.
_FORMAT_ROW_COUNTS = dict.fromkeys(
    ["csv", "csv.gz", "wide.csv", "parquet", "dta", "sav", "xpt", "sas7bdat", "rds"], 50_000
) | dict.fromkeys(["xlsx", "xls", "ods"], 6_000)
# No Python dependency writes these formats, so a program converts the xlsx or dta file.
_CONVERTERS = {"xls": "soffice", "ods": "soffice", "sas7bdat": "readstat"}


def time_features(benchmark: Benchmark) -> None:
    """Print the time and memory of each reader, analysis and command on two extract sizes of `benchmark`."""
    header = ["task", "rows", "seconds", "time ratio", "peak memory (GB)", "memory ratio"]
    print_table("Ten times the rows", header, _measure_features(benchmark))


def _measure_features(benchmark: Benchmark) -> Iterator[list[str]]:
    for suffix, row_count in _FORMAT_ROW_COUNTS.items():
        if suffix in _CONVERTERS and not shutil.which(_CONVERTERS[suffix]):
            yield [f"read {suffix}", f"not timed: needs {_CONVERTERS[suffix]}"]
        else:
            yield [f"read {suffix}", *_measure_growth(partial(_measure_reader, benchmark, suffix), row_count)]
    functions = {task: partial(_measure_analysis, benchmark, task) for task in _ANALYSIS_KEYS}
    functions |= {"check": partial(_measure_check, benchmark), "diff": partial(_measure_diff, benchmark)}
    for task, function in functions.items():
        yield [task, *_measure_growth(function, _ANALYSIS_ROW_COUNT)]


def _measure_growth(measure_rows: Callable[[int], Measurement], row_count: int) -> list[str]:
    small, large = measure_rows(row_count), measure_rows(10 * row_count)
    return [
        f"{row_count:,} → {10 * row_count:,}",
        f"{small.seconds:.3g} → {large.seconds:.3g}",
        f"{large.seconds / small.seconds:.1f}",
        f"{small.gigabytes:.2f} → {large.gigabytes:.2f}",
        f"{large.gigabytes / small.gigabytes:.1f}",
    ]


def _run_module(*arguments: str | Path) -> Measurement:
    return measure_command(sys.executable, "-m", "bench.features", *arguments, cwd=SCRIPT_DIRECTORY)


def _measure_task(task: str, extract_path: Path) -> Measurement:
    measurement = _run_module(task, extract_path)
    return Measurement(float(measurement.output.split()[-1]), measurement.gigabytes)


def _measure_reader(benchmark: Benchmark, suffix: str, row_count: int) -> Measurement:
    source = benchmark.write_extract(row_count, "parquet")
    target = source.with_suffix(f".copy.{suffix}")
    if not target.exists():
        _convert_extract(source, suffix, target)
    return _measure_task("read", target)


def _convert_extract(source: Path, suffix: str, target: Path) -> None:
    if suffix == "sas7bdat":
        measure_command("readstat", target.with_suffix(".dta"), target)
    elif suffix in _CONVERTERS:
        workbook = target.with_suffix(".xlsx")
        measure_command("soffice", "--headless", "--convert-to", suffix, workbook, cwd=target.parent)
    else:
        _run_module("write", source, suffix, target)


def _measure_analysis(benchmark: Benchmark, task: str, row_count: int) -> Measurement:
    return _measure_task(task, benchmark.write_extract(row_count, "parquet"))


def _measure_check(benchmark: Benchmark, row_count: int) -> Measurement:
    return measure_command(
        CALSLOPE, "check", benchmark.write_study("check", benchmark.write_extract(row_count))
    )


def _measure_diff(benchmark: Benchmark, row_count: int) -> Measurement:
    extract_path, output_directories = benchmark.write_extract(row_count, "parquet"), []
    for risk_strata in (5, 6):
        keys = _MINIMAL_KEYS | {"censoring": {"risk_strata": risk_strata}, "report": {"exports": False}}
        study_file = benchmark.write_study(f"diff-{row_count}-{risk_strata}", extract_path, **keys)
        measure_command(CALSLOPE, "run", study_file)
        output_directories.append(study_file.parent / "reports/study")
    return measure_command(CALSLOPE, "diff", *output_directories)


def _write_format(source: str, suffix: str, target: str) -> None:
    import pandas as pd
    import pyreadstat
    import rdata

    frame = pd.read_parquet(source)
    unused_columns = {f"other_{index}": frame["age"] for index in range(300 if suffix == "wide.csv" else 0)}
    writers: dict[str, Callable[[Any, Any], object]] = {
        "parquet": pd.DataFrame.to_parquet,
        "xlsx": partial(pd.DataFrame.to_excel, index=False),
        "dta": pyreadstat.write_dta,
        "sav": pyreadstat.write_sav,
        "xpt": pyreadstat.write_xport,
        "rds": lambda table, path: rdata.write_rds(path, table.astype({"id": float, "status": float})),
    }
    write_frame = writers.get(suffix, partial(pd.DataFrame.to_csv, index=False))
    write_frame(pd.concat([frame, pd.DataFrame(unused_columns)], axis=1), target)


def _prepare_task(task: str, extract_path: Path) -> Callable[[], object]:
    import pandas as pd

    from calslope import validate
    from calslope.cohort import build_cohort, load_extract
    from calslope.study import Design, parse_section

    if task == "read":
        design = parse_section(Design, STUDY)
        return lambda: build_cohort(load_extract(extract_path, design), design)
    frame = pd.read_parquet(extract_path)
    frame = frame.assign(site=frame["id"] % 100, family=frame["id"] // 3)
    return partial(validate, frame, **(STUDY | _MINIMAL_KEYS | _ANALYSIS_KEYS[task]))


if __name__ == "__main__":
    if sys.argv[1] == "write":
        _write_format(*sys.argv[2:])
    else:
        print(time_function(_prepare_task(sys.argv[1], Path(sys.argv[2])), 3))
