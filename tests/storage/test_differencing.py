"""changes.html shows an old number only where two cohorts differ by 0 or by at least 5 subjects."""

import numpy as np
import pandas as pd
import pytest

from calslope.cohort import build_cohort, load_extract
from calslope.pipeline.assembly import assemble_results
from calslope.pipeline.in_memory import compute_tables
from calslope.results import write_results
from calslope.storage.parquet import write_frame
from calslope.storage.paths import resolve_paths
from calslope.storage.publishing import publish_results
from calslope.storage.snapshots import build_snapshot
from calslope.study import Study, parse_section
from tests.support.project import STUDY

pytestmark = pytest.mark.slow
KEYS = STUDY | {"sensitivity": {}, "subgroups": ["sex"], "thresholds": [0.2]}


def generate_cohort(random, size, first_id=0):
    risk = random.uniform(0.25, 0.7, size)
    event_time, censoring_time = random.exponential(-3 / np.log1p(-risk)), random.uniform(1, 12, size)
    columns = {"years": np.minimum(event_time, censoring_time), "status": (event_time < censoring_time) * 1}
    return pd.DataFrame(
        {"id": first_id + np.arange(size), "risk_3": risk, "sex": ["F", "M"] * (size // 2)} | columns
    )


def publish_cohorts(directory, cohorts, **keys):
    """Publish each of `cohorts` in turn. Return the last comparison's blocks by title, and its page."""
    study, paths = parse_section(Study, KEYS | keys), resolve_paths(directory / "study.yaml", {})
    for name, cohort in zip("ab", cohorts, strict=True):
        tables = compute_tables(
            study, cohort.reset_index(drop=True), lambda _: None, skip={"bootstrap", "explore"}
        )
        write_results(
            assemble_results(study, tables, {"name": "cohort.csv", "sha256": name * 64}), directory / name
        )
        subjects = build_cohort(
            load_extract(cohort.reset_index(drop=True), study.design), study.design
        ).validation_set
        write_frame(subjects, directory / "subjects")
        run = {"fingerprint": name, "cohort": name}
        snapshot = build_snapshot(study, directory / "subjects", cohort.reset_index(drop=True))
        blocks = publish_results(paths, run, directory / name, snapshot, directory / "scratch")
    page = (paths.output_directory / "changes.html").read_text("utf-8").split("</style>")[-1]
    return {block.title: block for block in blocks}, page


def change_subjects(cohort, index, change_type, random):
    cohort = cohort.copy()
    if change_type == "add":
        added = generate_cohort(random, 2 * len(index), random.integers(10**6, 10**9))[: len(index)]
        return pd.concat([cohort, added.assign(sex=cohort.loc[index, "sex"].to_numpy())], ignore_index=True)
    if change_type == "remove":
        return cohort.drop(index)
    if change_type == "outcome":
        cohort.loc[index, ["years", "status"]] = np.c_[
            random.uniform(0.1, 0.9, len(index)), np.ones(len(index))
        ]
    else:
        cohort.loc[index, "risk_3"] *= 1.2
    return cohort


def select_subjects(cohort, random, count, sex):
    return random.choice(cohort.index[cohort["sex"] == sex], count, replace=False)


@pytest.mark.parametrize("seed", range(8))
def test_publish_results_shows_no_old_number_when_few_subjects_differ(tmp_path, seed):
    random = np.random.default_rng(seed)
    old = generate_cohort(random, 200)
    index = select_subjects(old, random, random.integers(1, 5), "F")
    new = change_subjects(old, index, ["add", "remove", "outcome", "prediction"][seed % 4], random)
    blocks, page = publish_cohorts(
        tmp_path, [old, new.sample(frac=1, random_state=seed)], id="id" if seed < 4 else None
    )
    assert set(blocks) == {"What changed", "Estimates"} and "<table" not in page


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_small", [True, False])
def test_publish_results_shows_subgroups_only_if_each_differs_by_enough(tmp_path, seed, is_small):
    random, change_type = np.random.default_rng(seed), ["add", "remove", "outcome", "prediction"][seed]
    new = old = generate_cohort(random, 200)
    for sex, count in (("F", 30), ("M", random.integers(1, 5) if is_small else 20)):
        new = change_subjects(new, select_subjects(old, random, count, sex), change_type, random)
    blocks, page = publish_cohorts(tmp_path, [old, new])
    assert blocks["Primary slopes"].rows[0][2] != "not shown"
    assert ("sex=" in page) != is_small


def test_publish_results_does_not_name_a_level_that_the_new_run_lacks(tmp_path):
    old = generate_cohort(np.random.default_rng(3), 200)
    old.loc[:19, "sex"] = "removed_level"
    assert "removed_level" not in publish_cohorts(tmp_path, [old, old[20:]])[1]


@pytest.mark.parametrize(
    "large_change", ["predictions", "late_follow_up", "ids", "precision", "no_prediction"]
)
def test_publish_results_finds_one_changed_outcome_behind_a_large_change(tmp_path, large_change):
    random = np.random.default_rng(1)
    old = generate_cohort(random, 200)
    new = change_subjects(old, old.index[old["years"] > 3][:1], "outcome", random)
    new = {
        "predictions": new.assign(risk_3=new["risk_3"] * 0.9),
        "late_follow_up": new.assign(years=new["years"].mask(new["years"] > 3.5, new["years"] + 1)),
        "ids": new.assign(id=new["id"] + 1000),
        "precision": new.round(7),
        "no_prediction": pd.concat([new, generate_cohort(random, 20, 1000).assign(risk_3=np.nan)]),
    }[large_change]
    assert "<table" not in publish_cohorts(tmp_path, [old, new])[1]


def test_publish_results_omits_net_benefit_when_few_subjects_above_the_threshold_differ(tmp_path):
    random = np.random.default_rng(2)
    old, added = generate_cohort(random, 200), generate_cohort(random, 40, 1000)
    added["risk_3"] = [0.5, *random.uniform(0.05, 0.15, 39)]
    blocks, page = publish_cohorts(tmp_path, [old, pd.concat([old, added])])
    assert dict(blocks["People in the validation cohort"].rows)["Added"] == "40"
    assert "brier" in page and "net_benefit" not in page


@pytest.mark.parametrize(
    ("censoring", "value"),
    [
        ({"strata": ["site"], "risk_strata": 1}, "B"),
        ({"strata": ["site"], "risk_strata": 1}, "0, which sorts first"),
        ({"model": "cox", "covariates": ["site"]}, "B"),
        ({"model": "cox", "covariates": ["age"]}, 60.5),
    ],
)
@pytest.mark.parametrize("changed_count", [1, 20])
def test_publish_results_counts_changed_censoring_columns(tmp_path, censoring, value, changed_count):
    random = np.random.default_rng(4)
    old = generate_cohort(random, 200).assign(site=["A"] * 100 + ["B"] * 100, age=random.uniform(40, 80, 200))
    new = old.assign(risk_3=old["risk_3"] * 0.9)
    new.loc[old.index[old["years"] > 3][:changed_count], "age" if value == 60.5 else "site"] = value
    assert ("<table" in publish_cohorts(tmp_path, [old, new], censoring=censoring)[1]) == (
        changed_count == 20
    )


@pytest.mark.parametrize("is_development_changed", [True, False])
def test_publish_results_omits_a_model_refitted_on_one_changed_predictor(tmp_path, is_development_changed):
    random = np.random.default_rng(5)
    old = generate_cohort(random, 400).assign(part=["development"] * 200 + ["validation"] * 200)
    new = old.copy() if is_development_changed else old[:-30]
    if is_development_changed:
        new.loc[0, "risk_3"] = 0.95
    keys = {"models": {"m": {"fit": "risk_3"}}, "split": {"column": "part", "validation": "validation"}}
    blocks, _ = publish_cohorts(tmp_path, [old, new], **keys)
    assert (blocks["Primary slopes"].rows[0][2] == "not shown") == is_development_changed
