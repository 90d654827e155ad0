"""Plain-language interpretations of the key measures. Each follows the interval, never the estimate alone."""

from enum import Enum, auto

from calslope.report.context import ReportContext, Row
from calslope.report.numbers import TOLERANCE, are_finite


class Position(Enum):
    """Where a confidence interval lies relative to a reference value."""

    BELOW = auto()
    INCLUDES = auto()
    ABOVE = auto()
    BORDERLINE = auto()  # disclosure control stores 1.004 as 1, which hides whether the interval includes 1
    UNKNOWN = auto()


# What the predictions are if the interval lies below or above the measure's null value.
_DEFECTS = {
    "slope": {Position.BELOW: "too extreme", Position.ABOVE: "too moderate"},
    "oe_ratio": {Position.BELOW: "too high on average", Position.ABOVE: "too low on average"},
}
_DEFECTS["mean_error"] = _DEFECTS["oe_ratio"]
CALIBRATION_MEASURES = tuple(_DEFECTS)
SIGNIFICANCE_LEVEL = 0.05
_REVERSED = "inversely related to the outcome"


def locate_interval(context: ReportContext, row: Row, reference: float | None) -> Position:
    """Return the position of the interval of `row` relative to `reference`."""
    if reference is None or not are_finite(row.estimate, row.lower, row.upper):
        return Position.UNKNOWN
    if context.study.disclosure and reference and reference in (row.lower, row.upper):
        return Position.BORDERLINE
    if row.upper < reference - TOLERANCE:
        return Position.BELOW
    return Position.ABOVE if row.lower > reference + TOLERANCE else Position.INCLUDES


def locate_result(context: ReportContext, row: Row) -> Position:
    """Return the position of the interval of the result `row` relative to its measure's null value."""
    spec = context.measures.get(row.measure)
    return locate_interval(context, row, spec.null_value if spec else None)


def find_defect(context: ReportContext, row: Row) -> str:
    """Return the miscalibration that the result `row` shows, as an adjective; or ""."""
    if row.measure == "curvature_p":
        return "non-linearly related to the observed risk" if row.estimate < SIGNIFICANCE_LEVEL else ""
    if row.measure == "slope" and locate_interval(context, row, 0) is Position.BELOW:
        return _REVERSED
    return _DEFECTS.get(row.measure, {}).get(locate_result(context, row), "")


def interpret_result(context: ReportContext, row: Row) -> str:
    """Return a clause that says what the result `row` of a key measure means."""
    position = locate_result(context, row)
    if position is Position.UNKNOWN:
        return "no interval, so no conclusion"
    if position is Position.BORDERLINE:
        return "borderline, since a limit of the interval is rounded"
    if row.measure in _DEFECTS:
        neither = "not clearly " + " or ".join(_DEFECTS[row.measure].values()).replace(" on average", "", 1)
        return f"predictions were {find_defect(context, row) or neither}"
    degree = {Position.BELOW: "worse", Position.INCLUDES: "not clearly better"}.get(position)
    if row.measure == "r2":
        explained = f"predictions explained {_format_fraction(row.estimate)} of the variance"
        return f"predictions were {degree} than the observed mean" if degree else explained
    if degree:
        return f"discrimination was {degree} than chance"
    return (
        f"in {_format_fraction(row.estimate)} of pairs, the one with the event had the higher predicted risk"
    )


def _format_fraction(fraction: float) -> str:
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"
