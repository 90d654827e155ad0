"""Atomic and durable file operations, and content hashes."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from calslope.common.errors import InputError

TEMPORARY_PREFIX, LOCK_FILE = ".partial-", ".calslope.lock"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, then flush it to disk and rename it to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(TEMPORARY_PREFIX + secrets.token_hex(8))
    try:
        yield temporary_path
        sync_paths([*temporary_path.rglob("*"), temporary_path])
        if path.is_dir():
            remove_path(path)
        temporary_path.replace(path)
        sync_paths([path.parent])
    finally:
        remove_path(temporary_path)


def sync_paths(paths: Iterable[Path]) -> None:
    """Flush the files and directories in `paths` to disk."""
    for path in paths:
        if path.is_file():
            with path.open("rb+") as file:  # Windows flushes only a writable handle
                os.fsync(file)
            continue
        with suppress(OSError):  # Windows and some network file systems cannot flush a directory
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def remove_path(path: Path) -> None:
    """Delete the file or directory tree at `path`, if there is one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically as UTF-8, unless the file already has that content."""
    content = text.encode("utf-8", "backslashreplace")
    if not (path.is_file() and path.read_bytes() == content):
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically as JSON."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in `path`, or an empty dict if the file is missing or corrupt."""
    try:
        value = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def list_files(directory: Path) -> list[str]:
    """Return the relative POSIX path of each file under `directory` that is not hidden."""
    paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in paths if not any(part[0] == "." for part in path.parts))


def copy_files(names: Iterable[str], source: Path, target: Path) -> None:
    """Copy the files at the relative paths `names` from the directory `source` to `target`."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def hash_json(value: Any) -> str:
    """Return a short hash of the JSON form of `value`."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_files(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file under `directory`, by relative path."""
    return {name: hash_file(directory / name) for name in list_files(directory)}


def acquire_lock(directory: Path) -> BaseFileLock:
    """Lock `directory` with an operating-system lock, which is released however the process ends."""
    lock = FileLock(directory / LOCK_FILE, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run of calslope is using {directory}. Wait for it to finish, or stop it."
        ) from None
    return lock
