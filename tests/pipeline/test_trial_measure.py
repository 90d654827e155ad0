"""A measure is declared once, and registering it is all that the pipeline and the report need."""

import numpy as np
import pandas as pd
import pytest

from calslope.stats.measures import registry
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.spec import MeasureGroup, MeasureSpec
from tests.support.studies import DIABETES, get_single_row, read_cohort, run_study

TRIAL = MeasureSpec(
    name="absolute_error",
    label="Trial absolute error",
    group=MeasureGroup.DISCRIMINATION,
    compute=lambda data: data.compute_mean(np.abs(data.response - data.prediction)),
    count_support=lambda data: int(np.count_nonzero(data.prediction > 0.9)),
    scale=Scale.LOGIT,
)
FRAME = read_cohort("pima").assign(other=lambda f: f["risk"] ** 2)
ERRORS = (FRAME[["risk", "other"]].T - (FRAME["diabetes"] == "Yes")).T.abs()


@pytest.fixture(autouse=True)
def register_trial_measure(monkeypatch):
    monkeypatch.setattr(registry, "MEASURES", [*registry.MEASURES, TRIAL])


def get_trial_row(frame=FRAME, table="results", **keys):
    return get_single_row(run_study(frame, DIABETES, **keys).tables[table], measure=TRIAL.name)


def test_trial_measure_gets_interval_and_bootstrap():
    row, bootstrapped = get_trial_row(), get_trial_row(uncertainty={"method": "bootstrap", "replicates": 300})
    assert (row["estimate"], row["se"]) == pytest.approx((ERRORS["risk"].mean(), ERRORS["risk"].sem(ddof=0)))
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * row["se"], rel=0.02)
    assert bootstrapped["lower"] != row["lower"]
    assert bootstrapped[["lower", "upper"]].tolist() == pytest.approx(
        row[["lower", "upper"]].tolist(), abs=0.01
    )


def test_trial_measure_is_pooled_on_its_scale():
    stacked = pd.concat([FRAME.assign(imp=1), FRAME.assign(imp=2, risk=FRAME["other"])])
    odds = (ERRORS.mean() / (1 - ERRORS.mean())).prod() ** 0.5
    assert get_trial_row(stacked, imputation="imp")["estimate"] == pytest.approx(odds / (1 + odds))


def test_trial_measure_is_compared_between_models():
    row = get_trial_row(
        table="differences", models={name: {"risk": name} for name in ERRORS}, boundary="stop"
    )
    paired = ERRORS["other"] - ERRORS["risk"]
    assert (row["estimate"], row["se"]) == pytest.approx((paired.mean(), paired.sem(ddof=0)))


def test_trial_measure_is_suppressed_on_its_support():
    support = int((FRAME["risk"] > 0.9).sum())
    estimates = [
        get_trial_row(disclosure={"min_count": count})["estimate"] for count in (support, support + 1)
    ]
    assert np.isnan(estimates).tolist() == [False, True]


@pytest.mark.slow
def test_trial_measure_has_report_row(tmp_path):
    run_study(FRAME, DIABETES).write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert TRIAL.label in page
    assert f"{ERRORS['risk'].mean():.2f} (" in page
