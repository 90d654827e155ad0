"""One run of a study in its main process. No file is written before `prepare_run` or `archive_rejected`."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from calslope.common.errors import InputError
from calslope.common.terminal import OutputBlock, print_blocks, print_error, print_message
from calslope.pipeline.graph import Job, plan_jobs
from calslope.storage import output, work
from calslope.storage.files import list_files, read_json_object, remove_path
from calslope.storage.history import archive_results
from calslope.storage.paths import (
    hash_templates,
    identify_extract,
    read_keys,
    read_study,
    require_writable,
    resolve_paths,
    resolve_templates,
)
from calslope.workflow.plan import Plan, hash_software

NOT_ESTIMABLE_MESSAGE = "No primary slope could be estimated."


@dataclass
class Session:
    """A run of `study_file` with the key `overrides`. With `adopt`, it takes another study's directories.

    Paths are printed relative to `start_directory`.
    """

    study_file: Path
    overrides: Mapping[str, Any] = field(default_factory=dict)
    adopt: bool = False
    start_directory: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        self._keys = read_keys(self.study_file, self.overrides)
        self.paths = resolve_paths(self.study_file, self._keys)
        self.study_file = self.paths.study_file  # absolute, since Snakemake changes the current directory
        self.lock: BaseFileLock | None = None
        work.require_ownership(self.paths, self.adopt)

    @cached_property
    def plan(self) -> Plan:
        """The study's jobs. Raises an InputError if the study is invalid."""
        study, extract_path = read_study(self.study_file, self._keys)
        templates = resolve_templates(self.study_file, study)
        template_hash = hash_templates(templates, self.paths)
        jobs = plan_jobs(study, identify_extract(extract_path), hash_software(), template_hash)
        self._initial_publication = output.find_published_results(self.paths, self.adopt)
        return Plan({job.key: job for job in jobs}, self.paths, extract_path, templates)

    @cached_property
    def _is_output_current(self) -> bool:
        owner = self.paths.get_owner_id(self.paths.output_directory)
        expected = {"fingerprint": self.plan.get_job("report").key, "owner": owner}
        published = self._initial_publication
        return bool(
            published and expected.items() <= published.run.items() and not published.list_modified_files()
        )

    @cached_property
    def is_up_to_date(self) -> bool:
        """Whether the current results were published before this run."""
        return self._is_output_current and work.is_marker_current(self.paths) and bool(self.read_summary())

    @cached_property
    def pending_jobs(self) -> list[Job]:
        """The jobs that must run."""
        return self.find_pending_jobs(())

    def find_pending_jobs(self, forced_keys: Collection[str]) -> list[Job]:
        """Return the jobs with `forced_keys`, those with missing or corrupt outputs, and their dependents."""
        pending: dict[str, Job] = {}
        for key, job in self.plan.jobs.items() if forced_keys or not self.is_up_to_date else ():
            is_required = job.stage == "publish" or key in forced_keys or pending.keys() & job.dependencies
            if is_required or not self.plan.list_outputs(job):
                pending[key] = job
        return list(pending.values())

    def prepare_run(self) -> None:
        """Prepare for the first job. From here on, the output directory has the current results or none."""
        require_writable("output", self.paths.output_directory)
        self._archive_outdated_results(include_current_output=not self._is_output_current)
        self.plan.save_jobs()
        self.plan.prune_obsolete_files()
        for job in self.pending_jobs:
            remove_path(self.plan.get_manifest_path(job))
            remove_path(self.plan.get_log_path(job))  # or an earlier failure would be reported again

    def archive_rejected(self) -> None:
        """Archive the results of a study that is now invalid, so that they are not mistaken for current."""
        with suppress(InputError):  # they are another study's, or locked; the study's own errors come first
            if output.find_published_results(self.paths) or work.find_previous_output(self.paths):
                self._archive_outdated_results(include_current_output=True)

    def _archive_outdated_results(self, include_current_output: bool) -> None:
        previous_paths = work.find_previous_output(self.paths)
        self.lock = work.lock_work_directory(self.paths, self.adopt)
        for paths in (previous_paths, self.paths if include_current_output else None):
            if paths and paths.output_directory.exists():
                with output.lock_output(paths.output_directory):
                    entry = archive_results(paths, self.adopt)
                if entry:
                    source, target = self._format_path(paths.output_directory), self._format_path(entry)
                    print_message(f"The earlier results in {source} were moved to {target}")
        work.write_marker(self.paths)

    def _format_path(self, path: Path) -> str:
        return str(
            path.relative_to(self.start_directory) if path.is_relative_to(self.start_directory) else path
        )

    def read_summary(self) -> dict[str, Any]:
        """Return the output of the `publish` job, or an empty dict if that job is not complete."""
        outputs = self.plan.list_outputs(self.plan.get_job("publish"))
        return read_json_object(outputs[0]) if outputs else {}

    def print_summary(self) -> bool:
        """Print the published results, and return whether any primary slope was estimable."""
        summary, published = self.read_summary(), output.find_published_results(self.paths)
        print_blocks(*(OutputBlock(**block) for block in summary["results"]))
        if self._is_output_current and published == self._initial_publication:
            print_message("\nNothing has changed since the last run.")
        else:
            print_blocks(*(OutputBlock(**block) for block in summary["changes"]), OutputBlock(lines=[""]))
        if published:
            self._print_files(published)
        if not summary["is_estimable"]:
            print_error(f"{NOT_ESTIMABLE_MESSAGE} The report gives the reasons.")
        return bool(summary["is_estimable"])

    def _print_files(self, published: output.Publication) -> None:
        unlisted = sorted(set(list_files(published.directory)) - {output.PROVENANCE, *published.files})
        if unlisted and published.provenance["study"]["disclosure"]:
            names = ", ".join(unlisted)
            print_message(f"Warning: disclosure control does not cover these files, which are yours: {names}")
        for label, name in (("Changes", output.CHANGES), ("Report", output.REPORT)):
            if name in published.files:
                print_message(f"{label}: {self._format_path(published.directory / name)}")
