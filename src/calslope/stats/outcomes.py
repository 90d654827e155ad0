"""The three types of outcome, as arrays with one element for each subject."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

from calslope.common.arrays import ArrayDict, BoolArray, FloatArray, IntArray

type OutcomeType = Literal["survival", "binary", "continuous"]
CENSORED, EVENT, COMPETING_EVENT = 0, 1, 2
OUTCOME_COLUMNS = ("time", "entry", "status", "value")


@dataclass(frozen=True)
class _OutcomeArrays:
    type: ClassVar[OutcomeType]

    def to_arrays(self) -> ArrayDict:
        """Return the fields that are set, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    def select_rows(self, rows: IntArray | BoolArray | slice) -> Self:
        """Return the outcome of the subjects in `rows`."""
        return replace(self, **{name: values[rows] for name, values in self.to_arrays().items()})


@dataclass(frozen=True)
class SurvivalOutcome(_OutcomeArrays):
    """Follow-up that ends at `time` with `status` CENSORED, EVENT or COMPETING_EVENT.

    With delayed `entry`, a subject is at risk on (entry, time], or from time 0 inclusive if the entry is 0.
    """

    type = "survival"
    time: FloatArray
    status: IntArray
    entry: FloatArray | None = None


@dataclass(frozen=True)
class BinaryOutcome(_OutcomeArrays):
    """`status` is EVENT for a case, and 0 for a control."""

    type = "binary"
    status: IntArray


@dataclass(frozen=True)
class ContinuousOutcome(_OutcomeArrays):
    """A measured `value`."""

    type = "continuous"
    value: FloatArray


type Outcome = SurvivalOutcome | BinaryOutcome | ContinuousOutcome


def build_outcome(arrays: ArrayDict) -> Outcome:
    """Return the outcome that the `time`, `status`, `entry` and `value` of `arrays` make up."""
    if "value" in arrays:
        return ContinuousOutcome(arrays["value"])
    if "time" in arrays:
        return SurvivalOutcome(arrays["time"], arrays["status"], arrays.get("entry"))
    return BinaryOutcome(arrays["status"])
