"""Assemble the cohort: the validation set, the remaining rows, and the tables that document them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from calslope.cohort.cohort_rows import CohortRows, read_cohort_rows
from calslope.cohort.descriptive import DescriptiveColumns, read_descriptive_columns
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.duplicates import check_duplicates
from calslope.cohort.labels import add_labels
from calslope.cohort.names import format_characteristic_column
from calslope.cohort.predictions import read_predictions
from calslope.cohort.study_extract import StudyExtract
from calslope.cohort.units import check_time_units
from calslope.common.arrays import ArrayDict
from calslope.models.interface import ModelSpec, Predictors
from calslope.results import Tables
from calslope.study import Design


@dataclass(frozen=True)
class Cohort:
    """The `validation_set`, the `other_rows`, and the cohort's result `tables`."""

    validation_set: pd.DataFrame
    """In the extract's order: `row`, `set`, the outcome (`time`, `status`, `value`), and where declared
    `person`, `cluster` and `weight`; then the predictions and the descriptive columns."""
    other_rows: pd.DataFrame
    """`part` (development or left_out), `set`, the outcome (status −1 if missing) and the characteristics."""
    tables: Tables
    """flow, codes, notes, coefficients, proportional_hazards and labels."""
    model_specs: dict[str, tuple[ModelSpec, Predictors]] = field(default_factory=dict)
    """As in CohortRows. They are never stored."""


def build_cohort(extract: StudyExtract, design: Design, is_development: bool = False) -> Cohort:
    """Build the cohort that `design` defines in `extract`, or raise one InputError with every problem.

    With `is_development`, the development set is the validation set, for internal validation.
    """
    diagnostics = DiagnosticCollector()
    cohort_rows = read_cohort_rows(extract, design, diagnostics, is_development)
    predictions = read_predictions(extract, design, cohort_rows, diagnostics)
    descriptive = read_descriptive_columns(extract, design, cohort_rows, diagnostics)
    add_labels(extract, design, cohort_rows, diagnostics)
    diagnostics.raise_if_any()
    validation_set = _build_validation_set(cohort_rows, predictions, descriptive)
    if is_development:
        return Cohort(validation_set, pd.DataFrame(), {}, cohort_rows.model_specs)
    if not (design.id or design.cluster):
        diagnostics.try_call("data", check_duplicates, extract, validation_set, diagnostics)
        diagnostics.raise_if_any()
    check_time_units(validation_set, design, diagnostics)
    for text in extract.notes:
        diagnostics.add_note(text)
    names = [format_characteristic_column(name, design) for name in design.characteristics]
    other_rows = _build_other_rows(cohort_rows, {name: descriptive[name] for name in names})
    return Cohort(validation_set, other_rows, diagnostics.build_tables())


def _build_validation_set(
    cohort_rows: CohortRows, predictions: ArrayDict, descriptive: DescriptiveColumns
) -> pd.DataFrame:
    columns = {"set": cohort_rows.imputations.numbers} | cohort_rows.identity | cohort_rows.outcome
    return pd.DataFrame(
        {"row": np.flatnonzero(cohort_rows.is_validation)}
        | {name: cohort_rows.select_validation_rows(column) for name, column in columns.items()}
        | predictions
        | {name: column[cohort_rows.is_validation] for name, column in descriptive.items()},
        copy=False,
    )


def _build_other_rows(cohort_rows: CohortRows, descriptive: DescriptiveColumns) -> pd.DataFrame:
    rows = np.flatnonzero(cohort_rows.imputations.is_retained & ~cohort_rows.is_validation)
    parts = np.array(["left_out", "development"], object)
    return pd.DataFrame(
        {
            "part": parts[cohort_rows.partition.development_only[rows].astype(np.int8)],
            "set": cohort_rows.imputations.numbers[rows],
        }
        | {name: column[rows] for name, column in cohort_rows.outcome.items()}
        | {name: column[rows] for name, column in descriptive.items()},
        copy=False,
    )
