"""The methods section for the settings of this study, and its assumptions."""

from calslope.common.text import add_period, format_sentence, join_items, join_sentences, pluralize_noun
from calslope.report import internal_validation, population, procedure
from calslope.report.context import ReportContext, sanitize_text
from calslope.report.document import Block, Heading, Items, Paragraph, Section
from calslope.report.measures import get_noun
from calslope.report.numbers import are_finite, format_percent
from calslope.report.references import Bibliography
from calslope.report.sections import centres, classification, comparison, models, tipping
from calslope.report.sections.authors import build_custom_paragraphs
from calslope.report.sections.recalibration import describe_recalibration
from calslope.report.summary import describe_prediction_task

# The tables whose intervals come from standard errors even under the bootstrap.
_CLOSED_FORM_TABLES = {
    "risk_groups": "risk groups",
    "simultaneous": "simultaneous intervals",
    "recalibrated": "recalibrated risks",
    "differences": "differences between models",
    "shifts": "differences between sensitivity analyses",
    "refits": "refits",
    "centres": "centres",
    "tipping": "the tipping point",
}


def build_section(context: ReportContext) -> Section:
    """Return the methods and references of `context`."""
    bibliography = Bibliography()
    paragraphs = {
        "Design": _describe_design(context, bibliography),
        "Censoring": _describe_censoring(context, bibliography),
        "Calibration": _describe_calibration(context, bibliography),
        "Discrimination and clinical utility": _describe_discrimination(context, bibliography),
        "Uncertainty": _describe_uncertainty(context),
        "Internal validation": internal_validation.describe_procedure(context, bibliography),
        "Further analyses": _describe_further_analyses(context, bibliography),
        "Reporting": _describe_reporting(context, bibliography),
    }
    blocks: list[Block] = [
        *build_custom_paragraphs(context, "methods"),
        *(Paragraph(text, lead) for lead, text in paragraphs.items() if text),
        Heading("References"),
        Items(bibliography.entries, numbered=True),
    ]
    return Section("methods", "Methods", blocks)


def _describe_design(context: ReportContext, bibliography: Bibliography) -> str:
    guidance = f" {bibliography.cite_work('mclernon')}" if context.outcome_type == "survival" else ""
    fitted = [context.format_model(name) for name, model in context.model_settings.items() if model.fit]
    return join_sentences(
        f"We validated {describe_prediction_task(context)}{guidance}.",
        context.study.setting and f"Setting: {add_period(sanitize_text(context.study.setting).strip())}",
        population.describe_design(context),
        fitted
        and f"For {join_items(fitted)}, we fitted {models.describe_regression(context)} on "
        f"{models.describe_fitting_set(context)}.",
        *(
            f"For {context.format_model(name)}, we fitted {sanitize_text(model.learner)}."
            for name, model in context.model_settings.items()
            if model.learner
        ),
        *(describe_recalibration(context, n) for n, m in context.model_settings.items() if m.recalibrate),
        context.get_rows("proportional_hazards")
        and "Proportional hazards were checked by the Grambsch–Therneau test.",
        f"{context.subjects_heading} without the outcome or a prediction were excluded from the analyses "
        "that needed it.",
        format_sentence(procedure.describe_boundary_rule(context.primary)),
    )


def _describe_censoring(context: ReportContext, bibliography: Bibliography) -> str:
    if context.outcome_type != "survival":
        return ""
    primary = context.primary
    return join_sentences(
        f"We used {procedure.describe_adjustment(context)}.",
        procedure.describe_assumption(context),
        context.study.outcome.entry
        and f"{context.subjects_heading} were at risk only after their delayed entry, and those who entered "
        "at or after a horizon were excluded at that horizon. Cox weights, complete cases and the tipping "
        "point are not valid with delayed entry, and were omitted.",
        any(row.simplified > 0 for row in context.primary_analyses if are_finite(row.simplified))
        and "Working models with under 10 events or censorings for each term omitted their splines.",
        primary.has_risk_strata
        and primary.censoring.risk_strata == "auto"
        and f"The number of strata was the cube root of the number of {context.subjects_noun}.",
        primary.has_risk_strata
        and any(row.merged > 0 for row in context.primary_analyses)
        and "A stratum with censoring and nobody followed to the horizon was merged with its neighbour.",
        primary.is_weighted
        and "At tied times events preceded censoring, and "
        f"{procedure.describe_horizon_rule(context, primary)}.",
        context.study.outcome.competing
        and f"A competing event counted as not having the event {bibliography.cite_work('geloven')}.",
    )


