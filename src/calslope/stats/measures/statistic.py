"""What a measure returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from calslope.common.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Statistic:
    """A `value` and, if it has a standard error, one of four lazy ways to differentiate it."""

    value: float
    weight_gradient: Callable[[], FloatArray] | None = None  # in log(v · w); the censoring model adds to it
    influence: Callable[[], FloatArray] | None = None  # in log v, for a value that does not depend on w
    entry_gradient: Callable[[], FloatArray] | None = None  # in log(v · u), for a mean over all subjects
    partials: Sequence[tuple[float, Statistic]] = ()  # in other statistics, for the chain rule

    @property
    def is_differentiable(self) -> bool:
        return bool(self.weight_gradient or self.influence or self.entry_gradient or self.partials)


@dataclass(frozen=True)
class WaldTest:
    """The hypothesis `contrasts` @ `statistics` = `null_values`. The measure is its p-value."""

    statistics: tuple[Statistic, ...]
    contrasts: FloatArray
    null_values: FloatArray
