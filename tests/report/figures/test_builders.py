"""The figures plot the numbers of the result tables."""

from dataclasses import replace

import numpy as np
import pytest

from calslope.report.context import ReportContext, Row, Target
from calslope.report.figures import calibration, censoring, cohort, continuous, decisions, plotting, trend
from calslope.report.figures.drawing import flatten_drawing
from calslope.report.figures.forest import Forest, draw_forest
from calslope.report.figures.svg import render_svg
from calslope.report.writing import build_document
from calslope.results import merge_tables
from calslope.stats.measures.registry import list_measures
from tests.support.report_studies import get_results

pytestmark = pytest.mark.slow
TARGET = Target("base", 5.0)
MEASURES = list_measures("survival", [])


def get_markers(panel, marker):
    return [(shape.x, shape.y) for shape in panel.shapes if shape.style.marker == marker]


def get_texts(drawing):
    return [label.text for label in flatten_drawing(drawing).labels]


def query_example(table, condition="model == 'base' and horizon == 5"):
    return get_results("example")[table].query(condition)


def create_forest(intervals, measure="slope"):
    cells = {
        str(i): Row(estimate=(low + high) / 2, lower=low, upper=high)
        for i, (low, high) in enumerate(intervals)
    }
    return Forest({key: key for key in cells}, [MEASURES[measure]], {"m": "m"}, lambda row, *_: cells[row])


@pytest.fixture(scope="module")
def context():
    return ReportContext(get_results("example"))


def test_draw_calibration_plots_risk_groups_and_prints_measures(context):
    drawing, groups = calibration.draw_calibration(context, [TARGET]), query_example("risk_groups")
    *_, intervals, points = drawing.panels[0].shapes
    assert len(groups) > 1
    assert (list(points.x), list(points.y)) == (list(groups["expected"]), list(groups["observed"]))
    assert list(intervals.y[::3]) + list(intervals.y[1::3]) == [*groups["lower"], *groups["upper"]]
    texts = get_texts(drawing)
    rows = query_example("results").query("variant == 'primary' and subgroup == 'all'").set_index("measure")
    for label, measure in (("Slope", "slope"), ("O/E", "oe_ratio"), ("AUC", "auc")):
        expected = "{estimate:.2f} ({lower:.2f} to {upper:.2f})".format(**rows.loc[measure])
        assert texts[texts.index(label) + 1] == expected


def test_draw_roc_curves_plots_sensitivity_against_false_positive_rate(context):
    rows = query_example("decisions")
    x, y = get_markers(decisions.draw_roc_curves(context, [5.0]).panels[0], "o")[0]
    assert rows["sensitivity"].notna().sum() > 10
    np.testing.assert_array_equal([x, y], [1 - rows["specificity"], rows["sensitivity"]])


def test_draw_decision_curves_has_one_treat_all_line(context):
    _, treat_all, base, _ = decisions.draw_decision_curves(context, [5.0]).panels[0].shapes
    np.testing.assert_array_equal(base.y, query_example("decisions")["net_benefit"])
    rows = query_example("decisions", "horizon == 5").dropna(subset="treat_all")
    expected = dict(zip(rows["threshold"], rows["treat_all"], strict=True))
    assert list(treat_all.y) == pytest.approx([expected[threshold] for threshold in treat_all.x])


def test_draw_group_incidence_prints_numbers_at_risk_under_the_ticks(context):
    drawing, rows = cohort.draw_group_incidence(context, [TARGET]), query_example("group_incidence")
    (panel,) = drawing.panels
    assert len(panel.x_axis.ticks) > 2
    for time in panel.x_axis.ticks:
        printed = [label.text for label in drawing.labels if label.x == panel.transform_x([time])[0]]
        assert printed == [str(count) for count in rows.loc[rows["time"] == time, "at_risk"]]


