"""Check whether a model's predictions match what happened to new people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calslope.common.errors import InputError
from calslope.common.version import __version__

if TYPE_CHECKING:
    from calslope.api.measures import compute_measures
    from calslope.api.result import Result
    from calslope.api.scoring import make_scorer
    from calslope.api.slope import Slope, calibration_slope
    from calslope.api.validation import validate

__all__ = [
    "InputError",
    "Result",
    "Slope",
    "__version__",
    "calibration_slope",
    "compute_measures",
    "make_scorer",
    "validate",
]

# Loaded on first use, so that `calslope --help` does not wait for pandas.
_MODULES = {
    "Result": "result",
    "compute_measures": "measures",
    "make_scorer": "scoring",
    "validate": "validation",
    "Slope": "slope",
    "calibration_slope": "slope",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'calslope' has no attribute {name!r}")
    return getattr(import_module(f"calslope.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
