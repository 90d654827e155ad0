"""The warning rules. Each yields (text, hint) pairs for one `kind` of warning."""

from collections.abc import Callable, Collection, Iterator
from math import inf
from typing import Any

import numpy as np
import pandas as pd
import yaml

from calslope.common.reasons import SUPPRESSED, Reason, format_note
from calslope.common.text import capitalize_text, join_items
from calslope.pipeline.centres import has_standard_error
from calslope.pipeline.follow_up import MAX_MEAN_WEIGHT_DEVIATION, MAX_WEIGHT
from calslope.pipeline.grids import round_significant
from calslope.pipeline.internal.warning_rules import check_internal_validation
from calslope.pipeline.warning_context import WarningContext
from calslope.results import build_table

type Messages = Iterator[tuple[str, str]]
_MIN_OUTCOME_COUNT = 100
_TARGET_WIDTH = 0.4
_SHIFTED_MEASURES = {"slope": "the slope", "oe_ratio": "the observed/expected ratio"}
_MIN_REVERSED_COUNT = 4  # 4 events and 4 event-free subjects have an AUC of 0 by chance once in 70 times
_EXCLUSION_HINT = "Check the model's column, and the exclusions."
_CONSTANT_HINT = "Check the model's column: a slope needs predictions that differ."
_HINTS: dict[str, str] = {
    Reason.FAILED_REPLICATES: "The model could not be refitted: merge rare levels, or use fewer terms.",
    Reason.NO_EVENTS: "Check the event code, and that the cohort is large enough to hold events.",
    Reason.NO_EVENT_FREE: "Check the event code, and that the cohort also has event-free people.",
    Reason.NO_SUBJECTS: _EXCLUSION_HINT,
    Reason.SMALL_COHORT: _EXCLUSION_HINT,
    Reason.CONSTANT_RISKS: _CONSTANT_HINT,
    Reason.CONSTANT_PREDICTIONS: _CONSTANT_HINT,
    Reason.CONSTANT_OUTCOME: "Check the outcome's column: all its values are equal.",
    Reason.SEPARATION: (
        "The predictions separate the outcomes perfectly: check that they do not use the outcome."
    ),
}


def _get_worst_row(rows: pd.DataFrame, severity: pd.Series[Any]) -> pd.Series[Any]:
    return rows.iloc[int(severity.argmax())]


def _format_decimal(number: float, significant_digits: int) -> str:
    return np.format_float_positional(number, significant_digits, fractional=False, trim="-")


def _check_input(context: WarningContext) -> Messages:
    notes = context.tables["notes"]
    return ((text, "") for text in notes.loc[notes["kind"] == "warning", "text"])


def _check_in_sample(context: WarningContext) -> Messages:
    notes = context.tables["notes"]
    hint = "Give the model's terms as `fit`, which is corrected for optimism, or validate it in other people."
    return ((text, hint) for text in notes.loc[notes["kind"] == "in_sample", "text"])


def _check_reversed(context: WarningContext) -> Messages:
    # An AUC of 0 has no interval, and can be chance in a small sample. Without an AUC, use the slope.
    auc_rows = context.select_with_measure("auc")
    is_zero = (auc_rows["auc"] == 0) & (auc_rows[["cases", "controls"]].min(axis=1) >= _MIN_REVERSED_COUNT)
    rows = auc_rows[(auc_rows["auc_upper"] < 0.5) | is_zero]
    statistic = f"AUC {rows['auc'].min():.2f}"
    if auc_rows.empty and context.study.outcome.type != "continuous":
        rows = context.primary.loc[lambda t: t["slope_upper"] < 0]
        statistic = f"slope {rows['slope'].min():.2f}"
    if len(rows):
        yield (
            f"Higher predictions go with fewer events{context.format_targets(rows)} ({statistic}).",
            "Survival was probably given as `risk` (use `survival`), or the status codes are swapped.",
        )


