"""The result of one analysis."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from calslope.common.arrays import ArrayDict
from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.inference.intervals import Estimate


@dataclass(frozen=True)
class Evaluation:
    """`estimates` by measure, `diagnostics` by column and `curves` by table."""

    estimates: dict[str, Estimate]
    diagnostics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, ArrayDict] = field(default_factory=dict)

    @classmethod
    def from_reason(cls, measure_names: Iterable[str], reason: Reason) -> Self:
        """Return an evaluation in which none of `measure_names` is estimable, for `reason`."""
        return cls(dict.fromkeys(measure_names, Estimate(reason=reason)))


def catch_not_estimable(compute: Callable[[], Estimate]) -> Estimate:
    """Return the result of `compute`, or an empty estimate with the reason that it raised."""
    try:
        return compute()
    except NotEstimable as error:
        return Estimate(reason=error.reason)
