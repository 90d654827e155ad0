"""The performance table of the main part, and the tables of all remaining measures."""

from calslope.common.text import join_items, join_sentences
from calslope.report import population, procedure
from calslope.report.context import ReportContext, Target
from calslope.report.document import Block, Section, Table
from calslope.report.internal_validation import format_correction_note
from calslope.report.layout import build_measure_rows, build_target_tables
from calslope.report.measures import (
    ACCURACY_MEASURES,
    KEY_MEASURES,
    format_in_sentence,
    get_base_name,
    get_noun,
)
from calslope.report.numbers import are_finite, format_percent
from calslope.report.sections.blocks import build_paragraphs
from calslope.report.sections.cohort import build_count_rows
from calslope.stats.measures.spec import IntervalMethod, MeasureGroup

MAX_MAIN_THRESHOLDS = 3
_MAIN_MEASURES = {
    "Calibration": ("observed", "expected", "oe_ratio", "mean_error", "slope", "citl", "ici"),
    "Discrimination": ("auc", "harrell_c", "uno_c"),
    "Overall accuracy": ("brier", "scaled_brier", "r2", "rmse", "mae"),
    "Clinical utility": ("net_benefit", "treat_all"),
}
# These groups have a table in another section.
_OTHER_GROUPS = (MeasureGroup.CLASSIFICATION, MeasureGroup.WEIGHTS)
_DEFINITIONS = {
    "oe_ratio": "An observed/expected ratio below 1 means that predictions are too high on average.",
    "mean_error": "Errors are observed minus predicted.",
    "slope": "A slope below 1 means that predictions are too extreme, and above 1 too moderate.",
    "intercept": "The intercept is fitted together with the slope.",
    "citl": "Calibration in the large is the intercept with the slope held at 1 (ideal 0).",
    "crossing": "The fitted line crosses the diagonal at the crossing point.",
    "ici": "ICI, integrated calibration index: the mean absolute difference between the calibration curve "
    "and the predicted risk.",
    "e50": "E50 and E90 are the median and the 0.9 quantile of the absolute difference between the "
    "calibration curve and the predicted risk.",
    "curvature_p": "No curvature means that the curve is straight on the log-odds scale.",
    "auc": "AUC, area under the receiver operating characteristic curve.",
    "scaled_brier": "The scaled Brier score is the proportional gain over giving everyone the observed risk.",
}


def _group_main_measures(context: ReportContext) -> dict[str, list[str]]:
    thresholds = context.primary.thresholds[:MAX_MAIN_THRESHOLDS]
    return {
        group: [
            spec.name
            for threshold in (None, *thresholds)
            for name in names
            for spec in context.measures.values()
            if (get_base_name(spec), spec.threshold) == (name, threshold) and context.has_measure(spec.name)
        ]
        for group, names in _MAIN_MEASURES.items()
    }


def build_main_paragraphs(context: ReportContext) -> list[Block]:
    """Return the key results of each model of `context` at the main horizon, in words."""
    sentences = (_describe_target(context, target) for target in context.main_targets)
    return build_paragraphs(join_sentences(*sentences), "table:performance", "figure:calibration")


def _describe_target(context: ReportContext, target: Target) -> str:
    rows = (context.get_result(target, measure) for measure in (*KEY_MEASURES, *ACCURACY_MEASURES))
    clauses = [
        f"the {get_noun(context, row.measure)}{' was' * (not index)} "
        + format_in_sentence(context, row, row.measure, has_level=not index)
        for index, row in enumerate(
            r for r in rows if are_finite(r.estimate) or (r.measure == "slope" and r.note)
        )
    ]
    subject = context.format_model(target.model) + context.format_at(target.horizon)
    return f"For {subject}, {join_items(clauses)}." if clauses else ""


def build_main_tables(context: ReportContext) -> list[Table]:
    """Return the performance table of `context`, in parts if it is too wide for a page."""
    groups = _group_main_measures(context)
    rows = [row._replace(group="Participants") for row in build_count_rows(context)]
    for group, measures in groups.items():
        for measure, row in zip(measures, build_measure_rows(context, measures), strict=True):
            is_shared = get_base_name(context.measures[measure]) == "treat_all"
            rows.append(row._replace(group=group, is_mergeable=is_shared))
    note = join_sentences(
        procedure.describe_estimates(context, is_detailed=True),
        _describe_measures(context, [measure for measures in groups.values() for measure in measures]),
        _explain_observed_risks(context),
        population.describe_counts(context),
    )
    models = context.format_model(context.models[0]) if len(context.models) == 1 else "the models"
    title = f"Performance of {models} in predicting {context.outcome_label}"
    return build_target_tables(context, "performance", title, rows, note)


def _explain_observed_risks(context: ReportContext) -> str:
    risks = {
        risk for t in context.main_targets if are_finite(risk := context.get_result(t, "observed").estimate)
    }
    is_needed = len(risks) > 1 and procedure.has_weights(context, context.primary)
    return "The observed risk differs between models because each has its own censoring weights." * is_needed


def _describe_measures(context: ReportContext, measures: list[str]) -> str:
    distances = [
        measure for measure in measures if context.measures[measure].interval is IntervalMethod.DISTANCE
    ]
    has_bound = any(
        are_finite(r.upper) for name in distances for r in context.get_rows("results", measure=name)
    )
    percentile = format_percent((1 + context.primary.uncertainty.level) / 2)
    return join_sentences(
        format_correction_note(context),
        context.primary.estimator_spec.regression and procedure.describe_scale(context),
        *(_DEFINITIONS.get(measure) for measure in measures),
        has_bound and f"≤ marks a {percentile} upper confidence bound.",
    )


def build_section(context: ReportContext) -> Section:
    """Return the measures of `context` that no other table has, so that a new one needs no change here."""
    main_measures = {measure for measures in _group_main_measures(context).values() for measure in measures}
    specs = [
        spec
        for group in MeasureGroup
        for name, spec in context.measures.items()
        if spec.group is group and group not in _OTHER_GROUPS and name not in main_measures
    ]
    measures = [spec.name for spec in specs if context.has_measure(spec.name)]
    rows = build_measure_rows(context, measures)
    note = join_sentences(procedure.describe_estimates(context), _describe_measures(context, measures))
    tables = build_target_tables(context, "other-measures", "Further measures of performance", rows, note)
    return Section("other-measures", "Further measures", tables, is_supplement=True)
