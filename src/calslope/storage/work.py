"""The work directory: private, ignored by git, owned by one study, and locked by one run at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import BaseFileLock

from calslope.common.errors import InputError
from calslope.storage import files
from calslope.storage.history import History
from calslope.storage.output import read_publication
from calslope.storage.paths import StudyPaths, get_relative_path, make_ownership_error, resolve_paths

MARKER = "calslope.json"
_IGNORED_PREFIXES = (files.LOCK_FILE, files.TEMPORARY_PREFIX, ".snakemake", ".DS_Store")


def require_ownership(paths: StudyPaths, adopt: bool = False) -> None:
    """Raise an InputError unless the work directory of `paths` is new, the study's own, or to `adopt`."""
    directory = paths.work_directory
    if not (directory / MARKER).exists():
        names = (path.name for path in directory.glob("*"))
        if directory.is_file() or not all(name.startswith(_IGNORED_PREFIXES) for name in names):
            raise InputError(
                f"work: {directory} contains files that calslope did not write. Name a new or empty "
                "directory: calslope restricts its permissions and deletes obsolete files from it."
            )
    elif not adopt and (owner := files.read_json_object(directory / MARKER).get("owner")):
        if owner != paths.get_owner_id(directory):
            raise make_ownership_error("work", directory)
    elif not adopt:  # the marker is corrupt, and is rewritten unless the history is another study's
        latest = next(History(directory).read_publications(), None)
        if latest and latest.run["owner"] != paths.get_owner_id(paths.output_directory):
            raise InputError(
                f"work: {directory / MARKER} is empty or corrupt, and the history was written for another "
                "study file or `output`. If the directory is this study's, run `calslope run --adopt` once."
            )


def lock_work_directory(paths: StudyPaths, adopt: bool) -> BaseFileLock:
    """Create the work directory of `paths`, make it private and return its lock; `adopt` takes it over."""
    paths.work_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = files.acquire_lock(paths.work_directory)
    require_ownership(paths, adopt)  # another study may have claimed it since the first check
    paths.work_directory.chmod(0o700)
    if not (paths.work_directory / MARKER).exists():
        write_marker(paths)
    files.write_text(paths.work_directory / ".gitignore", "*\n")
    return lock


def _build_marker(paths: StudyPaths) -> dict[str, str]:
    output = get_relative_path(paths.output_directory, paths.work_directory)
    return {"owner": paths.get_owner_id(paths.work_directory), "output": output}


def write_marker(paths: StudyPaths) -> None:
    """Record the study file and the output directory of `paths` in the work directory."""
    files.write_json(paths.work_directory / MARKER, _build_marker(paths))


def is_marker_current(paths: StudyPaths) -> bool:
    """Return whether the work directory records the study file and the output directory of `paths`."""
    return files.read_json_object(paths.work_directory / MARKER) == _build_marker(paths)


def find_previous_output(paths: StudyPaths) -> StudyPaths | None:
    """Return `paths` with the last run's output directory, if that differs and has this study's results."""
    output = files.read_json_object(paths.work_directory / MARKER).get("output")
    # Format 1 did not record it, so only the default can be found.
    default = resolve_paths(paths.study_file, {}).output_directory
    directory = (paths.work_directory / output).resolve() if isinstance(output, str) else default
    has_moved = directory != paths.output_directory and (paths.work_directory / MARKER).exists()
    publication = read_publication(directory) if has_moved else None
    is_owned = publication and publication.run["owner"] == paths.get_owner_id(directory)
    return replace(paths, output_directory=directory) if is_owned else None


@contextmanager
def reserve_work_directory(directory: Path) -> Iterator[None]:
    """Create `directory` for Snakemake, and undo that after the block if no job was started in it."""
    start_directory = Path.cwd()
    created = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        yield
    finally:
        if created and not (directory / MARKER).exists():
            with suppress(OSError):
                os.chdir(start_directory)  # Windows cannot delete the current directory
                files.remove_path(directory / ".snakemake")
                for path in created:
                    path.rmdir()
