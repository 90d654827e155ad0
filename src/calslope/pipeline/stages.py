"""The function of each stage before `report`. The workflow runs them on files, and `validate` on dicts."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from calslope.cohort import Cohort, build_cohort, read_censoring_columns
from calslope.cohort.study_extract import StudyExtract
from calslope.common.progress import ProgressCallback
from calslope.pipeline.bootstrap import bootstrap_variant
from calslope.pipeline.comparison import compare_estimates
from calslope.pipeline.description import describe_cohort
from calslope.pipeline.estimation import compute_censoring_weights, estimate_variant, fit_censoring_models
from calslope.pipeline.exploration import explore_primary
from calslope.pipeline.internal.correction import correct_tables
from calslope.pipeline.internal.development import DevelopmentSet
from calslope.pipeline.internal.replicates import load_replicates, run_replicates
from calslope.pipeline.ranking import Store, rank_predictions
from calslope.pipeline.variant import Variant
from calslope.study import Analysis, Censoring, Design, parse_section

type Outputs = dict[str, Any]  # DataFrames and aggregate tables by output name; arrays go to a store


@dataclass(frozen=True)
class StageContext:
    """A job's `settings` and loaded `inputs`, the study's `design`, and its access to the environment.

    `open_extract` takes the columns that are needed besides the design's, and `create_store` an output name.
    """

    settings: dict[str, Any]
    inputs: dict[str, list[Any]]
    design: Design
    open_extract: Callable[[Collection[str]], StudyExtract]
    create_store: Callable[[str], Store]
    report_progress: ProgressCallback

    def __getitem__(self, input_name: str) -> Any:
        return self.inputs[input_name][0]

    @property
    def variant(self) -> Variant:
        """The variant that `settings` names, on the cohort in `inputs`."""
        name, analysis = self.settings["variant"], parse_section(Analysis, self.settings["analysis"])
        columns = self["columns"] if self.inputs.get("columns") else None
        subjects, rankings = self["subjects"], self["rankings"]
        return Variant(name, analysis, self.design, subjects, rankings, columns, self.report_progress)


def _run_split(context: StageContext) -> Outputs:
    cohort = build_cohort(context.open_extract(()), context.design)
    context.report_progress(0.6)
    rank_predictions(context.design, cohort.validation_set, context.create_store("rankings"))
    return {
        "subjects": cohort.validation_set,
        "other_subjects": cohort.other_rows,
        "cohort_tables": cohort.tables,
    }


def _run_columns(context: StageContext) -> Outputs:
    censoring, subjects = parse_section(Censoring, context.settings["censoring"]), context["subjects"]
    extract = context.open_extract(censoring.columns)
    return {"columns": read_censoring_columns(extract, censoring, subjects["row"].to_numpy(), subjects)}


def _run_describe(context: StageContext) -> Outputs:
    cohort = Cohort(context["subjects"], context["other_subjects"], context["cohort_tables"])
    return {"tables": describe_cohort(context.design, cohort)}


def _run_fit_censoring(context: StageContext) -> Outputs:
    fit_censoring_models(context.variant, context.create_store("fits"))
    return {}


def _run_weights(context: StageContext) -> Outputs:
    compute_censoring_weights(context.variant, context["fits"], context.create_store("weights"))
    return {}


def _run_estimate(context: StageContext) -> Outputs:
    influence = context.create_store("influence")
    return {"estimates": estimate_variant(context.variant, context["fits"], context["weights"], influence)}


def _run_bootstrap(context: StageContext) -> Outputs:
    part, part_count = context.settings["part"], context.settings["part_count"]
    bootstrap_variant(context.variant, part, part_count, context.create_store("replicates"))
    return {}


def _run_explore(context: StageContext) -> Outputs:
    return {"tables": explore_primary(context.variant, context.settings["tipping_point"])}


def _run_compare(context: StageContext) -> Outputs:
    estimates, replicates = context["estimates"], context.inputs.get("replicates", [])
    influence, primary_influence = context["influence"], context["primary_influence"]
    return {"tables": compare_estimates(context.variant, estimates, influence, primary_influence, replicates)}


def _load_development_set(context: StageContext) -> DevelopmentSet:
    """Read the extract again, because a ModelSpec can be any object and so cannot be stored."""
    analyses = {name: parse_section(Analysis, keys) for name, keys in context.settings["analyses"].items()}
    columns = [name for analysis in analyses.values() for name in analysis.censoring.columns]
    return DevelopmentSet(context.open_extract(columns), context.design, analyses)


def _run_resample(context: StageContext) -> Outputs:
    development, settings = _load_development_set(context), context.settings
    store = context.create_store("replicates")
    run_replicates(development, settings["part"], settings["part_count"], store, context.report_progress)
    return {}


def _run_correct(context: StageContext) -> Outputs:
    parts = [*context.inputs["comparisons"], *context.inputs["exploration"]]
    replicates = load_replicates(context.inputs["replicates"])
    return {"tables": correct_tables(_load_development_set(context), replicates, parts)}


STAGE_FUNCTIONS: dict[str, Callable[[StageContext], Outputs]] = {
    "split": _run_split,
    "columns": _run_columns,
    "describe": _run_describe,
    "fit_censoring": _run_fit_censoring,
    "weights": _run_weights,
    "estimate": _run_estimate,
    "bootstrap": _run_bootstrap,
    "explore": _run_explore,
    "compare": _run_compare,
    "resample": _run_resample,
    "correct": _run_correct,
}
