"""Run the stage graph sequentially, with dicts in place of files."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from calslope.cohort import load_extract, read_censoring_columns
from calslope.cohort.study_extract import StudyExtract
from calslope.common.errors import ErrorCollector
from calslope.common.progress import ProgressCallback
from calslope.pipeline.graph import EXTRACT_STAGES, Job, plan_jobs
from calslope.pipeline.stages import STAGE_FUNCTIONS, Outputs, StageContext
from calslope.results import Tables
from calslope.study import Study


def compute_tables(
    study: Study, source: Path | pd.DataFrame, report_progress: ProgressCallback, skip: Collection[str] = ()
) -> Iterator[Tables]:
    """Yield the inputs of the `report` stage for `study` on `source`, without the stages in `skip`.

    `report_progress` takes each increment of the completed fraction. One InputError lists every input error.
    """
    jobs = plan_jobs(study, {"name": "extract", "sha256": ""})
    jobs = [job for job in jobs if job.stage in STAGE_FUNCTIONS and job.stage not in skip]
    runner, problems = _Runner(study, source, jobs, report_progress), ErrorCollector()
    failed_keys = {job.key for job in jobs}  # until they succeed
    consumed_keys = {key for job in jobs for key in job.dependencies}
    for job in jobs:
        if failed_keys.isdisjoint(job.dependencies):
            with problems.catch_errors():
                outputs = runner.run_job(job)
                failed_keys.remove(job.key)
                if "tables" in outputs and job.key not in consumed_keys:
                    yield outputs["tables"]
    if jobs[0].key in failed_keys:  # without a cohort, validate the censoring columns on all rows
        for censoring in (v.censoring for v in study.variants.values() if v.censoring.columns):
            with problems.catch_errors():
                read_censoring_columns(runner.extract, censoring, np.arange(runner.extract.row_count))
    problems.raise_if_any()


class _Runner:
    def __init__(
        self, study: Study, source: Path | pd.DataFrame, jobs: list[Job], report_progress: ProgressCallback
    ) -> None:
        columns = [name for variant in study.variants.values() for name in variant.censoring.columns]
        self.extract: StudyExtract = load_extract(source, study.design, columns)
        self._design, self._report_progress = study.design, report_progress
        self._total_cost = sum(job.cost for job in jobs)
        self._last_consumers = {key: job.key for job in jobs for key in job.dependencies}
        self._last_extract_consumer = [job.key for job in jobs if job.stage in EXTRACT_STAGES][-1]
        self._outputs: dict[str, Outputs] = {}

    def run_job(self, job: Job) -> Outputs:
        outputs: Outputs = {}
        increments: list[float] = []

        def report_job_progress(fraction: float) -> None:
            increments.append(fraction)
            self._report_progress(fraction * job.cost / self._total_cost)

        inputs = {
            name: [self._outputs[key][output] for key, output in sources if key in self._outputs]
            for name, sources in job.inputs.items()
        }
        context = StageContext(
            job.settings,
            inputs,
            self._design,
            lambda _: self.extract,
            lambda name: outputs.setdefault(name, {}),
            report_job_progress,
        )
        outputs.update(STAGE_FUNCTIONS[job.stage](context))
        report_job_progress(max(1 - sum(increments), 0))
        # Release the memory of everything that no later job reads.
        self._outputs = {k: v for k, v in self._outputs.items() if self._last_consumers.get(k) != job.key}
        if job.key == self._last_extract_consumer:
            del self.extract
        return self._outputs.setdefault(job.key, outputs)
