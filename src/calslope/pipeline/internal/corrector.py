"""Subtract the optimism from the rows of result tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from calslope.common.arrays import ArrayDict, FloatArray
from calslope.common.reasons import Reason
from calslope.pipeline.internal.evaluation import CURVE, NET_BENEFIT, format_key, is_correctable
from calslope.results import FULL_COHORT, get_reason_columns
from calslope.stats.estimation.grids import RISK_GRID
from calslope.stats.inference.intervals import Estimate
from calslope.stats.inference.optimism import Optimism, correct_estimate
from calslope.stats.measures.scale import Scale
from calslope.stats.measures.spec import IntervalMethod, MeasureSpec
from calslope.study import PRIMARY

type Row = dict[Any, Any]
_ESTIMATE_COLUMNS = ("estimate", "se", "lower", "upper", "corrected_se")


@dataclass(frozen=True)
class Corrector:
    """Corrects rows of the `fitted_models` by their `replicates`, on the scales of `measures`.

    Each method `correct_<table>` takes a `row` of that table, and returns the columns to replace.
    """

    replicates: ArrayDict
    fitted_models: list[str]
    measures: Mapping[str, MeasureSpec]
    centre: str | None

    def get_replicates(self, row: Row, **overrides: str) -> FloatArray:
        """Return the optimism behind `row` with `overrides`, by replicate and by grid point."""
        keys: dict[str, Any] = {"variant": PRIMARY, "subgroup": FULL_COHORT} | row | overrides
        key = format_key(
            *(keys[name] for name in ("variant", "model", "horizon", "set", "subgroup", "measure"))
        )
        return self.replicates.get(key, np.full((1, 1), np.nan))

    def get_optimism(self, row: Row, **overrides: str) -> Optimism:
        """Summarise the optimism of the measure in `row` with `overrides`."""
        return Optimism.from_replicates(self.get_replicates(row, **overrides)[:, 0])

    def correct_results(self, row: Row) -> Row:
        """Keep a diagnostic in `row`, remove a test, and correct a measure of performance."""
        spec = self.measures[row["measure"]]
        if not spec.is_performance or np.isnan(row["estimate"]):
            return {}
        if not is_correctable(spec):
            return _to_columns(row, Estimate(reason=Reason.NOT_CORRECTED))
        corrected = correct_estimate(_to_estimate(row), self.get_optimism(row), spec.scale)
        if spec.interval is IntervalMethod.DISTANCE and corrected.estimate < 0:
            corrected = Estimate(reason=Reason.CORRECTED_OUT_OF_RANGE)
        elif spec.interval is IntervalMethod.DISTANCE and corrected.lower < 0:
            corrected = replace(corrected, lower=0)
        return _to_columns(row, corrected)

    def correct_centres(self, row: Row) -> Row:
        """Correct `row` by the optimism within its centre."""
        return self.correct_results(row | {"subgroup": f"{self.centre}={row['centre']}"})

    def correct_simultaneous(self, row: Row) -> Row:
        """Move the interval of `row` with the slope."""
        shift = self.get_optimism(row, measure="slope").mean
        return {column: row[column] - shift for column in ("estimate", "lower", "upper")}

    def correct_shifts(self, row: Row) -> Row:
        """Correct both the variant and the primary analysis of `row`."""
        # The difference of the two means, so that the shift equals the difference of the results.
        mean = self.get_optimism(row).mean - self.get_optimism(row, variant=PRIMARY).mean
        optimism = replace(self._pair_optimism(row, variant=PRIMARY), mean=mean)
        return _to_columns(row, correct_estimate(_to_estimate(row), optimism, Scale.IDENTITY))

    def correct_differences(self, row: Row) -> Row:
        """Correct `row` by the paired optimism of its models. That of an unfitted model is noise alone."""
        if not is_correctable(self.measures[row["measure"]]) or np.isnan(row["estimate"]):
            return {}
        paired = self._pair_optimism(row, model=row["reference"])
        if row["model"] not in self.fitted_models:
            shift = 0.0
        else:
            shift = self.get_optimism(row).mean if row["reference"] in self.fitted_models else paired.mean
        return _to_columns(row, correct_estimate(_to_estimate(row), paired, Scale.IDENTITY)) | {
            "model_estimate": row["model_estimate"] - shift,
            "reference_estimate": row["reference_estimate"] - shift + paired.mean,
        }

    def correct_curves(self, row: Row) -> Row:
        """Correct the curve in `row` and its band on the log-odds scale, and its line by its coefficients."""
        shift = self._get_grid_optimism(row, CURVE, row["risk"]) if row["kind"] == "spline" else np.nan
        line = expit(logit(row["line"]) - self._get_line_optimism(row, logit(row["risk"])))
        return {c: expit(logit(row[c]) - shift) for c in ("observed", "lower", "upper")} | {"line": line}

    def correct_lines(self, row: Row) -> Row:
        """Correct the line in `row` by its coefficients."""
        shift = self._get_line_optimism(row, row["prediction"])
        return {column: row[column] - shift for column in ("difference", "lower", "upper")}

    def correct_decisions(self, row: Row) -> Row:
        """Correct the net benefit in `row`. A corrected ROC curve need not be monotone, so there is none."""
        net_benefit = row["net_benefit"] - self._get_grid_optimism(row, NET_BENEFIT, row["threshold"])
        return {"net_benefit": net_benefit, "sensitivity": np.nan, "specificity": np.nan}

    def correct_table(self, table: pd.DataFrame, correct_row: Callable[[Row], Row]) -> pd.DataFrame:
        """Return `table` with `correct_row` applied to each row that involves a fitted model."""
        rows = [
            row | correct_row(row) if {row["model"], row.get("reference")} & {*self.fitted_models} else row
            for row in table.to_dict("records")
        ]
        return pd.DataFrame(rows, columns=table.columns).astype(table.dtypes)

    def _pair_optimism(self, row: Row, **reference: str) -> Optimism:
        return Optimism.from_replicates(
            (self.get_replicates(row) - self.get_replicates(row, **reference))[:, 0]
        )

    def _get_grid_optimism(self, row: Row, name: str, risk: float) -> float:
        replicates, index = self.get_replicates(row, measure=name), int(RISK_GRID.searchsorted(risk))
        return Optimism.from_replicates(replicates[:, index]).mean if index < replicates.shape[1] else np.nan

    def _get_line_optimism(self, row: Row, x: float) -> float:
        return (
            self.get_optimism(row, measure="intercept").mean
            + self.get_optimism(row, measure="slope").mean * x
        )


def _to_estimate(row: Row) -> Estimate:
    reason = Reason(row["reason"]) if row.get("reason") else None
    return Estimate(**{column: row.get(column, np.nan) for column in _ESTIMATE_COLUMNS}, reason=reason)


def _to_columns(row: Row, estimate: Estimate) -> Row:
    columns = {column: getattr(estimate, column) for column in _ESTIMATE_COLUMNS}
    return {c: value for c, value in (columns | get_reason_columns(estimate.reason)).items() if c in row}
