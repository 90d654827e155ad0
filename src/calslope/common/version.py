"""The version of calslope, and those of the software that can change a result."""

import platform
import re
from functools import cache

__version__ = "0.1.0"


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of calslope, Python and each run-time requirement in the package metadata."""
    from importlib import metadata  # slow to import, and `--help` does not need it

    requirements = [text for text in metadata.requires("calslope") or [] if "extra ==" not in text]
    names = [re.split(r"[^\w.-]", text)[0] for text in requirements]
    libraries = {name: metadata.version(name) for name in names}
    return {"calslope": __version__, "python": platform.python_version()} | libraries
