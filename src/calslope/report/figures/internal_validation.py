"""The apparent and corrected calibration curves, and the instability of predictions."""

from collections.abc import Sequence

from calslope.report.context import ReportContext, Target
from calslope.report.figures import plotting, styles
from calslope.report.figures.drawing import Drawing
from calslope.report.figures.grid import Grid, Legend, create_drawing
from calslope.report.figures.plotting import get_column

_CORRECTED, _APPARENT = styles.get_line_style(0), styles.get_line_style(1)


def draw_corrected_curves(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw a panel for each of `targets` in `context`, with its apparent and its corrected curve."""
    legend = [("Corrected", _CORRECTED), ("Apparent", _APPARENT), ("Ideal", styles.REFERENCE)]
    drawing, factor = _create_panels(context, targets, "Observed {}", legend)
    for panel, target in zip(drawing.panels, targets, strict=True):
        rows = context.get_rows("internal_curves", target)
        x, lower, upper = (get_column(rows, name) for name in ("prediction", "lower", "upper"))
        corrected, apparent = get_column(rows, "corrected"), get_column(rows, "apparent")
        limits = plotting.compute_limits(x, lower, upper, corrected, apparent, margin=0.01)
        panel.x_axis = panel.y_axis = plotting.create_axis(*limits, factor=factor)
        panel.add_shape(limits, limits, styles.REFERENCE)
        plotting.add_band(panel, x, lower, upper, plotting.get_band_style(_CORRECTED))
        plotting.add_curve(panel, x, apparent, _APPARENT)
        plotting.add_curve(panel, x, corrected, _CORRECTED)
    return drawing


def draw_instability(context: ReportContext, targets: Sequence[Target]) -> Drawing:
    """Draw a panel for each of `targets` in `context`, with the change in predictions on refitting."""
    legend = [("2.5th and 97.5th percentiles", _CORRECTED), ("Mean absolute change", _APPARENT)]
    drawing, factor = _create_panels(context, targets, "Change in predicted {}", legend)
    for panel, target in zip(drawing.panels, targets, strict=True):
        rows = context.get_rows("instability", target)
        x, lower, upper = (get_column(rows, name) for name in ("prediction", "lower_change", "upper_change"))
        mean, x_limits = get_column(rows, "mean_absolute_change"), plotting.compute_limits(x)
        panel.x_axis = plotting.create_axis(*x_limits, factor=factor)
        panel.y_axis = plotting.create_axis(*plotting.compute_limits(lower, upper, mean, 0), 5, factor)
        panel.add_shape(x_limits, [0, 0], styles.REFERENCE)
        plotting.add_band(panel, x, lower, upper, plotting.get_band_style(_CORRECTED))
        for y, style in ((lower, _CORRECTED), (upper, _CORRECTED), (mean, _APPARENT)):
            plotting.add_curve(panel, x, y, style)
    return drawing


def _create_panels(
    context: ReportContext, targets: Sequence[Target], y_template: str, legend: Legend
) -> tuple[Drawing, float]:
    """Return the empty panels, and the factor of their tick labels."""
    is_risk = context.outcome_type != "continuous"
    noun = "risk (%)" if is_risk else plotting.append_unit(context, "value")
    titles, grid = [plotting.format_title(context, t) for t in targets], Grid(left_margin=0.62, gap=0.45)
    drawing = create_drawing(titles, f"Predicted {noun}", y_template.format(noun), legend, grid)
    return drawing, 100 if is_risk else 1