def _describe_calibration(context: ReportContext, bibliography: Bibliography) -> str:
    if context.outcome_type == "continuous":
        return (
            "The calibration slope and intercept came from least-squares regression of the observed value "
            "on the prediction. We also report the mean error (observed minus predicted), the root mean "
            "squared and mean absolute errors, and R²."
        )
    if context.primary.estimator_spec.regression:
        return f"{procedure.describe_scale(context)} They are not comparable with logistic slopes."
    is_weighted = bool(procedure.has_weights(context, context.primary) or context.study.sampling_weight)
    kinds = context.list_distinct("curves", "kind")
    knots = join_items(
        map(str, sorted({int(row.knots) for row in context.primary_analyses if row.knots > 0})), "or"
    )
    return join_sentences(
        f"The calibration slope and intercept came from a {'weighted ' * is_weighted}logistic regression of "
        "the outcome on the log-odds of the predicted risk, and calibration in the large from the same with "
        f"the slope held at 1 {bibliography.cite_work('calster')}.",
        "The observed/expected ratio is the observed risk over the mean predicted risk.",
        "spline" in kinds
        and "Calibration curves used a restricted cubic spline of the "
        f"log-odds{knots and f' with {knots} knots'}.",
        "points" in kinds
        and "For a score with too few values for a spline, risk was estimated at each value.",
        kinds
        and "The integrated calibration index (ICI) summarises each curve "
        f"{bibliography.cite_work('austin')}.",
        _describe_risk_groups(context),
    )


def _describe_risk_groups(context: ReportContext) -> str:
    if not (rows := context.get_rows("risk_groups")):
        return ""
    if cut_points := sorted({row.to for row in rows if are_finite(row.to) and row.to < 1}):
        return (
            f"Risk groups were divided at predicted risks of {join_items(map(format_percent, cut_points))}."
        )
    return "Risk groups were divided at quantiles of predicted risk."


def _describe_discrimination(context: ReportContext, bibliography: Bibliography) -> str:
    if not context.has_measure("auc"):
        return ""
    thresholds, is_survival = context.primary.thresholds, context.outcome_type == "survival"
    has_accuracy = any(context.has_measure(f"sensitivity_{threshold!r}") for threshold in thresholds)
    measures = "net benefit" + ", sensitivity, specificity and predictive values" * has_accuracy
    return join_sentences(
        f"We estimated the {'time-dependent (cumulative/dynamic) ' * is_survival}area under the receiver "
        "operating characteristic curve (AUC) and the Brier score"
        + ", with the same weights" * procedure.has_weights(context, context.primary)
        + ".",
        context.has_measure("uno_c")
        and "Harrell’s and Uno’s C were truncated at the horizon; Uno’s has marginal Kaplan–Meier weights "
        f"{bibliography.cite_work('uno')}.",
        context.has_measure("uno_c")
        and context.study.outcome.competing
        and f"Both compare an event with earlier competing events too {bibliography.cite_work('wolbers')}.",
        "Decision curves show net benefit against treating all and treating none "
        f"{bibliography.cite_work('vickers')}.",
        thresholds
        and f"At {pluralize_noun(len(thresholds), 'a risk threshold', 'risk thresholds')} of "
        f"{join_items(map(format_percent, thresholds))} we estimated {measures}, with intervals.",
        classification.describe_common_weights(context),
    )


def _describe_uncertainty(context: ReportContext) -> str:
    primary, replicate_count = context.primary, procedure.count_replicates(context)
    is_bootstrap = primary.uncertainty.method == "bootstrap"
    closed_form = [
        "Tests",
        "bands",
        *(name for table, name in _CLOSED_FORM_TABLES.items() if context.get_rows(table)),
    ]
    return join_sentences(
        f"{context.confidence_level} confidence intervals came from {procedure.describe_intervals(context)}.",
        is_bootstrap
        and f"{join_items(closed_form)} used {procedure.describe_standard_errors(context, primary)}.",
        _describe_correction(context),
        not is_bootstrap
        and context.has_measure("oe_ratio")
        and "Intervals were built on the log scale for the observed/expected ratio, and on the logit scale "
        "for risks and the AUC.",
        replicate_count
        and context.has_measure("ici")
        and f"Noise inflates the ICI, so we give only an upper bound, a percentile of {replicate_count:,} "
        "bootstrap resamples.",
        procedure.describe_failed_replicates(context),
        procedure.describe_weighting(context),
        context.imputation_count and "Pooled intervals have Barnard and Rubin’s degrees of freedom.",
    )


