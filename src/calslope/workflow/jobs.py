"""The body of each rule: read its input files, run its stage, and write its output files.

A path's suffix gives its type: `.parquet` is a DataFrame, `.tables` aggregate tables, and `.arrays` a store.
"""

import threading
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from calslope.cohort import load_extract
from calslope.cohort.study_extract import StudyExtract
from calslope.common.progress import ProgressCallback, make_step_callback
from calslope.pipeline.assembly import assemble_results
from calslope.pipeline.graph import Job
from calslope.pipeline.stages import STAGE_FUNCTIONS, StageContext
from calslope.results import write_results
from calslope.storage import parquet
from calslope.storage.files import read_json_object, write_json
from calslope.storage.paths import guard_extract, hash_templates, require_unchanged
from calslope.study import Design, Study, parse_section
from calslope.workflow.plan import Plan

_SHARED_INPUTS = ("subjects", "rankings")  # nearly every job reads them, so a process keeps one copy
_cache_lock = threading.Lock()


@dataclass(frozen=True)
class JobRunner:
    """Runs `job` of `plan` from the files `inputs` to the files `outputs`, calling `report_progress`."""

    plan: Plan
    job: Job
    inputs: dict[str, list[Path]]
    outputs: dict[str, Path]
    report_progress: ProgressCallback

    def run_stage(self) -> None:
        """Run the job."""
        {"report": self._run_report, "publish": self._run_publish}.get(self.job.stage, self._run_analysis)()

    @property
    def _split_settings(self) -> dict[str, Any]:
        return self.plan.get_job("split").settings

    def _run_analysis(self) -> None:
        design, extract_path = parse_section(Design, self._split_settings["design"]), self.plan.extract_path

        def read_extract(columns: Collection[str]) -> StudyExtract:
            with guard_extract(extract_path, self._split_settings["extract"]):
                return load_extract(extract_path, design, columns)

        def create_store(name: str) -> parquet.ParquetStore:
            self.outputs[name].mkdir(parents=True)
            return parquet.ParquetStore(self.outputs[name])

        inputs = {name: [_read_input(name, path) for path in paths] for name, paths in self.inputs.items()}
        context = StageContext(
            self.job.settings, inputs, design, read_extract, create_store, self.report_progress
        )
        for name, value in STAGE_FUNCTIONS[self.job.stage](context).items():
            path = self.outputs[name]
            (parquet.write_frame if path.suffix == ".parquet" else parquet.write_tables)(value, path)

    def _run_report(self) -> None:
        from calslope.report import write_report
        from calslope.workflow.summary import summarize_results

        _read_shared_input.cache_clear()  # no later job analyses subjects
        study, templates = parse_section(Study, self.job.settings["study"]), self.plan.templates
        parts = [parquet.read_tables(path) for name in self.job.inputs for path in self.inputs[name]]
        results = assemble_results(study, parts, self._split_settings["extract"])
        write_results(results, self.outputs["files"])
        write_report(results, self.outputs["files"], templates, make_step_callback(self.report_progress))
        is_unchanged = hash_templates(templates, self.plan.paths) == self.job.settings["templates"]
        require_unchanged("The template directory", is_unchanged)
        write_json(self.outputs["summary"], summarize_results(results))

    def _run_publish(self) -> None:
        from calslope.storage.publishing import publish_results
        from calslope.storage.snapshots import build_snapshot

        source, subjects, summary = (self.inputs[name][0] for name in ("files", "subjects", "summary"))
        report, extract_path = self.plan.get_job("report"), self.plan.extract_path
        with guard_extract(extract_path, self._split_settings["extract"]):
            snapshot = build_snapshot(parse_section(Study, report.settings["study"]), subjects, extract_path)
        run = {"fingerprint": report.key, "cohort": self.plan.get_job("split").key}
        blocks = publish_results(self.plan.paths, run, source, snapshot, source.with_name("scratch"))
        write_json(
            self.outputs["summary"], read_json_object(summary) | {"changes": list(map(asdict, blocks))}
        )


def _read_input(name: str, path: Path) -> Any:
    if name in _SHARED_INPUTS:
        with _cache_lock:
            return _read_shared_input(path.absolute())
    readers = {
        ".parquet": parquet.read_frame,
        ".tables": parquet.read_tables,
        ".arrays": parquet.ParquetStore,
    }
    return readers[path.suffix](path)  # type: ignore[operator]


@lru_cache(maxsize=len(_SHARED_INPUTS))
def _read_shared_input(path: Path) -> Any:
    return (
        parquet.ParquetStore(path, is_cached=True) if path.suffix == ".arrays" else parquet.read_frame(path)
    )
