"""The Brier score, and its gain over predicting the observed risk for every subject."""

from calslope.common.errors import NotEstimable
from calslope.common.reasons import Reason
from calslope.stats.measures.inputs import MeasureInput, memoize
from calslope.stats.measures.mean_calibration import compute_observed
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class
from calslope.stats.measures.statistic import Statistic


@memoize
def compute_brier(data: MeasureInput) -> Statistic:
    """Return Σw(y − p)² / Σw over `data`, as y·(1 − 2p) + p², which is linear in y."""
    return data.compute_mean(data.response + data.prediction * (data.prediction - 2 * data.response))


def compute_scaled_brier(data: MeasureInput) -> Statistic:
    """Return 1 − brier / (observed · (1 − observed)) in `data`."""
    data.check_both_outcomes()
    brier, observed = compute_brier(data), compute_observed(data)
    null_score = observed.value * (1 - observed.value)
    if not null_score > 0:
        raise NotEstimable(Reason.OUT_OF_RANGE)
    derivative = brier.value * (1 - 2 * observed.value) / null_score**2
    return Statistic(
        1 - brier.value / null_score, partials=[(-1 / null_score, brier), (derivative, observed)]
    )


BRIER = MeasureSpec(
    name="brier",
    label="Brier score",
    group=MeasureGroup.DISCRIMINATION,
    compute=compute_brier,
    count_support=count_minority_class,
    decimals=3,
)
SCALED_BRIER = MeasureSpec(
    name="scaled_brier",
    label="Scaled Brier score",
    group=MeasureGroup.DISCRIMINATION,
    compute=compute_scaled_brier,
    count_support=count_minority_class,
    null_value=0,
)
