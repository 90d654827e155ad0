"""Apply an exported model to an extract, within a study or alone."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calslope.cohort.model_context import ModelContext, Predictions
from calslope.cohort.prediction_columns import RANGE_TOLERANCE
from calslope.cohort.predictor_checks import check_term_sentinels, warn_if_factor_codes
from calslope.cohort.sentinels import read_checked_numbers
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray
from calslope.common.errors import ErrorCollector
from calslope.common.text import format_count, join_first_items
from calslope.models.exported import build_exported_model, format_factor_column
from calslope.models.recalibration import format_base_column
from calslope.models.terms import parse_term
from calslope.models.terms.syntax import get_column_name
from calslope.models.terms.values import evaluate_term
from calslope.readers import read_extract
from calslope.readers.names import normalize_name
from calslope.study import format_horizon
from calslope.study.model_file import FileColumn, ModelFile


def predict_from_file(context: ModelContext) -> Predictions:
    """Predict for the validation set from the `file` of the model in `context`."""
    file, cohort_rows = context.model.file, context.cohort_rows
    assert file is not None
    terms = [context.parse_predictor_term(text) for text in file.term_texts]

    def report_withheld(term: str, mask: BoolArray) -> None:
        context.diagnostics.add_warning(
            f"Model {context.name} makes no prediction for people whose value of {term} its file lacks."
        )

    reader = _PredictorReader(file, context.extract, cohort_rows.is_validation, report_withheld)
    predictors, model = reader.read_predictors(), build_exported_model(file)
    for term in terms if file.equation else ():
        warn_if_factor_codes(context, term)
    for note in file.notes:
        context.diagnostics.add_note(f"From the file of model {context.name}: {note}")
    return {horizon: model.predict_outcome(predictors, horizon) for horizon in context.horizons}


def predict_extract(
    file: ModelFile, path: Path, id_column: str | None, **options: Any
) -> tuple[pd.DataFrame, list[str]]:
    """Return the predictions of `file` for each row at `path`, after any `id_column`, and the warnings.

    `options` are those of `read_extract`.
    """
    names = [name for text in file.term_texts for name in parse_term(text).columns]
    settings = file.data.model_dump(exclude={"verified_columns"})
    if isinstance(codes := file.data.missing_values, dict):  # the study's other columns may be absent
        used = set(map(normalize_name, names))
        settings["missing_values"] = {name: v for name, v in codes.items() if normalize_name(name) in used}
    source = read_extract(
        path, [*names, *filter(None, [id_column])], has_study_file=False, **settings, **options
    )
    extract, mask = StudyExtract(source, {}, file.data.verified_columns), np.ones(source.row_count, bool)
    errors, warnings, absent_levels = ErrorCollector(), [], list[str]()
    for name in dict.fromkeys(filter(None, [*names, id_column])):
        with errors.catch_errors():
            extract.resolve_name(name)
    errors.raise_if_any()
    check_term_sentinels(extract, file.term_texts, mask)

    def report_withheld(term: str, is_withheld: BoolArray) -> None:
        cells = extract.parse_identifiers(parse_term(term).columns[0])[is_withheld]
        warnings.append(
            f"The model file has no coefficient for {term} in {format_count(len(cells), 'row')} "
            f"({join_first_items(list(map(repr, cells.unique())))}). Check for misspellings."
        )

    predictors = _PredictorReader(file, extract, mask, report_withheld, absent_levels).read_predictors()
    model, prefix = build_exported_model(file), "prediction" if file.outcome == "continuous" else "risk"
    table = pd.DataFrame(
        {
            f"{prefix}_{format_horizon(h)}" if h else prefix: model.predict_outcome(predictors, h)
            for h in file.horizons
        }
    )
    warnings += [f"No row has {text}. Check that the column has the model's codes." for text in absent_levels]
    if count := int(table.isna().any(axis=1).sum()):
        warnings.append(f"A prediction is empty in {format_count(count, 'row')}, for lack of a value.")
    if id_column:
        table.insert(0, id_column, extract.parse_identifiers(id_column), allow_duplicates=True)
    return table, [*extract.notes, *dict.fromkeys(warnings)]


@dataclass(frozen=True)
class _PredictorReader:
    """Reads the predictors of `file` for the rows of `extract` in `mask`.

    `report_withheld` takes a term, and the rows whose value of it has no published coefficient. With
    `absent_levels`, a compared level that no row has is appended there, instead of being an error.
    """

    file: ModelFile
    extract: StudyExtract
    mask: BoolArray
    report_withheld: Callable[[str, BoolArray], None]
    absent_levels: list[str] | None = None

    def read_predictors(self) -> pd.DataFrame:
        """Return the columns that `build_exported_model` expects, or raise InputError with every problem."""
        columns: ArrayDict = {}
        errors, is_defined = ErrorCollector(), self.mask.copy()
        for column in self.file.columns:
            with errors.catch_errors():
                columns[format_base_column(column.horizon)] = self._read_column(column)
        for cause, equation in enumerate(self.file.equations):
            for text in (text for text in equation.coefficients if text not in columns):
                with errors.catch_errors():
                    columns[text] = self._evaluate_text(text)
            for name, coefficients in equation.factors.items():
                with errors.catch_errors():
                    columns[format_factor_column(name, cause)] = self._read_factor(name, coefficients)
        for text, constant in self.file.constants.items():
            with errors.catch_errors():
                values = self._evaluate_text(text)
                is_defined &= values == constant
                if (is_withheld := self.mask & (values != constant) & ~np.isnan(values)).any():
                    self.report_withheld(text, is_withheld)
        errors.raise_if_any()
        return pd.DataFrame({n: np.where(is_defined, v, np.nan)[self.mask] for n, v in columns.items()})

    def _evaluate_text(self, text: str) -> FloatArray:
        return evaluate_term(self.extract, parse_term(text), self.mask, absent_levels=self.absent_levels)

    def _read_column(self, column: FileColumn) -> FloatArray:
        if self.file.outcome == "continuous":
            return read_checked_numbers(self.extract, column.name, self.mask)
        scale = 100 if column.percent and not self.extract.is_percent(column.name) else 1
        values = self.extract.parse_numbers(column.name)
        is_invalid = self.mask & (np.abs(values / scale - 0.5) > 0.5 + RANGE_TOLERANCE)
        hint = "Give the column the scale that it had when the model was recalibrated."
        self.extract.raise_if_invalid(column.name, is_invalid, f"a value outside 0 to {scale}", hint)
        values = values.clip(0, scale)
        return (scale - values if column.is_survival else values) / scale

    def _read_factor(self, text: str, coefficients: dict[str, float]) -> FloatArray:
        """Return the coefficient of each row's level."""
        name = get_column_name(ast.Name(text))
        levels = self.extract.parse_levels(name)
        lookup = np.full(len(levels.names) + 1, np.nan)  # the last is for the missing code, −1
        for level, coefficient in coefficients.items():
            indices = levels.find_indices(level)
            if self.file.data.similar_levels == "separate":  # AA must not match the model's Aa
                indices = [i for i in indices if level in (levels.names[i], levels.labels[i])]
            lookup[indices] = coefficient
        values = lookup[levels.codes]
        is_unknown = self.mask & (levels.codes >= 0) & np.isnan(values)
        if text not in self.file.partial_factors:
            hint = (
                f"The model's levels are {join_first_items(list(map(repr, coefficients)))}. Use one of them."
            )
            self.extract.raise_if_invalid(name, is_unknown, "a level that the model lacks", hint)
        elif is_unknown.any():
            self.report_withheld(text, is_unknown)
        return np.asarray(values)
