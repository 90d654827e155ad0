"""A small study on disk, and helpers that run commands on it."""

import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import yaml
from click.testing import CliRunner

from calslope.cli import main

ROOT = Path(__file__).parents[2]
COHORT = pd.read_csv(ROOT / "config/gbsg.csv", dtype=str)[["id", "years", "status", "risk_3", "age", "meno"]]
STUDY = {
    "title": "A small study",
    "data": "cohort.csv",
    "id": "id",
    "outcome": {"time": "years", "unit": "years", "status": "status", "event": 1},
    "horizons": [3],
    "models": {"mine": {"risk": "risk_3"}},
    "sensitivity": {"marginal": {"censoring": {"risk_strata": 1}}},
    "tipping_point": False,
    "report": {"exports": False},
}
CALSLOPE = [sys.executable, "-m", "calslope"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
ENVIRONMENT = os.environ | {"PYTHONUTF8": "1", "NO_COLOR": "1"}


def read_files(directory, exclude=()):
    """Return the content of each file under `directory` with no path component in `exclude`."""
    paths = (path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (directory / path).read_bytes()
        for path in paths
        if not set(path.parts) & set(exclude)
    }


def collapse_whitespace(text):
    return " ".join(text.split())


def run_command(command, cwd, status=0, **options):
    """Run `command` in a subprocess, assert its exit `status`, and return its output."""
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    process = subprocess.run(command, cwd=cwd, encoding="utf-8", timeout=600, **options)
    assert process.returncode == status, process.stdout
    assert "Traceback" not in process.stdout and 'File "' not in process.stdout, process.stdout
    return process.stdout


def invoke_cli(*arguments, status=0):
    """Run calslope with `arguments` in this process, assert its exit `status`, and return its output."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


class Project:
    def __init__(self, directory):
        self.directory, self.study, self.extract = (
            directory,
            directory / "study.yaml",
            directory / "cohort.csv",
        )
        self.output, self.work = directory / "reports/study", directory / "work/study"
        self.job_counts = Counter()  # the jobs of each rule that the last command ran

    def write(self, cohort=None, **keys):
        self.directory.mkdir(parents=True, exist_ok=True)
        self.study.write_text(yaml.safe_dump(STUDY | keys, sort_keys=False, allow_unicode=True), "utf-8")
        if cohort is not None:
            cohort.to_csv(self.extract, index=False)
        return self

    def run(self, *arguments, **options):
        return self._run_counting_jobs([*CALSLOPE, "run", self.study, *arguments], **options)

    def run_snakemake(self, *arguments, **options):
        command = [*SNAKEMAKE, *arguments, "--cores", "2", "--configfile", self.study]
        return self._run_counting_jobs(command, **options)

    def _run_counting_jobs(self, command, **options):
        previous_logs = self._list_logs()
        output = run_command(command, self.directory, **options)
        self.job_counts = Counter(log.parent.name for log, _ in self._list_logs() - previous_logs)
        return output

    def _list_logs(self):
        return {(log, log.stat().st_mtime_ns) for log in self.work.glob("logs/*/*.log")}

    def start(self, *arguments):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen([*CALSLOPE, "run", self.study, *arguments], env=ENVIRONMENT, **options)

    def start_and_wait_for_split(self, *arguments):
        previous_logs, process = set(self.work.glob("logs/split/*")), self.start(*arguments)
        while not set(self.work.glob("logs/split/*")) - previous_logs:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.005)
        return process

    @property
    def published(self):
        """The output files whose bytes depend only on the extract, the study and the versions."""
        return read_files(self.output, exclude=("provenance.json", "changes.html"))

    @property
    def results(self):
        return pd.read_csv(self.output / "results.csv", float_precision="round_trip")

    @property
    def history(self):
        return sorted(self.work.glob("history/[0-9]*"))
