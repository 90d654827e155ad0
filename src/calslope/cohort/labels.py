"""Build the `labels` table from the study's labels and the extract's variable and value labels."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np

from calslope.cohort.bands import read_bands
from calslope.cohort.cohort_rows import CohortRows
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.loader import list_used_columns
from calslope.cohort.study_extract import StudyExtract
from calslope.common import limits
from calslope.common.errors import InputError
from calslope.common.group_sizes import MIN_GROUP_SIZE, POOLED_LEVEL
from calslope.common.text import join_first_items
from calslope.models.categories import count_levels, get_unique_labels
from calslope.models.terms import parse_term
from calslope.models.terms.syntax import get_column_name
from calslope.models.terms.tokens import tokenize_term
from calslope.readers import Levels
from calslope.study import ColumnLabels, Design


def add_labels(
    extract: StudyExtract, design: Design, cohort_rows: CohortRows, diagnostics: DiagnosticCollector
) -> None:
    """Add to `diagnostics` the labels of the columns, levels and terms of `design` in `extract`.

    A level with under MIN_GROUP_SIZE subjects in `cohort_rows` gets no row.
    """
    labeler = _Labeler(extract, design, cohort_rows)
    for name in design.labels:
        diagnostics.try_call(f"labels.{name}", labeler.add_study_labels, name)
    if diagnostics.messages:
        return
    names = dict.fromkeys(list_used_columns(design))
    labels = {(name, ""): label for name in names if (label := labeler.get_column_label(name))}
    for name in dict.fromkeys(filter(None, [*design.descriptive_columns, design.outcome.status])):
        labels |= {(name, level): label for level, label in labeler.get_level_labels(name).items()}
    references = diagnostics.reference_levels
    for row in [*diagnostics.get_rows("coefficients"), *diagnostics.get_rows("proportional_hazards")]:
        if (term := row.get("term")) and term != POOLED_LEVEL and (term, "") not in labels:
            labels[term, ""] = labeler.format_term(term, references[term])
    diagnostics.add_rows(
        "labels",
        (
            {"column": column, "level": level, "label": label}
            for (column, level), label in labels.items()
            if label != (level or column)
        ),
    )


@dataclass
class _Labeler:
    """The labels of the study and of the extract. Columns are keyed by their spelling in the extract."""

    extract: StudyExtract
    design: Design
    cohort_rows: CohortRows
    study_labels: dict[str, ColumnLabels] = field(default_factory=dict)
    level_cache: dict[tuple[str, bool], tuple[Levels, list[str]]] = field(default_factory=dict)

    def add_study_labels(self, name: str) -> None:
        """Check and register the entry `name` of the study's `labels`."""
        column, entry = self.extract.resolve_name(name), self.design.labels[name]
        if self.study_labels.setdefault(column, entry) is not entry:
            raise InputError(f"another key also labels the column {column!r}; keep one.")
        if entry.levels:
            self._read_levels(name, use_bands=True)

    def get_column_label(self, name: str) -> str:
        """Return the label of column `name`, or "" if it has none."""
        return self._get_entry(name).label or self.extract.get_variable_label(name)

    def get_level_labels(self, name: str) -> dict[str, str]:
        """Return the labels of column `name`, keyed by the level as the result tables spell it."""
        if not (self._get_entry(name).levels or self.extract.get_value_labels(name)):
            return {}
        with suppress(InputError):  # a measurement with a few labelled codes has no levels
            levels, labels = self._read_levels(name, use_bands=True)
            is_status = name == self.design.outcome.status
            keys = levels.names if is_status else get_unique_labels(levels, np.arange(len(labels)))
            return {key: label for key, label in zip(keys, labels, strict=True) if label}
        return {}

    def format_term(self, text: str, references: set[str | None]) -> str:
        """Label the term `text`. Name its reference level if all models agree on one of `references`."""
        if spline := re.fullmatch(r"rcs\((.*), \[.*\], (\d+)\)", text):
            return f"{self.format_term(spline[1], set())}, spline term {spline[2]}"
        if knot := re.fullmatch(r"(.*)(, knot \d+)", text):
            return self.format_term(knot[1], set()) + knot[2]
        with suppress(InputError):
            match parse_term(text).tree:
                case ast.Compare(ast.Name() as column, [ast.Eq()], [ast.Constant(value=code)]) if code != "":
                    name = get_column_name(column)
                    codes = [str(code), *filter(None, references if len(references) == 1 else [])]
                    levels = " vs ".join(self._format_level(name, code) for code in codes)
                    return f"{self.get_column_label(name) or name}: {levels}"
        for token in reversed([*tokenize_term(text)]):
            name = token[0].strip("`")
            if token.lastgroup == "column" and self.extract.has_column(name):
                text = text[: token.start()] + (self.get_column_label(name) or token[0]) + text[token.end() :]
        return text

    def _format_level(self, name: str, code: str) -> str:
        with suppress(InputError):
            levels, labels = self._read_levels(name, use_bands=False)
            return next((labels[index] for index in levels.find_indices(code) if labels[index]), code)
        return code

    def _get_entry(self, name: str) -> ColumnLabels:
        return self.study_labels.get(self.extract.resolve_name(name), ColumnLabels())

    def _read_levels(self, name: str, use_bands: bool) -> tuple[Levels, list[str]]:
        """Return the levels of `name` (its bands, with `use_bands`) and the publishable label of each."""
        column, imputations = self.extract.resolve_name(name), self.cohort_rows.imputations
        if (column, use_bands) in self.level_cache:
            return self.level_cache[column, use_bands]
        banded = [
            s for s in self.design.subgroups if s.is_ordered and self.extract.resolve_name(s.column) == column
        ]
        if banded and use_bands:
            levels = read_bands(self.extract, banded[0], self.cohort_rows.is_validation)
        else:
            levels = self.extract.parse_levels(name, max_levels=limits.CENTRES)
        labels = _apply_labels(levels, {} if banded and not use_bands else self._get_entry(name).levels)
        is_common = count_levels(levels, imputations.is_retained) >= MIN_GROUP_SIZE * imputations.set_count
        result = levels, [label if keep else "" for label, keep in zip(labels, is_common, strict=True)]
        return self.level_cache.setdefault((column, use_bands), result)


def _apply_labels(levels: Levels, overrides: dict[str, str]) -> list[str]:
    """Return the value labels of `levels`, replaced by the `overrides` of their codes."""
    labels = list(levels.labels)
    for code, label in overrides.items():
        if not (indices := levels.find_indices(code)):
            nearest = get_close_matches(code, [*levels.names, *filter(None, levels.labels)], n=1)
            names = join_first_items(map(levels.format_level, range(len(labels))))
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Its levels are {names}."
            raise InputError(f"the column has no level {code!r}. {hint}")
        for index in indices:
            labels[index] = label
    displayed = [label or name for label, name in zip(labels, levels.names, strict=True)]
    if repeated := [label for label in overrides.values() if displayed.count(label) > 1]:
        raise InputError(f"several levels would be shown as {repeated[0]!r}; give each its own label.")
    unique = get_unique_labels(replace(levels, labels=labels), np.arange(len(labels)))
    return [text if label else "" for text, label in zip(unique, labels, strict=True)]
