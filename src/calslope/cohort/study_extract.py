"""An extract combined with the study's `data` settings."""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal, override

from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.readers import Extract
from calslope.readers.names import normalize_name

_MAX_MIXED_LEVELS = 20
_MIN_ROWS_PER_LEVEL = 3


class StudyExtract(Extract):
    """The rows of `extract` that `data.where` selects.

    `exclusions` maps each exclusion reason to the imputation numbers of the rows that it removed.
    `verified_columns` are exempt from the plausibility checks.
    """

    def __init__(
        self, extract: Extract, exclusions: dict[str, FloatArray], verified_columns: Collection[str]
    ) -> None:
        vars(self).update(vars(extract))
        self.exclusions = exclusions
        self._verified_columns = set(map(normalize_name, verified_columns))

    def is_verified(self, name: str) -> bool:
        """Return whether `data.verified_columns` lists the column `name`."""
        return normalize_name(name) in self._verified_columns

    @override
    def infer_type(self, name: str) -> Literal["number", "date", "text"]:
        """Return the type of column `name`. A few levels that mix numbers and text (0, 1, 2, 3+) are text."""
        kind = super().infer_type(name)
        try:
            if kind == "number":
                self.parse_numbers(name)
        except InputError:
            with suppress(InputError):
                self.parse_levels(
                    name, max_levels=min(_MAX_MIXED_LEVELS, self.row_count // _MIN_ROWS_PER_LEVEL)
                )
                return "text"
        return kind


def format_verification_hint(name: str) -> str:
    """Return the sentence that explains how to exempt the column `name` from a plausibility check."""
    return f"If the values are correct, add {name!r} to `data.verified_columns`."
