"""The analysis without its slow stages: every input error and warning, and the counts at each horizon."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from calslope.common.progress import ProgressCallback
from calslope.pipeline.assembly import assemble_results
from calslope.pipeline.in_memory import compute_tables
from calslope.results import FULL_COHORT, TABLE_COLUMNS, Results, Tables, merge_tables
from calslope.study import PRIMARY, Study

_COUNT_LABELS = {"n": "people", "excluded": "excluded", "cases": "events", "controls": "event-free"}


@dataclass(frozen=True)
class CheckResult:
    """The `results`, and two tables without disclosure control: status `codes` and `horizon_counts`."""

    results: Results
    codes: pd.DataFrame
    horizon_counts: pd.DataFrame


def check_study(study: Study, extract_path: Path, report_progress: ProgressCallback) -> CheckResult:
    """Run `study` on `extract_path` without resampling and tipping point, calling `report_progress`."""
    reduced_study = study.model_copy(update={"tipping_point": False})
    parts = list(
        compute_tables(
            reduced_study, extract_path, report_progress, skip={"bootstrap", "resample", "correct"}
        )
    )
    tables = {name: _select_first_imputation(table) for name, table in merge_tables(parts).items()}
    results = assemble_results(reduced_study, parts, {"name": extract_path.name, "sha256": ""})
    return CheckResult(
        results, tables["codes"][list(TABLE_COLUMNS["codes"])], _count_by_horizon(study, tables)
    )


def _select_first_imputation(table: pd.DataFrame) -> pd.DataFrame:
    return table[~(table["set"] > table["set"].min())] if "set" in table else table


def _count_by_horizon(study: Study, tables: Tables) -> pd.DataFrame:
    keys = ["model", "horizon"]
    analyses, results = (
        table[(table["variant"] == PRIMARY) & (table["subgroup"] == FULL_COHORT)]
        for table in (tables["analyses"], tables["results"])
    )
    excluded = analyses[["no_prediction", "late_entry", "no_covariate", "excluded_boundary"]].sum(axis=1)
    labels = _COUNT_LABELS | ({"lost": "censored"} if study.horizons else {})
    counts = analyses.assign(excluded=excluded)[[*keys, *labels]].rename(columns=labels)
    weights = results.loc[results["measure"] == "max_weight", [*keys, "estimate"]].round({"estimate": 2})
    return counts.merge(weights.rename(columns={"estimate": "largest weight"}), how="left", on=keys)
