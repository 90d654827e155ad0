"""The abstract interprets each interval, and states the design and the methods of the run."""

import subprocess
import sys

import numpy as np
import pytest

from calslope.api.result import Result
from calslope.report.summary import build_results_summary
from calslope.workflow.summary import summarize_results
from tests.support.report_files import extract_text
from tests.support.report_studies import build_result_row as build_row
from tests.support.report_studies import build_results, get_results, read_gbsg, validate_gbsg

CONTINUOUS = {
    "outcome": {"type": "continuous", "value": "y", "unit": "kg"},
    "models": {"base": {"prediction": "x"}},
    "horizons": None,
}


def extract_abstract(*rows, **keys):
    return extract_text(build_results({"results": list(rows)}, **keys), "summary")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            build_row(0.5, 0.1, 1.2),
            "0.50 (95% CI 0.10 to 1.20): predictions were not clearly too extreme or too",
        ),
        (build_row(0.9, 0.8, 1.0), "1.00): predictions were not clearly"),
        (build_row(0.95, 0.91, 0.99), "): predictions were too extreme."),
        (build_row(1.3, 1.1, 1.5), "): predictions were too moderate."),
        (build_row(-0.8, -1.1, -0.5), "): predictions were inversely related to the outcome."),
        (build_row(0.5), "0.50: no interval, so no conclusion."),
        (build_row(np.nan, note="separation", reason="separation"), "slope not estimable (separation)."),
        (build_row(0.7, 0.6, 0.8, measure="oe_ratio"), "): predictions were too high on average."),
        (build_row(1.3, 1.1, 1.5, measure="oe_ratio"), "): predictions were too low on average."),
        (build_row(1.1, 0.9, 1.3, measure="oe_ratio"), "not clearly too high or too low on average."),
        (build_row(0.72, 0.66, 0.77, measure="auc"), "AUC 0.72 (0.66 to 0.77): in 72% of pairs"),
        (build_row(0.55, 0.45, 0.65, measure="auc"), "not clearly better than chance"),
        (build_row(0.3, 0.2, 0.4, measure="auc"), "worse than chance"),
    ],
)
def test_build_summary_interprets_the_interval(row, expected):
    assert expected in extract_abstract(row)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (build_row(-2, -3, -1, measure="mean_error"), "−2.00 kg (−3.00 to −1.00): predictions were too high"),
        (build_row(0.4, 0.3, 0.5, measure="r2"), "explained 40% of the variance"),
        (build_row(-0.4, -0.6, -0.2, measure="r2"), "worse than the observed mean"),
        (build_row(1 - 3e-15, 1 - 4e-15, 1 - 2e-15), "1.00 to 1.00): predictions were not clearly"),
    ],
)
def test_build_summary_interprets_a_continuous_outcome(row, expected):
    assert expected in extract_abstract(row | {"horizon": None}, **CONTINUOUS)


@pytest.mark.parametrize("row", [build_row(1.1, 1, 1.2), build_row(0.9, 0.8, 1)])
def test_build_summary_concludes_nothing_from_a_limit_rounded_to_1(row):
    text = extract_abstract(row, disclosure={})
    assert "borderline" in text
    assert "predictions were" not in text and "no interval showed" not in text


def test_build_summary_concludes_from_every_horizon():
    rows = build_row(1.6, 1.2, 2.0, horizon=1), build_row(0.5, 0.3, 0.7, horizon=1, measure="oe_ratio")
    text = extract_abstract(*rows, build_row(1, 0.8, 1.2), horizons=[1, 5])
    assert "were too moderate at 1 year, and too high on average at 1 year." in text


def test_build_summary_concludes_from_a_non_linear_curve():
    text = extract_abstract(build_row(1, 0.8, 1.2), build_row(0.004, measure="curvature_p"))
    assert "were non-linearly related to the observed risk" in text and "no interval showed" not in text


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (0.01, 0.05, "discriminated better (difference in AUC 0.030, 95% CI 0.010 to 0.050)."),
        (-0.05, -0.01, "discriminated worse (difference in AUC −0.030,"),
        (-0.01, 0.05, "did not clearly discriminate better or worse ("),
    ],
)
def test_build_summary_concludes_from_the_paired_auc(lower, upper, expected):
    row = {"model": "new", "reference": "base", "horizon": 5.0, "measure": "auc"}
    row |= {"estimate": (lower + upper) / 2, "lower": lower, "upper": upper}
    results = build_results({"differences": [row]}, models={name: {"risk": name} for name in ("base", "new")})
    sentence = f"Compared with the model base at 5 years, the model new {expected}"
    assert sentence in extract_text(results, "summary")


def test_summarize_results_shows_a_miscalibrated_level_everywhere():
    frame = read_gbsg()
    odds = 3 * frame["pgr_risk_5"] / (1 - frame["pgr_risk_5"])
    results = validate_gbsg(frame.assign(risk_5=odds / (1 + odds)))
    expected = f"against {(odds / (1 + odds)).mean():.1%} expected"
    for text in (extract_text(results, "summary"), repr(Result(results)), str(summarize_results(results))):
        for phrase in (
            expected,
            "too high on average",
            "Calibration slope",
            "of pairs",
            "5 years",
            "censoring weights",
        ):
            assert phrase in text


def test_build_summary_omits_other_scales_and_biased_variants_from_the_range():
    variants = {"a": {"estimator": "cox"}, "b": {"estimator": "complete_case"}}
    variants |= {"c": {"truncate_weights": 0.9}, "d": {"censoring": {"risk_strata": 1}}}
    rows = [build_row(slope, variant=name) for name, slope in zip(variants, (5, 0.1, 0.7, 0.9), strict=True)]
    text = extract_abstract(build_row(0.8, 0.5, 1.1), *rows, sensitivity=variants)
    assert "Estimates in sensitivity analyses that adjust for censoring: slope 0.70 to 0.90." in text


def test_build_summary_takes_the_level_from_a_variant_if_the_estimator_has_none():
    text = extract_text(validate_gbsg(estimator="cox", sensitivity=None), "summary")
    assert "log hazard scale" in text
    assert "expected, ratio" in text and "[Marginal Kaplan–Meier weights" in text


def test_build_summary_counts_the_exclusions():
    frame = read_gbsg()
    frame.loc[:2, "status"], frame.loc[10:16, "risk_5"] = np.nan, np.nan
    summary = build_results_summary(validate_gbsg(frame, horizons=[3, 5]))
    assert summary.exclusions == ["3 people with no status", "7 people with no prediction (base at 5 years)"]
    assert all(text in dict(summary.design)["Participants"] for text in summary.exclusions)
    assert summary.setting == "The study file does not state the setting."


def test_build_summary_names_the_design():
    assert "the people whose cohort is gbsg" in extract_text(get_results("fitted"), "summary")
    assert "internal validation, on a random 30%" in extract_abstract(id="id", split={"fraction": 0.3})
    assert "temporal validation" in extract_abstract(split={"column": "day", "from": "2015-01-01"})
    assert "3 imputed data sets" in extract_text(get_results("imputed"), "summary")
    assert "sampling weights (age)" in extract_text(validate_gbsg(sampling_weight="age"), "summary")


@pytest.mark.e2e
def test_import_summary_does_not_load_matplotlib():
    code = "import sys, calslope.report.summary; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
