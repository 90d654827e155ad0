"""A study's jobs in the work directory: their wildcards, logs and manifests.

Each wildcard is a job's key, so a file is either valid for the current study or not requested, and no path
contains text from the study file. A job is complete when its manifest matches its output files.
"""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from calslope.common.version import get_versions
from calslope.pipeline.graph import KEY_LENGTH, Job
from calslope.storage import files
from calslope.storage.paths import StudyPaths

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the workflow inside the package, and a checkout has it at the top level.
BUNDLE = (
    PACKAGE_DIRECTORY / "bundle" if (PACKAGE_DIRECTORY / "bundle").is_dir() else PACKAGE_DIRECTORY.parents[1]
)
_PLAN_FILE = "plan.json"
# The wildcard that a stage adds to those of its first input. The other stages have no settings of their own.
_WILDCARDS = {
    "split": "cohort",
    "columns": "columns",
    "fit_censoring": "censoring",
    "estimate": "analysis",
    "bootstrap": "part",
    "explore": "exploration",
    "compare": "comparison",
    "resample": "resample",
    "correct": "correction",
    "report": "report",
}


@cache
def hash_software() -> str:
    """Hash calslope's own files and the versions of Python and the libraries."""
    names = [name for name in files.list_files(PACKAGE_DIRECTORY) if "__pycache__" not in name]
    return files.hash_json([{n: files.hash_file(PACKAGE_DIRECTORY / n) for n in names}, get_versions()])


@dataclass(frozen=True)
class Plan:
    """The `jobs` by key in topological order, and the user's `paths`, `extract_path` and `templates`."""

    jobs: dict[str, Job]
    paths: StudyPaths
    extract_path: Path
    templates: Path | None

    def get_job(self, stage: str) -> Job:
        """Return the first job of `stage`."""
        return next(job for job in self.jobs.values() if job.stage == stage)

    @cached_property
    def wildcards(self) -> dict[str, dict[str, str]]:
        """The wildcard values of each job, by key."""
        values: dict[str, dict[str, str]] = {}
        for key, job in self.jobs.items():
            inherited = values[job.dependencies[0]] if job.dependencies else {}
            values[key] = inherited | ({_WILDCARDS[job.stage]: key} if job.stage in _WILDCARDS else {})
        return values

    def find_job(self, wildcards: Mapping[str, str], stage: str | None = None) -> Job:
        """Return the first job with `wildcards`, and of `stage` if that is provided."""
        jobs = (self.jobs[key] for key, values in self.wildcards.items() if values == wildcards)
        return next(job for job in jobs if stage in (None, job.stage))

    def get_log_path(self, job: Job) -> Path:
        """Return the path of the log of `job`."""
        name = "-".join(self.wildcards[job.key].values())
        return self.paths.work_directory / "logs" / job.stage / f"{name}.log"

    def get_manifest_path(self, job: Job) -> Path:
        """Return the path of the manifest of `job`."""
        return self.paths.work_directory / "manifests" / f"{job.key}.json"

    def write_manifest(self, job: Job, outputs: Iterable[Path]) -> None:
        """Mark `job` as complete, with the checksum of each of its `outputs`."""
        checksums = {path.as_posix(): _compute_checksum(self.paths.work_directory / path) for path in outputs}
        files.write_json(self.get_manifest_path(job), checksums)

    def list_outputs(self, job: Job) -> list[Path]:
        """Return the outputs of `job`, or none if any of them or its manifest is missing or corrupt."""
        manifest = files.read_json_object(self.get_manifest_path(job))
        checksums = {self.paths.work_directory / name: checksum for name, checksum in manifest.items()}
        try:
            return list(checksums) if all(_compute_checksum(p) == c for p, c in checksums.items()) else []
        except OSError, ValueError:
            return []

    def save_jobs(self) -> None:
        """Write the plan to the work directory, from which cluster jobs read it."""
        paths = [path and str(path) for path in (*astuple(self.paths)[:2], self.extract_path, self.templates)]
        content = {"paths": paths, "jobs": [asdict(job) for job in self.jobs.values()]}
        files.write_json(self.paths.work_directory / _PLAN_FILE, content)

    def prune_obsolete_files(self) -> None:
        """Delete the files of jobs that are not in the plan, and temporary files of killed runs."""
        directory, key_pattern = self.paths.work_directory, re.compile(f"[0-9a-f]{{{KEY_LENGTH},}}")
        obsolete = [directory / name for name in ("fingerprints", "sources.json")]  # of release 0.1.0
        obsolete += [path for path in directory.glob("jobs/*") if path.name not in self.jobs]
        for pattern in ("jobs/**/*", "logs/*/*", "manifests/*", f"{files.TEMPORARY_PREFIX}*"):
            paths = directory.glob(pattern)
            obsolete += [p for p in paths if not set(key_pattern.findall(p.name)) <= self.jobs.keys()]
        for path in obsolete:
            files.remove_path(path)


def load_plan(work_directory: Path) -> Plan:
    """Read the plan that the main process saved in `work_directory`."""
    content: dict[str, Any] = files.read_json_object(work_directory / _PLAN_FILE)
    study_file, output_directory, extract_path, templates = (p and Path(p) for p in content["paths"])
    jobs = {job["key"]: Job(**job) for job in content["jobs"]}
    return Plan(jobs, StudyPaths(study_file, output_directory, work_directory), extract_path, templates)


def _compute_checksum(path: Path) -> int:
    """CRC-32 of a file, or of the names and content of a directory's files. SHA-256 is slower."""
    checksum = 0
    for name in files.list_files(path) if path.is_dir() else [""]:
        checksum = zlib.crc32(name.encode(), checksum)
        with (path / name).open("rb") as file:
            while chunk := file.read(1 << 20):
                checksum = zlib.crc32(chunk, checksum)
    return checksum
