import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from calslope import InputError
from calslope.cli.commands import main
from calslope.cohort import build_cohort, load_extract
from calslope.pipeline.graph import plan_jobs
from calslope.results import read_results, write_results
from calslope.results.model_files import format_file_name, write_model_files
from calslope.study import Study, parse_section
from tests.support.cohorts import (
    BINARY,
    CONTINUOUS,
    OUTCOME,
    SURVIVAL,
    get_predictions,
    simulate_cohort,
)
from tests.support.studies import run_study

FORMULA = {"fit": "rcs(x, 4) + `tumour size` + factor(grade) + (grade == 1) * x"}
STUDY = SURVIVAL | {"horizons": [2, 5], "split": {"column": "part", "validation": ["new"]}}
RECALIBRATED = {"recalibrate": "base"}
COMPETING = {"outcome": OUTCOME | {"status": "cause", "competing": 2}}
BY_HAND = """\
calslope_model: 1
name: by hand
outcome: binary
equation:
  intercept: -1
  coefficients: {x: 2, "sex == 'male'": 5}
  factors: {size: {small: 0, large: 1}}
data: {missing_values: {x: [UNK], other: [9]}}
"""


@pytest.fixture
def frame():
    frame = simulate_cohort(600)
    frame["risk"] = frame.risk.clip(0, 0.98)
    sizes = np.array(["No", 'it\'s "large"', "=small"])[frame.id % 3]
    return frame.assign(
        grade=frame.id // 2 % 4,
        cause=frame.status * (1 + (frame.id % 5 < 2)),
        free_2=100 * (1 - frame.risk) ** 0.4,
    ).assign(**{"tumour size": sizes, "free_5": 100 * (1 - frame.risk)})


def export_study(frame, directory, keys):
    """Write the model files of a study, and return its cohort."""
    study = parse_section(Study, STUDY | keys)
    cohort = build_cohort(load_extract(frame, study.design), study.design)
    write_model_files(study, cohort.tables, directory)
    return cohort


def run_predict(directory, *options, model="models/m.yaml", output="out.csv"):
    paths = [str(directory / name) for name in (model, "in.csv", output)]
    return CliRunner().invoke(main, ["predict", *paths[:2], "--output", paths[2], *options])


def predict_frame(frame, directory):
    frame.to_csv(directory / "in.csv", index=False)
    result = run_predict(directory)
    assert result.exit_code == 0, result.output
    return pd.read_csv(directory / "out.csv")


@pytest.mark.parametrize(
    ("keys", "models", "tolerance"),
    [
        ({}, {"m": FORMULA}, 1e-9),
        (BINARY, {"m": FORMULA}, 1e-9),
        (CONTINUOUS, {"m": FORMULA}, 1e-9),
        (COMPETING, {"m": FORMULA}, 2e-3),
        ({}, {"m": RECALIBRATED, "base": FORMULA}, 1e-9),
        (COMPETING, {"m": RECALIBRATED, "base": {"survival": "free_{horizon}", "percent": True}}, 1e-9),
        (
            {},
            {"m": RECALIBRATED, "base": {"coefficients": {"x": 1}, "baseline_survival": {2: 0.9, 5: 0.6}}},
            1e-9,
        ),
        (BINARY | {"boundary": {"clip": 0.2}}, {"m": RECALIBRATED, "base": {"linear_predictor": "x"}}, 1e-9),
        (CONTINUOUS, {"m": RECALIBRATED | {"parameters": "intercept"}, "base": {"prediction": "x"}}, 1e-9),
    ],
)
def test_write_model_files_reproduces_the_predictions(frame, tmp_path, keys, models, tolerance):
    cohort = export_study(frame, tmp_path, keys | {"models": models})
    imported = export_study(frame, tmp_path, keys | {"models": {"m": {"file": tmp_path / "models/m.yaml"}}})
    predicted = predict_frame(frame.drop(columns=["time", "status"]), tmp_path)[frame.part == "new"]
    for horizon, column in zip((STUDY | keys)["horizons"] or [None], predicted, strict=True):
        expected = pytest.approx(get_predictions(cohort, horizon), abs=tolerance, rel=0)
        assert predicted[column].to_numpy() == expected
        assert get_predictions(imported, horizon) == expected


def test_write_model_files_includes_a_recalibrated_file(frame, tmp_path):
    export_study(frame, tmp_path, {"models": {"inner": RECALIBRATED, "base": FORMULA}})
    models = {"m": RECALIBRATED, "base": {"file": tmp_path / "models/inner.yaml"}}
    cohort = export_study(frame[100:], tmp_path, {"models": models, "horizons": [5]})
    predicted = predict_frame(frame[101::2], tmp_path)
    assert predicted["risk_5"].to_numpy() == pytest.approx(get_predictions(cohort), abs=1e-9)


