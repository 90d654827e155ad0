"""The declaration of every result table.

Every table exists in every run, with no rows where it does not apply. Missing text is "", and a missing
number is NaN. `horizon` is missing for binary and continuous outcomes. Times are in the unit of the horizons.
`reason` is the code of the `note` in its row (see reasons.py), except in `flow`.
"""

from dataclasses import replace

from calslope.results.spec import (
    ColumnKind,
    DifferencingRule,
    Pooling,
    PoolingRule,
    SuppressionRule,
    TableSpec,
)


def _declare_columns(names: str) -> dict[str, ColumnKind]:
    """Parse `names`, in which a token such as "count:" sets the kind of the columns that follow it."""
    columns, kind = {}, ColumnKind.TEXT
    for token in names.split():
        if token.endswith(":"):
            kind = ColumnKind(token[:-1])
        else:
            columns[token] = kind
    return columns


_TARGET = "text: model fixed: horizon"
_INTERVAL = "estimate se lower upper"
_RESULT = f"text: measure number: {_INTERVAL} count: n cases text: note"
_PAIR = "model_estimate reference_estimate"
_CHANGES = "prediction lower_change upper_change mean_absolute_change"
_REASON_VERSION = {"reason": 2}
_GRID_POOLING = PoolingRule(requires_all_sets=True)
_RESULT_SUPPRESSION = SuppressionRule(
    support={_INTERVAL: "support"}, row_support="analysis_support", retained_counts="n"
)


def _follow_analysis(number_columns: str) -> SuppressionRule:
    return SuppressionRule(support={number_columns: ""}, follows_analysis=True)


