"""Observed and expected risk, and their ratio."""

from calslope.stats.measures.inputs import MeasureInput, memoize
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec, count_minority_class
from calslope.stats.measures.statistic import Statistic


@memoize
def compute_observed(data: MeasureInput) -> Statistic:
    """Return Σwy / Σw over `data`."""
    return data.compute_mean(data.response)


@memoize
def compute_expected(data: MeasureInput) -> Statistic:
    """Return the mean of p over all subjects of `data`, the censored included."""
    return data.compute_cohort_mean(data.prediction)


def compute_oe_ratio(data: MeasureInput) -> Statistic:
    """Return observed / expected risk in `data`."""
    observed, expected = compute_observed(data), compute_expected(data)
    ratio = observed.value / expected.value
    return Statistic(ratio, partials=[(1 / expected.value, observed), (-ratio / expected.value, expected)])


OBSERVED, EXPECTED = (
    MeasureSpec(
        name=name,
        label=label,
        group=MeasureGroup.CALIBRATION,
        compute=compute,
        count_support=count_minority_class,
        scale=Scale.LOGIT,
        is_compared=False,
        is_performance=False,
        is_percentage=True,
        decimals=1,
    )
    for name, label, compute in (
        ("observed", "Observed risk", compute_observed),
        ("expected", "Mean predicted risk", compute_expected),
    )
)
OE_RATIO = MeasureSpec(
    name="oe_ratio",
    label="Observed/expected",
    group=MeasureGroup.CALIBRATION,
    compute=compute_oe_ratio,
    count_support=count_minority_class,
    scale=Scale.LOG,
    null_value=1,
    is_summary=True,
    is_meta_analysed=True,
)
