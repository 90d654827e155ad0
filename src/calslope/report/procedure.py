"""Descriptions of an analysis's censoring adjustment and intervals, and of how variants differ."""

from calslope.common.text import capitalize_text, is_identifier, join_items, join_sentences, pluralize_noun
from calslope.report.context import ReportContext, sanitize_text
from calslope.report.numbers import are_finite, format_decimal, format_percent
from calslope.study import PRIMARY, Analysis, Censoring, Clip


def has_weights(context: ReportContext, analysis: Analysis) -> bool:
    """Return whether `analysis` has censoring weights for the outcome of `context`."""
    return context.outcome_type == "survival" and analysis.is_weighted


def describe_adjustment(context: ReportContext, variant: str = PRIMARY) -> str:
    """Return the censoring adjustment of `variant` as a noun phrase."""
    analysis = context.variants[variant]
    if not analysis.is_weighted:
        return analysis.estimator_spec.description
    model = _describe_censoring_model(context, variant)
    description = f"{analysis.estimator_spec.description} from {model}"
    entry = ["allowing for delayed entry"] * bool(context.study.outcome.entry and variant == PRIMARY)
    return ", ".join([description, *_list_modifications(analysis), *entry])


def describe_estimates(context: ReportContext, is_detailed: bool = False) -> str:
    """Return the note that lets a table of `context` stand alone; `is_detailed` adds the censoring model."""
    is_brief = context.primary.is_weighted and not is_detailed
    method = "censoring weights" if is_brief else describe_adjustment(context)
    source = f", using {method}" * (context.outcome_type == "survival")
    return f"Values are estimates ({context.interval_label}){source}."


def _list_modifications(analysis: Analysis) -> list[str]:
    cap, odds_ratio = analysis.truncate_weights, analysis.lost_odds_ratio
    modifications = (
        cap and f"capped at their {format_decimal(cap)} quantile",
        odds_ratio != 1 and f"with {format_decimal(odds_ratio)} times the odds of the event after censoring",
    )
    return [text for text in modifications if text]


def _describe_censoring_model(context: ReportContext, variant: str) -> str:
    censoring = context.variants[variant].censoring
    model, risk = censoring.spec.description, _describe_risk(context, censoring)
    strata = join_items(map(context.get_column_label, censoring.strata))
    if "risk_strata" not in censoring.spec.settings:
        covariates = map(context.get_column_label, list_covariates(context, variant))
        terms = join_items([f"the logit of {risk}", *covariates])
        return f"{model} on {terms}" + (f", stratified by {strata}" if strata else "")
    if censoring.is_marginal:
        return f"{model} for each level of {strata}" if strata else "one marginal Kaplan–Meier curve"
    if strata:
        return f"{model} in strata of {risk} within each level of {strata}"
    counts = sorted(
        filter(are_finite, {context.get_analysis(t, variant).risk_strata for t in context.targets})
    )
    count_range = " to ".join(dict.fromkeys(map(format_decimal, counts[:1] + counts[-1:])))
    return join_sentences(model, "in", count_range, f"strata of {risk}")


def list_covariates(context: ReportContext, variant: str) -> list[str]:
    """Return the covariates that the censoring model of `variant` used in `context`."""
    censoring = context.variants[variant].censoring
    if censoring.screen_covariates:
        return context.list_distinct("balance", "covariate", variant=variant)
    return censoring.covariates


def _describe_risk(context: ReportContext, censoring: Censoring) -> str:
    source = censoring.risk_from
    return (
        f"the risk predicted by {context.format_model(sanitize_text(source))}" if source else "predicted risk"
    )


