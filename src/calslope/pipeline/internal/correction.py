"""The stage `correct`: the analysis's tables, in which no apparent value passes for a validated one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from calslope.common.arrays import ArrayDict
from calslope.common.group_sizes import is_disclosive
from calslope.common.reasons import Reason
from calslope.pipeline.differencing import INTERVAL_COLUMNS, assign_reason, mask_rows
from calslope.pipeline.estimation import compute_censoring_weights, estimate_variant, fit_censoring_models
from calslope.pipeline.exploration import estimate_centres
from calslope.pipeline.internal.corrector import Corrector
from calslope.pipeline.internal.development import DevelopmentSet, Predictions
from calslope.pipeline.internal.evaluation import INSTABILITY, format_key, is_correctable
from calslope.pipeline.internal.instability import sample_groups, summarise_changes
from calslope.pipeline.internal.replicates import HELD_OUT
from calslope.pipeline.rows import RowCollector
from calslope.results import FULL_COHORT, Tables, build_table, merge_tables
from calslope.study import APPARENT, INTERNAL, PRIMARY

# These have no corrected form, so a model that was fitted to the validation set has no rows in them.
_UNCORRECTED_TABLES = ("tests", "recalibrated", "risk_groups", "group_incidence")


def correct_tables(development: DevelopmentSet, replicates: ArrayDict, parts: Iterable[Tables]) -> Tables:
    """Return the tables in `parts` with the internal validation of `development` by its `replicates`."""
    design, tables = development.design, merge_tables(parts)
    measures = {name: spec for variant in development.variants for name, spec in variant.measures.items()}
    corrector = Corrector(replicates, design.fitted_models, measures, design.centre)
    apparent = _estimate_development_set(development) if design.split else tables
    apparent = {n: t[t["model"].isin(design.fitted_models)] for n, t in apparent.items() if "model" in t}
    results = apparent["results"].loc[lambda table: table["variant"] == PRIMARY]
    added = [
        {
            "results": results.assign(variant=APPARENT),
            "internal_curves": _tabulate_curves(corrector, apparent),
        },
        _tabulate_replicates(development, corrector, results),
    ]
    if design.split:
        corrected = corrector.correct_table(results, corrector.correct_results)
        added.append({"results": corrected.assign(variant=INTERNAL)})
    else:
        tables = _correct_validation_set(corrector, tables)
    if development.settings.column:
        external = tables["centres"].loc[lambda table: ~table["model"].isin(design.fitted_models)]
        tables["centres"] = external
        added.append({"centres": _estimate_held_out_centres(development, replicates)})
    tables = merge_tables([tables, *added])
    tables["results"] = _replace_learner_results(development, corrector, tables["results"])
    return {name: table for name, table in tables.items() if len(table)}


def _replace_learner_results(
    development: DevelopmentSet, corrector: Corrector, results: pd.DataFrame
) -> pd.DataFrame:
    """Give a learner the mean of its out-of-fold analyses, intervals included, in place of moved ones."""
    keys, columns = (
        ["model", "horizon", "variant", "subgroup", "measure", "set"],
        [*INTERVAL_COLUMNS, "corrected_se", "df"],
    )
    models, analyses = development.cross_validated_learners, []
    for repeat in range(
        0 if not models else 1 if development.settings.column else development.settings.repeats
    ):
        predictions = _load_held_out(development, corrector.replicates, repeat)
        development.install_predictions(predictions)
        refitted = {*models} - {model for model, _ in development.apparent.keys() - predictions.keys()}
        for index, variant in enumerate(development.variants):
            rows = _estimate_development_set(development, index)["results"]
            rows = rows[rows["model"].isin(refitted)]
            analyses.append(rows.assign(variant=INTERNAL if development.design.split else variant.name))
    if not analyses:
        return results
    means = pd.concat(analyses).groupby(keys, dropna=False)[columns].mean().reset_index()
    held_out = results[keys].merge(means, how="left", on=keys).set_axis(results.index)
    names = [name for name, spec in corrector.measures.items() if is_correctable(spec)]
    mask = held_out["estimate"].notna() & results["measure"].isin(names)
    results = results.assign(**{column: results[column].mask(mask, held_out[column]) for column in columns})
    return results.assign(**{column: results[column].mask(mask, "") for column in ("note", "reason")})


def _correct_validation_set(corrector: Corrector, tables: Tables) -> Tables:
    methods = {
        "results": corrector.correct_results,
        "centres": corrector.correct_centres,
        "simultaneous": corrector.correct_simultaneous,
        "shifts": corrector.correct_shifts,
        "differences": corrector.correct_differences,
        "curves": corrector.correct_curves,
        "lines": corrector.correct_lines,
        "decisions": corrector.correct_decisions,
        "histograms": lambda row: {"outcome_sum": np.nan},
    }
    tables = tables | {
        name: corrector.correct_table(tables[name], method) for name, method in methods.items()
    }
    for name, column in (("curves", "observed"), ("lines", "difference"), ("simultaneous", "estimate")):
        table = tables[name]
        tables[name] = table[table[column].notna() | ~table["model"].isin(corrector.fitted_models)]
    return tables | {
        n: tables[n][~tables[n]["model"].isin(corrector.fitted_models)] for n in _UNCORRECTED_TABLES
    }


def _estimate_development_set(development: DevelopmentSet, variant_index: int = 0) -> Tables:
    variant, fits, weights = (
        development.variants[variant_index],
        dict[str, ArrayDict](),
        dict[str, ArrayDict](),
    )
    fit_censoring_models(variant, fits)
    compute_censoring_weights(variant, fits, weights)
    tables = merge_tables([estimate_variant(variant, fits, weights, dict[str, ArrayDict]())])
    # The development set's totals are published, so its sums must not omit just a few subjects.
    results, set_sizes = tables["results"], development.subjects["set"].value_counts()
    full_cohort = results[results["subgroup"] == FULL_COHORT]
    omitted_counts = full_cohort["set"].map(set_sizes) - full_cohort["n"].astype(float)
    if development.design.split and is_disclosive(omitted_counts.to_numpy()).any():
        is_additive = results["is_additive"] == 1
        results = assign_reason(
            mask_rows(results, INTERVAL_COLUMNS, is_additive), is_additive, Reason.SUPPRESSED_SUBJECTS
        )
        tables["results"] = results.assign(cases=pd.Series(pd.NA, results.index, "Int64"))
    return tables


def _tabulate_curves(corrector: Corrector, apparent: Tables) -> pd.DataFrame:
    """Return the apparent and corrected calibration curves, or lines, in their supported range."""
    columns, support = (
        ["model", "horizon", "set", "prediction", "apparent", "corrected", "lower", "upper"],
        "support",
    )
    if len(lines := apparent["lines"]):
        table = corrector.correct_table(lines.assign(apparent=lines["difference"]), corrector.correct_lines)
        table = table.rename(columns={"difference": "corrected"})
        table[columns[4:]] = table[columns[4:]].add(table["prediction"], axis=0)
    else:
        curves = apparent["curves"]
        table = corrector.correct_table(curves.assign(apparent=curves["observed"]), corrector.correct_curves)
        table = table.rename(columns={"risk": "prediction", "observed": "corrected"})
    table = table[(table["supported"] == 1) & table["corrected"].notna()].reindex(columns=columns)
    keys = ["model", "horizon", "set"]
    slopes = _select_full_cohort(apparent["results"]).drop_duplicates(keys)
    supports = slopes[keys].assign(**{support: slopes["analysis_support"]})
    return build_table("internal_curves", table.astype({"set": float}).merge(supports))


def _select_full_cohort(results: pd.DataFrame) -> pd.DataFrame:
    return results[(results["subgroup"] == FULL_COHORT) & (results["variant"] == PRIMARY)]


def _tabulate_replicates(development: DevelopmentSet, corrector: Corrector, results: pd.DataFrame) -> Tables:
    rows, set_count = RowCollector(), len(development.rows_by_set)
    for row in _select_full_cohort(results).dropna(subset="estimate").to_dict("records"):
        if is_correctable(corrector.measures[row["measure"]]):
            optimism = corrector.get_optimism(row)
            rows.add_row(
                "optimism",
                {
                    name: row[name]
                    for name in ("model", "horizon", "set", "measure", "support", "analysis_support")
                },
                replicate_sd=optimism.sd,
                monte_carlo_se=optimism.monte_carlo_se / set_count**0.5,  # that of the mean over the sets
                replicates=optimism.count,
                failed_replicates=optimism.failed_count,
            )
    is_risk = development.design.outcome.type != "continuous"
    for (model, horizon), prediction in development.apparent.items():
        for set_number, set_rows in development.rows_by_set.items():
            key = format_key(PRIMARY, model, horizon, set_number, FULL_COHORT, INSTABILITY)
            if key in corrector.replicates:
                members = sample_groups(prediction, set_rows)
                keys = {"model": model, "horizon": horizon, "set": set_number, "support": members.shape[1]}
                changes = summarise_changes(prediction[members], corrector.replicates[key], is_risk)
                rows.add_columns("instability", keys, changes)
    return rows.build_tables()


def _load_held_out(development: DevelopmentSet, replicates: ArrayDict, repeat: int) -> Predictions:
    """Return the out-of-fold predictions of the successful repeat number `repeat`, where there is one."""
    predictions = {target: np.full(len(development.subjects), np.nan) for target in development.apparent}
    for target, values in predictions.items():
        for set_number, rows in development.rows_by_set.items():
            key = format_key(PRIMARY, *target, set_number, FULL_COHORT, HELD_OUT)
            if len(replicates.get(key, ())) > repeat:
                values[rows] = replicates[key][repeat]
    return {target: values for target, values in predictions.items() if not np.isnan(values).all()}


def _estimate_held_out_centres(development: DevelopmentSet, replicates: ArrayDict) -> pd.DataFrame:
    """Analyse each centre, standard errors included, under the model that was fitted to the others."""
    predictions = _load_held_out(development, replicates, 0)
    development.install_predictions(predictions)
    return merge_tables([estimate_centres(development.variants[0], predictions)])["centres"]
