import html

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import calslope
from tests.support.studies import (
    DATA,
    DIABETES,
    GBSG,
    GLUCOSE,
    MGUS,
    get_single_row,
    read_cohort,
    run_study,
    simulate_cohort,
)

DEFAULT_VARIANTS = {
    "marginal": {"censoring": {"model": "kaplan_meier", "risk_strata": 1}},
    "cox": {"censoring": {"model": "cox"}},
    "truncated": {"truncate_weights": 0.99},
    "complete_case": {"estimator": "complete_case"},
}
STUDIES = {
    "gbsg": ("gbsg", GBSG, ["age", "hormon", "size"]),
    "mgus": ("mgus", MGUS, ["dxyr", "sex"]),
    "diabetes": ("pima", DIABETES, None),
    "glucose": ("pima", GLUCOSE, None),
}


def join_reference(expected, table, keys):
    matches = expected.merge(table, on=keys, how="left", suffixes=("_r", ""))
    assert len(matches) == len(expected) > 0
    return matches, matches.dropna(subset="se_r")


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_validate_matches_r_reference_values(name):
    data, study, covariates = STUDIES[name]
    table = run_study(read_cohort(data), study).table
    if covariates:
        variants = {
            "covariates": {"censoring": {"model": "cox", "covariates": covariates}},
            "sicker_lost": {"lost_odds_ratio": 2},
        }
        extra = run_study(read_cohort(data), study, sensitivity=variants).table
        table = pd.concat([table, extra[extra["variant"] != "primary"]])
    expected = pd.read_csv(DATA / "values.csv").query("study == @name")
    matches, with_se = join_reference(expected, table, ["model", "horizon", "variant", "measure"])
    np.testing.assert_allclose(matches["estimate"], matches["estimate_r"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(with_se["se"], with_se["se_r"], rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gbsg", "mgus"])
def test_validate_matches_other_packages(name):
    variants = {
        "marginal": DEFAULT_VARIANTS["marginal"],
        "pseudo": {"estimator": "pseudo"},
        "cox_estimator": {"estimator": "cox"},
    }
    table = run_study(read_cohort(name), STUDIES[name][1], sensitivity=variants).table.query(
        "model == 'base'"
    )
    expected = pd.read_csv(DATA / "peers.csv").query("study == @name").rename(columns={"analysis": "variant"})
    matches, with_se = join_reference(expected, table, ["horizon", "variant", "measure"])
    np.testing.assert_allclose(matches["estimate"], matches["estimate_r"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(with_se["se"], with_se["se_r"], rtol=1e-2)


@pytest.mark.slow
def test_validate_estimates_each_model_horizon_and_variant_independently():
    frame = read_cohort("gbsg")
    full_table = run_study(frame, GBSG).table.query(
        "model == 'base' and horizon == 5 and variant == 'primary'"
    )
    pd.testing.assert_frame_equal(run_study(frame).table, full_table.reset_index(drop=True), check_exact=True)


def test_validate_is_invariant_to_row_order():
    frame = read_cohort("gbsg")
    shuffled = run_study(frame.sample(frac=1, random_state=1)).table
    assert np.isfinite(get_single_row(shuffled, measure="ici")["lower"])
    pd.testing.assert_frame_equal(shuffled, run_study(frame).table, rtol=1e-8)


def test_validate_does_not_mutate_the_frame():
    frame = simulate_cohort()
    before = frame.copy()
    run_study(frame, boundary={"clip": 0.2})
    pd.testing.assert_frame_equal(frame, before)


def test_write_report_writes_the_html_of_the_notebook_repr(tmp_path):
    result = run_study(read_cohort("gbsg"), title="A <b> title")
    result.write_report(tmp_path / "new" / "report.html")
    page = (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert "0.77" in page
    assert "A &lt;b&gt; title" in page
    assert html.escape(page) in result._repr_html_()
    assert "0.77" in repr(result)


def test_validate_rejects_a_path():
    with pytest.raises(calslope.InputError, match="takes a pandas DataFrame, not a str"):
        run_study("cohort.csv")


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.slow
def test_validate_reads_polars_and_arrow_tables(convert):
    frame = read_cohort("gbsg").astype({"size": "category"})
    frame.loc[3, "risk_5"] = np.nan
    pd.testing.assert_frame_equal(
        run_study(convert(frame), subgroups=["size"]).table, run_study(frame, subgroups=["size"]).table
    )
