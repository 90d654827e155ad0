"""Earlier results, in numbered entries under history/ in the work directory."""

from collections.abc import Iterator
from pathlib import Path

from calslope.storage.files import TEMPORARY_PREFIX, copy_files, hash_file, remove_path, write_atomically
from calslope.storage.output import STAGING_DIRECTORY, Publication, find_published_results, read_publication
from calslope.storage.paths import StudyPaths


class History:
    """The history in `work_directory`."""

    def __init__(self, work_directory: Path) -> None:
        self.directory = work_directory / "history"

    def _list_entries(self) -> list[Path]:
        entries = [path for path in self.directory.glob("*") if path.name.isdecimal()]
        return sorted(entries, key=lambda path: int(path.name), reverse=True)

    def read_publications(self) -> Iterator[Publication]:
        """Yield the entries that have a valid provenance.json, the latest first."""
        return filter(None, map(read_publication, self._list_entries()))

    def add_entry(self, publication: Publication) -> Path:
        """Copy the files of `publication` to a new entry, flush them to disk, and return its path."""
        entries, names = self._list_entries(), publication.list_existing_files()
        # A run that was killed right after this copy has already added them.
        if entries and all(_is_copy(publication.directory / name, entries[0] / name) for name in names):
            return entries[0]
        for path in self.directory.glob(f"{TEMPORARY_PREFIX}*"):
            remove_path(path)
        entry = self.directory / f"{int(entries[0].name) + 1 if entries else 1:04}"
        with write_atomically(entry) as temporary_path:
            copy_files(names, publication.directory, temporary_path)
        return entry

    def find_previous(self, fingerprint: str, hashes: dict[str, str]) -> Publication | None:
        """Return the latest entry with unmodified tables that differs in `fingerprint` or file `hashes`."""
        entries = (entry for entry in self.read_publications() if not entry.has_results(fingerprint, hashes))
        return next(
            (entry for entry in entries if not any(map(_is_table, entry.list_modified_files()))), None
        )

    def get_snapshot_path(self, cohort_key: str) -> Path:
        """Return the path of the person-level snapshot of the cohort with `cohort_key`."""
        return self.directory / "people" / f"{Path(cohort_key).name}.parquet"

    def prune_snapshots(self, retained_keys: list[str]) -> None:
        """Delete the snapshots of all cohorts except those with `retained_keys`."""
        for path in set(self.directory.glob("people/*")) - set(map(self.get_snapshot_path, retained_keys)):
            remove_path(path)


def _is_copy(source: Path, target: Path) -> bool:
    return target.is_file() and hash_file(source) == hash_file(target)


def _is_table(name: str) -> bool:
    return name == "results.csv" or name.startswith("data/")


def archive_results(paths: StudyPaths, adopt: bool = False) -> Path | None:
    """Move the results in the locked output directory of `paths` to the history, and return the entry.

    With `adopt`, they may be another study's.
    """
    entry = None
    if publication := find_published_results(paths, adopt):
        entry = None if publication.is_interrupted else History(paths.work_directory).add_entry(publication)
        publication.remove_files()
    remove_path(paths.output_directory / STAGING_DIRECTORY)
    return entry
