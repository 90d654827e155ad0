import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from tests.support.studies import (
    DIABETES,
    GLUCOSE,
    INTERVAL_COLUMNS,
    SMALL,
    get_single_row,
    read_cohort,
    run_study,
    select_rows,
    simulate_cohort,
)

M = 4


def impute_sets(frame, column, noise):
    rng = np.random.default_rng(3)
    return [frame.assign(**{column: noise(frame[column], rng.normal(0, 1, len(frame)))}) for _ in range(M)]


def stack_sets(sets):
    return pd.concat([frame.assign(**{".imp": number}) for number, frame in enumerate(sets, 1)])


def apply_rubin(estimates, ses):
    return np.mean(estimates), np.sqrt(np.mean(np.square(ses)) + (1 + 1 / M) * np.var(estimates, ddof=1))


@pytest.fixture(scope="module")
def survival():
    sets = impute_sets(read_cohort("gbsg"), "risk_5", lambda risk, z: expit(logit(risk) + 0.3 * z))
    keys = {"subgroups": ["meno"], "centre": "size", "characteristics": ["age", "size"], "sensitivity": None}
    return run_study(stack_sets(sets), imputation=".imp", **keys), [
        run_study(frame, **keys) for frame in sets
    ]


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("results", {"variant": "primary", "subgroup": "all", "measure": "slope"}),
        ("results", {"variant": "cox", "subgroup": "meno=1", "measure": "brier"}),
        ("shifts", {"measure": "slope", "variant": "marginal"}),
        ("centres", {"centre": "medium", "measure": "citl"}),
        ("refits", {"setting": "4"}),
    ],
)
@pytest.mark.slow
def test_pool_applies_rubin_s_rules(survival, table, row):
    pooled, separate = survival
    per_set = pd.DataFrame([get_single_row(result.tables[table], **row) for result in separate])
    actual = get_single_row(pooled.tables[table], **row)
    assert (actual["estimate"], actual["se"]) == pytest.approx(
        apply_rubin(per_set["estimate"], per_set["se"])
    )
    assert actual["upper"] - actual["estimate"] > 1.96 * actual["se"]


def test_pool_uses_log_and_logit_scales(survival):
    pooled, separate = survival
    row = {"variant": "primary", "subgroup": "all", "measure": "oe_ratio"}
    ratios = [get_single_row(result.table, **row)["estimate"] for result in separate]
    assert get_single_row(pooled.table, **row)["estimate"] == pytest.approx(
        np.exp(np.mean(np.log(ratios))), rel=1e-12
    )
    per_set = pd.DataFrame([get_single_row(result.tables["curves"], risk=0.5) for result in separate])
    point = get_single_row(pooled.tables["curves"], risk=0.5)
    assert (logit(point["observed"]), point["logit_se"]) == pytest.approx(
        apply_rubin(logit(per_set["observed"]), per_set["logit_se"])
    )


def test_pool_averages_counts(survival):
    tables = survival[0].tables
    assert list(get_single_row(tables["analyses"], variant="primary", subgroup="all")[["n", "cases"]]) == [
        686,
        285,
    ]
    assert get_single_row(tables["flow"], step="validation")["people"] == 686
    assert get_single_row(tables["groups"], group="validation")["people"] == 686
    assert tables["histograms"]["people"].sum() == pytest.approx(686, abs=len(tables["histograms"]) / 2)


def test_pool_reports_unpoolable_measures(survival):
    pooled = survival[0]
    rows = select_rows(pooled.table, measure="curvature_p")
    assert rows["estimate"].isna().all()
    assert set(rows["note"]) == {"not pooled over imputed sets"}
    assert pooled.tables["tipping"].empty
    assert pooled.tables["tests"].empty
    assert pooled.tables["notes"]["text"].str.contains("curvature_p.*tipping point").any()


@pytest.mark.parametrize(("data", "study"), [("gbsg", SMALL), ("pima", DIABETES), ("pima", GLUCOSE)])
@pytest.mark.slow
def test_pool_reproduces_one_of_identical_sets(data, study):
    frame = read_cohort(data)
    pooled, separate = (
        run_study(stack_sets([frame] * M), study, imputation=".imp").table,
        run_study(frame, study).table,
    )
    has_se = separate["se"].notna() & (separate["measure"] != "crossing")
    pd.testing.assert_frame_equal(
        pooled.loc[has_se, INTERVAL_COLUMNS[:2]], separate.loc[has_se, INTERVAL_COLUMNS[:2]]
    )


def test_pool_matches_statsmodels_least_squares():
    sets = impute_sets(read_cohort("pima"), "predicted_glucose", lambda x, z: x + 5 * z)
    fits = [sm.OLS(f["glucose"], sm.add_constant(f["predicted_glucose"])).fit(cov_type="HC3") for f in sets]
    expected = apply_rubin([fit.params.iloc[1] for fit in fits], [fit.bse.iloc[1] for fit in fits])
    actual = get_single_row(run_study(stack_sets(sets), GLUCOSE, imputation=".imp").table, measure="slope")
    assert (actual["estimate"], actual["se"]) == pytest.approx(expected)


def test_pool_reports_a_set_that_is_not_estimable():
    frame = simulate_cohort()
    slope = get_single_row(
        run_study(stack_sets([frame, frame.assign(risk_5=0.3)]), imputation=".imp").table, measure="slope"
    )
    assert np.isnan(slope["estimate"])
    assert slope["note"] == "constant risks, in some imputed sets"


def test_pool_uses_the_confidence_level_of_each_variant():
    frame = stack_sets(
        impute_sets(read_cohort("gbsg"), "risk_5", lambda risk, z: expit(logit(risk) + 0.3 * z))
    )
    results = run_study(
        frame, imputation=".imp", sensitivity={"narrow": {"uncertainty": {"level": 0.8}}}
    ).table
    wide, narrow = (get_single_row(results, variant=name, measure="slope") for name in ("primary", "narrow"))
    ratio = (narrow["upper"] - narrow["lower"]) / (wide["upper"] - wide["lower"])
    assert ratio == pytest.approx(
        1.2816 / 1.96, abs=0.02
    )  # normal quantiles; the t quantiles differ slightly