SPECS = (
    TableSpec(
        name="results",
        key_columns="model horizon variant subgroup measure",
        columns=_declare_columns(f"{_TARGET} text: variant subgroup {_RESULT} reason"),
        column_versions=_REASON_VERSION,
        pooling_rule=PoolingRule(Pooling.RUBIN_BY_MEASURE),
        suppression_rule=_RESULT_SUPPRESSION,
        differencing_rule=DifferencingRule(outcome_counts="cases", population_keys="horizon subgroup"),
    ),
    # n = cases + controls + lost, and the controls include `competing`. The `no_*` and `excluded_*` counts
    # are excluded before n. `at_boundary` had a risk of exactly 0 or 1, and `clipped` had theirs changed.
    # `at_cut_off` were censored just before a horizon at which the extract was cut. `dominance` is the most
    # that one subject or cluster moves the slope, in standard errors. The curve has under 10 known outcomes
    # outside `supported_from` to `supported_to`, where `unsupported` subjects lie. With sparse follow-up,
    # `latest_horizon` is the latest round one without it. `replicates` is 0 without a bootstrap.
    # `simplified` counts the doubly robust estimator's working models that had too few failures for splines.
    TableSpec(
        name="analyses",
        key_columns="model horizon variant subgroup",
        columns=_declare_columns(
            f"{_TARGET} text: variant subgroup count: n cases controls competing lost no_prediction "
            "no_covariate excluded_boundary at_boundary clipped at_cut_off capped clusters unsupported "
            "fixed: risk_strata strata merged knots supported_from supported_to latest_horizon replicates "
            "failed_replicates number: cap dominance df text: note reason fixed: simplified "
            "count: late_entry"
        ),
        column_versions={"note": 2, "reason": 2, "simplified": 2, "late_entry": 2},
        pooling_rule=PoolingRule(min_columns="supported_to latest_horizon"),
        # `df` can be n − 2, so it has no declared support.
        suppression_rule=SuppressionRule(
            support={"cap": "lost", "dominance": ""},
            row_support="analysis_support",
            retained_counts="n no_prediction late_entry no_covariate excluded_boundary at_boundary clipped "
            "clusters",
            revealing_columns="knots supported_from supported_to failed_replicates",
        ),
        differencing_rule=DifferencingRule(
            outcome_counts="cases controls competing lost at_cut_off", population_keys="horizon subgroup"
        ),
    ),
    # `step` is read, then any of left_out (with its reason) and development, then validation. The subjects of
    # the step unfitted are in the development set, and lack a value that a fit needs.
    TableSpec(name="flow", key_columns="step reason", columns=_declare_columns("step reason count: people")),
    # Subjects of the validation set with no value in a subgroup or centre column.
    TableSpec(name="ungrouped", key_columns="column", columns=_declare_columns("column count: people")),
    # Status codes; `meaning` is event, censored, competing or non_event.
    TableSpec(
        name="codes",
        key_columns="code label meaning",
        columns=_declare_columns("code label meaning count: people"),
        differencing_rule=DifferencingRule(outcome_counts="people"),
    ),
    # `kind` is note for a decision made in reading the extract, warning for a suspected error in it, and
    # in_sample for predictions that were fitted to it.
    TableSpec(name="notes", key_columns="kind text", columns=_declare_columns("kind text")),
    # Published and fitted models. `role` is coefficient, intercept, baseline_survival (at `horizon`) or knot;
    # `cause` is event or competing where each has its own model. The role recalibration has the terms
    # intercept, slope and offset (the intercept at a slope of 1), at each `horizon`.
    TableSpec(
        name="coefficients",
        key_columns="model horizon cause role term",
        columns=_declare_columns(f"{_TARGET} text: cause role term number: estimate se lower upper"),
        column_versions={"lower": 2, "upper": 2},
        pooling_rule=PoolingRule(Pooling.RUBIN),
        suppression_rule=SuppressionRule(support={_INTERVAL: "fit_support"}),
    ),
    # What the export of a fit needs besides `coefficients`. `role` is exact or surrogate, for the listed fit;
    # level, for a common `level` of the factor `term`; partial_factor, if it has rare ones too; constant, for
    # a `term` that nearly everyone has at the value `level`; or cumulative_hazard, at `horizon` or at the
    # earlier step that `level` numbers.
    TableSpec(
        name="model_terms",
        key_columns="model horizon cause role term level",
        columns=_declare_columns(f"{_TARGET} text: cause role term level number: estimate"),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(support={"estimate": "fit_support"}),
        since_version=2,
    ),
    # Tests of proportional hazards in a fitted Cox model, on `tested` subjects; no `term` is the global test.
    TableSpec(
        name="proportional_hazards",
        key_columns="model cause term",
        columns=_declare_columns("model cause term number: statistic fixed: df number: p count: tested"),
        suppression_rule=SuppressionRule(support={"statistic p": "fit_support"}),
        since_version=2,
    ),
    # The label of each `column` (with no `level`) and of its published levels, from the study or the extract.
    TableSpec(
        name="labels",
        key_columns="column level",
        columns=_declare_columns("column level label"),
        since_version=2,
    ),
    # `group` is validation, development, left_out, or, at the last horizon, followed and lost. `events` are
    # those in all of follow-up. `follow_up` is the median by reverse Kaplan–Meier.
    TableSpec(
        name="groups",
        key_columns="group",
        columns=_declare_columns(
            "group count: people events competing number: follow_up follow_up_q1 follow_up_q3"
        ),
        suppression_rule=SuppressionRule(support={"follow_up follow_up_q1 follow_up_q3": "people"}),
        differencing_rule=DifferencingRule(outcome_counts="events competing"),
    ),
    # A numeric characteristic has one row, with no level. `people` have the level, or a value. `difference`
    # is standardised, against the group that REFERENCE_GROUPS gives.
    TableSpec(
        name="characteristics",
        key_columns="group characteristic level",
        columns=_declare_columns(
            "group characteristic level count: people missing number: mean sd median q1 q3 difference"
        ),
        suppression_rule=SuppressionRule(
            support={"mean sd median q1 q3": "people", "difference": "comparison_support"}
        ),
        differencing_rule=DifferencingRule(outcome_counts="people"),
    ),
    # Aalen–Johansen curves; the event counts are cumulative.
    TableSpec(
        name="incidence",
        key_columns="time",
        columns=_declare_columns(
            "fixed: time count: at_risk events competing_events number: incidence competing_incidence"
        ),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(
            support={"incidence": "events at_risk", "competing_incidence": "competing_events at_risk"}
        ),
        differencing_rule=DifferencingRule(
            series="at_risk events competing_events censored implied_censored entered"
        ),
    ),
    # The remaining tables describe the primary analysis of the full cohort, unless a column says otherwise.
    # `kind` is spline, or points for a score with few values; `supported` is 1 or 0.
    TableSpec(
        name="curves",
        key_columns="model horizon kind risk",
        columns=_declare_columns(
            f"{_TARGET} text: kind fixed: risk supported number: observed lower upper line logit_se "
            "count: people"
        ),
        pooling_rule=PoolingRule(Pooling.LOGIT_BAND, "observed", True, min_columns="supported"),
        suppression_rule=SuppressionRule(
            support={"observed lower upper logit_se": "support", "line": ""}, follows_analysis=True
        ),
    ),
    # For a continuous outcome: the fitted observed − predicted; `supported` is 1 in the predictions' range.
    TableSpec(
        name="lines",
        key_columns="model horizon prediction",
        columns=_declare_columns(f"{_TARGET} prediction supported number: difference se lower upper"),
        pooling_rule=PoolingRule(Pooling.LINEAR_BAND, "difference", True, min_columns="supported"),
        suppression_rule=_follow_analysis("difference se lower upper"),
    ),
    # Bins of the predictions; `observed` is the mean of a continuous outcome in bins of at least 10 subjects.
    TableSpec(
        name="histograms",
        key_columns="model horizon from to",
        columns=_declare_columns(f"{_TARGET} from to count: people number: observed"),
        suppression_rule=SuppressionRule(support={"observed": "people"}),
        differencing_rule=DifferencingRule(
            curve_keys="model horizon", series="treated", reference_table="decisions", is_binned=True
        ),
    ),
    TableSpec(
        name="recalibrated",
        key_columns="model horizon risk",
        columns=_declare_columns(f"{_TARGET} risk number: recalibrated lower upper logit_se"),
        pooling_rule=PoolingRule(Pooling.LOGIT_BAND, "recalibrated", True),
        suppression_rule=_follow_analysis("recalibrated lower upper logit_se"),
    ),
    # `net_benefit`, `treat_all` and `treated` use the subjects and weights that all models share.
    # `sensitivity` and `specificity`, the ROC curve, use the model's own.
    TableSpec(
        name="decisions",
        key_columns="model horizon threshold",
        columns=_declare_columns(
            f"{_TARGET} threshold count: treated number: net_benefit treat_all sensitivity specificity"
        ),
        column_versions={"sensitivity": 2, "specificity": 2},
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(
            support={"net_benefit": "support", "sensitivity specificity": "roc_support", "treat_all": ""},
            follows_analysis=True,
        ),
        differencing_rule=DifferencingRule(
            curve_keys="horizon ordering",
            series="treated known_above own_known_above unshared_above unlisted_above",
            reference_table="results",
        ),
    ),
    # `group` counts from 1, the lowest risk. `from` and `to` are set only by a study's own cut points.
    TableSpec(
        name="risk_groups",
        key_columns="model horizon group",
        columns=_declare_columns(
            f"{_TARGET} group count: n number: expected observed se lower upper count: cases fixed: from to"
        ),
        pooling_rule=PoolingRule(Pooling.RUBIN_LOGIT, "observed", True),
        suppression_rule=SuppressionRule(
            support={"expected": "n", "observed se lower upper": "support"}, follows_analysis=True
        ),
        since_version=2,
    ),
    # Aalen–Johansen curves of the last horizon's risk groups, rounded to steps of 5 subjects.
    TableSpec(
        name="group_incidence",
        key_columns="model horizon group time",
        columns=_declare_columns(f"{_TARGET} group time count: at_risk number: incidence"),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(support={"incidence": "support at_risk"}, follows_analysis=True),
        since_version=2,
    ),
    # Kaplan–Meier estimate of remaining uncensored; `group` is a tertile of predicted risk (TERTILES).
    TableSpec(
        name="censoring",
        key_columns="model horizon group time",
        columns=_declare_columns(f"{_TARGET} text: group fixed: time count: lost number: uncensored"),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(support={"uncensored": "lost"}),
        differencing_rule=DifferencingRule(curve_keys="model horizon group", series="lost"),
    ),
    # Bins of the censoring weights of subjects with a known status, on a log scale.
    TableSpec(
        name="weights",
        key_columns="model horizon from to",
        columns=_declare_columns(f"{_TARGET} from to count: people"),
        suppression_rule=_follow_analysis(""),
        differencing_rule=DifferencingRule(curve_keys="model horizon", series="at_or_above", is_binned=True),
    ),
    # The covariates of each variant's censoring model at the last horizon; see stats/censoring/balance.py.
    TableSpec(
        name="balance",
        key_columns="model horizon variant covariate",
        columns=_declare_columns(
            f"{_TARGET} text: variant covariate number: hazard_ratio unweighted weighted"
        ),
        suppression_rule=SuppressionRule(support={"hazard_ratio unweighted weighted": "support"}),
        since_version=2,
    ),
    # A variant's slope or O/E minus the primary one, paired.
    TableSpec(
        name="shifts",
        key_columns="model horizon variant measure",
        columns=_declare_columns(f"{_TARGET} text: variant number: {_INTERVAL} text: measure"),
        column_versions={"measure": 2},
        pooling_rule=PoolingRule(Pooling.RUBIN),
        suppression_rule=_follow_analysis(_INTERVAL),
    ),
    # The slope under another `setting` of one `key`: risk_strata or boundary.
    TableSpec(
        name="refits",
        key_columns="model horizon key setting",
        columns=_declare_columns(f"{_TARGET} text: key setting number: {_INTERVAL} text: note reason"),
        column_versions=_REASON_VERSION,
        pooling_rule=PoolingRule(Pooling.RUBIN),
        suppression_rule=_follow_analysis(_INTERVAL),
    ),
    TableSpec(
        name="tipping",
        key_columns="model horizon odds_ratio",
        columns=_declare_columns(f"{_TARGET} odds_ratio number: {_INTERVAL}"),
        suppression_rule=_follow_analysis(_INTERVAL),
    ),
    # The odds ratios nearest 1 at which the interval starts or ceases to contain 1; missing if none does.
    TableSpec(
        name="tipping_points",
        key_columns="model horizon",
        columns=_declare_columns(f"{_TARGET} number: below above text: note reason"),
        column_versions=_REASON_VERSION,
        suppression_rule=_follow_analysis("below above"),
    ),
    # Simultaneous intervals over a model's horizons.
    TableSpec(
        name="simultaneous",
        key_columns="model horizon",
        columns=_declare_columns(f"{_TARGET} number: estimate lower upper"),
        suppression_rule=_follow_analysis("estimate lower upper"),
    ),
    # Tests that `measure` is equal `across` horizons or subgroups (the levels of `column`), or has no trend.
    TableSpec(
        name="tests",
        key_columns="model horizon across column measure",
        columns=_declare_columns(
            f"{_TARGET} text: across column number: statistic fixed: df number: p text: note reason measure"
        ),
        column_versions=_REASON_VERSION | {"measure": 2},
        suppression_rule=SuppressionRule(
            support={"statistic p": ""}, row_support="test_support", revealing_columns="df"
        ),
    ),
    # `model_estimate` minus `reference_estimate`, both under one set of weights.
    TableSpec(
        name="differences",
        key_columns="model horizon reference measure",
        columns=_declare_columns(
            f"{_TARGET} text: reference {_RESULT} count: controls text: reason number: {_PAIR}"
        ),
        column_versions=dict.fromkeys(["reason", *_PAIR.split()], 2),
        pooling_rule=PoolingRule(Pooling.RUBIN),
        suppression_rule=replace(_RESULT_SUPPRESSION, support={f"{_INTERVAL} {_PAIR}": "support"}),
        differencing_rule=DifferencingRule(outcome_counts="cases controls"),
    ),
    TableSpec(
        name="centres",
        key_columns="model horizon centre measure",
        columns=_declare_columns(f"{_TARGET} text: centre {_RESULT} count: controls text: reason"),
        column_versions=_REASON_VERSION,
        pooling_rule=PoolingRule(Pooling.RUBIN_BY_MEASURE),
        suppression_rule=_RESULT_SUPPRESSION,
        differencing_rule=DifferencingRule(outcome_counts="cases controls", population_keys="horizon centre"),
    ),
    # Random effects over the `centres` with an estimate. `tau` is on the log scale for oe_ratio. It is
    # computed after suppression, from published values.
    TableSpec(
        name="centre_summary",
        key_columns="model horizon measure",
        columns=_declare_columns(
            f"{_TARGET} text: measure fixed: centres number: estimate lower upper prediction_lower "
            "prediction_upper tau i2 p text: note reason"
        ),
        column_versions=_REASON_VERSION,
    ),
    # Internal validation, in the development set. The optimism itself is the variant `apparent` of `results`
    # minus the corrected one. With imputed sets, the replicates are those of one set.
    TableSpec(
        name="optimism",
        key_columns="model horizon measure",
        columns=_declare_columns(
            f"{_TARGET} text: measure number: replicate_sd monte_carlo_se fixed: replicates failed_replicates"
        ),
        suppression_rule=SuppressionRule(
            support={"replicate_sd monte_carlo_se": "support"},
            row_support="analysis_support",
            revealing_columns="failed_replicates",
        ),
        since_version=2,
    ),
    # The observed risk, or mean outcome, at each `prediction`; the band is that of `corrected`.
    TableSpec(
        name="internal_curves",
        key_columns="model horizon prediction",
        columns=_declare_columns(f"{_TARGET} prediction number: apparent corrected lower upper"),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(support={"apparent corrected lower upper": "support"}),
        since_version=2,
    ),
    # A bootstrap model's prediction minus the fitted model's, in groups of 20 or more subjects by ascending
    # prediction: its 2.5th and 97.5th percentiles, and its mean size. `prediction` is a rounded group mean.
    TableSpec(
        name="instability",
        key_columns="model horizon group",
        columns=_declare_columns(f"{_TARGET} group number: {_CHANGES}"),
        pooling_rule=_GRID_POOLING,
        suppression_rule=SuppressionRule(support={_CHANGES: "support"}),
        since_version=2,
    ),
    # Numbers about the whole run: imputed_sets, and rounded_counts (the multiple) if any count is rounded.
    TableSpec(name="facts", key_columns="name", columns=_declare_columns("name fixed: value")),
    # In descending severity. One row covers all the models and horizons that its `text` names.
    TableSpec(name="warnings", key_columns="kind text", columns=_declare_columns("kind text advice")),
)