def test_add_histogram_plots_density_and_marks_withheld_bins(context):
    (panel,) = calibration.draw_summary_calibration(context, 5.0).panels
    limits = [(0, 0.1, 20), (0.1, 0.3, 20), (0.3, 0.4, None)]
    plotting.add_histogram(panel, [Row(**{"from": low, "to": high, "people": n}) for low, high, n in limits])
    *_, bars, crosses = panel.shapes
    heights = bars.y[::-1][:6:2] - panel.y_axis.start
    assert list(heights / heights[0]) == pytest.approx([1, 0.5, 0])
    assert (crosses.style.marker, list(crosses.x)) == ("x", [0.35])


@pytest.mark.parametrize(
    ("low", "high", "factor", "expected"),
    [(0, 1, 100, "0 25 50 75 100"), (-0.23, 0.31, 1, "−0.2 0 0.2"), (0.991, 1.0101, 1, "0.995 1 1.005 1.01")],
)
def test_create_axis_has_round_ticks(low, high, factor, expected):
    assert " ".join(plotting.create_axis(low, high, factor=factor).ticks.values()) == expected


def test_draw_forest_marks_an_interval_beyond_the_axis():
    forest = create_forest([(0.8, 1.2)] * 9 + [(0.5, 50)])
    (panel,) = draw_forest(forest).panels
    ((x, y),) = get_markers(panel, ">")
    assert (list(x), list(y)) == ([panel.x_axis.end], [9])
    assert panel.x_axis.end < 2
    assert "arrowhead" in forest.note


def test_draw_trend_plots_rows_from_left_to_right():
    (panel,) = trend.draw_trend(create_forest([(0.5, 0.75), (0.75, 1)], "auc"), "Year").panels
    ((x, y),) = get_markers(panel, "o")
    assert (list(x), list(y), list(panel.shapes[0].y)) == ([0, 1], [0.625, 0.875], [0.5, 0.5])


def test_split_pages_keeps_one_scale():
    drawings = [*map(draw_forest, create_forest([(i, i + 1) for i in range(100)]).split_pages())]
    assert len(drawings) > 1
    assert max(drawing.height for drawing in drawings) < 9
    assert all(drawing.panels[0].x_axis == drawings[0].panels[0].x_axis for drawing in drawings)


@pytest.mark.parametrize("is_withheld", [False, True])
def test_builders_tolerate_empty_and_withheld_tables(is_withheld):
    results, tables = get_results("example"), merge_tables([])
    if is_withheld:
        keys = {"horizon", "time", "from", "to", "risk", "threshold", "odds_ratio", "supported"}
        tables = {
            name: table.assign(
                **{c: np.nan for c in table.select_dtypes("number") if c not in keys | {"group"}}
            )
            for name, table in results.tables.items()
        }
    context = ReportContext(replace(results, tables=tables))
    continuous_context = ReportContext(replace(get_results("continuous"), tables=merge_tables([])))
    by_target = (calibration.draw_calibration, cohort.draw_group_incidence)
    by_target += (censoring.draw_censoring_curves, censoring.draw_weights)
    by_horizon = (calibration.draw_overlaid_calibration, censoring.draw_tipping_curves)
    by_horizon += (decisions.draw_decision_curves, decisions.draw_roc_curves)
    drawings = [
        *(draw(context, [TARGET]) for draw in by_target),
        *(draw(context, [5.0]) for draw in by_horizon),
        cohort.draw_incidence(context),
        continuous.draw_differences(continuous_context, continuous_context.targets),
        continuous.draw_summary_differences(continuous_context),
        trend.draw_slopes_by_horizon(context),
        draw_forest(create_forest([(np.nan, np.nan)])),
    ]
    for drawing in drawings:
        assert b"nan" not in render_svg(flatten_drawing(drawing))


@pytest.mark.parametrize("name", ["example", "crowded", "hostile"])
def test_builders_keep_figures_on_the_page(name):
    for figure in build_document(get_results(name)).figures:
        page = flatten_drawing(figure.draw())
        assert page.height < 9, figure.key
        assert all(0 < label.x < page.width and 0 < label.y < page.height for label in page.labels)
