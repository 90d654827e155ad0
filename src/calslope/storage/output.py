"""The output directory. Its provenance.json lists the files that calslope wrote; no other file is modified.

provenance.json is installed first and report.html last, and they are removed in reverse order. So every file
is always listed, files of two runs never coexist, and a report exists only with all its tables.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from calslope.common.errors import InputError
from calslope.storage.files import (
    LOCK_FILE,
    acquire_lock,
    copy_files,
    hash_file,
    list_files,
    read_json_object,
    remove_path,
    sync_paths,
)
from calslope.storage.paths import StudyPaths, make_ownership_error

PROVENANCE, REPORT, CHANGES, ABOUT = "provenance.json", "report.html", "changes.html", "data/about.json"
STAGING_DIRECTORY = ".calslope-incoming"


@dataclass(frozen=True)
class Publication:
    """One run's files in `directory` (an output directory or a history entry), and their `provenance`."""

    directory: Path
    provenance: dict[str, Any]

    @property
    def run(self) -> dict[str, str]:
        """The run's `owner`, and the keys of its `report` job (`fingerprint`) and `split` job (`cohort`)."""
        return dict(self.provenance["run"])

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file as it was written, by relative path."""
        return dict(self.provenance["files"])

    @property
    def is_interrupted(self) -> bool:
        """Whether the run was killed before it installed report.html."""
        is_staged = (self.directory / STAGING_DIRECTORY / REPORT).exists()
        return is_staged and not (self.directory / REPORT).exists()

    def list_existing_files(self) -> list[str]:
        """Return provenance.json and the listed files that still exist."""
        return [name for name in (PROVENANCE, *self.files) if (self.directory / name).is_file()]

    def list_modified_files(self) -> list[str]:
        """Return the files that were edited or deleted after they were written."""
        hashes = {name: hash_file(self.directory / name) for name in self.list_existing_files()}
        names = [name for name, expected in self.files.items() if hashes.get(name) != expected]
        # provenance.json cannot list its own hash, but it repeats the content of about.json.
        about = {} if ABOUT in names else read_json_object(self.directory / ABOUT)
        return names if about.items() <= self.provenance.items() else [PROVENANCE, *names]

    def has_results(self, fingerprint: str, hashes: dict[str, str]) -> bool:
        """Compare `fingerprint` and the file `hashes`: another processor can give other bytes."""
        return self.run["fingerprint"] == fingerprint and hashes.items() <= self.files.items()

    def remove_files(self) -> None:
        """Delete the listed files, and the subdirectories that become empty."""
        for name in reversed(_sort_for_install(self.list_existing_files())):
            (self.directory / name).unlink()
        for parent in sorted({p for name in self.files for p in PurePath(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # it contains the user's files
                (self.directory / parent).rmdir()


def _sort_for_install(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (name != PROVENANCE, name == REPORT, name))


def read_publication(directory: Path) -> Publication | None:
    """Return the publication in `directory`, or None if its provenance.json is missing or invalid."""
    match provenance := read_json_object(directory / PROVENANCE):
        case {"run": {"owner": str(), "fingerprint": str(), "cohort": str()}, "files": dict(files)}:
            if not any(path.anchor or ".." in path.parts for path in map(PurePath, files)):
                return Publication(directory, provenance)
    return None


def find_published_results(paths: StudyPaths, adopt: bool = False) -> Publication | None:
    """Return the publication in the output directory of `paths`: this study's, or any with `adopt`."""
    directory = paths.output_directory
    if directory.is_file():
        raise InputError(f"output: {directory} is a file. Name a directory.")
    if publication := read_publication(directory):
        if not adopt and publication.run["owner"] != paths.get_owner_id(directory):
            raise make_ownership_error("output", directory)
        return publication
    if (directory / PROVENANCE).exists():
        raise InputError(
            f"output: {directory / PROVENANCE} is empty, corrupt or not from calslope, so the files of the "
            "last run cannot be identified. Restore it, or move it and those files out of the directory."
        )
    require_no_conflict(directory, [REPORT, "results.csv"])
    return None


def require_no_conflict(directory: Path, names: list[str]) -> None:
    """Raise an InputError if writing the relative paths `names` would overwrite a file in `directory`."""
    conflicts = [directory / name for name in names if (directory / name).exists()]
    conflicts += [
        directory / p for name in names for p in PurePath(name).parents if (directory / p).is_file()
    ]
    if conflicts:
        raise InputError(
            f"output: {conflicts[0]} exists and is not listed in {PROVENANCE}. "
            "Move it, with any earlier results next to it, or change `output`."
        )


@contextmanager
def lock_output(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it for the block, against another run with the same `output`."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = acquire_lock(directory)
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes it on release
            (directory / LOCK_FILE).unlink()
        lock.release()


def install_files(sources: list[Path], directory: Path) -> None:
    """Stage the files of the directories `sources`, flush them to disk, and rename them into `directory`."""
    staging_directory = directory / STAGING_DIRECTORY
    remove_path(staging_directory)
    try:
        for source in sources:
            copy_files(list_files(source), source, staging_directory)
        names = _sort_for_install(list_files(staging_directory))
        sync_paths(staging_directory / name for name in names)
        parents = {(directory / name).parent for name in names}
        for parent in parents:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        remove_path(staging_directory)
        raise
    for name in names:
        (staging_directory / name).replace(directory / name)
        if name in (names[0], *names[-2:]):  # so that the order also survives a power failure
            sync_paths(parents)
    remove_path(staging_directory)
