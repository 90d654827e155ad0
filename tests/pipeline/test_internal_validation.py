"""Internal validation through the whole pipeline, against R and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import calslope
from calslope.common.errors import InputError
from calslope.report import render_html
from tests.support.studies import DATA, YEARS, get_single_row, get_warning_text, read_cohort, select_rows

pytestmark = pytest.mark.slow
GBSG_MODEL = {"m": {"fit": "age + meno + size + grade3 + log(nodes + 1) + log(pgr + 1) + hormon"}}
BINARY = {"type": "binary", "status": "status", "event": 1}
PREDICTORS = [f"x{index}" for index in range(6)]
MODEL = {"m": {"fit": PREDICTORS}}
FEW_REPLICATES = {"replicates": 20}


def simulate_frame(row_count=300, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 6)), columns=PREDICTORS)
    return frame.assign(
        id=np.arange(row_count),
        status=(rng.random(row_count) < expit(frame["x0"] * 0.7)).astype(int),
        value=frame["x0"] + rng.normal(size=row_count),
        site=rng.choice(list("abcd"), row_count),
        risk=expit(frame["x0"] * 0.7),
    )


def validate_binary(frame, **keys):
    return calslope.validate(
        frame, **{"outcome": BINARY, "models": MODEL, "internal_validation": FEW_REPLICATES} | keys
    )


def get_result(result, measure, variant="primary", **keys):
    return get_single_row(result.table, measure=measure, variant=variant, **{"subgroup": "all"} | keys)


def fit_slope(status, log_odds):
    return sm.Logit(status, sm.add_constant(np.asarray(log_odds))).fit(disp=0).params.iloc[1]


def test_validate_matches_r_optimism_for_cox_model():
    keys = {"outcome": YEARS, "horizons": [3], "models": GBSG_MODEL, "sensitivity": {}}
    result = calslope.validate(read_cohort("gbsg"), **keys)
    assert set(result.tables["optimism"]["replicates"]) == {500}
    for row in pd.read_csv(DATA / "optimism.csv").itertuples():
        assert get_result(result, row.measure, "apparent")["estimate"] == pytest.approx(
            row.apparent, abs=1e-5
        )
        tolerance = 3 * row.replicate_sd * (1 / 500 + 1 / 1000) ** 0.5
        assert get_result(result, row.measure)["estimate"] == pytest.approx(row.corrected, abs=tolerance)


def test_validate_matches_rms_for_logistic_model():
    """Expected values are from rms 8.1.1: validate(lrm(status ~ …), B = 1000), with AUC = (Dxy + 1) / 2."""
    result = validate_binary(read_cohort("gbsg"), models=GBSG_MODEL, internal_validation={})
    assert get_result(result, "auc", "apparent")["estimate"] == pytest.approx(1.401874 / 2, abs=1e-5)
    for measure, expected, sd in (
        ("slope", 0.9241676, 0.12),
        ("auc", 1.373281 / 2, 0.02),
        ("brier", 0.2220056, 0.007),
    ):
        assert get_result(result, measure)["estimate"] == pytest.approx(expected, abs=3 * sd * 0.003**0.5)


def test_validate_leave_one_out_matches_statsmodels_in_each_level():
    frame = simulate_frame()
    design, log_odds = sm.add_constant(frame[PREDICTORS]), pd.Series(0.0, frame.index)
    for site in "abcd":
        is_test = frame["site"] == site
        log_odds[is_test] = (
            design[is_test] @ sm.Logit(frame["status"][~is_test], design[~is_test]).fit(disp=0).params
        )
    result = validate_binary(frame, internal_validation={"method": "leave_one_out", "column": "site"})
    assert get_result(result, "slope")["estimate"] == pytest.approx(fit_slope(frame["status"], log_odds))
    for site, rows in frame.groupby("site"):
        row = get_single_row(result.tables["centres"], centre=site, measure="slope")
        assert row["estimate"] == pytest.approx(fit_slope(rows["status"], log_odds[rows.index]))
    assert get_single_row(result.tables["centre_summary"], measure="slope")["centres"] == 4
    assert "leaving out each level of site" in render_html(result.results, None)


def test_validate_cross_validation_with_one_fold_per_subject_matches_press():
    frame = simulate_frame(60)
    press = sm.OLS(frame["value"], sm.add_constant(frame[PREDICTORS])).fit().get_influence().resid_press
    result = calslope.validate(
        frame,
        outcome={"type": "continuous", "value": "value"},
        models=MODEL,
        internal_validation={"method": "cross_validation", "folds": 60, "repeats": 1},
    )
    assert get_result(result, "rmse")["estimate"] == pytest.approx(np.sqrt(np.mean(press**2)))
    intercept, slope = (get_result(result, name)["estimate"] for name in ("intercept", "slope"))
    lines, curves = result.tables["lines"], result.tables["internal_curves"]
    assert lines["difference"].to_numpy() == pytest.approx(intercept + (slope - 1) * lines["prediction"])
    assert curves["apparent"].to_numpy() == pytest.approx(curves["prediction"], abs=1e-9)
    assert result.tables["histograms"]["observed"].isna().all()
    assert "60-fold cross-validation" in render_html(result.results, None)


def test_validate_resamples_clusters_whole():
    frame = simulate_frame(150)
    single, repeated = (validate_binary(rows, cluster="id") for rows in (frame, pd.concat([frame] * 3)))
    assert get_result(repeated, "slope")["estimate"] == pytest.approx(get_result(single, "slope")["estimate"])
    assert get_result(single, "slope")["estimate"] < 0.9


def test_validate_applies_sampling_weights_in_fit_and_evaluation():
    frame = simulate_frame(150).assign(weight=lambda rows: 1 + rows["status"] + (rows["x1"] > 0))
    weighted = validate_binary(frame, cluster="id", sampling_weight="weight")
    repeated = validate_binary(frame.loc[frame.index.repeat(frame["weight"])], cluster="id")
    for measure in ("slope", "auc", "brier"):
        assert get_result(weighted, measure)["estimate"] == pytest.approx(
            get_result(repeated, measure)["estimate"]
        )


def test_validate_is_independent_of_row_order():
    frame = simulate_frame()
    first, second = (validate_binary(rows).table["estimate"] for rows in (frame, frame[::-1]))
    assert first.to_numpy() == pytest.approx(second.to_numpy(), nan_ok=True, abs=1e-7)


def test_validate_corrects_each_imputed_set():
    frame, settings = simulate_frame(), {"method": "leave_one_out", "column": "site"}
    sets = [frame.assign(m=m, x1=frame["x1"] + simulate_frame(seed=m + 1)["x1"]) for m in (1, 2)]
    slopes = [
        get_result(validate_binary(rows, internal_validation=settings), "slope")["estimate"] for rows in sets
    ]
    pooled = validate_binary(pd.concat(sets), imputation="m", id="id", internal_validation=settings)
    assert get_result(pooled, "slope")["estimate"] == pytest.approx(np.mean(slopes))
    bootstrap = validate_binary(pd.concat(sets), imputation="m")
    assert get_result(bootstrap, "slope")["estimate"] == pytest.approx(np.mean(slopes), abs=0.2)
    assert "20 bootstrap resamples of people in each imputed set" in render_html(bootstrap.results, None)


def test_validate_with_split_corrects_development_set_only():
    frame = simulate_frame(500).assign(risk=lambda rows: rows["risk"].where(rows["site"] == "a"))
    keys = {"id": "id", "split": {"column": "site", "validation": ["a"]}}
    result, external = (
        validate_binary(frame, **keys),
        validate_binary(frame, **keys, internal_validation=None),
    )
    pd.testing.assert_frame_equal(select_rows(result.table, variant="primary"), external.table)
    compared = validate_binary(frame, **keys, models=MODEL | {"old": {"risk": "risk"}})
    assert (
        get_result(compared, "auc", "internal")["estimate"]
        == get_result(result, "auc", "internal")["estimate"]
    )
    development = validate_binary(frame[frame["site"] != "a"], id="id")
    for variant, unsplit_variant in (("apparent", "apparent"), ("internal", "primary")):
        expected = get_result(development, "auc", unsplit_variant)[["estimate", "lower", "n"]]
        assert get_result(result, "auc", variant)[expected.index].tolist() == pytest.approx(expected.tolist())
    assert "optimism in the development set" in render_html(result.results, None)


def test_validate_leaves_no_apparent_value_in_other_tables():
    frame = simulate_frame()
    keys = {
        "models": {"old": {"risk": "risk"}} | MODEL,
        "subgroups": ["site"],
        "centre": "site",
        "thresholds": [0.5],
    }
    result = validate_binary(frame, **keys)
    tables, slope = result.tables, get_result(result, "slope", model="m")["estimate"]
    assert get_result(result, "slope", model="old")["estimate"] == pytest.approx(
        fit_slope(frame["status"], frame["x0"] * 0.7)
    )
    for measure in ("slope", "auc", "net_benefit_0.5"):
        row = get_single_row(tables["differences"], measure=measure)
        new, old = (get_result(result, measure, model=model)["estimate"] for model in ("m", "old"))
        assert [row["model_estimate"] - row["estimate"], row["reference_estimate"]] == pytest.approx(
            [old, old]
        )
        assert row["model_estimate"] < get_result(result, measure, "apparent")["estimate"]
    assert get_single_row(tables["decisions"], model="m", threshold=0.5)["net_benefit"] == pytest.approx(new)
    primary, apparent = (
        get_result(result, "slope", v, model="m", subgroup="site=a") for v in ("primary", "apparent")
    )
    assert primary["estimate"] < apparent["estimate"]
    assert (
        get_single_row(tables["centres"], model="m", centre="a", measure="slope")["estimate"]
        == primary["estimate"]
    )
    line = select_rows(tables["curves"], model="m").set_index("risk")["line"]
    assert np.diff(np.log(line / (1 - line))[[0.2, 0.8]]) / (2 * np.log(4)) == pytest.approx(slope)
    assert get_result(result, "joint_p", model="m")["reason"] == "not_corrected"
    for name in ("tests", "risk_groups", "recalibrated"):
        assert set(tables[name]["model"]) == {"old"}
    html = render_html(result.results, None)
    assert "Instability of predictions" in html
    assert "made without that participant" not in html


def test_validate_finds_no_gain_in_auc_from_recalibration():
    result = validate_binary(
        simulate_frame(), models={"old": {"risk": "risk"}, "new": {"recalibrate": "old"}}
    )
    assert get_single_row(result.tables["differences"], measure="auc")["estimate"] == pytest.approx(
        0, abs=1e-12
    )
    everyone_treated = get_single_row(result.tables["decisions"], model="new", threshold=0.001)
    assert everyone_treated["net_benefit"] == pytest.approx(everyone_treated["treat_all"], abs=1e-12)


def test_validate_corrects_variants_and_horizons_with_competing_events():
    result = calslope.validate(
        read_cohort("mgus"),
        outcome={"time": "months", "unit": "months", "status": "status", "event": 1, "competing": 2},
        horizons=[60, 120],
        models={"m": {"fit": "rcs(age, 3) + sex + mspike"}},
        subgroups=["sex"],
        internal_validation=FEW_REPLICATES,
        disclosure={},
    )
    slopes = select_rows(result.table, measure="slope", subgroup="all", horizon=120).set_index("variant")[
        "estimate"
    ]
    assert slopes["primary"] < slopes["apparent"]
    for row in select_rows(result.tables["shifts"], measure="slope", horizon=120).itertuples():
        assert row.estimate == pytest.approx(slopes[row.variant] - slopes["primary"], abs=0.011)
    assert slopes["marginal"] == pytest.approx(slopes["primary"], abs=0.1)
    assert result.tables["coefficients"]["estimate"].notna().all()
    assert result.tables["tipping"].empty
    assert "at other horizons" in render_html(result.results, None)


def test_validate_counts_replicates_that_lack_a_level():
    frame = simulate_frame(200)
    frame.loc[[0, 1], "site"] = "rare"
    keys = {"outcome": {"type": "continuous", "value": "value"}, "models": {"m": {"fit": "x0 + site"}}}
    result = calslope.validate(frame, **keys, internal_validation={"replicates": 200})
    failed_count = get_single_row(result.tables["optimism"], measure="slope")["failed_replicates"]
    assert failed_count == pytest.approx(200 * 0.99**200, abs=15)  # 3 binomial standard deviations
    assert "replicates failed" in get_warning_text(result, "internal_validation")


def test_validate_warns_of_few_events_per_parameter_only():
    assert "small for the model" in get_warning_text(
        validate_binary(simulate_frame(100)), "internal_validation"
    )
    assert not get_warning_text(validate_binary(simulate_frame(1000)), "internal_validation")


def test_validate_instability_matches_least_squares_standard_error():
    frame = simulate_frame(400)
    keys = {"outcome": {"type": "continuous", "value": "value"}, "models": MODEL}
    table = calslope.validate(frame, **keys, internal_validation={"replicates": 100}).tables["instability"]
    se = sm.OLS(frame["value"], sm.add_constant(frame[PREDICTORS])).fit().get_prediction().se_mean
    assert table["mean_absolute_change"].mean() == pytest.approx(se.mean() * (2 / np.pi) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": {"m": {"risk": "risk"}}}, "no model is fitted"),
        ({"internal_validation": {"folds": 5}}, "`folds` is not valid with `method: bootstrap`"),
        ({"internal_validation": {"method": "leave_one_out"}}, "needs `column`"),
        (
            {"internal_validation": {"method": "leave_one_out", "column": "site"}, "centre": "x0"},
            "remove `centre`",
        ),
        (
            {"internal_validation": {"method": "leave_one_out", "column": "site"}, "cluster": "status"},
            "spans several",
        ),
        ({"sensitivity": {"apparent": {}}}, "`apparent` is reserved"),
    ],
)
def test_validate_rejects_invalid_internal_validation(keys, message):
    with pytest.raises(InputError, match=message):
        validate_binary(simulate_frame(), **keys)


def test_validate_cross_validates_learner_that_separates_its_own_data():
    frame, learner = simulate_frame(120), RandomForestClassifier(15, bootstrap=False, random_state=1)
    risk = cross_val_predict(
        learner,
        frame[PREDICTORS],
        frame["status"],
        groups=frame["site"],
        cv=LeaveOneGroupOut(),
        method="predict_proba",
    )[:, 1].clip(0.01, 0.99)
    result = validate_binary(
        frame,
        models={"m": {"fit": learner, "predictors": PREDICTORS}},
        boundary={"clip": 0.01},
        internal_validation={"method": "leave_one_out", "column": "site"},
    )
    assert get_result(result, "slope", "apparent")["reason"] == "separation"
    slope, auc = get_result(result, "slope"), get_result(result, "auc")
    assert slope["estimate"] == pytest.approx(fit_slope(frame["status"], np.log(risk / (1 - risk))))
    assert auc["lower"] < auc["estimate"] < auc["upper"]