def _check_scale(context: WarningContext) -> Messages:
    rows = context.select_with_measure("oe_ratio").loc[
        lambda t: (t["oe_ratio"] < 1 / 5) | (t["oe_ratio"] > 5)
    ]
    if len(rows):
        ratio = rows["oe_ratio"].max() if rows["oe_ratio"].max() > 5 else rows["oe_ratio"].min()
        cause = "The time units probably differ (see `horizon_unit`), or the risks are for another horizon."
        yield (
            f"Observed risk is {_format_decimal(ratio, 2)} times the expected{context.format_targets(rows)}.",
            cause
            if context.study.horizons
            else "Check the event code, and that the model predicts this outcome.",
        )


def _check_level(context: WarningContext) -> Messages:
    rows = context.select_with_measure("oe_ratio")
    for direction, is_miscalibrated in (
        ("high", (rows["oe_ratio"] < 0.8) & (rows["oe_ratio_upper"] < 1)),
        ("low", (rows["oe_ratio"] > 1.25) & (rows["oe_ratio_lower"] > 1)),
    ):
        if len(affected := rows[is_miscalibrated]):
            ratio = _get_worst_row(affected, (affected["oe_ratio"] - 1).abs())["oe_ratio"]
            yield (
                f"Predicted risks are too {direction} on average{context.format_targets(affected)} "
                f"(observed/expected {'as far as ' * (len(affected) > 1)}{ratio:.2f}).",
                "Recalibration is needed before use in this setting.",
            )


def _check_not_estimable(context: WarningContext) -> Messages:
    missing = context.primary[context.primary["slope"].isna()]
    for (reason, note), rows in missing.groupby(["slope_reason", "slope_note"], sort=False):
        note = format_note(str(note), str(reason))
        if reason in SUPPRESSED:
            yield f"The slope{context.format_targets(rows)} is {note}.", ""
        else:
            default_hint = _suggest_horizon(context, rows) if rows["latest_horizon"].notna().any() else ""
            yield f"No slope{context.format_targets(rows)}: {note}.", _HINTS.get(str(reason), default_hint)


def _check_no_interval(context: WarningContext) -> Messages:
    rows = context.estimable.loc[lambda t: t["slope_lower"].isna()]
    if len(rows):
        hint = "Check that `cluster` names many independent units." if context.study.cluster else ""
        yield f"The slope{context.format_targets(rows)} has no interval, so it supports no conclusion.", hint


def _suggest_horizon(context: WarningContext, rows: pd.DataFrame) -> str:
    latest = rows["latest_horizon"].min()
    if latest > 0:
        return f"The latest horizon that the data support is about {context.format_times([latest])}."
    return "Use an earlier horizon, or fewer strata."


def _check_few_outcomes(context: WarningContext) -> Messages:
    rows = context.estimable.loc[
        lambda t: (t["cases"] < _MIN_OUTCOME_COUNT) | (t["controls"] < _MIN_OUTCOME_COUNT)
    ]
    if len(rows):
        worst = _get_worst_row(rows, -rows[["cases", "controls"]].min(axis=1))
        column, kind = (
            ("cases", "events")
            if worst["cases"] <= worst["controls"]
            else ("controls", f"event-free {context.subjects_noun}")
        )
        count = context.format_count(worst[column], worst["reason"] == Reason.ROUNDED)
        qualifier = "as few as" if len(rows) > 1 else "only"
        required_size = (rows["n"] * ((rows["slope_upper"] - rows["slope_lower"]) / _TARGET_WIDTH) ** 2).max()
        hint = (
            f"An interval {_TARGET_WIDTH} wide for the slope would take about "
            f"{round_significant(required_size, 2):,.0f} such {context.subjects_noun}."
        )
        yield (
            f"Estimates are imprecise{context.format_targets(rows)}: {qualifier} {count} {kind}.",
            hint if required_size > rows["n"].max() else "Read the interval with caution.",
        )


def _check_sparse_follow_up(context: WarningContext) -> Messages:
    rows = context.estimable.dropna(subset="latest_horizon")
    if len(rows):
        max_weight, can_deviate = (
            rows["max_weight"].max(),
            not context.study.censoring.spec.has_unit_mean_weight,
        )
        drift = _get_worst_row(rows, (rows["mean_weight"] - 1).abs().fillna(0))["mean_weight"]
        symptoms = {
            f"a weight of {_format_decimal(max_weight, 3)}": max_weight > MAX_WEIGHT,
            f"{rows['merged'].max():.0f} of the risk strata merged": rows["merged"].max() > 0,
            f"a mean weight of {drift:.2f}": can_deviate and abs(drift - 1) > MAX_MEAN_WEIGHT_DEVIATION,
        }
        # The list is empty if the values are suppressed, or exceed their limit in some imputed sets only.
        detail = join_items(text for text, is_present in symptoms.items() if is_present)
        yield (
            f"Follow-up is sparse{context.format_targets(rows)}{': ' if detail else ''}{detail}.",
            _suggest_horizon(context, rows),
        )