def test_write_model_files_withholds_rare_values(frame, tmp_path):
    frame.loc[:7, "tumour size"] = "secret"
    frame["flag"] = frame.id.isin([10, 11, 12, 14]).astype(int)
    cohort = export_study(
        frame, tmp_path, CONTINUOUS | {"models": {"m": {"fit": "x + flag + `tumour size`"}}}
    )
    assert "secret" not in (tmp_path / "models/m.yaml").read_text()
    expected = np.where(((frame.id < 8) | frame.flag)[1::2], np.nan, get_predictions(cohort, None))
    assert predict_frame(frame[1::2], tmp_path)["prediction"].to_numpy() == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.slow
def test_write_results_exports_pooled_and_rounded_models(frame, tmp_path):
    models = {"m": RECALIBRATED, "base": {"fit": "x + factor(grade)"}}
    keys = STUDY | COMPETING | {"models": models, "horizons": [5]}
    expected = get_predictions(export_study(frame, tmp_path, keys))
    stacked = pd.concat([frame.assign(imputed=number) for number in (1, 2)])
    result = run_study(stacked, keys, id="id", imputation="imputed", disclosure={}, sensitivity={})
    write_results(result.results, tmp_path)
    text = (tmp_path / "models/m.yaml").read_text()
    assert "three significant digits" in text and "pooled" in text
    assert predict_frame(frame[1::2], tmp_path)["risk_5"].to_numpy() == pytest.approx(expected, abs=0.01)
    stored = read_results(tmp_path)
    write_model_files(stored.study, stored.tables, tmp_path / "data")
    assert (tmp_path / "data/models/m.yaml").read_text() == text


@pytest.mark.slow
def test_write_results_withholds_an_unsupported_model(frame, tmp_path):
    keys = BINARY | {"models": {"m": {"fit": "x"}}, "disclosure": {"min_count": 200}}
    write_results(run_study(frame, STUDY | keys).results, tmp_path)
    assert "coefficients are withheld" in run_predict(tmp_path).output


def test_format_file_name_is_portable_and_distinct():
    names = ["base", "Cox", "cox", "../up", "a/b", "a_b", "nul", "con.1", ".", "x" * 500]
    files = [format_file_name(name, names) for name in names]
    assert files[0] == "base.yaml"
    assert len({file.lower() for file in files}) == len(names)
    assert not [f for f in files if "/" in f or f.split(".")[0] in ("", "nul", "con") or len(f) > 100]


def test_predict_writes_one_row_for_each_row(tmp_path):
    (tmp_path / "m.yaml").write_text(BY_HAND)
    (tmp_path / "in.csv").write_text("id,x,size,sex\n007,0,Large,female\n=1+1,UNK,small,female\n")
    result = run_predict(tmp_path, "--id", "id", model="m.yaml")
    assert (tmp_path / "out.csv").read_text() == "id,risk\n007,0.5\n'=1+1,\n"
    assert "No row has sex == 'male'" in result.output and "empty in 1 row" in result.output


@pytest.mark.parametrize(
    ("content", "output", "expected"),
    [
        ("x,sex\n0,male\n", "out.csv", "no column 'size'"),
        ("x,size,sex\n0,huge,male\n", "out.csv", "huge"),
        ("x,size,sex\n0,small,male\n", "in.csv", "already exists"),
    ],
)
def test_predict_rejects_invalid_input(tmp_path, content, output, expected):
    (tmp_path / "m.yaml").write_text(BY_HAND)
    (tmp_path / "in.csv").write_text(content)
    result = run_predict(tmp_path, model="m.yaml", output=output)
    assert result.exit_code == 1 and expected in " ".join(result.output.split())
    assert (tmp_path / "in.csv").read_text() == content and not (tmp_path / "out.csv").exists()


def test_predict_keeps_similar_levels_separate(tmp_path):
    (tmp_path / "m.yaml").write_text(
        "{calslope_model: 1, name: m, outcome: continuous, data: {similar_levels: separate},"
        " equation: {factors: {gene: {AA: 1, Aa: 2}}}}"
    )
    (tmp_path / "in.csv").write_text("id,gene\n1,AA\n2,AA\n")
    run_predict(tmp_path, model="m.yaml")
    assert (tmp_path / "out.csv").read_text() == "prediction\n1\n1\n"


def test_plan_jobs_hashes_the_model_file(tmp_path):
    keys, job_keys = {"models": {"m": {"file": "m.yaml"}}}, set()
    for text in (BY_HAND, BY_HAND.replace("x: 2", "x: 3")):
        (tmp_path / "m.yaml").write_text(text)
        study = parse_section(Study, BINARY | keys, tmp_path)
        job_keys.add(plan_jobs(study, {"name": "extract", "sha256": ""})[0].key)
        assert parse_section(Study, study.dump_with_defaults()).models == study.models
    assert len(job_keys) == 2
    with pytest.raises(InputError, match="for a binary outcome"):
        parse_section(Study, SURVIVAL | keys, tmp_path)
    with pytest.raises(InputError, match="no model file"):
        parse_section(Study, BINARY | keys, tmp_path / "other")