def _describe_correction(context: ReportContext) -> str:
    if context.outcome_type == "continuous" or context.primary.estimator_spec.se_description:
        return ""
    has_leverage = context.study.cluster or context.primary.allows_tipping(context.study.outcome)
    leverage = "divided each influence value by one minus its leverage, and " if has_leverage else ""
    return f"A small-sample correction {leverage}used a t quantile with Satterthwaite’s degrees of freedom."


def _describe_further_analyses(context: ReportContext, bibliography: Bibliography) -> str:
    subgroups = join_items(map(context.get_column_label, context.study.subgroup_names))
    tested = [get_noun(context, m) for m in context.list_distinct("tests", "measure", across="subgroups")]
    variants = [
        text for variant in context.variants if (text := procedure.describe_variant(context, variant))
    ]
    return join_sentences(
        context.get_rows("simultaneous")
        and "Across horizons we computed simultaneous intervals"
        + " and a Wald test of equal slopes" * bool(context.get_rows("tests", across="horizons"))
        + ".",
        context.get_rows("differences")
        and f"Models were compared by paired differences, {comparison.describe_pairing(context)}.",
        subgroups and f"Each subgroup by {subgroups} was analysed as its own cohort.",
        tested
        and f"Wald tests compared the {join_items(tested)} between subgroups"
        + ", and tested for a linear trend over ordered bands"
        * bool(context.get_rows("tests", across="trend"))
        + ".",
        context.get_rows("centre_summary")
        and f"Each centre was analysed alone, and centres were summarised by {centres.POOLING_METHOD} "
        f"{bibliography.cite_work('inthout')}, with a prediction interval for a new centre.",
        variants and f"Sensitivity analyses used: {'; '.join(variants)}.",
        tipping.list_searched_targets(context)
        and "To assess informative censoring, we gave those censored from a tenth to ten times the odds of "
        "the event of those who remained, and found where the slope’s interval started or ceased to include "
        "1.",
    )


def _describe_reporting(context: ReportContext, bibliography: Bibliography) -> str:
    protection = ""
    if rules := context.study.disclosure:
        support = (
            context.subjects_noun if context.outcome_type == "continuous" else "with or without the event"
        )
        rounding = f"other counts were rounded to the nearest {rules.round_to}, and " * (rules.round_to > 1)
        protection = (
            f"To protect privacy, counts under {rules.min_count} were withheld, as were results with fewer "
            f"than {rules.min_count} {support}; {rounding}estimates were rounded to three significant digits."
        )
    return join_sentences(
        protection,
        f"Analyses used calslope {context.results.versions.get('calslope', '')}.",
        f"The supplement maps this report to TRIPOD+AI {bibliography.cite_work('collins')}.",
    )


def build_assumptions(context: ReportContext) -> Section:
    """Return the supplement on the assumptions and limits of `context`."""
    cluster = context.study.cluster
    items = [
        procedure.has_weights(context, context.primary)
        and "No data can test the assumption of independent censoring. Censoring that depends on something "
        "outside the censoring model still biases the results.",
        "Some predictions were evidently fitted to these same outcomes, so their performance is optimistic."
        if context.get_rows("warnings", kind="in_sample")
        else "The correction for optimism covers the fitting done here, and no earlier choice that used "
        "these outcomes."
        if context.study.corrected_models
        else "Each prediction was made without that participant’s outcome.",
        f"Rows in different clusters ({context.get_column_label(cluster)}) are independent."
        if cluster
        else "Participants are independent of each other.",
        "Those excluded for a missing value are taken to resemble those analysed; nothing adjusts for them.",
        "The slope is not a multiplier of predictions, and alone it does not say whether they are too high "
        "or too low.",
        "Calibration is a property of groups. It does not show that single predictions are right, and it is "
        "not causal.",
        "The results hold for this cohort and this range of predictions.",
    ]
    return Section(
        "assumptions", "Assumptions and limits", [Items([x for x in items if x])], is_supplement=True
    )
