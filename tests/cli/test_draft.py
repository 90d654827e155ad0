import ntpath
import re

import pandas as pd
import pytest
import yaml

from calslope import InputError
from calslope.cli.draft import draft_study
from calslope.cohort import build_cohort, load_extract
from calslope.study import Study, parse_section, read_yaml
from tests.support.cohorts import DATA, simulate_cohort


def draft_from_frame(frame, directory, name="cohort.csv"):
    frame.to_csv(directory / name, index=False)
    return draft_study(directory / name, directory)


def load_draft(draft, directory, **values):
    for key, value in values.items():
        draft = re.sub(rf"(?m)^( *){key}:.*$", rf"\g<1>{key}: {value}", draft)
    (directory / "study.yaml").write_text(draft, encoding="utf-8")
    return parse_section(Study, read_yaml(directory / "study.yaml"))


def build_cohort_rows(study, directory):
    return build_cohort(load_extract(directory / study.data.path, study.design), study.design).validation_set


@pytest.mark.parametrize(
    ("values", "missing_key"), [({"event": 1}, "`unit`"), ({"unit": "years"}, "`event`")]
)
def test_draft_study_requires_event_and_unit(values, missing_key, tmp_path):
    with pytest.raises(InputError, match=missing_key):
        load_draft(draft_study(DATA / "extracts/cohort.dta", tmp_path), tmp_path, **values)


def test_draft_study_lists_codes_with_labels(tmp_path):
    draft = draft_study(DATA / "extracts/cohort_factor.dta", tmp_path)
    assert re.findall(r"\d \(\w+\): \d+ rows", draft) == [
        "1 (Censored): 30 rows",
        "2 (Event): 14 rows",
        "3 (Death): 16 rows",
    ]


def test_draft_study_infers_models_and_horizons(tmp_path):
    draft = draft_study(DATA.parents[1] / "config/gbsg.csv", tmp_path)
    study = load_draft(draft, tmp_path, event=1, unit="years")
    assert {name: model.risk for name, model in study.models.items()} == {
        "risk": "risk_{horizon}",
        "pgr_risk": "pgr_risk_{horizon}",
    }
    assert (study.id, study.outcome.time, study.horizons) == ("id", "years", [1, 2, 3, 5])
    assert len(build_cohort_rows(study, tmp_path)) == 686
    assert re.findall(r"(?m)^ *(\w+):.*# GUESS", draft) == [
        "id",
        "time",
        "status",
        "horizons",
        "risk",
        "risk",
    ]


def test_draft_study_infers_dates_survival_percent_and_imputation(tmp_path):
    frame = simulate_cohort(20).drop(columns="time").assign(EntryDate="2010-01-01", last_seen="2016-01-01")
    frame = frame.assign(surv_05y=1 - frame["risk"], risk5=100 * frame["risk"]).drop(columns="risk")
    draft = draft_from_frame(pd.concat([frame.assign(_mi_m=m) for m in (1, 2)]), tmp_path)
    study = load_draft(draft, tmp_path, event=1, unit="years")
    assert (study.outcome.start, study.outcome.end, study.imputation) == ("EntryDate", "last_seen", "_mi_m")
    assert (study.models["surv"].survival, study.models["risk"].percent) == ({5: "surv_05y"}, True)
    assert len(build_cohort_rows(study, tmp_path)) == 40


def test_draft_study_infers_binary_outcome(tmp_path):
    draft = draft_study(DATA / "pima.csv", tmp_path)
    assert "diabetes holds No in 223 rows, Yes in 109 rows" in draft
    assert (
        build_cohort_rows(load_draft(draft, tmp_path, status="diabetes", event="Yes"), tmp_path)[
            "status"
        ].sum()
        == 109
    )


def test_draft_study_escapes_yaml_syntax_in_names(tmp_path):
    names = {"time": "time: #years", "status": "[status] 'x'", "risk": 'risk "ü" 5', "x": "a\nwork: /tmp"}
    frame = simulate_cohort(20).rename(columns=names)
    frame[names["status"]] = frame[names["status"]].map({0: "alive\u2028output: x", 1: "dead"})
    draft = draft_from_frame(frame, tmp_path, "my {data} #1.csv")
    study = load_draft(draft, tmp_path, event="dead", censored="'alive output: x'", unit="years")
    assert (study.outcome.time, study.outcome.status) == (names["time"], names["status"])
    assert (study.work, study.output) == (None, None)
    assert len(build_cohort_rows(study, tmp_path)) == 20


def test_draft_study_infers_time_to_event_and_skips_redcap_event(tmp_path):
    frame = simulate_cohort(20).rename(columns={"time": "ttcancer", "status": "cancer"})
    draft = draft_from_frame(frame.assign(redcap_event_name="baseline_arm_1"), tmp_path)
    assert re.findall(r"(?m)^ *(?:time|status): (\w+)", draft) == ["ttcancer", "cancer"]
    draft = draft_from_frame(
        frame.drop(columns="cancer").assign(redcap_event_name="baseline_arm_1"), tmp_path
    )
    assert re.search(r"status: +# FILL IN", draft)


def test_draft_study_suggests_sheet_option(tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as writer:
        for name in ("Wave 1", "Wave 2"):
            simulate_cohort(20).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(InputError, match="`--sheet 'Wave 1'`"):
        draft_study(tmp_path / "x.xlsx", tmp_path)
    assert 'sheet: "Wave 1"' in draft_study(tmp_path / "x.xlsx", tmp_path, "Wave 1")


def test_draft_study_uses_absolute_path_across_windows_drives(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda *_: ntpath.relpath("C:/data.csv", "D:/study"))
    draft = yaml.safe_load(draft_from_frame(simulate_cohort(20), tmp_path))
    assert draft["data"] == (tmp_path / "cohort.csv").as_posix()
