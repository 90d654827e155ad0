"""What every rule does around its stage: logging, error reporting, progress and the manifest."""

import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from calslope.common.errors import InputError
from calslope.common.progress import ProgressState
from calslope.common.terminal import describe_error
from calslope.common.text import pluralize_noun
from calslope.pipeline.graph import Job
from calslope.storage.files import remove_path
from calslope.storage.paths import require_unchanged
from calslope.workflow.plan import Plan, hash_software

_ERROR_PREFIX = "error: "
_import_lock = threading.Lock()  # concurrent imports can expose a partially initialized module
_errors: dict[str, list[str]] = {}  # by job key, since a log cannot be written on a full disk
_fractions: dict[str, float] = {}  # the completed fraction of each job that this process started


class ReportedError(Exception):
    """Signals a failure to Snakemake. calslope prints the cause itself."""


def execute_job(plan: Plan, job: Job, inputs: dict[str, list[Path]], outputs: dict[str, Path]) -> None:
    """Run `job` of `plan` on the files `inputs` and `outputs`, and write its log and manifest."""
    start_time, log_path = time.monotonic(), plan.get_log_path(job)
    _fractions[job.key] = 0.0
    _errors.pop(job.key, None)

    def report_progress(fraction: float) -> None:
        _fractions[job.key] += fraction

    try:
        software = plan.get_job("split").settings["software"]
        require_unchanged("calslope or one of its libraries", software == hash_software())
        with _import_lock:
            from calslope.workflow.jobs import JobRunner
        for path in (plan.get_manifest_path(job), *outputs.values()):
            remove_path(path)
        JobRunner(plan, job, inputs, outputs, report_progress).run_stage()
        plan.write_manifest(job, outputs.values())
        log_path.write_text(f"done in {time.monotonic() - start_time:.2f} s\n", encoding="utf-8")
    except Exception as error:
        _errors[job.key] = describe_error(error) or [
            f"calslope failed in `{job.stage}` with {type(error).__name__}. This is a bug in calslope. "
            f"The traceback is in {log_path}, and may quote the extract."
        ]
        lines = [_ERROR_PREFIX + message.replace("\n", " ") + "\n" for message in _errors[job.key]]
        lines += [] if isinstance(error, InputError) else traceback.format_exception(error)
        with suppress(OSError):
            log_path.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
        raise ReportedError(job.stage) from None


def collect_errors(plan: Plan) -> list[str]:
    """Return the distinct error messages of the failed jobs of `plan`, on this machine or another."""
    messages = []
    for job in plan.jobs.values():
        log_path = plan.get_log_path(job)
        lines = log_path.read_text("utf-8", "replace").split("\n") if log_path.is_file() else []
        logged = [line.removeprefix(_ERROR_PREFIX) for line in lines if line.startswith(_ERROR_PREFIX)]
        messages += _errors.get(job.key) or logged
    return list(dict.fromkeys(messages))


def get_progress(plan: Plan, pending_jobs: list[Job]) -> ProgressState:
    """Return the completed fraction of `pending_jobs` of `plan`, and a description of the running ones."""
    remaining = {job.key: job for job in pending_jobs if not plan.get_manifest_path(job).exists()}
    remaining_cost = sum(job.cost * max(1 - _fractions.get(key, 0), 0.01) for key, job in remaining.items())
    ready = [job for job in remaining.values() if remaining.keys().isdisjoint(job.dependencies)]
    running = [job for job in ready if job.key in _fractions] or ready
    description = ", ".join(dict.fromkeys(job.description for job in running)).capitalize() or "Finishing"
    fraction = 1 - remaining_cost / max(sum(job.cost for job in pending_jobs), 1)
    return fraction, f"{description}; {len(remaining)} {pluralize_noun(len(remaining), 'job')} remaining"
