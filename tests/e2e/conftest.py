import shutil

import pytest

from tests.support.project import COHORT, Project


@pytest.fixture(scope="session")
def baseline(tmp_path_factory):
    """The small study after its first run. Tests must not modify it."""
    project = Project(tmp_path_factory.mktemp("baseline")).write(COHORT)
    project.stdout = project.run("--cores", "1")
    return project


@pytest.fixture
def completed(baseline, tmp_path):
    """A copy of `baseline` in another directory, with new modification times."""
    shutil.copytree(baseline.directory, tmp_path / "copy", copy_function=shutil.copy)
    return Project(tmp_path / "copy")


@pytest.fixture
def new_project(tmp_path):
    return Project(tmp_path / "new").write(COHORT)
