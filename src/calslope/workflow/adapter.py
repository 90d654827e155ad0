"""The Snakefile's interface to calslope, and the only module that reads Snakemake's `workflow` object.

Snakemake documents no way for a Snakefile to do these, so they use attributes of that object:

- tell the main process from a cluster job, and a run of jobs from a command that only inspects;
- read the `--configfile` path and the `--config` values separately, before Snakemake merges them;
- ignore modification times, and still rerun the dependents of a forced job or of a corrupt output.
"""

import atexit
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from snakemake.io import ancient
from snakemake.logging import logger

from calslope.common.errors import InputError
from calslope.common.terminal import describe_error, print_error
from calslope.storage.paths import read_keys, resolve_paths
from calslope.storage.work import MARKER, reserve_work_directory
from calslope.workflow import resources
from calslope.workflow.execution import ReportedError, collect_errors, execute_job
from calslope.workflow.plan import Plan, load_plan
from calslope.workflow.process import configure_process, exit_on_signal
from calslope.workflow.session import Session

type InputFunction = Callable[[Any], list[str]]


class SnakemakeAdapter:
    """Connects Snakemake's `workflow` to a study, in the main process or in a cluster job."""

    launched_session: ClassVar[Session | None] = None  # set by `calslope run`

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._start_lock = workflow, threading.Lock()
        configure_process()
        logger.addFilter(lambda record: ReportedError.__name__ not in str(record.msg))  # hide its traceback
        with _exit_on_error():
            self._session = self._open_session() if workflow.is_main_process else None
            self.work_directory = (
                self._session.paths.work_directory if self._session else self._find_work_directory()
            )
            # Without Snakemake options, `calslope run` starts the session and prints the results itself.
            self._hook_session = self._session if self._session and not self._session.lock else None
            cleanup = ExitStack()
            cleanup.enter_context(reserve_work_directory(self.work_directory))
            atexit.register(cleanup.close)

    def _open_session(self) -> Session:
        workflow, session = self._workflow, self.launched_session
        overrides = workflow.config_settings.config
        if session and workflow.overwrite_configfiles:
            raise InputError("Omit `--configfile`: `calslope run` takes the study file as its argument.")
        if session is None:
            session = Session(self._get_study_file(), overrides)
        elif overrides:
            session = replace(session, overrides=overrides)
        if workflow.overwrite_workdir and Path.cwd() != session.paths.work_directory:
            raise InputError("Omit `--directory` and `--config work=…`. Set `work` in the study file.")
        return session

    def _get_study_file(self) -> Path:
        """The example is only a default. The `configfile:` directive would merge it with the study."""
        paths = self._workflow.overwrite_configfiles or [Path(self._workflow.basedir) / "config/config.yaml"]
        if len(paths) > 1:
            raise InputError("Pass one `--configfile`, and override single keys with `--config`.")
        return Path(paths[0])

    def _find_work_directory(self) -> Path:
        if Path(MARKER).exists():
            return Path.cwd()
        study_file, overrides = self._get_study_file(), self._workflow.config_settings.config
        return resolve_paths(study_file, read_keys(study_file, overrides)).work_directory

    @property
    def _runs_jobs(self) -> bool:
        workflow = self._workflow
        return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)

    @cached_property
    def _plan(self) -> Plan:
        """Evaluated while the DAG is built: before that, `_runs_jobs` is not known."""
        try:
            return self._session.plan if self._session else load_plan(self.work_directory)
        except (InputError, OSError) as error:
            if self._session and self._runs_jobs:
                self._session.archive_rejected()
            print_error(*describe_error(error) or [str(error)])
            raise ReportedError from None

    def expand_target(self, pattern: str) -> InputFunction:
        """Return the input function of the target rule: `pattern` with the study's wildcards."""

        def get_target(_: Any) -> list[str]:
            target = pattern.format(**self._plan.wildcards[self._plan.get_job("publish").key])
            if self._workflow.touch:  # modification times are ignored, so touching would only create logs
                return []
            if self._session:
                self._force_pending_jobs(self._session)
            return [target]

        return get_target

    def _force_pending_jobs(self, session: Session) -> None:
        dag, plan = self._workflow.dag, self._plan
        rules = {key: self._workflow.get_rule(job.stage) for key, job in plan.jobs.items()}
        outputs = {key: [str(p).format(**plan.wildcards[key]) for p in rules[key].output] for key in rules}
        forced = {key for key in rules if rules[key] in dag.forcerules or dag.forcefiles & set(outputs[key])}
        if not session.read_summary().get("is_estimable", True):
            forced.add(plan.get_job("publish").key)  # so that every run exits with status 1
        if forced:
            session.pending_jobs = session.find_pending_jobs(forced)
        for job in session.pending_jobs:
            dag.forcefiles.update(path for path in outputs[job.key] if Path(path).exists())
        # Snakemake reruns no dependent of a forced job, even a forced one, through an `ancient` input.
        stages = {job.stage for job in session.pending_jobs if dag.forcefiles & set(outputs[job.key])}
        patterns = {str(pattern) for stage in stages for pattern in self._workflow.get_rule(stage).output}
        for pattern in (item for rule in rules.values() for item in rule.input if str(item) in patterns):
            pattern.flags.pop("ancient", None)

    def mark_ancient(self, path: Any) -> Any:
        """Flag the input `path` as `ancient`, unless its job is forced to run again."""
        dag = self._workflow.dag
        is_forced = dag is not None and path in dag.forcefiles
        # The results of an input function are flagged when it is called.
        return path if callable(path) or is_forced else ancient(path)

    def expand_input(self, pattern: str, name: str) -> InputFunction:
        """Return an input function: `pattern` with the wildcards of each producer of the input `name`."""

        def get_paths(wildcards: Any) -> list[str]:
            sources = self._plan.find_job(dict(wildcards.items())).inputs.get(name, [])
            return [str(pattern).format(**self._plan.wildcards[key]) for key, _ in sources]

        return get_paths

    # Snakemake evaluates a function that takes `input` again once the inputs exist.
    def get_memory_mb(self, wildcards: Any, input: Any, attempt: int, rulename: str) -> int:
        """Return the memory for `attempt` of the job of `rulename` with `wildcards` and `input`."""
        return resources.estimate_memory_mb(*self._get_workload(rulename, wildcards, input)) * attempt

    def get_minutes(self, wildcards: Any, input: Any, attempt: int, rulename: str) -> int:
        """Return the run time for `attempt` of the job of `rulename` with `wildcards` and `input`."""
        return resources.estimate_minutes(*self._get_workload(rulename, wildcards, input)) * attempt

    def _get_workload(self, rule: str, wildcards: Any, input: Any) -> tuple[Any, int, Path]:
        path = Path(input.get("subjects", ""))
        job = self._plan.find_job(dict(wildcards.items()), rule)
        return job, path.stat().st_size if path.is_file() else 0, self._plan.extract_path

    def run_job(self, rule: str, wildcards: Any, input: Any, output: Any) -> None:
        """Run the job of `rule` with `wildcards`, from the named files `input` to those in `output`."""
        with self._start_lock:
            if self._session and not self._session.lock:  # under `--no-hooks`
                self._session.prepare_run()
        inputs = {n: [Path(p) for p in ([v] if isinstance(v, str) else v)] for n, v in input.items()}
        job = self._plan.find_job(dict(wildcards.items()), rule)
        execute_job(self._plan, job, inputs, {name: Path(path) for name, path in output.items()})

    def handle_start(self) -> None:
        """Lock the work directory and archive outdated results, just before the first job."""
        if not (self._hook_session and self._runs_jobs):
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # the scheduler has replaced it
            return
        if all(job.rule.norun for job in self._workflow.dag.needrun_jobs()):  # possible under `--until`
            return
        with _exit_on_error():
            if self._workflow.local_exec:
                exit_on_signal(sys.stderr)
            else:
                _require_shell_safe(self.work_directory, self._workflow.config_settings.config_args or [])
                # Cancel the submitted jobs. Snakemake's own handler exits with status 0 and no report.
                signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._hook_session.prepare_run()

    def handle_success(self) -> None:
        """Print the results, if they were published, and exit with status 1 if no slope is estimable."""
        session = self._hook_session
        if session and self._runs_jobs and session.read_summary() and not session.print_summary():
            sys.exit(1)

    def handle_error(self) -> None:
        """Print the errors of the failed jobs."""
        if self._hook_session:
            print_error(*collect_errors(self._plan))


def _require_shell_safe(work_directory: Path, config_arguments: list[str]) -> None:
    """Executors put both into shell commands, with quoting that these characters escape."""
    if re.search(r"""["'$`\\\n]""", work_directory.as_posix()):
        raise InputError(
            f"work: a cluster's shell would interpret the quote, $ or backslash in {work_directory}. "
            "Name another directory."
        )
    if any(re.search(r"""['$`\\\n]""", argument) for argument in config_arguments):
        raise InputError(
            "A cluster's shell would interpret the quote, $ or backslash in `--config`. "
            "Put the value in the study file."
        )


@contextmanager
def _exit_on_error() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        print_error(*describe_error(error) or [str(error)])
        sys.exit(1)
