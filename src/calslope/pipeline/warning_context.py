"""The tables in the form that the warning rules query, and the phrases that the rules share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from calslope.common.text import format_model_name, is_identifier, join_items
from calslope.pipeline.disclosure import protect_count
from calslope.results import FULL_COHORT, TABLE_SPECS, ColumnKind, Tables
from calslope.study import PRIMARY, Study, format_horizons

_MEASURES = ("slope", "auc", "oe_ratio", "curvature_p", "max_weight", "mean_weight")
_RESULT_COLUMNS = ("se", "lower", "upper", "note", "reason")


@dataclass(frozen=True)
class WarningContext:
    """The protected `tables` of `study`."""

    study: Study
    tables: Tables

    @cached_property
    def full_cohort(self) -> pd.DataFrame:
        """One row for each analysis of the full cohort, with columns such as `slope` and `slope_se`."""
        keys = ["model", "horizon", "variant"]
        analyses, results = (
            self.tables[n].loc[lambda t: t["subgroup"] == FULL_COHORT] for n in ("analyses", "results")
        )
        wide = analyses.astype(dict.fromkeys(TABLE_SPECS["analyses"].get_columns(ColumnKind.COUNT), float))
        for measure in _MEASURES:
            names = {"estimate": measure} | {column: f"{measure}_{column}" for column in _RESULT_COLUMNS}
            rows = results.loc[results["measure"] == measure, [*keys, *names]]
            wide = wide.merge(rows.rename(columns=names), how="left", on=keys)
        return wide

    @cached_property
    def primary(self) -> pd.DataFrame:
        """The primary analyses."""
        return self.full_cohort[self.full_cohort["variant"] == PRIMARY]

    @cached_property
    def estimable(self) -> pd.DataFrame:
        """The primary analyses that have a slope."""
        return self.primary.dropna(subset="slope")

    def select_with_measure(self, measure: str) -> pd.DataFrame:
        """Return for each target the first analysis that has `measure`: the primary one, if it does."""
        return self.full_cohort.dropna(subset=measure).drop_duplicates(["model", "horizon"])

    def format_count(self, count: float, is_rounded: bool = False) -> str:
        """Format `count` as `disclosure` allows, and as approximate if it `is_rounded` already."""
        disclosure = self.study.disclosure
        published = protect_count(count, disclosure)
        if published is None and disclosure:
            return f"fewer than {disclosure.min_count}"
        return f"about {published:,}" if disclosure or is_rounded else f"{published:,}"

    @property
    def subjects_noun(self) -> str:
        """What the rows count. With clusters, one person may have several rows."""
        return "rows" if self.study.cluster else "people"

    def get_column_label(self, column: str) -> str:
        """Return the label of the extract's `column`, or else its name."""
        labels = self.tables["labels"]
        return next(iter(labels.loc[(labels["column"] == column) & (labels["level"] == ""), "label"]), column)

    def format_variant(self, variant: str) -> str:
        """Refer to `variant` after "sensitivity analysis": by what it changes, if its name is a key."""
        changes = {name: self._describe_change(name) for name in self.study.variants}
        change = changes[variant]
        is_distinct = change and [*changes.values()].count(change) == 1
        return f"with {change}" if is_distinct and is_identifier(variant) else f"“{variant}”"

    def _describe_change(self, variant: str) -> str:
        analysis = self.study.variants[variant]
        censoring = analysis.censoring
        if not analysis.is_weighted:
            return f"the estimator “{analysis.estimator_spec.label}”" * (variant != PRIMARY)
        if censoring == self.study.censoring:
            return "capped weights" * (analysis.truncate_weights != self.study.truncate_weights)
        weights = f"weights from {censoring.spec.description}"
        if censoring.columns:
            return f"{weights} given {join_items(map(self.get_column_label, censoring.columns))}"
        if censoring.is_marginal:
            return "marginal Kaplan–Meier weights"
        return weights * (censoring.model != self.study.censoring.model)

    def format_times(self, horizons: Sequence[float]) -> str:
        """Format `horizons` with the study's unit."""
        return format_horizons(horizons, self.study.unit)

    def format_targets(self, rows: pd.DataFrame) -> str:
        """Name the targets of `rows`, as in " for QRISK3 at 5 years"; "" if there is only one."""
        models: dict[tuple[float, ...], list[str]] = {}
        for model, model_rows in rows.groupby("model", sort=False):
            models.setdefault(tuple(model_rows["horizon"].dropna().unique()), []).append(
                format_model_name(str(model), self.study.models[str(model)].label)
            )
        return ", and".join(self._format_target_group(names, horizons) for horizons, names in models.items())

    def _format_target_group(self, models: list[str], horizons: Sequence[float]) -> str:
        text = "" if len(models) == len(self.study.models) else f" for {join_items(models)}"
        if len(horizons) == len(self.study.horizons) > 2:
            return f"{text} at every horizon"
        return f"{text} at {self.format_times(horizons)}" if horizons else text