def describe_assumption(context: ReportContext) -> str:
    """Return a sentence on what the primary censoring adjustment of `context` assumes."""
    analysis, censoring = context.primary, context.primary.censoring
    entry = context.study.outcome.entry and "The same independence is assumed for the time of entry."
    if analysis.estimator_spec.assumption:
        return join_sentences(analysis.estimator_spec.assumption, entry)
    conditions = [_describe_risk(context, censoring)] * (not censoring.is_marginal)
    conditions += map(context.get_column_label, [*censoring.strata, *list_covariates(context, PRIMARY)])
    independence = (
        "that censoring is independent of the outcome"
        + (f" given {join_items(conditions)}" if conditions else "")
        + " apart from that odds ratio" * (analysis.lost_odds_ratio != 1)
    )
    positivity = "that everyone could have been followed to the horizon"
    clauses = join_items(filter(None, [independence, censoring.spec.assumption, positivity]))
    return join_sentences(f"This assumes {clauses}.", entry)


def describe_horizon_rule(context: ReportContext, analysis: Analysis) -> str:
    """Return a clause on how `analysis` treats censoring exactly at the horizon."""
    status = "censored before it" if analysis.at_horizon == "unknown" else "event-free"
    return f"{context.subjects_noun} censored exactly at the horizon counted as {status}"


def describe_boundary_rule(analysis: Analysis) -> str:
    """Return a clause on how `analysis` treats risks of exactly 0 or 1; "" if it refuses them."""
    if isinstance(analysis.boundary, Clip):
        limit = format_decimal(analysis.boundary.clip)
        return f"risks were clipped to between {limit} and 1 − {limit}"
    return "risks of exactly 0 or 1 were excluded" if analysis.boundary == "exclude" else ""


def describe_intervals(context: ReportContext, variant: str = PRIMARY) -> str:
    """Return the source of the intervals of `variant` as a noun phrase."""
    analysis, cluster = context.variants[variant], context.study.cluster
    if analysis.uncertainty.method != "bootstrap":
        return describe_standard_errors(context, analysis)
    units = f"clusters ({context.get_column_label(cluster)})" if cluster else "people"
    refitting = ", with the weights refitted in each" * has_weights(context, analysis)
    return f"the percentiles of {analysis.uncertainty.replicates:,} bootstrap resamples of {units}{refitting}"


def describe_standard_errors(context: ReportContext, analysis: Analysis, is_paired: bool = False) -> str:
    """Return the standard errors of `analysis` as a noun phrase. They are robust if `is_paired`."""
    study, spec = context.study, analysis.estimator_spec
    clustering = f", clustered by {context.get_column_label(study.cluster)}" if study.cluster else ""
    if context.outcome_type == "continuous":
        correction = "CR3" if clustering else "HC3"
        return f"robust standard errors{clustering} ({correction} for the line), with t quantiles"
    if spec.se_description:
        is_robust = is_paired or study.cluster or study.sampling_weight
        return ((is_robust and spec.robust_se_description) or spec.se_description) + clustering
    scope = " of the whole analysis, censoring model included" * has_weights(context, analysis)
    return f"the infinitesimal jackknife{scope}{clustering}"


def describe_weighting(context: ReportContext) -> str:
    """Return sentences on the sampling weights and imputed data sets of `context`."""
    count, column = context.imputation_count, context.study.sampling_weight
    return join_sentences(
        count
        and f"Results were pooled over {count} imputed data {pluralize_noun(count, 'set')} by Rubin’s rules.",
        column and f"Estimates used sampling weights ({context.get_column_label(column)}).",
    )


def count_replicates(context: ReportContext) -> int:
    """Return the number of bootstrap resamples of the primary analyses of `context`, or 0."""
    return int(max((row.replicates for row in context.primary_analyses if row.replicates > 0), default=0))


def describe_failed_replicates(context: ReportContext) -> str:
    """Return a sentence on the failed bootstrap resamples of `context`; "" if there is none."""
    counts = [row.failed_replicates for row in context.primary_analyses if row.failed_replicates > 0]
    return f"Up to {max(counts):,.0f} of an analysis’s resamples failed." if counts else ""


