"""The exceptions for invalid input and for a result that the data cannot give."""

from collections.abc import Iterator
from contextlib import contextmanager

from calslope.common.reasons import Reason


class InputError(ValueError):
    """Errors in the study or the extract. Each of `problems` gives its location and the fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NotEstimable(Exception):
    """The data cannot give this result, for `reason`."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return self.reason.description


class ErrorCollector:
    """Collects the `messages` of independent checks, so that they are reported together."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Record an InputError from the block, and continue after it."""
        try:
            yield
        except InputError as error:
            self.messages += error.problems

    def raise_if_any(self) -> None:
        """Raise one InputError with all distinct messages, if there are any."""
        if self.messages:
            raise InputError(*dict.fromkeys(self.messages))