def _check_dominance(context: WarningContext) -> Messages:
    rows = context.estimable.loc[lambda t: t["dominance"] > 0.5]
    if len(rows):
        unit = "cluster" if context.study.cluster else "person"
        yield (
            f"One {unit} moves the slope by {rows['dominance'].max():.2f} standard errors"
            f"{context.format_targets(rows)}.",
            f"A few {context.subjects_noun} dominate: check the extreme predictions and weights.",
        )


def _check_curvature(context: WarningContext) -> Messages:
    rows = context.primary.loc[lambda t: t["curvature_p"] < 0.05]
    if len(rows):
        p = rows["curvature_p"].min()
        detail = "p < 0.001" if p < 0.001 else f"{'smallest ' if len(rows) > 1 else ''}p = {p:.2g}"
        yield (
            f"Calibration is non-linear{context.format_targets(rows)} ({detail}).",
            "Read the curve, not the slope alone.",
        )


def _check_censoring_model(context: WarningContext) -> Messages:
    study = context.study
    variants = {n: a for n, a in study.variants.items() if a.is_weighted and a.censoring != study.censoring}
    screened = [name for name, analysis in variants.items() if analysis.censoring.screen_covariates]
    for name in screened:
        yield from _check_covariates(context, name)
    for measure, label in _SHIFTED_MEASURES.items():
        rows = _select_large_shifts(context, measure, variants.keys() - screened)
        if len(rows):
            worst = _get_worst_row(rows, rows["estimate"].abs())
            yield (
                f"{capitalize_text(label)}{context.format_targets(rows)} depends on the censoring model: the "
                f"sensitivity analysis {context.format_variant(worst['variant'])} moves it by "
                f"{worst['estimate']:+.2g}.",
                "Read both, since they rest on different assumptions.",
            )


def _check_covariates(context: WarningContext, variant: str) -> Messages:
    """Say if the screened covariates of `variant` move a measure, and how to adopt them."""
    balance = context.tables["balance"]
    covariates = balance.loc[balance["variant"] == variant, "covariate"].unique().tolist()
    shifts = [
        f"{label}{context.format_targets(rows)} by {max(rows['estimate'], key=abs):+.2g}"
        for measure, label in _SHIFTED_MEASURES.items()
        if len(rows := _select_large_shifts(context, measure, [variant]))
    ]
    if covariates and shifts:
        line = yaml.safe_dump(
            {"covariates": covariates, "screen_covariates": True},
            default_flow_style=True,
            allow_unicode=True,
            width=inf,
        )
        yield (
            f"Allowing for censoring on {join_items(covariates)} moves {', and '.join(shifts)}.",
            f"If all were known at the time of the prediction, add this line: censoring: {line.strip()}",
        )


def _select_large_shifts(context: WarningContext, measure: str, variants: Collection[str]) -> pd.DataFrame:
    shifts = context.tables["shifts"].merge(context.primary[["model", "horizon", f"{measure}_se"]])
    shifts = shifts[(shifts["measure"] == measure) & shifts["variant"].isin(variants)]
    is_large = shifts["estimate"].abs() > shifts[f"{measure}_se"] / 2
    return shifts[is_large & (shifts["lower"] * shifts["upper"] > 0) & context.study.is_weighted]


def _check_curve_support(context: WarningContext) -> Messages:
    # Every curve has unsupported tails, which the figures mark. Warn if they hold over 20% of the subjects.
    rows = context.estimable.loc[lambda t: t["unsupported"] > t["n"] / 5]
    if len(rows):
        worst = _get_worst_row(rows, rows["unsupported"])
        targets = context.format_targets(worst.to_frame().T) + (", like others," if len(rows) > 1 else "")
        risk_range = f"risks of {worst['supported_from']:.3g} to {worst['supported_to']:.3g}"
        yield (
            f"The curve{targets} is based on under 10 known outcomes outside {risk_range}.",
            "It is drawn as unsupported there.",
        )


