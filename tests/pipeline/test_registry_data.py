"""Whole studies with delayed entry, and with censoring on covariates."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from lifelines import CoxPHFitter, KaplanMeierFitter

from calslope import InputError
from calslope.report import render_report
from tests.support.studies import ROOT, SMALL, YEARS, get_single_row, run_study, select_rows, simulate_cohort

ENTRY = YEARS | {"entry": "entry"}
MARGINAL = {"risk_strata": 1}


def simulate_delayed_entry(row_count=900):
    frame, rng = simulate_cohort(row_count), np.random.default_rng(2)
    frame["entry"] = np.where(rng.random(row_count) < 0.4, 0, rng.uniform(0, 7, row_count))
    frame["x"] = np.log(-np.log1p(-frame["risk_5"]))
    return frame[frame["entry"] < frame["years"]].reset_index(drop=True)


def simulate_frailty(row_count):
    """Frail subjects have more events and more drop-out. Returns the cohort and its true 5-year risk."""
    rng = np.random.default_rng(3)
    x, frailty = rng.normal(size=(2, row_count))
    event = rng.exponential(10 * np.exp(-0.5 * x - 0.8 * frailty))
    censoring = rng.exponential(6 * np.exp(-0.8 * frailty))
    columns = {"years": np.minimum(event, censoring), "status": (event <= censoring).astype(int)}
    return pd.DataFrame(columns | {"frailty": frailty, "risk_5": 1 / (1 + np.exp(0.4 - 0.6 * x))}), np.mean(
        event <= 5
    )


def get_estimate(result, measure, variant="primary"):
    return get_single_row(result.tables["results"], measure=measure, variant=variant)["estimate"]


def test_entry_gives_left_truncated_kaplan_meier_risk():
    frame = simulate_delayed_entry()
    result = run_study(frame, outcome=ENTRY, censoring=MARGINAL)
    curve = KaplanMeierFitter().fit(frame["years"], frame["status"], entry=frame["entry"])
    assert get_estimate(result, "observed") == pytest.approx(1 - curve.predict(5), abs=1e-10)
    incidence = result.tables["incidence"]
    np.testing.assert_allclose(incidence["incidence"], 1 - curve.predict(incidence["time"]), atol=1e-10)
    at_risk = [
        ((frame["entry"] < t) | (frame["entry"] == 0))[frame["years"] >= t].sum() for t in incidence.time
    ]
    assert incidence["at_risk"].tolist() == at_risk
    counts = get_single_row(result.tables["analyses"])
    assert (counts["n"], counts["late_entry"]) == ((frame["entry"] < 5).sum(), (frame["entry"] >= 5).sum())


@pytest.mark.slow
def test_entry_dates_equal_entry_times():
    frame = simulate_delayed_entry()
    frame = frame.assign(
        years=np.ceil(frame["years"].clip(upper=20) * 365), entry=np.floor(frame["entry"] * 365)
    )
    start = pd.Timestamp("1995-03-01") + pd.to_timedelta(frame.index, "D")
    dated = frame.assign(
        start=start, **{c: start + pd.to_timedelta(frame[c], "D") for c in ("years", "entry")}
    )
    outcome = {"start": "start", "end": "years", "entry": "entry", "status": "status", "event": 1}
    from_dates = run_study(dated, outcome=outcome, horizon_unit="years")
    from_times = run_study(frame, outcome=ENTRY | {"unit": "days"}, horizon_unit="years")
    assert get_estimate(from_dates, "slope") == pytest.approx(get_estimate(from_times, "slope"), abs=1e-12)


def test_entry_enters_fitted_cox_model():
    frame = simulate_delayed_entry().assign(part=lambda t: t.index % 2)
    keys = {"split": {"column": "part", "validation": 1}, "models": {"m": {"fit": ["x"]}}}
    result = run_study(frame, outcome=ENTRY, **keys)
    development = frame.loc[frame["part"] == 0, ["years", "status", "entry", "x"]]
    options = {"entry_col": "entry", "fit_options": {"precision": 1e-12, "r_precision": 1e-15}}
    expected = CoxPHFitter().fit(development, "years", "status", **options).params_["x"]
    coefficient = get_single_row(result.tables["coefficients"], term="x")["estimate"]
    assert coefficient == pytest.approx(expected, abs=1e-5)


def test_entry_omits_invalid_default_variants_and_says_so():
    result = run_study(simulate_delayed_entry(), outcome=ENTRY, sensitivity=None, thresholds=[0.3])
    assert set(result.tables["analyses"]["variant"]) == {"primary", "marginal", "truncated"}
    assert result.tables["tipping"].empty
    html = render_report(result.results, ".html").decode()
    assert "not valid with delayed entry" in html
    assert "entry at or after the horizon" in html


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimator": "pseudo"}, "estimator: `pseudo` is not valid with delayed entry"),
        ({"censoring": {"covariates": ["x"]}}, "`model: doubly_robust` is not valid with delayed entry"),
        ({"sensitivity": {"a": {"lost_odds_ratio": 2}}}, "sensitivity.a.lost_odds_ratio: 2 is not valid"),
        ({"tipping_point": True}, "no delayed entry"),
    ],
)
def test_entry_refuses_invalid_estimators(keys, message):
    with pytest.raises(InputError, match=message):
        run_study(simulate_delayed_entry(), outcome=ENTRY, **keys)


@pytest.mark.parametrize(("entry", "message"), [(-1.5, "negative"), (2.5, "not before"), (3.5, "not before")])
def test_entry_refuses_invalid_times(entry, message):
    frame = simulate_delayed_entry()
    frame.loc[6, ["entry", "years"]] = entry, 2.5
    with pytest.raises(InputError, match=message):
        run_study(frame, outcome=ENTRY)


def test_entry_keeps_exit_at_zero_and_counts_missing_entries():
    frame = simulate_delayed_entry().query("entry < 5").reset_index(drop=True)
    frame.loc[0, ["entry", "years"]] = 0
    frame.loc[1:6, "entry"] = np.nan
    result = run_study(frame, outcome=ENTRY)
    assert get_single_row(result.tables["analyses"])["n"] == len(frame) - 6
    assert get_single_row(result.tables["flow"], reason="no entry time")["people"] == 6


@pytest.mark.slow
def test_covariates_remove_bias_of_missed_factor():
    frame, true_risk = simulate_frailty(20_000)
    result = run_study(frame, sensitivity={"robust": {"censoring": {"covariates": ["frailty"]}}})
    assert get_estimate(result, "observed") < true_risk - 0.03
    assert get_estimate(result, "observed", "robust") == pytest.approx(true_risk, abs=0.01)


@pytest.mark.slow
def test_doubly_robust_has_no_truncated_variant():
    frame, keys = simulate_frailty(500)[0], {"censoring": {"covariates": ["frailty"]}}
    result = run_study(frame, SMALL | keys, sensitivity=None)
    assert set(result.tables["analyses"]["variant"]) == {"primary", "marginal", "cox", "complete_case"}
    assert len(select_rows(result.tables["curves"], kind="spline"))
    assert "doubly robust" in render_report(result.results, ".html").decode()
    with pytest.raises(InputError, match="no weights to cap"):
        run_study(frame, SMALL | keys, truncate_weights=0.99)


@pytest.mark.slow
def test_landmark_recipe_recovers_calibration():
    page = (ROOT / "docs/registry-data.md").read_text(encoding="utf-8")
    people = simulate_cohort(6_000).rename_axis("id").reset_index()
    # The hazard is constant, so the true risk in the next 3 years is the same at each landmark.
    people = people.assign(**{f"risk_at_{time}": 1 - (1 - people["risk_5"]) ** 0.6 for time in (0, 1, 2)})
    namespace = {"people": people}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], namespace)
    slopes = select_rows(namespace["result"].table, measure="slope", variant="primary")
    assert slopes["n"].tolist()[1:] == [(people["years"] > time).sum() for time in (0, 1, 2)]
    assert (abs(slopes["estimate"] - 1) < 3 * slopes["se"]).all()


@pytest.fixture(scope="module")
def screened_result():
    frame, rng = simulate_frailty(12_000)[0], np.random.default_rng(4)
    frame = frame.assign(
        age=np.where(frame.index % 50 == 0, np.nan, rng.normal(60, 9, len(frame))),
        months=frame["years"] * 12,
        died=frame["status"] * (frame.index % 2),
        diagnosed=pd.Timestamp("2001-01-01") + pd.to_timedelta(frame.index % 900, "D"),
    )
    characteristics = ["frailty", "age", "years", "months", "died", "diagnosed"]
    return frame, run_study(frame, sensitivity=None, characteristics=characteristics, tipping_point=False)


@pytest.mark.slow
def test_default_variant_screens_characteristics_and_excludes_nobody(screened_result):
    frame, result = screened_result
    assert result.tables["balance"]["covariate"].tolist() == ["frailty", "age"]
    assert get_single_row(result.tables["analyses"], variant="doubly_robust")["n"] == len(frame)
    assert "too many levels: months, died and diagnosed" in render_report(result.results, ".html").decode()


@pytest.mark.slow
def test_default_variant_warning_gives_a_line_that_works(screened_result):
    frame, result = screened_result
    warnings = select_rows(result.tables["warnings"], kind="censoring_model")
    text, advice = warnings.iloc[0][["text", "advice"]]
    assert "censoring on frailty and age" in text
    adopted = run_study(frame, **yaml.safe_load(advice.split("add this line: ")[1]))
    assert get_estimate(adopted, "oe_ratio") == get_estimate(result, "oe_ratio", "doubly_robust")


@pytest.mark.slow
def test_balance_matches_known_truth(screened_result):
    frame, result = screened_result
    row, frailty = get_single_row(result.tables["balance"], covariate="frailty"), frame["frailty"]
    is_known = (frame["status"] == 1) | (frame["years"] >= 5)
    assert row["hazard_ratio"] == pytest.approx(np.exp(0.8), rel=0.05)
    assert row["unweighted"] == round((frailty[is_known].mean() - frailty.mean()) / frailty.std(ddof=0), 2)
    assert abs(row["weighted"]) < abs(row["unweighted"]) / 3


def test_balance_is_withheld_with_few_censored_subjects():
    frame = simulate_cohort(300, drop_out=0.002).assign(age=np.linspace(40, 80, 300))
    assert 0 < ((frame["status"] == 0) & (frame["years"] < 5)).sum() < 10
    balance = run_study(frame, censoring={"covariates": ["age"]}).tables["balance"]
    assert balance["covariate"].tolist() == ["age"]
    assert balance[["hazard_ratio", "unweighted", "weighted"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (simulate_delayed_entry(), {"outcome": ENTRY}),
        (simulate_frailty(600)[0], {"censoring": {"covariates": ["frailty"], "screen_covariates": True}}),
    ],
    ids=["entry", "screened covariates"],
)
def test_recalibration_is_fitted_under_the_same_adjustment(frame, keys):
    """In its own data, a recalibration has a slope of 1 only under the weights that fitted it."""
    models = SMALL["models"] | {"updated": {"recalibrate": "base"}}
    censoring = keys.get("censoring", MARGINAL)
    keys = keys | {"models": models, "censoring": censoring, "internal_validation": {"replicates": 20}}
    slopes = select_rows(run_study(frame, **keys).table, model="updated", measure="slope")
    assert get_single_row(slopes, variant="apparent")["estimate"] == pytest.approx(1, abs=1e-6)
    corrected = get_single_row(slopes, variant="primary")
    assert corrected["lower"] < 1 < corrected["upper"]
