"""The stages' tables as one result: pooled, protected, summarised and checked for warnings."""

from collections.abc import Iterable

from calslope.common.version import get_versions
from calslope.models.intervals import add_coefficient_intervals
from calslope.pipeline.centres import summarise_centres
from calslope.pipeline.differencing import protect_differences
from calslope.pipeline.disclosure import round_tables, suppress_tables
from calslope.pipeline.pooling import pool_tables
from calslope.pipeline.warning_context import WarningContext
from calslope.pipeline.warning_rules import find_warnings
from calslope.results import TABLE_SPECS, Results, Tables, merge_tables
from calslope.study import Study
from calslope.study.measures import list_study_measures


def assemble_results(study: Study, parts: Iterable[Tables], extract: dict[str, str]) -> Results:
    """Return the publishable results of `study` from its stages' `parts`; `extract` has name and sha256."""
    measures = list_study_measures(study)
    tables = merge_tables(parts)
    tables["coefficients"] = add_coefficient_intervals(tables["coefficients"], study.uncertainty.level)
    tables = pool_tables(tables, study)
    # Protection comes first, so that no summary and no warning depends on an unpublished value.
    tables = protect_differences(tables, study.outcome.type == "continuous")
    if study.disclosure:
        tables = suppress_tables(tables, study, study.disclosure.min_count)
    tables = {name: table[list(TABLE_SPECS[name].columns)] for name, table in tables.items()}
    tables["centre_summary"] = summarise_centres(tables["centres"], measures, study.uncertainty.level)
    tables["warnings"] = find_warnings(WarningContext(study, tables))
    if study.disclosure:
        tables = round_tables(tables, measures, study.disclosure)
    return Results(study, tables, extract, get_versions())
