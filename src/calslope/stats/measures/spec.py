"""The declaration of a measure: all that estimation, pooling, suppression and the report know of it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput, memoize
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.statistic import Statistic, WaldTest
from calslope.stats.outcomes import OutcomeType


class MeasureGroup(Enum):
    """The family of a measure, which decides its table in the report."""

    CALIBRATION = auto()
    CURVE = auto()
    DISCRIMINATION = auto()
    CLASSIFICATION = auto()
    WEIGHTS = auto()


class IntervalMethod(Enum):
    """Where a measure's confidence interval comes from."""

    INFLUENCE = auto()  # its influence values, or bootstrap percentiles on request
    DISTANCE = auto()  # the bootstrap alone, corrected for the upward bias of a distance
    NONE = auto()


@dataclass(frozen=True, kw_only=True)
class MeasureSpec:
    """One measure. `name` is its value in the `measure` column, and `label` its heading in the report."""

    name: str
    label: str
    group: MeasureGroup
    compute: Callable[[MeasureInput], Statistic | WaldTest]  # may raise NotEstimable
    count_support: Callable[[MeasureInput], int]  # disclosure control suppresses on this count of subjects
    outcome_types: frozenset[OutcomeType] = frozenset({"survival", "binary"})
    interval: IntervalMethod = IntervalMethod.INFLUENCE
    scale: Scale = Scale.IDENTITY
    null_value: float | None = None  # the value for a model without this defect
    is_additive: bool = (
        True  # whether the levels of a subgroup sum to the whole, so that it can be subtracted
    )
    is_performance: bool = True  # unlike a description of the cohort, it is optimistic in a model's own data
    # Of a default strategy. It has no optimism, so subtracting it in a replicate only removes noise.
    compute_control: Callable[[MeasureInput], Statistic] | None = None
    is_poolable: bool = True  # by Rubin's rules
    is_compared: bool = True  # between models, if it has influence values
    is_primary_only: bool = False  # whether it is the same in every variant
    is_summary: bool = False  # whether it is tested across subgroups; if of calibration, across variants too
    uses_common_weights: bool = False  # whether all models share its subjects and censoring weights
    is_meta_analysed: bool = False  # over centres
    suppression_reason: Reason = Reason.SUPPRESSED_SUBJECTS  # recorded if `count_support` is too low
    is_count: bool = False  # whether it can equal a count of subjects, and so is rounded like one
    threshold: float | None = None  # set by the registry
    is_p_value: bool = False
    is_percentage: bool = False  # in the report
    decimals: int | None = 2  # in the report; None adapts to the size of the value


def define_p_value(
    name: str, label: str, group: MeasureGroup, compute: Callable[[MeasureInput], WaldTest]
) -> MeasureSpec:
    """Declare the p-value of the test `compute` under `name`, `label` and `group`."""
    return MeasureSpec(
        name=name,
        label=label,
        group=group,
        compute=compute,
        count_support=count_minority_class,
        interval=IntervalMethod.NONE,
        is_additive=False,
        is_poolable=False,
        is_p_value=True,
    )


def count_minority_in(data: MeasureInput, rows: slice) -> int:
    """Return min(case count, control count) in the `rows` of `data`."""
    is_case, is_censored = data.subjects.is_case[rows], data.subjects.status.is_censored[rows]
    case_count = int(np.count_nonzero(is_case))
    return min(case_count, len(is_case) - int(np.count_nonzero(is_censored)) - case_count)


@memoize
def count_minority_class(data: MeasureInput) -> int:
    """Return min(case count, control count) of `data`."""
    return count_minority_in(data, slice(None))


def count_subjects(data: MeasureInput) -> int:
    """Return the number of subjects of `data`."""
    return len(data.prediction)
