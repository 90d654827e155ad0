"""Write a report to the output directory: from a run's `report` job, or rebuilt from the stored tables."""

import shutil
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from calslope.common.errors import InputError
from calslope.common.terminal import OutputBlock
from calslope.report import write_report
from calslope.results import read_results
from calslope.results.model_files import write_model_files
from calslope.storage import output
from calslope.storage.changes import Changes
from calslope.storage.differencing import SafeScope, find_safe_scope
from calslope.storage.files import (
    hash_file,
    hash_files,
    read_json_object,
    remove_path,
    write_json,
    write_text,
)
from calslope.storage.history import History, archive_results
from calslope.storage.paths import StudyPaths
from calslope.storage.snapshots import count_subject_changes, read_snapshot, write_snapshot


def publish_results(
    paths: StudyPaths, run: dict[str, str], source: Path, subjects: pd.DataFrame, scratch_directory: Path
) -> list[OutputBlock]:
    """Install the files in `source` in the output directory of `paths`, and return what changed.

    `run` holds the `fingerprint` and `cohort` keys, and `subjects` the snapshot. changes.html and
    provenance.json are built in `scratch_directory`.
    """
    history, hashes, directory = History(paths.work_directory), hash_files(source), paths.output_directory
    about, blocks = read_json_object(source / output.ABOUT), []
    write_snapshot(subjects, history.get_snapshot_path(run["cohort"]))
    remove_path(scratch_directory)
    with output.lock_output(directory):
        published = output.find_published_results(paths)
        if (
            published
            and published.has_results(run["fingerprint"], hashes)
            and not published.list_modified_files()
        ):
            remove_path(directory / output.STAGING_DIRECTORY)
            return []
        archive_results(paths)
        if previous := history.find_previous(run["fingerprint"], hashes):
            try:
                changes = _compare_runs(history, previous, source, run["cohort"], subjects)
                write_text(scratch_directory / output.CHANGES, changes.render_html())
                blocks = changes.build_blocks()
            except InputError as error:  # such as a later format version, which must not block this run
                blocks = [OutputBlock("What changed", ["The old results cannot be read.", *error.problems])]
        time, hashes = datetime.now(UTC).isoformat(timespec="seconds"), hashes | hash_files(scratch_directory)
        run = {"time": time, **run, "owner": paths.get_owner_id(directory)}
        write_json(scratch_directory / output.PROVENANCE, about | {"run": run, "files": hashes})
        output.require_no_conflict(directory, [*hashes, output.PROVENANCE])
        output.install_files([source, scratch_directory], directory)
    history.prune_snapshots([run["cohort"], *([previous.run["cohort"]] if previous else [])])
    remove_path(scratch_directory)
    return blocks


def _compare_runs(
    history: History, previous: output.Publication, source: Path, cohort_key: str, subjects: pd.DataFrame
) -> Changes:
    old, new, entry = read_results(previous.directory), read_results(source), previous.directory.name
    if previous.run["cohort"] == cohort_key:
        return Changes(old, new, entry, SafeScope(new.study.subgroup_names))
    old_subjects = read_snapshot(history.get_snapshot_path(previous.run["cohort"]), old.study, new.study)
    scope = find_safe_scope(old, new, old_subjects, subjects)
    if scope is None and old_subjects is not None:
        return Changes(old, new, entry)
    return Changes(
        old, new, entry, scope, *count_subject_changes(old.study, new.study, old_subjects, subjects)
    )


def rebuild_report(directory: Path, templates: Path | None, report_step: Callable[[], None]) -> list[str]:
    """Rewrite the report in `directory` from its tables with `templates`, calling `report_step` per figure.

    Return the names of the backups of files that the user had edited.
    """
    results = read_results(directory)
    with tempfile.TemporaryDirectory() as scratch_name, output.lock_output(directory):
        scratch_directory, published = Path(scratch_name), output.read_publication(directory)
        write_report(results, scratch_directory, templates, report_step)
        write_model_files(results.study, results.tables, scratch_directory)
        backups = _back_up_edited_files(directory, scratch_directory, published.files if published else {})
        if published:  # list every new file, so that a later run archives them all
            hashes = hash_files(scratch_directory)
            is_identical = hashes.items() <= published.files.items()
            run = published.run | ({} if is_identical else {"fingerprint": "rebuilt"})
            provenance = published.provenance | {"run": run, "files": published.files | hashes}
            write_json(scratch_directory / output.PROVENANCE, provenance)
        output.install_files([scratch_directory], directory)
    return backups


def _back_up_edited_files(directory: Path, scratch_directory: Path, old_hashes: dict[str, str]) -> list[str]:
    backups = []
    for name, new_hash in hash_files(scratch_directory).items():
        path = directory / name
        if path.is_file() and (current_hash := hash_file(path)) not in (new_hash, old_hashes.get(name)):
            backups.append(Path(name).with_stem(f"{path.stem}-edited-{current_hash[:8]}").as_posix())
            shutil.copyfile(path, scratch_directory / backups[-1])
    return backups
