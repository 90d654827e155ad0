"""Labels and values of measures, as their MeasureSpec declares them."""

from calslope.common.reasons import SUPPRESSED, TOO_SMALL, Reason
from calslope.report.context import ReportContext, Row, sanitize_text
from calslope.report.numbers import EMPTY_CELL, are_finite, format_p_value, format_percent
from calslope.stats.measures.spec import IntervalMethod, MeasureSpec

NOT_ESTIMABLE = "not estimable"
# Spread, level and discrimination, then overall accuracy. Each outcome type has one measure of each.
KEY_MEASURES = ("slope", "oe_ratio", "mean_error", "auc", "r2")
ACCURACY_MEASURES = ("brier", "rmse")
_MISSING_LABELS: dict[str, str] = {
    **dict.fromkeys(SUPPRESSED, "withheld"),
    **dict.fromkeys(TOO_SMALL, "too small"),
    Reason.NOT_POOLED: "not pooled",
}
# Only for the measures whose label does not fit into a sentence as it is.
_NOUNS = {
    "slope": "calibration slope",
    "oe_ratio": "observed/expected ratio",
    "mean_error": "mean error",
    "rmse": "root mean squared error",
}


class AnnotatedCell(str):
    """A table cell's `text`, with the footnote `note`."""

    note: str

    def __new__(cls, text: str, note: str) -> AnnotatedCell:
        cell = super().__new__(cls, text)
        cell.note = note
        return cell


def select_measures(context: ReportContext, *names: str) -> list[str]:
    """Return those of `names` that any variant in `context` has."""
    return [name for name in names if any(context.has_measure(name, v) for v in context.variants)]


def get_base_name(spec: MeasureSpec) -> str:
    """Return the name of `spec` without its threshold."""
    return spec.name.removesuffix(f"_{spec.threshold!r}")


def _has_unit(context: ReportContext, spec: MeasureSpec) -> bool:
    return context.outcome_type == "continuous" and spec.decimals is None and bool(context.study.unit)


def format_label(context: ReportContext, measure: str) -> str:
    """Return the table heading of `measure`, with its threshold and unit."""
    spec = context.measures[measure]
    label = spec.label if spec.threshold is None else f"{spec.label} at {format_percent(spec.threshold)}"
    if _has_unit(context, spec):
        return f"{label}, {sanitize_text(str(context.study.unit))}"
    return label + ", %" * spec.is_percentage


def get_noun(context: ReportContext, measure: str) -> str:
    """Return the name of `measure` within a sentence."""
    return _NOUNS.get(measure, context.measures[measure].label)


def get_missing_label(row: Row) -> str:
    """Return the text that replaces the missing number of `row`, by its reason code."""
    return _MISSING_LABELS.get(row.reason, NOT_ESTIMABLE)


def describe_missing(row: Row) -> str:
    """Return why `row` has no number, as in "not estimable (no events)"."""
    if not row.note or row.reason == Reason.NOT_ESTIMABLE or row.reason in _MISSING_LABELS:
        return row.note or NOT_ESTIMABLE  # such a note includes its label
    return f"{NOT_ESTIMABLE} ({row.note})"


def get_difference_decimals(spec: MeasureSpec) -> int | None:
    """Return the decimals of a paired difference in `spec`, which is far smaller than the measure."""
    return spec.decimals if spec.is_percentage or spec.decimals is None else max(spec.decimals, 3)


def format_value(context: ReportContext, row: Row, measure: str, is_difference: bool = False) -> str:
    """Format the estimate and interval of `measure` in `row`, or of a difference if `is_difference`."""
    note, spec = getattr(row, "note", ""), context.measures[measure]
    if not are_finite(row.estimate):
        return AnnotatedCell(get_missing_label(row), note) if note else EMPTY_CELL
    estimate, lower, upper = (
        x * 100 if spec.is_percentage else x for x in (row.estimate, row.lower, row.upper)
    )
    if spec.is_p_value:
        text = format_p_value(estimate)
    elif is_difference:
        text = context.numbers.format_estimate(estimate, lower, upper, get_difference_decimals(spec), 0)
    elif spec.interval is IntervalMethod.DISTANCE and are_finite(upper):
        text, bound = (context.numbers.format_number(x, spec.decimals) for x in (estimate, upper))
        text = f"{text} (≤{bound})"
    else:
        text = context.numbers.format_estimate(estimate, lower, upper, spec.decimals, spec.null_value)
    return AnnotatedCell(text, note)


def format_in_sentence(
    context: ReportContext, row: Row, measure: str, is_difference: bool = False, has_level: bool = True
) -> str:
    """As `format_value` of `row`, `measure` and `is_difference`, with the unit; "95% CI" if `has_level`."""
    if not are_finite(row.estimate):
        return describe_missing(row)
    spec = context.measures[measure]
    estimate, _, bounds = format_value(context, row, measure, is_difference).partition(" (")
    estimate = context.add_unit(estimate) if _has_unit(context, spec) else estimate + "%" * spec.is_percentage
    remarks = [
        bounds and f"{context.interval_label} " * has_level + bounds.removesuffix(")"),
        "rounded for privacy" * (getattr(row, "reason", "") == Reason.ROUNDED),
    ]
    return f"{estimate} ({'; '.join(filter(None, remarks))})" if any(remarks) else estimate


def format_point(context: ReportContext, estimate: float, measure: str) -> str:
    """Format an `estimate` of `measure` for a sentence, without an interval."""
    spec = context.measures[measure]
    text = context.numbers.format_number(estimate * 100 if spec.is_percentage else estimate, spec.decimals)
    return context.add_unit(text) if _has_unit(context, spec) else text + "%" * spec.is_percentage
