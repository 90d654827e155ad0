"""The memory and run time that a job requests on a cluster."""

from math import ceil
from pathlib import Path

from calslope.pipeline.graph import EXTRACT_STAGES, Job

_BASE_MB, _BASE_MINUTES = 1000, 10
# Peak memory as a multiple of a file's size.
_COHORT_FACTOR, _EXTRACT_FACTOR, _COMPRESSED_EXTRACT_FACTOR = 16, 8, 40
_COMPRESSED_SUFFIXES = (".gz", ".xlsx", ".ods", ".rds", ".zsav")
_COHORT_BYTES_PER_MINUTE = 50_000_000  # for a job of cost 1


def estimate_memory_mb(job: Job, cohort_bytes: int, extract_path: Path) -> int:
    """Return the memory for `job`, from `cohort_bytes` and the size of the file at `extract_path`."""
    is_compressed = extract_path.suffix.lower() in _COMPRESSED_SUFFIXES
    factor = _COMPRESSED_EXTRACT_FACTOR if is_compressed else _EXTRACT_FACTOR
    reads_extract = job.stage in EXTRACT_STAGES and extract_path.exists()
    extract_bytes = extract_path.stat().st_size if reads_extract else 0
    return _BASE_MB + max(cohort_bytes * _COHORT_FACTOR, extract_bytes * factor) // 10**6


def estimate_minutes(job: Job, cohort_bytes: int, extract_path: Path) -> int:
    """Return the run time for `job`, from `cohort_bytes` and the size of the file at `extract_path`."""
    memory_factor = estimate_memory_mb(job, cohort_bytes, extract_path) / _BASE_MB
    return ceil(_BASE_MINUTES * memory_factor + cohort_bytes * job.cost / _COHORT_BYTES_PER_MINUTE)
