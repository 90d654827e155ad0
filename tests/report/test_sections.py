"""The report's text and tables are true of the run, and never go beyond an interval."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calslope
from calslope.report.context import ReportContext
from calslope.report.document import Figure, Table
from calslope.report.measures import format_label
from calslope.report.summary import build_results_summary
from calslope.report.writing import build_document
from calslope.results import read_results
from calslope.stats.measures import registry
from calslope.stats.measures.spec import MeasureGroup
from calslope.study import Study, parse_section
from tests.support.report_files import extract_text, find_table
from tests.support.report_studies import (
    BASE,
    ROOT,
    TARGET,
    build_results,
    get_results,
    read_gbsg,
    validate_gbsg,
)
from tests.support.report_studies import build_result_row as build_row

TWO_MODELS = BASE | {"pgr": {"risk": "pgr_risk_{horizon}"}}
TIPPING_CURVE = [TARGET | {"odds_ratio": 1, "estimate": 0.9, "lower": 0.7, "upper": 1.1}]


def list_main_keys(results, block_type):
    sections = [section for section in build_document(results).sections if not section.is_supplement]
    return [
        b.key.split("-", 2)[2] for section in sections for b in section.blocks if isinstance(b, block_type)
    ]


@pytest.mark.slow
def test_build_document_has_a_short_main_part():
    results = get_results("example")
    assert list_main_keys(results, Table) == ["characteristics", "performance"]
    assert list_main_keys(results, Figure) == ["calibration", "calibration", "decisions", "variants"]
    # The abstract, the methods, and the performance table, which is exported alone.
    assert extract_text(results).count("inverse probability of censoring") == 3
    assert "Kaplan–Meier curves in 9 strata" in find_table(results, "performance").note


@pytest.mark.slow
def test_build_document_uses_labels_and_the_journals_terms():
    sections = [s.key for s in build_document(get_results("example")).sections if s.key != "provenance"]
    text = extract_text(get_results("example"), *sections)
    assert "Menopausal status: Premenopausal" in text and "recurrence or death" in text
    # Two places map the labels to the names in results.csv.
    text = re.sub(r"\(\w+ in results.csv\)|\| complete_case \|", "", text)
    assert re.findall(r"\b(?:meno|complete_case|base|lost|(?<!Complete )cases|controls)\b", text) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["example", "binary", "continuous", "competing", "fitted", "imputed", "hopeless"]
)
def test_build_document_claims_no_good_calibration_and_shows_no_placeholder(name):
    text = extract_text(get_results(name))
    assert not re.search(
        r"well[- ]calibrated|\bnan\b|\bNone\b(?!\.)|<NA>|\binf\b|\.\.| ,|\(\)|\{\}|[^|]  ", text
    )
    methods = extract_text(get_results(name), "methods")
    cited = list(dict.fromkeys(re.findall(r"\[(\d+)\]", methods)))
    assert cited == [str(index + 1) for index in range(len(re.findall(r"\d{4};\d+:", methods)))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["example", "binary", "continuous"])
def test_build_document_has_a_row_for_every_measure(name):
    context = ReportContext(get_results(name))
    cells = {cell for table in build_document(context.results).tables for row in table.rows for cell in row}
    assert {format_label(context, measure) for measure in context.results["results"]["measure"]} <= cells


@pytest.mark.parametrize("group", MeasureGroup)
def test_build_document_has_a_row_for_a_newly_registered_measure(group, monkeypatch):
    spec = replace(registry.MEASURES[0], name="log_loss", label="Log loss", group=group, decimals=3)
    monkeypatch.setattr(registry, "MEASURES", [*registry.MEASURES, spec])
    results = build_results({"results": [build_row(0.25, 0.1, 0.4, measure="log_loss")]})
    assert "Log loss | 0.250 (0.100 to 0.400)" in extract_text(results)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["example", "competing", "fitted"])
def test_build_document_ends_every_note_with_a_period(name):
    document = build_document(get_results(name))
    notes = [block.note for block in (*document.tables, *document.figures)]
    assert [note for note in notes if note and not note.endswith(".")] == []


@pytest.mark.parametrize(
    ("benefits", "expected"),
    [
        ([0.4, 0.35, 0.2, 0.15, 0.05, 0.0], "40% to 50%"),  # wider than the run at 20%
        ([0.4, 0.35, 0.25, np.nan, 0.05, -0.1], "20% to 30%"),  # a withheld value ends a run
        ([0.4, 0.3, 0.2, 0.1, -0.05, -0.1], "empty"),
    ],
)
def test_findings_give_the_thresholds_at_which_a_model_is_useful(benefits, expected):
    rows = [
        TARGET | {"threshold": index / 10, "net_benefit": benefit, "treat_all": treat_all}
        for index, (benefit, treat_all) in enumerate(
            zip(benefits, [0.4, 0.3, 0.2, 0.1, -0.1, -0.3], strict=True), 1
        )
    ]
    text = extract_text(build_results({"decisions": rows}), "findings")
    assert f"treating none was {expected} for the model base" in text


def test_findings_give_the_global_test_of_proportional_hazards():
    test = {"model": "base", "cause": "event", "statistic": 5.0, "df": 1, "tested": 100}
    rows = [test | {"term": "age", "p": 0.5}, test | {"term": "", "p": 0.025}]
    results = build_results({"proportional_hazards": rows})
    label = find_table(results, "proportional-hazards").label
    assert f"hazards gave p = 0.025 for the model base ({label})." in extract_text(results, "findings")


def test_build_document_omits_what_format_1_lacks():
    document = build_document(read_results(ROOT / "tests/data/formats/1/output"))
    keys = {block.key.split("-", 2)[2] for block in (*document.tables, *document.figures)}
    assert {"performance", "calibration", "decisions", "variants"} <= keys
    assert not {"roc", "risk-groups", "group-incidence"} & keys


@pytest.mark.parametrize(
    ("keys", "expected", "unexpected"),
    [
        (
            {},
            ["Kaplan–Meier curves in 9 strata", "cube root", "leverage", "as event-free"],
            ["Cox m", "Rubin"],
        ),
        ({"censoring": {"risk_strata": 1}}, ["one marginal"], ["strata", "given"]),
        (
            {"censoring": {"risk_strata": 4, "strata": ["meno"]}},
            ["given predicted risk and meno"],
            ["cube root"],
        ),
        (
            {"censoring": {"model": "cox", "covariates": ["age"]}},
            ["predicted risk and age", "are proportional"],
            ["Kaplan–Meier curve", "leverage"],
        ),
        ({"truncate_weights": 0.95, "at_horizon": "unknown"}, ["0.95 quantile", "as censored before it"], []),
        ({"lost_odds_ratio": 2}, ["2 times the odds", "apart from that odds ratio"], []),
        (
            {"estimator": "pseudo"},
            ["pseudo-values", "complementary log–log", "sandwich"],
            ["probability of", "Brier"],
        ),
        ({"estimator": "complete_case"}, ["unadjusted for censoring"], ["weighted", "same weights"]),
        ({"estimator": "lost_as_event_free"}, ["a mistake"], ["same weights"]),
        (
            {"cluster": "nodes", "sampling_weight": "age"},
            ["clustered by nodes", "sampling weights (age)"],
            [],
        ),
        (
            {"uncertainty": {"method": "bootstrap", "replicates": 20, "level": 0.9}},
            ["90% confidence intervals came from the percentiles of 20 bootstrap"],
            ["95%"],
        ),
    ],
)
@pytest.mark.slow
def test_methods_describe_the_settings(keys, expected, unexpected):
    text = extract_text(validate_gbsg(**keys), "methods")
    assert [phrase for phrase in expected if phrase not in text] == []
    assert [phrase for phrase in unexpected if phrase in text] == []


def test_build_document_counts_rows_and_clusters():
    frame = read_gbsg().assign(family=lambda f: f.index // 2)
    text = extract_text(validate_gbsg(frame, cluster="family"), "summary", "findings", "methods", "cohort")
    assert "686 rows in 343 clusters" in text and "Clusters | 343" in text
    assert not re.search(r"\d people|People", text)


def test_performance_table_gives_the_ici_an_upper_bound():
    table = find_table(build_results({"results": [build_row(0.04, 0, 0.09, measure="ici")]}), "performance")
    assert table.rows[-1][1:] == ["ICI", "0.040 (≤0.090)"]
    assert "97.5% upper confidence bound" in table.note


@pytest.mark.slow
def test_performance_table_gives_the_reason_for_a_missing_estimate():
    table = find_table(get_results("hopeless"), "performance")
    assert {cell for row in table.rows if row[0] != "Participants" for cell in row[2:]} == {
        "not estimable [a]"
    }
    assert "[a] Nobody followed to the horizon" in table.note
    assert "p, no curvature | not pooled" in extract_text(get_results("imputed"))


def test_performance_table_explains_a_rounded_result():
    row = build_row(0.8, 0.5, 1.1, reason="rounded", note="rounded, for a reason")
    results = build_results({"results": [row]})
    assert "0.80 (0.50 to 1.10) [a]" in extract_text(results, "findings")
    assert "[a] Rounded, for a reason." in extract_text(results, "findings")
    assert "1.10; rounded for privacy)" in extract_text(results, "summary")


@pytest.mark.slow
def test_sensitivity_gives_the_published_slope_and_four_measures():
    results = validate_gbsg(sensitivity=None)
    # Marginal weights give the published slope of 0.99, and the default gives 0.77.
    assert re.search(
        "marginal Kaplan–Meier weights.*calibration slope 0.99 ", extract_text(results, "findings")
    )
    table = find_table(results, "variants")
    assert table.header[2:] == ["Calibration slope", "Observed/expected", "AUC", "Brier score"]
    assert [row[2][:4] for row in table.rows[:2]] == ["0.77", "0.99"]
    assert table.rows[-1][1] == "Complete cases (unadjusted for censoring)"
    assert all(re.fullmatch(r"\S+ \(.*\)", cell) for row in table.rows for cell in row[2:])


def test_sensitivity_keeps_a_descriptive_name_and_reports_an_unchanged_variant():
    results = build_results(
        sensitivity={"same": {"at_horizon": "event_free"}, "My cap": {"truncate_weights": 0.9}}
    )
    rows = find_table(results, "variant-definitions").rows
    assert rows[0] == ["same", "same", "None that affects these measures"]
    assert rows[1][0] == "My cap"
    assert "Sensitivity analyses used: weights from" in extract_text(results, "methods")


def test_sensitivity_lists_the_other_boundary_rules():
    frame = read_gbsg()
    frame.loc[:1, "risk_5"] = 0
    results = validate_gbsg(frame, boundary={"clip": 0.001})
    assert "1 − 0.001, for 2 people" in extract_text(results, "summary")
    assert [row[0] for row in find_table(results, "boundary").rows][:2] == ["Primary analysis", "Exclude"]


def test_comparison_prints_the_two_values_of_a_difference():
    row = TARGET | {"model": "pgr", "reference": "base", "measure": "auc", "n": 50}
    row |= {
        "estimate": 0.012,
        "lower": 0.002,
        "upper": 0.022,
        "model_estimate": 0.726,
        "reference_estimate": 0.714,
    }
    results = build_results({"differences": [row]}, models=TWO_MODELS)
    assert find_table(results, "differences").rows[0][3:] == ["0.726", "0.714", "0.012 (0.002 to 0.022)"]
    assert "AUC was 0.726 against 0.714, a difference of 0.012" in extract_text(results, "findings")


def test_comparison_of_cox_slopes_has_robust_errors():
    results = validate_gbsg(estimator="cox", models=TWO_MODELS)
    assert "robust standard errors" in find_table(results, "differences").note
    assert "intercept" not in extract_text(results, "findings", "methods")


def test_subgroups_describe_a_difference_in_level_and_a_trend():
    levels = {"age=<50": 1.13, "age=≥50": 0.83}
    tables = {
        "results": [
            build_row(x, measure="oe_ratio", subgroup=name) for name, x in (levels | {"all": 1}).items()
        ],
        "tests": [
            TARGET | {"across": across, "column": "age", "measure": "oe_ratio", "p": p}
            for across, p in (("subgroups", 0.01), ("trend", 0.02))
        ],
        "labels": [{"column": "age", "label": "Age"}],
    }
    results = build_results(tables, subgroups=[{"column": "age", "breaks": [50]}])
    text = extract_text(results)
    assert "ratio of the model base differed by Age, p = 0.010, from 0.83 (≥50) to 1.13 (<50)." in text
    assert "had a trend over Age, p = 0.020, from 1.13 (<50) to 0.83 (≥50)." in text
    assert "Age, p for trend |  |  | 0.020" in text
    assert any(figure.key.endswith("trend") for figure in build_document(results).figures)


def test_subgroups_explain_the_pooled_level():
    frame = read_gbsg().assign(site=lambda f: np.where(f.index < 4, "tiny", "large"))
    table = find_table(validate_gbsg(frame, subgroups=["site"]), "subgroups")
    row = next(row for row in table.rows if row[1] == "site: (rare levels)")
    assert row[2:4] == ["4", "–"] and row[4].startswith("too small [")
    assert "(rare levels) pools the levels with fewer than 10 people" in table.note


@pytest.mark.parametrize(
    ("outcome", "horizons", "expected"),
    [({}, [5], "Hazard ratio"), ({"type": "binary", "time": None, "unit": None}, None, "Odds ratio")],
)
def test_models_show_ratios_with_intervals(outcome, horizons, expected):
    values = dict(zip(("estimate", "lower", "upper"), np.log([2, 1.5, 3]), strict=True))
    tables = {
        "coefficients": [{"model": "base", "role": "coefficient", "term": "size == 'l'", "se": 0.2} | values],
        "labels": [{"column": "size == 'l'", "label": "Size: Large"}],
        "proportional_hazards": [{"model": "base", "statistic": 3.84, "df": 1, "p": 0.05, "tested": 100}],
    }
    keys = {"outcome": {"time": "t", "status": "s", "event": 1} | outcome, "models": {"base": {"risk": "r"}}}
    text = extract_text(build_results(tables, horizons=horizons, **keys), "models")
    assert f"{expected} (95% CI)\nSize: Large [size == 'l'] | 0.693147 | 0.200 | 2.00 (1.50 to 3.00)" in text
    assert "Global test | 3.84 | 1 | 0.050" in text


@pytest.mark.slow
def test_models_list_published_coefficients():
    text = extract_text(get_results("fitted"), "models")
    assert "log(nodes + 1) | 0.45" in text and "Baseline survival at 5 years | 0.7" in text
    assert find_table(get_results("fitted"), "characteristics").rows[0][:3] == ["People", "656", "2,982"]


def test_cohort_shows_a_code_beside_its_label():
    codes = [{"code": "1", "label": "Censored", "meaning": "event", "people": 12}]
    assert find_table(build_results({"codes": codes}), "codes").rows == [["1", "Censored", "event", "12"]]


def test_cohort_flow_keeps_exclusions_from_a_fit_within_the_development_set():
    steps = [("read", "", 30), ("development", "", 20), ("validation", "", 10), ("unfitted", "of the fit", 4)]
    flow = [dict(zip(("step", "reason", "people"), step, strict=True)) for step in steps]
    (figure,) = build_document(build_results({"flow": flow})).figures
    assert "n = 20; In the development set, left out of the fit, n = 4" in figure.alternative


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ({"below": 0.2, "above": 3.0}, "would no longer include 1 if those censored had 3.00 times the odds"),
        ({"below": 0.5, "above": 3.0}, "0.50 times the odds"),
        ({}, "stayed the same if those censored had from a tenth to ten times"),
    ],
)
def test_describe_conclusion_names_the_nearest_tipping_point(points, expected):
    results = build_results({"tipping": TIPPING_CURVE, "tipping_points": [TARGET | points]})
    assert expected in extract_text(results, "findings")


@pytest.mark.slow
def test_describe_conclusion_is_empty_without_a_slope():
    results = get_results("hopeless")
    assert not re.search("stayed the same|To assess informative", extract_text(results))
    assert {cell for row in find_table(results, "tipping").rows for cell in row[1:]} == {"not estimable [a]"}
    models = {"base": {"risk": {3: "risk_3", 50: "risk_5"}}}
    results = validate_gbsg(horizons=[3, 50], models=models, tipping_point=True)
    assert [row[1:] for row in find_table(results, "tipping").rows] == [["none", "not estimable [a]"]] * 2
    assert "stayed the same, wherever it is estimable," in extract_text(results, "findings")


@pytest.mark.parametrize(("upper", "is_different"), [(0.95, True), (1.05, False)])
def test_describe_conclusion_says_when_the_search_starts_from_another_conclusion(upper, is_different):
    tables = {"tipping": TIPPING_CURVE, "tipping_points": [TARGET | {"above": 1.5}]}
    results = build_results(tables | {"results": [build_row(0.8, 0.6, upper)]}, lost_odds_ratio=2)
    assert ("unlike the primary one, includes 1" in extract_text(results)) == is_different


@pytest.mark.slow
def test_findings_have_the_test_across_horizons():
    results = get_results("example")
    p = results["tests"].query("across == 'horizons' and model == 'base'")["p"].item()
    assert f"every horizon gave p = {p:.3f} for the Rotterdam model" in extract_text(results, "findings")
    assert f"Setting: {results.study.setting}." in extract_text(results, "methods")


@pytest.mark.parametrize(("start", "is_extrapolated"), [(10, True), (-10, False)])
def test_continuous_says_where_predictions_are_too_low_and_too_high(start, is_extrapolated):
    x = np.linspace(start, 30, 201)
    frame = pd.DataFrame({"x": x, "y": 8 + 0.6 * x + np.resize([0.1, -0.1], len(x))})  # crosses at 20
    outcome = {"type": "continuous", "value": "y", "unit": "kg"}
    text = extract_text(calslope.validate(frame, outcome=outcome, models={"m": {"prediction": "x"}}).results)
    assert re.search(r"too low from about \S+ to 19\S* kg and too high from about 2[01]\S* to 30 kg", text)
    assert "too low below 20.0 kg and too high above it" in text
    assert ("extrapolation" in text) == is_extrapolated


def test_continuous_ignores_the_round_off_of_a_perfect_fit():
    band = {"model": "base", "lower": 2e-15, "upper": 4e-15, "difference": 3e-15, "supported": 1}
    tables = {
        "lines": [band | {"prediction": x} for x in (0, 10)],
        "histograms": [{"model": "base", "people": 20}],
    }
    keys = {"outcome": {"type": "continuous", "value": "y"}, "models": {"base": {"prediction": "x"}}}
    assert "band included 0 over the whole range" in extract_text(
        build_results(tables, horizons=None, **keys)
    )


@pytest.mark.slow
def test_build_document_marks_suppressed_counts():
    results = get_results("protected")
    rows = {tuple(row[2:]) for row in find_table(results, "subgroups").rows if row[1] == "rare: yes"}
    assert rows == {("45", "withheld", *["withheld [a]"] * 3)}
    assert build_results_summary(results).exclusions == ["<10 people (possibly none) with no prediction"]
    assert "rounded to the nearest 5" in extract_text(results, "summary")
    assert not re.search(r"(?<![\d.])(686|643|43|224|299)(?![\d.])", extract_text(results))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["example", "fitted", "continuous"])
def test_tripod_accounts_for_every_item_once(name):
    expected = (
        "1 2 3a 3b 3c 4 5a 5b 6a 6b 6c 7 8a 8b 8c 9a 9b 9c 10 11 12a 12b 12c 12d 12e 12f 12g 13 14 15 16 17 "
        "18a 18b 18c 18d 18e 18f 19 20a 20b 20c 21 22 23a 23b 24 25 26 27a 27b 27c"
    )
    table, remainder = next(s for s in build_document(get_results(name)).sections if s.key == "tripod").blocks
    assert all(row[2] for row in table.rows)
    ranges = re.findall(
        r"(\d+)([a-g]?)(?:–([a-g]))?", " ".join([*(row[0] for row in table.rows), remainder.text])
    )
    items = [n + c for n, a, b in ranges for c in (map(chr, range(ord(a), ord(b) + 1)) if b else [a])]
    assert sorted(items) == sorted(expected.split())


def test_build_document_inserts_custom_paragraphs():
    sections = {key: key for key in ("introduction", "methods", "discussion")}
    sections |= {"cohort": "findings", "results": "findings"}
    keys = build_results().study.dump_with_defaults()
    keys["report"] = {"paragraphs": {key: f"On\n{key}.\n\nMore." for key in sections}}
    results = replace(build_results(), study=parse_section(Study, keys))
    for key, section in sections.items():
        assert f"On {key}.\nMore." in extract_text(results, section)
