"""Job keys, manifests, progress and resources."""

import re
import tomllib
from collections import Counter

import pytest

from calslope.common.version import get_versions
from calslope.pipeline.in_memory import compute_tables
from calslope.study import Study, parse_section
from calslope.workflow.execution import get_progress
from calslope.workflow.plan import load_plan
from calslope.workflow.resources import estimate_memory_mb, estimate_minutes
from calslope.workflow.session import Session
from tests.support.project import COHORT, ROOT, STUDY, Project


@pytest.fixture
def make_plan(tmp_path):
    project = Project(tmp_path).write(COHORT)
    return lambda **keys: Session(project.write(**keys).study).plan


def count_new_jobs(old, new):
    return Counter(job.stage for key, job in new.jobs.items() if key not in old.jobs)


def test_plan_jobs_keeps_the_censoring_models_for_a_new_confidence_level(make_plan):
    counts = count_new_jobs(make_plan(), make_plan(uncertainty={"level": 0.9}))
    assert counts == {"estimate": 2, "compare": 2, "bootstrap": 1, "explore": 1, "report": 1, "publish": 1}


def test_plan_jobs_reruns_only_the_report_for_an_edited_template(make_plan, tmp_path):
    (tmp_path / "templates").mkdir()
    plans = []
    for text in ("First", "Other"):
        (tmp_path / "templates/report.html").write_text(text)
        plans.append(make_plan(report={"templates": "templates"}))
    assert count_new_jobs(*plans) == {"report": 1, "publish": 1}


def test_plan_jobs_hashes_the_order_of_the_models(make_plan):
    a, b = {"a": {"risk": "x"}}, {"b": {"risk": "y"}}
    assert count_new_jobs(make_plan(models=a | b), make_plan(models=b | a))["split"] == 1


def test_wildcards_contain_no_text_from_the_study(make_plan):
    plan = make_plan(sensitivity={"../$(x) {y}": {}}, models={"a b": {"risk": "risk_3"}})
    assert all(re.fullmatch("[0-9a-f]+", v) for values in plan.wildcards.values() for v in values.values())


def test_get_versions_lists_every_requirement():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.match(r"[\w-]+", text)[0] for text in requirements} == set(get_versions()) - {
        "calslope",
        "python",
    }


def test_load_plan_restores_the_wildcards_and_paths(make_plan):
    plan = make_plan()
    plan.save_jobs()
    loaded = load_plan(plan.paths.work_directory)
    assert (loaded.wildcards, loaded.paths, loaded.extract_path) == (
        plan.wildcards,
        plan.paths,
        plan.extract_path,
    )


@pytest.mark.parametrize("name", ["out/a", "manifest"])
@pytest.mark.parametrize("content", [None, b"", b"DATA", b"[1]", b"\xff"])
def test_list_outputs_is_empty_after_any_corruption(make_plan, name, content):
    plan = make_plan()
    job, directory = plan.get_job("split"), plan.paths.work_directory
    (directory / "out").mkdir(parents=True)
    (directory / "out/a").write_bytes(b"data")
    plan.write_manifest(job, [(directory / "out").relative_to(directory)])
    assert plan.list_outputs(job) == [directory / "out"]
    path = plan.get_manifest_path(job) if name == "manifest" else directory / name
    path.unlink() if content is None else path.write_bytes(content)
    assert plan.list_outputs(job) == []


def test_get_progress_counts_the_remaining_jobs(make_plan):
    plan = make_plan(models={"mine": {"fit": "age"}}, split={"fraction": 0.5})
    jobs = list(plan.jobs.values())
    expected = f"Reading the extract and fitting the models; {len(jobs)} jobs remaining"
    assert get_progress(plan, jobs) == (0, expected)
    for job in jobs[:-2]:
        plan.write_manifest(job, [])
    fraction, description = get_progress(plan, jobs)
    assert description == "Writing the report; 2 jobs remaining" and 0 < fraction < 1


@pytest.mark.parametrize("uncertainty", [{}, {"method": "bootstrap", "replicates": 40}])
@pytest.mark.slow
def test_all_tables_reports_small_increments_that_sum_to_one(uncertainty):
    study, increments = parse_section(Study, STUDY | {"subgroups": ["meno"], "uncertainty": uncertainty}), []
    list(compute_tables(study, COHORT, increments.append))
    assert sum(increments) == pytest.approx(1) and max(increments) < 0.25
    assert len(increments) > 3 * 40  # one for each replicate of the full cohort and of two subgroups


def test_resource_estimates_grow_with_the_cohort(make_plan):
    plan = make_plan()
    small, large = ((plan.get_job("estimate"), size, plan.extract_path) for size in (10**5, 10**9))
    assert estimate_memory_mb(*small) < 1100 and estimate_memory_mb(*large) > 5000
    assert estimate_minutes(*large) > estimate_minutes(*small)
