"""Resolve the paths that a study file names, and hash the files at them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calslope.common.errors import InputError
from calslope.storage.files import hash_file, hash_json, list_files
from calslope.study import Study, parse_section, read_yaml


@dataclass(frozen=True)
class StudyPaths:
    """The absolute paths of `study_file`, its `output_directory` and its `work_directory`."""

    study_file: Path
    output_directory: Path
    work_directory: Path

    def get_owner_id(self, directory: Path) -> str:
        """Hash the study file's path relative to `directory`, which is unchanged when a project moves."""
        return hash_json(get_relative_path(self.study_file, directory))


def get_relative_path(path: Path, start: Path) -> str:
    """Return `path` relative to `start` in POSIX form, or absolute if it is on another Windows drive."""
    return (path.relative_to(start, walk_up=True) if path.anchor == start.anchor else path).as_posix()


def read_keys(study_file: Path, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `study_file`, recursively updated with `overrides`."""
    return _merge_keys(read_yaml(study_file), overrides)


def _merge_keys(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    nested = [k for k, v in overrides.items() if isinstance(v, Mapping) and isinstance(keys.get(k), Mapping)]
    return {**keys, **overrides} | {key: _merge_keys(keys[key], overrides[key]) for key in nested}


def resolve_paths(study_file: Path, keys: Mapping[str, Any]) -> StudyPaths:
    """Resolve the directories of `study_file`. `keys` is not validated: an invalid study has results too."""
    study_file = study_file.parent.resolve() / study_file.name
    output_directory, work_directory = (
        _resolve_path(study_file, _parse_name(keys.get(key)) or Path(default, study_file.stem)).resolve()
        for key, default in (("output", "reports"), ("work", "work"))
    )
    if work_directory.is_relative_to(output_directory) or output_directory.is_relative_to(work_directory):
        raise InputError(
            f"output, work: one of {output_directory} and {work_directory} contains the other. The work "
            "directory holds person-level data and the output directory must not. Use separate directories."
        )
    return StudyPaths(study_file, output_directory, work_directory)


def _parse_name(value: object) -> str | None:
    name = str(value).strip() if isinstance(value, str | int | float) else ""
    return name if name and "\0" not in name else None


def _resolve_path(study_file: Path, path: str | Path) -> Path:
    return (study_file.parent / os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib raises on ~typo)


def read_study(study_file: Path, keys: Mapping[str, Any]) -> tuple[Study, Path]:
    """Validate `keys`, and return the study and its extract's path, resolved against `study_file`."""
    study = parse_section(Study, keys, study_file.parent)
    if study.data is None or study.data.path is None:
        raise InputError("data: name the extract, such as `data: cohort.csv`.")
    return study, _resolve_path(study_file, study.data.path)


def resolve_templates(study_file: Path, study: Study) -> Path | None:
    """Return the template directory of `study`, resolved against `study_file`, if it names one."""
    directory = _resolve_path(study_file, study.report.templates) if study.report.templates else None
    if directory and not directory.is_dir():
        raise InputError(f"report.templates: there is no directory {directory}. Correct or remove the key.")
    return directory


def hash_templates(directory: Path | None, paths: StudyPaths) -> str:
    """Hash the files under `directory`, except those in the output and work directories of `paths`."""
    files = {name: directory.resolve() / name for name in list_files(directory)} if directory else {}
    excluded = paths.output_directory, paths.work_directory
    return hash_json({n: hash_file(p) for n, p in files.items() if not any(map(p.is_relative_to, excluded))})


def identify_extract(path: Path) -> dict[str, str]:
    """Return the `name` and `sha256` of the extract at `path`."""
    if not path.is_file():
        raise InputError(f"data: there is no file {path}. Correct the path, relative to the study file.")
    try:
        return {"name": path.name, "sha256": hash_file(path)}
    except OSError as error:
        raise InputError(f"data: the extract {path} cannot be read: {error.strerror}.") from None


def require_unchanged(description: str, is_unchanged: bool) -> None:
    """Raise an InputError that starts with `description`, unless `is_unchanged`."""
    if not is_unchanged:
        raise InputError(f"{description} changed during the run. When it is complete, run the command again.")


@contextmanager
def guard_extract(path: Path, expected: dict[str, str]) -> Iterator[None]:
    """Raise an InputError unless the extract at `path` has the identity `expected` throughout the block."""
    signature = _get_signature(path)
    try:
        yield
    finally:  # also after a parse error, since a partly replaced file would be reported as corrupt
        is_unchanged = identify_extract(path) == expected and _get_signature(path) == signature
        require_unchanged("The extract", is_unchanged)


def _get_signature(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def require_writable(key: str, directory: Path) -> None:
    """Raise an InputError for the study key `key` unless `directory` can be created or written to."""
    existing = next((path for path in (directory, *directory.parents) if path.exists()), directory)
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise InputError(f"{key}: {existing} is not a writable directory. Change its permissions or `{key}`.")


def make_ownership_error(key: str, directory: Path) -> InputError:
    """Return the error for a `directory`, named by the study key `key`, that another study owns."""
    return InputError(
        f"{key}: {directory} belongs to another study. Give this one its own `{key}`. If the study file was "
        "only renamed or moved, transfer the directory with `calslope run --adopt`."
    )
