"""`calslope run`: start Snakemake in this process."""

import os
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from pathlib import Path

from calslope.common.errors import InputError
from calslope.common.progress import show_progress
from calslope.common.terminal import print_error
from calslope.storage.work import reserve_work_directory
from calslope.workflow.execution import collect_errors, get_progress
from calslope.workflow.plan import BUNDLE
from calslope.workflow.process import configure_process, exit_on_signal
from calslope.workflow.session import Session


def run_study(study_file: Path, cores: int | None, adopt: bool = False, verbose: bool = False) -> bool:
    """Run `study_file` on `cores`, and return whether a report with a primary slope is published.

    `adopt` takes over another study's directories, and `verbose` shows Snakemake's log instead of progress.
    """
    session = Session(study_file, adopt=adopt)
    try:
        pending_jobs = session.pending_jobs
    except InputError:
        session.archive_rejected()
        raise
    if not pending_jobs:
        with suppress(OSError):  # a copied project may have lost its permissions, or be read-only
            session.paths.work_directory.chmod(0o700)
        return session.print_summary()
    configure_process()
    session.prepare_run()
    log_path, stderr = session.paths.work_directory / "logs/snakemake.log", sys.stderr
    with nullcontext(lambda: None) if verbose else _show_progress_instead_of_log(session, log_path) as stop:
        exit_on_signal(stderr, stop)
        error = _execute_workflow(session, cores or os.process_cpu_count() or 1)
    if error:
        print_error(*collect_errors(session.plan) or [f"Snakemake failed: {error} Its log is {log_path}."])
    return not error and session.print_summary()


@contextmanager
def _show_progress_instead_of_log(session: Session, log_path: Path) -> Iterator[Callable[[], None]]:
    log_path.parent.mkdir(exist_ok=True)
    log = log_path.open("w", encoding="utf-8", errors="backslashreplace", buffering=1)
    try:
        with (
            show_progress(lambda: get_progress(session.plan, session.pending_jobs)) as stop,
            redirect_stderr(log),
        ):
            yield stop
    finally:
        with suppress(OSError):  # the job that hit a full disk reports it
            log.close()


def _execute_workflow(session: Session, cores: int) -> Exception | None:
    """Use the settings of profiles/default. The API skips the argument parser and the job rate limit."""
    from snakemake.api import SnakemakeApi
    from snakemake.scheduling import greedy
    from snakemake.settings import types as settings

    from calslope.workflow.adapter import SnakemakeAdapter

    SnakemakeAdapter.launched_session = session
    execution = settings.ExecutionSettings(
        use_threads=True, lock=False, ignore_incomplete=True, keep_metadata=False
    )
    with SnakemakeApi(settings.OutputSettings(enable_file_logging=False)) as api:
        try:
            workflow = api.workflow(
                settings.ResourceSettings(cores=cores),
                snakefile=BUNDLE / "Snakefile",
                workdir=session.paths.work_directory,
            )
            dag = workflow.dag(settings.DAGSettings(rerun_triggers={settings.RerunTrigger.MTIME}))
            dag.execute_workflow(
                execution_settings=execution,
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=greedy.SchedulerSettings(),
            )
        except Exception as error:
            api.print_exception(error)
            return error
    return None


def run_snakemake(study_file: Path, cores: int | None, adopt: bool, options: tuple[str, ...]) -> None:
    """Run `python -m snakemake` on `study_file` with `cores` and the unparsed `options`, and exit.

    `adopt` takes over another study's directories.
    """
    from calslope.workflow.adapter import SnakemakeAdapter

    SnakemakeAdapter.launched_session = session = Session(study_file, adopt=adopt)
    defaults = {
        "--snakefile": BUNDLE / "Snakefile",
        "--workflow-profile": BUNDLE
        / "profiles/default/config.yaml",  # or one in the user's directory is used
        "--directory": session.paths.work_directory,
        "--cores": cores or "all",
    }
    sys.argv[1:] = [*(str(argument) for option in defaults.items() for argument in option), *options]
    with reserve_work_directory(session.paths.work_directory):
        runpy.run_module("snakemake", run_name="__main__")