def _check_failed_replicates(context: WarningContext) -> Messages:
    rows = context.estimable.loc[
        lambda t: (t["failed_replicates"] > t["replicates"] / 20) & t["slope_se"].notna()
    ]
    intervals = (
        "The intervals"
        if context.study.uncertainty.method == "bootstrap"
        else "The intervals of ICI, E50 and E90"
    )
    if len(rows):
        fraction = (rows["failed_replicates"] / rows["replicates"]).max()
        yield (
            f"Up to {fraction:.0%} of bootstrap replicates failed{context.format_targets(rows)}.",
            f"{intervals} use the others, and may be too narrow.",
        )


def _check_exclusions(context: WarningContext) -> Messages:
    for column, missing_count in context.tables["ungrouped"][["column", "people"]].itertuples(index=False):
        yield (
            f"{context.subjects_noun.capitalize()} with no value of {context.get_column_label(column)} "
            f"({context.format_count(missing_count)}) are in none of its groups.",
            "",
        )
    # The report already states the primary analysis's exclusions.
    primary_counts = context.primary[["model", "horizon", "no_covariate"]].rename(
        columns={"no_covariate": "primary_count"}
    )
    rows = context.full_cohort.merge(primary_counts).loc[
        lambda t: (t["no_covariate"] > 0) & (t["no_covariate"] != t["primary_count"])
    ]
    for variant, variant_rows in rows.groupby("variant", sort=False):
        yield (
            f"The sensitivity analysis {context.format_variant(str(variant))} excludes "
            f"{context.subjects_noun} without a value that its censoring model needs "
            f"({context.format_count(variant_rows['no_covariate'].max())}).",
            "",
        )


def _check_excluded_centres(context: WarningContext) -> Messages:
    """Centres with no events have no estimate, so the remaining centres are a biased sample."""
    centres = context.tables["centres"]
    summarised = context.tables["centre_summary"].dropna(subset="estimate")[["model", "horizon", "measure"]]
    rows = centres[~has_standard_error(centres)].merge(summarised)
    if len(rows):
        yield (
            f"The summary over centres{context.format_targets(rows)} excludes those with no estimate or no "
            f"standard error ({rows['centre'].nunique():,} of {centres['centre'].nunique():,}).",
            "They may differ from the rest: consider merging small centres.",
        )


def _check_variant_not_estimable(context: WarningContext) -> Messages:
    rows = context.full_cohort[context.full_cohort["slope"].isna()].merge(
        context.estimable[["model", "horizon"]]
    )
    for (variant, note), variant_rows in rows.groupby(["variant", "slope_note"], sort=False):
        subject = f"The sensitivity analysis {context.format_variant(str(variant))}"
        yield f"{subject} has no slope{context.format_targets(variant_rows)}: {note}.", ""


# In descending severity.
WARNING_RULES: dict[str, Callable[[WarningContext], Messages]] = {
    "reversed": _check_reversed,
    "scale": _check_scale,
    "in_sample": _check_in_sample,
    "input": _check_input,
    "miscalibrated_level": _check_level,
    "not_estimable": _check_not_estimable,
    "internal_validation": check_internal_validation,
    "no_interval": _check_no_interval,
    "censoring_model": _check_censoring_model,
    "thin_follow_up": _check_sparse_follow_up,
    "few_outcomes": _check_few_outcomes,
    "curvature": _check_curvature,
    "dominance": _check_dominance,
    "unsupported_curve": _check_curve_support,
    "failed_replicates": _check_failed_replicates,
    "left_out": _check_exclusions,
    "centres_left_out": _check_excluded_centres,
    "variant_not_estimable": _check_variant_not_estimable,
}


def find_warnings(context: WarningContext) -> pd.DataFrame:
    """Return the `warnings` table: the messages of all RULES for `context`."""
    rows = ((kind, text, hint) for kind, rule in WARNING_RULES.items() for text, hint in rule(context))
    return build_table("warnings", pd.DataFrame(rows, columns=["kind", "text", "advice"]))
