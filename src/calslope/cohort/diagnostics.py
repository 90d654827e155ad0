"""Collect the input errors and the report rows that arise while a cohort is built."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from calslope.common.errors import ErrorCollector, InputError
from calslope.results import Tables, build_table

_FRACTION_BANDS = ((0.01, "under 1%"), (0.05, "under 5%"), (0.1, "under a tenth"), (0.25, "under a quarter"))


class DiagnosticCollector(ErrorCollector):
    """A collector of input errors and of rows for the cohort's result tables."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        # By term, its reference level in each model that has the term; None if it is not a fitted factor's.
        self.reference_levels: dict[str, set[str | None]] = defaultdict(set)

    @contextmanager
    def collect_errors(self, key: str) -> Iterator[None]:
        """Catch an InputError, and record its problems with the study `key` as their prefix."""
        try:
            yield
        except InputError as error:
            self.messages += [f"{key}: {problem}" for problem in error.problems]

    def try_call[**P, R](
        self, key: str, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs
    ) -> R | None:
        """Return `function(*args, **kwargs)`, or None after recording its InputError under `key`."""
        with self.collect_errors(key):
            return function(*args, **kwargs)
        return None

    def add_rows(self, table: str, rows: Iterable[dict[str, Any]]) -> None:
        """Append `rows` to `table`."""
        self._rows[table] += [*rows]

    def get_rows(self, table: str) -> list[dict[str, Any]]:
        """Return the rows of `table`."""
        return self._rows[table]

    def add_note(self, text: str, kind: str = "note") -> None:
        """Add a note of `kind` once. `text` is published, so it must contain no count or individual value."""
        if (row := {"kind": kind, "text": text}) not in self._rows["notes"]:
            self._rows["notes"].append(row)

    def add_warning(self, text: str) -> None:
        """Add `text` as a warning."""
        self.add_note(text, "warning")

    def build_tables(self) -> Tables:
        """Return the collected rows as result tables."""
        names = ("flow", "codes", "notes", "coefficients", "model_terms", "proportional_hazards", "labels")
        return {name: build_table(name, self._rows[name]) for name in names}


def describe_fraction(fraction: float) -> str:
    """Describe `fraction` too coarsely to reveal a count, since disclosure control does not edit text."""
    default = "under half" if fraction < 0.5 else "half or more"
    return next((text for limit, text in _FRACTION_BANDS if fraction < limit), default)
