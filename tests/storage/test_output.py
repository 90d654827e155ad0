"""Replacing one run's files with another's, and the paths and ownership of the two directories."""

import errno
import os
import shutil
from pathlib import Path, PureWindowsPath

import pytest

from calslope.common.errors import InputError
from calslope.storage import output, work
from calslope.storage.files import hash_files, write_json, write_text
from calslope.storage.history import archive_results
from calslope.storage.paths import (
    get_relative_path,
    guard_extract,
    identify_extract,
    read_keys,
    resolve_paths,
)
from tests.support.project import read_files

OLD_FILES = {"report.html": "old", "results.csv": "old", "data/flow.csv": "old", "figures/removed.svg": "old"}
NEW_FILES = {"report.html": "new", "results.csv": "new", "data/flow.csv": "new", "tables/added.csv": "new"}
USER_FILES = {"data/mine.txt": b"mine"}


def get_paths(directory, **keys):
    return resolve_paths(directory / "study.yaml", keys)


def write_run(directory, files):
    for name, text in files.items():
        write_text(directory / name, text)
    paths = get_paths(directory)
    run = {"owner": paths.get_owner_id(paths.output_directory), "fingerprint": directory.name, "cohort": ""}
    write_json(directory / "provenance.json", {"run": run, "files": hash_files(directory)})
    return directory


@pytest.fixture
def paths(tmp_path):
    paths = get_paths(tmp_path / "project")
    output.install_files([write_run(tmp_path / "old", OLD_FILES)], paths.output_directory)
    (paths.output_directory / "data/mine.txt").write_text("mine")
    write_run(tmp_path / "new", NEW_FILES)
    return paths


def replace_results(paths, source):
    published = output.find_published_results(paths)
    if not (
        published and published.run["fingerprint"] == source.name and not published.list_modified_files()
    ):
        archive_results(paths)
        output.install_files([source], paths.output_directory)


def record_calls(monkeypatch, names, callback):
    def wrap(name, function):
        return lambda *args, **kwargs: callback(name, *args) or function(*args, **kwargs)

    for name in names:
        monkeypatch.setattr(os, name, wrap(name, getattr(os, name)))


def test_install_files_mixes_and_loses_nothing_when_killed_at_any_step(paths, tmp_path, monkeypatch):
    old, new, states = read_files(tmp_path / "old"), read_files(tmp_path / "new"), []
    with monkeypatch.context() as patch:
        names = ("replace", "unlink", "rmdir", "mkdir")
        record_calls(patch, names, lambda *_: states.append(read_files(tmp_path / "project")))
        replace_results(paths, tmp_path / "new")
    states = [state for index, state in enumerate(states) if state not in states[:index]]
    assert len(states) > 15
    for index, state in enumerate(states):
        for name, content in state.items():
            write_text(tmp_path / str(index) / name, content.decode())
        copy = get_paths(tmp_path / str(index))
        visible = read_files(copy.output_directory, ["mine.txt", output.STAGING_DIRECTORY])
        assert visible.items() <= old.items() or visible.items() <= new.items()
        assert "report.html" not in visible or visible in (old, new)

        replace_results(copy, tmp_path / "new")
        assert read_files(copy.output_directory) == new | USER_FILES
        assert read_files(copy.work_directory) == {f"history/0001/{name}": text for name, text in old.items()}


def test_archive_and_install_flush_each_file_before_the_old_one_is_lost(paths, tmp_path, monkeypatch):
    synced_inodes, checked = set(), []

    def check_call(name, target, *_):
        if name == "fsync":
            synced_inodes.add(os.fstat(target if isinstance(target, int) else target.fileno()).st_ino)
        elif name == "unlink" and Path(target).is_relative_to(paths.output_directory) and target.is_file():
            copy = paths.work_directory / "history/0001" / target.relative_to(paths.output_directory)
            checked.append({copy.stat().st_ino, copy.parent.stat().st_ino} <= synced_inodes)
        elif name == "replace":
            checked.append(target.stat().st_ino in synced_inodes)

    record_calls(monkeypatch, ("fsync", "unlink", "replace"), check_call)
    archive_results(paths)
    synced_inodes.clear()  # inode numbers are reused
    output.install_files([tmp_path / "new"], paths.output_directory)
    assert checked == [True] * 11  # the history entry, 5 old files and 5 new ones


def test_install_files_leaves_no_new_file_when_the_disk_fills(paths, tmp_path, monkeypatch):
    archive_results(paths)
    copy_file = shutil.copyfile

    def copy_until_full(source, target):
        if source.name == "results.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        copy_file(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(OSError, match="No space"):
        output.install_files([tmp_path / "new"], paths.output_directory)
    assert read_files(paths.output_directory) == USER_FILES


def test_archive_results_rejects_a_listed_path_outside_the_directory(paths, tmp_path):
    provenance = output.find_published_results(paths).provenance | {"files": {"../../../old/report.html": ""}}
    write_json(paths.output_directory / "provenance.json", provenance)
    with pytest.raises(InputError, match="corrupt or not from calslope"):
        archive_results(paths)
    assert (tmp_path / "old/report.html").exists()


def test_require_no_conflict_rejects_a_file_at_a_directory_path(tmp_path):
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(InputError, match="figures exists"):
        output.require_no_conflict(tmp_path, ["figures/curve.svg"])


def test_require_ownership_uses_the_history_if_the_marker_is_empty(paths, tmp_path):
    archive_results(paths)
    (paths.work_directory / work.MARKER).write_text("")
    work.require_ownership(paths)
    other = resolve_paths(tmp_path / "project/other.yaml", {"work": "work/study"})
    with pytest.raises(InputError, match=r"calslope\.json is empty or corrupt"):
        work.require_ownership(other)


def test_find_previous_output_finds_the_default_for_a_format_1_marker(paths, tmp_path):
    moved = get_paths(tmp_path / "project", output="release")
    assert work.find_previous_output(moved) is None  # a new work directory has no previous run
    write_json(paths.work_directory / work.MARKER, {"owner": paths.get_owner_id(paths.work_directory)})
    assert work.find_previous_output(moved) == paths
    assert work.find_previous_output(paths) is None


@pytest.mark.parametrize(
    ("start", "expected"), [("C:/a/out", "../study.yaml"), ("D:/out", "C:/a/study.yaml")]
)
def test_get_relative_path_handles_windows_drives(start, expected):
    assert get_relative_path(PureWindowsPath("C:/a/study.yaml"), PureWindowsPath(start)) == expected


def test_guard_extract_reports_a_concurrent_change_instead_of_corruption(tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text("complete")
    with (
        pytest.raises(InputError, match="changed during the run"),
        guard_extract(path, identify_extract(path)),
    ):
        path.write_text("co")
        raise InputError("The file is truncated.")


def test_read_keys_merges_overrides_recursively(tmp_path):
    (tmp_path / "study.yaml").write_text("outcome: {time: t, event: 010}\ntitle: a")
    keys = read_keys(tmp_path / "study.yaml", {"outcome": {"time": "u"}, "title": "b"})
    assert keys == {"outcome": {"time": "u", "event": "010"}, "title": "b"}