def describe_scale(context: ReportContext) -> str:
    """Return a sentence on the scale of the primary slope of `context`; "" for a continuous outcome."""
    scale = context.primary.estimator_spec.slope_scale
    return f"Slopes are on the {scale} scale." * (context.outcome_type != "continuous")


def list_comparable_variants(context: ReportContext) -> list[str]:
    """Return the variants of `context`, the primary one aside, whose slopes are on the primary scale."""
    scale = context.primary.estimator_spec.slope_scale
    return [n for n, a in context.variants.items() if n != PRIMARY and a.estimator_spec.slope_scale == scale]


def describe_variant(context: ReportContext, variant: str) -> str:
    """Return every difference of `variant` from the primary analysis, as a noun phrase; or ""."""
    adjustment = ""
    if _has_other_weights(context, variant):
        adjustment = describe_adjustment(context, variant)
        if context.primary.is_weighted and context.variants[variant].is_weighted:
            adjustment = "weights" + adjustment.removeprefix(context.primary.estimator_spec.description)
    return ", and ".join(filter(None, [adjustment, *_list_other_changes(context, variant)]))


def _has_other_weights(context: ReportContext, variant: str) -> bool:
    analysis, primary = context.variants[variant], context.primary
    keys = ["estimator", *["censoring", "truncate_weights", "lost_odds_ratio"] * analysis.is_weighted]
    return any(getattr(analysis, key) != getattr(primary, key) for key in keys)


def _list_other_changes(context: ReportContext, variant: str) -> list[str]:
    analysis, primary = context.variants[variant], context.primary
    changes = (
        analysis.at_horizon != primary.at_horizon and describe_horizon_rule(context, analysis),
        analysis.boundary != primary.boundary and describe_boundary_rule(analysis),
        analysis.uncertainty != primary.uncertainty
        and f"{format_percent(analysis.uncertainty.level)} intervals from "
        f"{describe_intervals(context, variant)}",
    )
    return [change for change in changes if change]


def _summarize_adjustment(context: ReportContext, variant: str) -> str:
    analysis, censoring = context.variants[variant], context.variants[variant].censoring
    if not analysis.is_weighted:
        return analysis.estimator_spec.label
    if censoring == context.primary.censoring and context.primary.is_weighted:
        return "weights " + (", ".join(_list_modifications(analysis)) or "unmodified")
    if censoring.is_marginal and not censoring.columns:
        weights = "marginal Kaplan–Meier weights"
    elif censoring.screen_covariates and set(censoring.columns) <= set(context.study.characteristics):
        weights = f"{censoring.spec.label} on the characteristics"
    elif "risk_strata" in censoring.spec.settings or censoring.columns or censoring.risk_from:
        weights = f"weights from {_describe_censoring_model(context, variant)}"
    else:
        weights = f"weights from {censoring.spec.description}"
    return ", ".join([weights, *_list_modifications(analysis)])


def format_variant_label(context: ReportContext, variant: str) -> str:
    """Return the heading of `variant`, with its caveat and any scale or level of its own.

    A name in the style of an identifier, such as complete_case, is replaced by a description.
    """
    analysis, primary, spec = (
        context.variants[variant],
        context.primary,
        context.variants[variant].estimator_spec,
    )
    label = "Primary analysis" if variant == PRIMARY else variant
    if is_identifier(label):
        adjustment = _summarize_adjustment(context, variant) if _has_other_weights(context, variant) else ""
        changes = filter(None, [adjustment, *_list_other_changes(context, variant)])
        label = capitalize_text("; ".join(changes)) or variant
    remarks = [
        spec.caveat,
        f"{spec.slope_scale} scale" * (spec.slope_scale != primary.estimator_spec.slope_scale),
        f"{format_percent(analysis.uncertainty.level)} CI"
        * (analysis.uncertainty.level != primary.uncertainty.level),
    ]
    return f"{label} ({'; '.join(filter(None, remarks))})" if any(remarks) else label
