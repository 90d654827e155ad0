"""Indexed access to the result tables, with the study's labels and number formats."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd

from calslope.common.reasons import format_note
from calslope.common.text import capitalize_text, format_model_name
from calslope.report.numbers import EMPTY_CELL, NumberFormat, are_finite, format_percent
from calslope.results import FULL_COHORT, TABLE_COLUMNS, ColumnKind, Results
from calslope.study import PRIMARY, format_horizons
from calslope.study.measures import list_study_measures

Row = SimpleNamespace
# An extract's labels may contain these characters, which XML and terminals do not allow.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_OUTCOME_COUNTS = ("cases", "controls", "competing", "lost", "at_cut_off", "capped")


class Target(NamedTuple):
    """One `model` at one `horizon`, which is None for a binary or continuous outcome."""

    model: str
    horizon: float | None


def get_target(row: Row) -> Target:
    """Return the model and horizon of `row`."""
    return Target(row.model, row.horizon)


def sanitize_text(text: str) -> str:
    """Replace the line breaks and control characters of `text`."""
    return _UNPRINTABLE.sub("\ufffd", re.sub("[\t-\r]+", " ", text))


def _convert_column(column: pd.Series[Any], kind: ColumnKind) -> list[Any]:
    """Convert `column` to a list in which a missing count or horizon is None."""
    values = column.tolist()
    if kind is ColumnKind.TEXT:
        sanitized = {text: sanitize_text(text) for text in set(values)}
        return [sanitized[text] for text in values]
    if kind is ColumnKind.COUNT or column.name == "horizon":
        return [None if pd.isna(value) else value for value in values]
    return values


class ReportContext:
    """The input of every section and figure: `results`, indexed on demand."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.study = study = results.study
        self.outcome_type = study.outcome.type
        self.variants = {sanitize_text(name): analysis for name, analysis in study.variants.items()}
        self.primary = self.variants[PRIMARY]
        self.model_settings = {sanitize_text(name): model for name, model in study.models.items()}
        self.models = [*self.model_settings]
        self.targets = [Target(sanitize_text(model), horizon) for model, horizon in study.targets]
        self.horizons = list(dict.fromkeys(target.horizon for target in self.targets))
        self.measures = list_study_measures(study)
        self.numbers = NumberFormat(significant=3 if study.disclosure else None)
        self.confidence_level = format_percent(self.primary.uncertainty.level)
        self.interval_label = f"{self.confidence_level} CI"
        # With clusters, one person may have several rows.
        self.subject_noun, self.subjects_noun = ("row", "rows") if study.cluster else ("person", "people")
        self.subjects_heading = capitalize_text(self.subjects_noun)
        self._tables: dict[str, list[Row]] = {}
        self._indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[Row]]] = {}

    def get_rows(self, table: str, target: Target | None = None, /, **keys: Any) -> list[Row]:
        """Return the rows of `table` for `target` whose columns equal `keys`."""
        keys = target._asdict() | keys if target else keys
        if (table, *keys) not in self._indexes:
            index = self._indexes[table, *keys] = defaultdict(list)
            for row in self._load_table(table):
                index[tuple(getattr(row, column) for column in keys)].append(row)
        return self._indexes[table, *keys].get(tuple(keys.values()), [])

    def _load_table(self, table: str) -> list[Row]:
        if table not in self._tables:
            kinds = TABLE_COLUMNS[table]
            columns = [_convert_column(self.results[table][name], kind) for name, kind in kinds.items()]
            self._tables[table] = [
                Row(**dict(zip(kinds, values, strict=True))) for values in zip(*columns, strict=True)
            ]
            for row in self._tables[table] if "note" in kinds else []:
                row.note = format_note(row.note, row.reason)
        return self._tables[table]

    def get_row(self, table: str, target: Target | None = None, /, **keys: Any) -> Row:
        """Return the first row of `table` for `target` and `keys`, or a row of missing values."""
        if rows := self.get_rows(table, target, **keys):
            return rows[0]
        missing = {ColumnKind.TEXT: "", ColumnKind.COUNT: None}
        return Row(**{name: missing.get(kind, math.nan) for name, kind in TABLE_COLUMNS[table].items()})

    def get_result(
        self, target: Target, measure: str, variant: str = PRIMARY, subgroup: str = FULL_COHORT
    ) -> Row:
        """Return the result of `measure` for `target`, `variant` and `subgroup`."""
        return self.get_row("results", target, measure=measure, variant=variant, subgroup=subgroup)

    def get_analysis(self, target: Target, variant: str = PRIMARY) -> Row:
        """Return the full cohort's row of `analyses` for `target` and `variant`."""
        return self.get_row("analyses", target, variant=variant, subgroup=FULL_COHORT)

    def list_distinct(self, table: str, column: str, /, **keys: Any) -> list[Any]:
        """Return the distinct values of `column` in the rows of `table` that match `keys`, in order."""
        return list(dict.fromkeys(getattr(row, column) for row in self.get_rows(table, None, **keys)))

    def list_horizons(self, table: str, column: str) -> list[float | None]:
        """Return the horizons at which `table` has a finite value in `column`."""
        horizons = {row.horizon for row in self.get_rows(table) if are_finite(getattr(row, column))}
        return [horizon for horizon in self.horizons if horizon in horizons]

    def has_measure(self, measure: str, variant: str = PRIMARY) -> bool:
        """Return whether `variant` has a row for `measure`."""
        return bool(self.get_rows("results", measure=measure, variant=variant, subgroup=FULL_COHORT))

    @cached_property
    def primary_analyses(self) -> list[Row]:
        """The primary analyses of the full cohort."""
        return self.get_rows("analyses", variant=PRIMARY, subgroup=FULL_COHORT)

    @cached_property
    def main_horizon(self) -> float | None:
        """The horizon of the abstract and the main figures: the last with a slope, or else the last."""
        estimable = {t.horizon for t in self.targets if are_finite(self.get_result(t, "slope").estimate)}
        return next((h for h in reversed(self.horizons) if h in estimable), self.horizons[-1])

    @property
    def main_targets(self) -> list[Target]:
        """Every model at `main_horizon`."""
        return [Target(model, self.main_horizon) for model in self.models]

    @cached_property
    def imputation_count(self) -> int:
        """The number of imputed sets, or 0."""
        return int(sum(row.value for row in self.get_rows("facts", name="imputed_sets")))

    @property
    def outcome_label(self) -> str:
        """The outcome as a noun phrase."""
        outcome = self.study.outcome
        default = self.get_column_label(outcome.value) if outcome.value else "the event"
        return sanitize_text(outcome.label) if outcome.label else default

    def get_model_label(self, model: str) -> str:
        """Return the label of `model`, or else its name."""
        return sanitize_text(self.model_settings[model].label or model)

    def format_model(self, model: str) -> str:
        """Name `model` within a sentence, with the article that its label needs."""
        return sanitize_text(format_model_name(model, self.model_settings[model].label))

    def get_column_label(self, column: str) -> str:
        """Return the label of the extract's `column`, or else its name."""
        return self.get_row("labels", column=sanitize_text(column), level="").label or sanitize_text(column)

    def get_level_label(self, column: str, level: str) -> str:
        """Return the label of `level` in `column`, or else `level`."""
        return self.get_row("labels", column=sanitize_text(column), level=level).label or level

    def sort_levels(self, column: str, levels: Iterable[str]) -> list[str]:
        """Return `levels` of `column`, those that the study labels first and in the study's order."""
        labelled = [*self.study.labels[column].levels] if column in self.study.labels else []
        return sorted(levels, key=lambda level: labelled.index(level) if level in labelled else len(labelled))

    def format_count(self, count: int | None) -> str:
        """Format `count`, which is None if it is suppressed or missing."""
        if count is not None:
            return f"{count:,}"
        return f"<{self.study.disclosure.min_count}" if self.study.disclosure else EMPTY_CELL

    def format_analysis_count(self, row: Row, column: str) -> str:
        """Format the count `column` of `row`. A suppressed analysis has no outcome count, however large."""
        is_suppressed = self.study.disclosure and row.cases is None and column in _OUTCOME_COUNTS
        return "withheld" if is_suppressed else self.format_count(getattr(row, column))

    def format_subject_count(self, count: int | None) -> str:
        """Format `count` as "686 people", or as "686 rows" with clusters."""
        return f"{self.format_count(count)} {self.subject_noun if count == 1 else self.subjects_noun}"

    def format_horizon(self, horizon: float | None) -> str:
        """Format `horizon` with its unit; "" for None."""
        return "" if horizon is None else format_horizons([horizon], self.study.unit)

    def format_at(self, *horizons: float | None) -> str:
        """Format `horizons` as " at 1 and 5 years"; "" for an outcome with no horizon."""
        return "" if None in horizons else f" at {format_horizons(horizons, self.study.unit)}"

    def format_target(self, target: Target) -> str:
        """Format `target` as the model's label with the horizon."""
        return self.get_model_label(target.model) + self.format_at(target.horizon)

    def format_targets(self, targets: Sequence[Target]) -> str:
        """Format `targets` as each model's label, with its horizons unless it has all of them."""
        horizons = {model: [t.horizon for t in targets if t.model == model] for model, _ in targets}
        return "; ".join(
            self.get_model_label(model) + ("" if subset == self.horizons else self.format_at(*subset))
            for model, subset in horizons.items()
        )

    def add_unit(self, number: str) -> str:
        """Append the study's unit, if any, to the formatted `number`."""
        return f"{number} {sanitize_text(self.study.unit)}" if self.study.unit else number
