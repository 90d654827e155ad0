"""Common input errors, from the extract to the result."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from scipy.stats import mannwhitneyu

import calslope
from calslope.pipeline.study_runner import analyse_study
from calslope.report import render_html
from calslope.study import Study, parse_section
from tests.support.cohorts import DATA, OUTCOME, SURVIVAL, simulate_cohort

FACTOR_PATH = DATA / "extracts/cohort_factor.dta"


def validate(frame, **keys):
    return calslope.validate(frame, **SURVIVAL | {"sensitivity": {}} | keys)


def get_error_message(frame, **keys):
    with pytest.raises(calslope.InputError) as error:
        validate(frame, **keys)
    return str(error.value)


def get_measure_rows(result, measure="slope"):
    return result.table[result.table["measure"] == measure]


def analyse_factor_file(**codes):
    keys = SURVIVAL | {"outcome": OUTCOME | codes, "models": {"m": {"risk": "risk_5"}}, "sensitivity": {}}
    return analyse_study(parse_section(Study, keys), FACTOR_PATH, {"name": FACTOR_PATH.name, "sha256": ""})


def simulate_uncensored():
    frame = simulate_cohort()
    return frame[(frame["status"] == 1) | (frame["time"] > 5)].reset_index(drop=True)


def test_validate_rejects_status_coded_1_and_2():
    message = get_error_message(simulate_cohort(10).assign(status=[1] * 7 + [2] * 3))
    assert "`status` holds 1 in 7 rows, 2 in 3 rows" in message
    assert "what is meant by 2" in message


def test_analyse_shows_stata_factor_labels():
    with pytest.raises(calslope.InputError, match=r"1 \(Censored\) in 30 rows, 2 \(Event\) in 14 rows"):
        analyse_factor_file(competing=2)
    results = analyse_factor_file(censored=2, competing=3)
    assert results["codes"][["code", "label", "meaning"]].to_numpy()[0].tolist() == ["1", "Censored", "event"]
    assert "1 (Censored) is analysed as `event`" in " ".join(results["warnings"]["text"])
    assert "Death" in render_html(results, None)


def test_validate_rejects_undeclared_percentages():
    assert "add `percent: true`" in get_error_message(
        simulate_cohort().assign(risk=lambda f: 100 * f["risk"])
    )


def test_validate_warns_of_survival_as_risk():
    frame = simulate_cohort()
    assert not any("survival" in warning for warning in validate(frame).warnings)
    assert any("survival" in warning for warning in validate(frame.assign(risk=1 - frame["risk"])).warnings)


def test_validate_rejects_survival_as_risk_at_two_horizons():
    frame = simulate_cohort().assign(p1=lambda f: (1 - f["risk"]) ** 0.2, p5=lambda f: 1 - f["risk"])
    assert "write `survival:` for `risk:`" in get_error_message(
        frame, horizons=[1, 5], models={"m": {"risk": "p{horizon}"}}
    )


@pytest.mark.parametrize("per_year", [365.25, 52, 12])
def test_validate_warns_of_mismatched_time_units(per_year):
    result = validate(simulate_cohort().assign(time=lambda f: per_year * f["time"]))
    assert any("units of the horizons and of the times probably differ" in w for w in result.warnings)


@pytest.mark.parametrize("last_day", [1825, 1826, 1826.25, 1827])
@pytest.mark.slow
def test_validate_accepts_cutoff_at_horizon(last_day):
    frame = simulate_cohort().assign(time=lambda f: np.ceil(365.25 * f["time"]))
    frame = frame[~frame["time"].between(1825, 1827)]
    truncated = frame.assign(
        time=frame["time"].clip(upper=last_day), status=frame["status"] * (frame["time"] < 1825)
    )
    keys = {"outcome": OUTCOME | {"unit": "days"}, "horizon_unit": "years", "sensitivity": None}
    expected = validate(frame, **keys).table
    assert expected.query("measure == 'slope'")["estimate"].notna().all()
    pd.testing.assert_frame_equal(validate(truncated, **keys).table, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("horizon", "risk", "reason"),
    [
        (50, lambda f: 0.99 + f["risk"] / 101, "nobody followed to the horizon"),
        (1e-5, lambda f: f["risk"] / 100, "no cases"),
        (1, lambda f: f["risk"] / 1000 + 1e-3 * ((f["time"] <= 1) & (f["status"] == 1)), "separation"),
        (1, lambda f: 0.001, "constant"),
    ],
)
@pytest.mark.slow
def test_validate_isolates_inestimable_horizon(horizon, risk, reason):
    frame = simulate_cohort().assign(other=risk)
    frame.loc[frame["time"].idxmax(), "status"] = 0
    slopes = get_measure_rows(
        validate(frame, horizons=[5, horizon], models={"m": {"risk": {5: "risk", horizon: "other"}}})
    )
    slopes = slopes.set_index("horizon")
    assert np.isnan(slopes["estimate"][horizon])
    assert reason in slopes["note"][horizon]
    assert slopes["estimate"][5] == pytest.approx(get_measure_rows(validate(frame))["estimate"].item())


def test_validate_equals_logistic_regression_without_censoring():
    frame = simulate_uncensored()
    logistic_fit = sm.Logit(frame["time"] <= 5, sm.add_constant(logit(frame["risk"]))).fit(disp=False)
    assert get_measure_rows(validate(frame, sensitivity=None))["estimate"].tolist() == pytest.approx(
        [logistic_fit.params["risk"]] * 5
    )


def test_validate_continues_after_failed_cox_variant():
    frame = simulate_uncensored()
    frame.loc[frame["risk"].idxmin(), ["time", "status"]] = [1, 0]
    slopes = get_measure_rows(validate(frame, sensitivity=None)).set_index("variant")
    assert slopes["estimate"].isna().to_dict() == {variant: variant == "cox" for variant in slopes.index}
    assert slopes["note"]["cox"]


def test_validate_retains_time_zero():
    frame = simulate_cohort()
    frame.loc[[0, 1], ["time", "status"]] = [[0, 1], [0, 0]]
    slope, shifted_slope = (
        get_measure_rows(validate(f)) for f in (frame, frame.assign(time=frame["time"].clip(lower=1e-9)))
    )
    assert slope["n"].item() == 400
    assert slope["cases"].item() == ((frame["time"] <= 5) & (frame["status"] == 1)).sum()
    assert slope["estimate"].item() == pytest.approx(shifted_slope["estimate"].item())


@pytest.mark.parametrize(
    ("lines", "keys", "message"),
    [
        ("time\n1\n-2\n3\nInf", {}, "in 2 rows (line 3: '-2', line 5: 'Inf')"),
        ("time,id\n1,7\n2,8\n3,7", {"id": "id"}, "a repeated id in 2 rows (line 2: '7', line 4: '7')"),
        (
            "a,b\n2020-01-01,2021-01-01\n2020-01-01,2019-12-31",
            {"outcome": {"start": "a", "end": "b", "unit": "years", "status": "status", "event": 1}},
            "an end before its start in `a` in 1 row (line 3: '2019-12-31')",
        ),
    ],
)
def test_analyse_reports_invalid_rows(lines, keys, message, tmp_path):
    header, *data_lines = lines.splitlines()
    (tmp_path / "c.csv").write_text(
        "\n".join([f"{header},status,risk", *(f"{row},1,0.5" for row in data_lines)]) + "\n"
    )
    with pytest.raises(calslope.InputError) as error:
        analyse_study(parse_section(Study, SURVIVAL | keys), tmp_path / "c.csv", {})
    assert message in str(error.value)


@pytest.mark.parametrize("horizons", [[0], [-1], [5, 5.0]])
def test_validate_rejects_invalid_horizons(horizons):
    assert get_error_message(simulate_cohort(), horizons=horizons).startswith("horizons")


def test_validate_excludes_missing_values_per_analysis():
    frame = simulate_cohort().assign(
        other=lambda f: f["risk"].mask(f["id"] < 10), x=lambda f: f["x"].mask(f["id"] >= 397)
    )
    frame["x"] **= 2
    result = validate(
        frame,
        models={"m": {"risk": "risk"}, "other": {"risk": "other"}},
        sensitivity={"x": {"censoring": {"model": "cox", "covariates": ["x"]}}},
    )
    counts = result.tables["analyses"].set_index(["model", "variant"])[["n", "no_prediction", "no_covariate"]]
    assert dict(zip(counts.index, counts.to_numpy().tolist(), strict=True)) == {
        ("m", "primary"): [400, 0, 0],
        ("m", "x"): [397, 0, 3],
        ("other", "primary"): [390, 10, 0],
        ("other", "x"): [387, 10, 3],
    }


def test_validate_rejects_level_absent_from_development_set():
    frame = simulate_cohort().assign(size=["small", "small", "large", "large"] * 99 + ["small", "huge"] * 2)
    message = get_error_message(
        frame, models={"m": {"fit": "x + size"}}, split={"column": "part", "validation": "new"}
    )
    assert "`size` holds huge, which the development set lacks" in message


@pytest.mark.slow
def test_validate_counts_auc_pairs_without_overflow():
    frame = simulate_cohort(160_000)
    frame = frame[(frame["status"] == 1) | (frame["time"] > 5)]
    cases, controls = frame["risk"][frame["time"] <= 5], frame["risk"][frame["time"] > 5]
    pairs = len(cases) * len(controls)
    assert pairs > 2**31
    assert get_measure_rows(validate(frame), "auc")["estimate"].item() == pytest.approx(
        mannwhitneyu(cases, controls)[0] / pairs
    )
