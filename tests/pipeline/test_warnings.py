import re

import numpy as np
import pandas as pd
import pytest
from cohorts import simulate_extract as simulated
from scipy.special import expit, logit

from tests.support.studies import DIABETES, get_single_row, get_warning_text, run_study, simulate_cohort


def test_find_warnings_is_empty_for_a_calibrated_study():
    assert run_study(simulate_cohort(3000), sensitivity=None).warnings == []


def test_find_warnings_detects_survival_given_as_risk():
    result = run_study(simulate_cohort().assign(risk_5=lambda f: 1 - f["risk_5"]))
    assert "Survival was probably given as `risk`" in get_warning_text(result, "reversed")
    assert result.warnings[0].startswith("Higher predictions go with fewer events at 5 years")


def test_find_warnings_detects_a_unit_mismatch():
    result = run_study(simulate_cohort(3000).assign(years=lambda f: f["years"] * 12))
    assert "units probably differ" in get_warning_text(result, "scale")


def test_find_warnings_gives_the_required_sample_size():
    result = run_study(simulate_cohort(150))
    slope = get_single_row(result.table, measure="slope")
    text = get_warning_text(result, "few_outcomes")
    assert f"only {slope['cases']} events" in text
    required_size = int(re.search(r"about ([\d,]+) such people", text)[1].replace(",", ""))
    larger = get_single_row(run_study(simulate_cohort(required_size)).table, measure="slope")
    assert larger["upper"] - larger["lower"] == pytest.approx(0.4, rel=0.3)


@pytest.mark.slow
def test_find_warnings_suggests_a_supported_horizon():
    frame = simulate_cohort(3000, drop_out=0.5)
    text = get_warning_text(run_study(frame), "thin_follow_up")
    assert "a weight of" in text
    latest = float(re.search(r"about ([\d.]+) years", text)[1])
    assert 2 < latest < 5
    assert get_warning_text(run_study(frame, horizons=[latest]), "thin_follow_up") == ""


def test_find_warnings_names_a_horizon_beyond_follow_up():
    frame = simulate_cohort().assign(risk_9=lambda f: f["risk_5"])
    frame.loc[frame["years"] > 7, ["years", "status"]] = 7, 0
    result = run_study(frame, horizons=[5, 9], models={"base": {"risk": "risk_{horizon}"}})
    assert np.isfinite(get_single_row(result.table, horizon=5, measure="slope")["estimate"])
    assert re.search(
        r"No slope at 9 years: nobody followed.*about [67] years", get_warning_text(result, "not_estimable")
    )


def test_find_warnings_detects_a_dominant_subject():
    frame = simulate_cohort()
    frame.loc[0, ["years", "status", "risk_5"]] = 1, 1, 1e-9
    assert "One person moves the slope" in get_warning_text(run_study(frame), "dominance")


def test_find_warnings_detects_curvature():
    frame = simulate_cohort(5000)
    x = logit(frame["risk_5"])
    assert "is non-linear" in get_warning_text(
        run_study(frame.assign(risk_5=expit(np.exp(x / 1.5) - 2))), "curvature"
    )


def test_find_warnings_detects_dependence_on_the_censoring_model():
    text = get_warning_text(run_study(simulated("staggered", 20_000, 1), sensitivity=None), "censoring_model")
    assert "with marginal Kaplan–Meier weights moves it by +0.1" in text


@pytest.mark.slow
def test_find_warnings_uses_labels_and_counts_rows_with_clusters():
    frame = simulate_cohort(150).assign(site=lambda f: f.index // 2, sex=["f", "m", None] * 50)
    models = {
        "a": {"risk": "risk_5"},
        "b": {"risk": "inflated", "label": "Inflated model"},
    }
    result = run_study(
        frame.assign(inflated=expit(logit(frame["risk_5"]) + 2)),
        models=models,
        cluster="site",
        subgroups=["sex"],
        labels={"sex": "Sex at birth"},
        sensitivity={"by_sex": {"censoring": {"strata": ["sex"]}}},
    )
    assert "for the Inflated model at 5 years" in get_warning_text(result, "miscalibrated_level")
    assert "such rows" in get_warning_text(result, "few_outcomes")
    exclusions = get_warning_text(result, "left_out")
    assert "Rows with no value of Sex at birth" in exclusions
    assert "Kaplan–Meier curves given Sex at birth excludes rows" in exclusions


def test_find_warnings_detects_unsupported_curve_tails():
    assert "under 10 known outcomes" in get_warning_text(run_study(simulate_cohort(60)), "unsupported_curve")


@pytest.mark.parametrize("sensitivity", [{}, None])
def test_find_warnings_detects_reversal_without_an_auc(sensitivity):
    frame = simulate_cohort().assign(risk_5=lambda f: 1 - f["risk_5"])
    assert "fewer events" in get_warning_text(
        run_study(frame, estimator="pseudo", sensitivity=sensitivity), "reversed"
    )


def test_find_warnings_formats_a_large_ratio_without_exponent():
    result = run_study(simulate_cohort().assign(risk_5=lambda f: f["risk_5"] / 300))
    assert re.search(r"is \d\d0 times", get_warning_text(result, "scale"))


def test_find_warnings_ignores_the_effect_of_truncated_weights():
    result = run_study(simulate_cohort(3000, drop_out=0.2), truncate_weights=0.5)
    assert get_single_row(result.table, measure="mean_weight")["estimate"] < 0.95
    assert get_warning_text(result, "thin_follow_up") == ""


def test_find_warnings_selects_the_hint_by_reason():
    text = get_warning_text(run_study(simulate_cohort(300, drop_out=0.6).assign(risk_5=0.3)), "not_estimable")
    assert "constant risks. Check the model's column" in text


def test_find_warnings_reports_a_missing_interval():
    result = run_study(simulate_cohort().assign(site=1), cluster="site")
    assert "has no interval" in get_warning_text(result, "no_interval")
    assert get_warning_text(result, "failed_replicates") == ""


def test_find_warnings_counts_excluded_centres():
    frame = simulate_cohort().assign(site=lambda f: f.index % 4)
    assert get_warning_text(run_study(frame, centre="site"), "centres_left_out") == ""
    frame.loc[frame["site"] == 0, "status"] = 0
    assert "(1 of 4)" in get_warning_text(run_study(frame, centre="site"), "centres_left_out")


@pytest.mark.parametrize(("each", "warned"), [(2, False), (20, True)])
def test_find_warnings_reports_zero_auc_only_beyond_chance(each, warned):
    frame = pd.DataFrame(
        {"risk": np.linspace(0.1, 0.9, 2 * each), "diabetes": np.repeat(["Yes", "No"], each)}
    )
    assert bool(get_warning_text(run_study(frame, DIABETES), "reversed")) == warned


@pytest.mark.slow
def test_find_warnings_names_only_variants_with_other_exclusions():
    frame = simulate_cohort().assign(sex=["f", "m", None] * 200)
    by_sex = {"censoring": {"strata": ["sex"]}}
    assert "(200)" in get_warning_text(run_study(frame, sensitivity={"sex": by_sex}), "left_out")
    assert (
        get_warning_text(
            run_study(frame, sensitivity={"cap": {"truncate_weights": 0.9}}, **by_sex), "left_out"
        )
        == ""
    )
