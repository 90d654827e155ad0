"""Starter files. None overwrites an existing file."""

from pathlib import Path

from calslope.common.errors import InputError
from calslope.storage.files import write_atomically, write_text
from calslope.workflow.plan import BUNDLE


def write_demo(directory: Path) -> tuple[Path, list[Path]]:
    """Write the example to `directory`. Return its study file, and the files that the user has edited."""
    study_file, extract_path = directory / "study.yaml", directory / "gbsg.csv"
    contents = {
        # A checkout writes the results next to config/. The demo keeps them in its own directory.
        study_file: (BUNDLE / "config/config.yaml").read_bytes().replace(b": ../", b": "),
        extract_path: (BUNDLE / "config/gbsg.csv").read_bytes(),
    }
    edited = [path for path, content in contents.items() if path.exists() and path.read_bytes() != content]
    if study_file in edited and not extract_path.exists():
        raise InputError(f"{study_file} is a study of your own. Name another directory for the demo.")
    for path in (path for path in contents if not path.exists()):
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(contents[path])
    return study_file, edited


def write_profile(directory: Path) -> Path:
    """Write the Slurm profile to `directory`, and return the file's path."""
    write_new_file(directory / "config.yaml", (BUNDLE / "profiles/slurm/config.yaml").read_text("utf-8"))
    return directory / "config.yaml"


def require_new_file(path: Path) -> None:
    """Raise an InputError if `path` exists."""
    if path.exists():
        raise InputError(
            f"{path} already exists, and calslope does not overwrite it. Move it, or use another name."
        )


def write_new_file(path: Path, text: str) -> None:
    """Write `text` to `path`, which must not exist."""
    require_new_file(path)
    write_text(path, text)
