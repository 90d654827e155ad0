"""The stage graph: the jobs of a study, and the outputs of other jobs that each one reads."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from calslope.study import PRIMARY, Analysis, InternalValidation, Study
from calslope.study.analysis import count_bootstrap_jobs, requires_bootstrap

type Inputs = dict[str, list[tuple[str, str]]]  # input name -> [(producer's key, producer's output name)]

KEY_LENGTH = 16
EXTRACT_STAGES = ("split", "columns", "resample", "correct")  # those that read the extract
# For progress reporting: each stage's description, and the relative run time of one of its jobs.
STAGES = {
    "split": ("reading the extract", 6),
    "columns": ("reading censoring columns", 2),
    "describe": ("describing the cohort", 1),
    "fit_censoring": ("fitting censoring models", 1),
    "weights": ("computing weights", 1),
    "estimate": ("estimating", 3),
    "bootstrap": ("bootstrapping", 6),
    "explore": ("refitting under other settings", 6),
    "compare": ("comparing", 1),
    "resample": ("refitting for internal validation", 6),
    "correct": ("correcting for optimism", 3),
    "report": ("writing the report", 12),
    "publish": ("publishing", 1),
}
_REPLICATES_PER_COST = 2


@dataclass(frozen=True)
class Job:
    """One execution of `stage`. Its `key` is the hash of its `settings` and, recursively, of its `inputs`."""

    key: str
    stage: str
    settings: dict[str, Any]
    inputs: Inputs

    @property
    def dependencies(self) -> list[str]:
        """The keys of the jobs whose outputs it reads, in the order of `inputs`."""
        return list(dict.fromkeys(key for sources in self.inputs.values() for key, _ in sources))

    @property
    def cost(self) -> float:
        """The approximate run time, relative to other jobs."""
        return float(max(STAGES[self.stage][1], self.settings.get("replicates", 0) / _REPLICATES_PER_COST))

    @property
    def description(self) -> str:
        """What the job does, for the progress display."""
        models = self.settings["design"]["models"].values() if self.stage == "split" else []
        return STAGES[self.stage][0] + " and fitting the models" * any(model.get("fit") for model in models)


def plan_jobs(study: Study, extract: dict[str, str], software: str = "", templates: str = "") -> list[Job]:
    """Return the jobs of `study` in topological order, from `split` to `publish`.

    `extract` holds the extract's `name` and `sha256`. `software` and `templates` are content hashes.
    """
    graph = _GraphBuilder(study, extract, software)
    cohort_inputs = _select_outputs(graph.split, "subjects", "other_subjects", "cohort_tables")
    settings = _dump_variant(PRIMARY, study.primary) | {"tipping_point": study.tipping_point}
    producers = {
        "description": [graph.add_job("describe", {}, cohort_inputs)],
        "comparisons": [graph.add_variant(name, analysis) for name, analysis in study.variants.items()],
        "exploration": [graph.add_job("explore", settings, graph.add_cohort_inputs(study.primary))],
    }
    tables = {name: [(job.key, "tables") for job in jobs] for name, jobs in producers.items()}
    if study.resampling:
        analysis_tables = {name: tables.pop(name) for name in ("comparisons", "exploration")}
        tables |= {
            "corrected": [(graph.add_correction(study, study.resampling, analysis_tables).key, "tables")]
        }
    report = graph.add_job("report", {"study": study.dump_with_defaults(), "templates": templates}, tables)
    inputs = _select_outputs(report, "files", "summary") | _select_outputs(graph.split, "subjects")
    graph.add_job("publish", {}, inputs)
    return list(graph.jobs.values())


class _GraphBuilder:
    def __init__(self, study: Study, extract: dict[str, str], software: str) -> None:
        self.jobs: dict[str, Job] = {}
        self._primary = study.primary
        design = study.design.model_dump(mode="json")
        if design["data"]:
            design["data"]["path"] = extract["name"]
        self.split = self.add_job("split", {"design": design, "extract": extract, "software": software}, {})

    def add_job(self, stage: str, settings: dict[str, Any], inputs: Inputs) -> Job:
        # JSON keys stay unsorted: the order of a study's models is the order of its tables.
        key = hashlib.sha256(json.dumps([stage, settings, inputs]).encode()).hexdigest()[:KEY_LENGTH]
        return self.jobs.setdefault(key, Job(key, stage, settings, inputs))

    def add_cohort_inputs(self, analysis: Analysis) -> Inputs:
        """Censoring columns have a job of their own, so that a new variant does not rerun `split`."""
        inputs = _select_outputs(self.split, "subjects", "rankings")
        if not analysis.censoring.columns:
            return inputs
        settings = {"censoring": analysis.censoring.model_dump(mode="json")}
        columns = self.add_job("columns", settings, _select_outputs(self.split, "subjects"))
        return inputs | _select_outputs(columns, "columns")

    def add_variant(self, name: str, analysis: Analysis) -> Job:
        primary, estimate = self._add_estimate(PRIMARY, self._primary), self._add_estimate(name, analysis)
        inputs = _select_outputs(estimate, "estimates", "influence") | self.add_cohort_inputs(analysis)
        inputs["primary_influence"] = [(primary.key, "influence")]
        inputs["replicates"] = [(job.key, "replicates") for job in self._add_bootstrap(name, analysis)]
        return self.add_job("compare", _dump_variant(name, analysis), inputs)

    def add_correction(self, study: Study, resampling: InternalValidation, tables: Inputs) -> Job:
        """With a split, only the primary analysis is repeated in the development set."""
        variants = {PRIMARY: self._primary} if study.split else study.variants
        analyses = {n: a.model_dump(mode="json", exclude={"uncertainty"}) for n, a in variants.items()}
        inputs, part_count = _select_outputs(self.split, "subjects"), resampling.job_count
        settings = {
            "analyses": analyses,
            "part_count": part_count,
            "replicates": resampling.fit_count / part_count,
        }
        parts = [self.add_job("resample", settings | {"part": part}, inputs) for part in range(part_count)]
        inputs = inputs | tables | {"replicates": [(job.key, "replicates") for job in parts]}
        analyses = {name: analysis.model_dump(mode="json") for name, analysis in variants.items()}
        return self.add_job("correct", {"analyses": analyses}, inputs)

    def _add_estimate(self, name: str, analysis: Analysis) -> Job:
        settings = _dump_variant(name, analysis, exclude={"uncertainty", "thresholds"})
        inputs = self.add_cohort_inputs(analysis)
        inputs = _select_outputs(self.add_job("fit_censoring", settings, inputs), "fits") | inputs
        inputs = _select_outputs(self.add_job("weights", settings, inputs), "weights") | inputs
        return self.add_job("estimate", _dump_variant(name, analysis), inputs)

    def _add_bootstrap(self, name: str, analysis: Analysis) -> list[Job]:
        if not requires_bootstrap(name, analysis):
            return []
        part_count, inputs = count_bootstrap_jobs(analysis), self.add_cohort_inputs(analysis)
        settings = _dump_variant(name, analysis) | {"part_count": part_count}
        if analysis.uncertainty.method == "bootstrap":
            settings["replicates"] = analysis.uncertainty.replicates / part_count
        return [self.add_job("bootstrap", settings | {"part": part}, inputs) for part in range(part_count)]


def _select_outputs(job: Job, *names: str) -> Inputs:
    return {name: [(job.key, name)] for name in names}


def _dump_variant(name: str, analysis: Analysis, exclude: set[str] | None = None) -> dict[str, Any]:
    return {"variant": name, "analysis": analysis.model_dump(mode="json", exclude=exclude)}
