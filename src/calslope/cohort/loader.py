"""Load the columns and rows of an extract that a study design uses."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd

from calslope.cohort.duplicates import ID_COLUMNS
from calslope.cohort.imputations import IMPUTATION_COLUMNS
from calslope.cohort.selection import ENDPOINT_COLUMN, select_rows
from calslope.cohort.study_extract import StudyExtract
from calslope.common.errors import InputError
from calslope.models.terms import get_term_texts, parse_term
from calslope.readers import read_extract, read_frame
from calslope.study import Design, Source


def load_extract(
    source: Path | pd.DataFrame, design: Design, extra_columns: Collection[str] = ()
) -> StudyExtract:
    """Read the columns of `design` and `extra_columns` from `source`, and apply `data.where`."""
    data = design.data or Source()
    columns = list(dict.fromkeys([*list_used_columns(design), *extra_columns]))
    optional = [*IMPUTATION_COLUMNS, ENDPOINT_COLUMN, *(() if design.id or design.cluster else ID_COLUMNS)]
    options = data.model_dump(include={"decimal", "missing_values", "similar_levels"}, exclude_none=True)
    options |= {"optional": optional, "date_format": design.outcome.date_format or data.date_format}
    if isinstance(source, pd.DataFrame):
        extract = read_frame(source, columns, **options)
    else:
        options |= data.model_dump(include={"sheet", "encoding", "numeric_labels"})
        extract = read_extract(source, columns, **options)
    return StudyExtract(*select_rows(extract, data.where, design.imputation), data.verified_columns)


def list_used_columns(design: Design) -> list[str]:
    """Return the names of the columns that `design` reads."""
    names = [
        *(design.id, design.outcome.start, *design.outcome.columns),
        *(design.models[model].get_column(horizon) for model, horizon in design.targets),
        design.split.column if design.split else None,
        *(design.cluster, design.sampling_weight, design.imputation),
        *design.descriptive_columns,
        *(design.data.where if design.data else ()),
        *design.labels,
        *(name for m in design.models.values() if m.analysis for name in m.analysis.censoring.columns),
    ]
    for text in (text for model in design.models.values() for text in get_term_texts(model)):
        with suppress(InputError):  # build_cohort reports it with the other errors
            names += parse_term(text).columns
    return [name for name in names if name]
