"""The censoring models that a study can name. The study schema reads this, so it imports no numpy."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CensoringModelSpec:
    """All that other modules know of one value of `censoring.model`."""

    implementation: str  # "module.Class" of its CensoringAdjustment, within this package
    odds_ratio_implementation: str | None = None  # the same for `lost_odds_ratio`, if that is supported
    entry_implementation: str | None = None  # the same for delayed entry
    settings: frozenset[str]  # which of `risk_strata`, `covariates` and `truncate_weights` it takes
    has_unit_mean_weight: bool  # whether its weights average 1 by construction
    label: str  # its short name in the report
    description: str  # a noun phrase for the report
    assumption: str = ""  # a clause for the report, beyond independent censoring and positivity


CENSORING_MODELS = {
    "kaplan_meier": CensoringModelSpec(
        implementation="kaplan_meier.KaplanMeierWeights",
        odds_ratio_implementation="odds_ratio.OddsRatioWeights",
        entry_implementation="delayed_entry.DelayedEntryWeights",
        settings=frozenset({"risk_strata", "truncate_weights"}),
        has_unit_mean_weight=True,
        label="Kaplan–Meier weights",
        description="Kaplan–Meier curves",
    ),
    "cox": CensoringModelSpec(
        implementation="cox.CoxWeights",
        settings=frozenset({"covariates", "truncate_weights"}),
        has_unit_mean_weight=False,
        label="Cox weights",
        description="a Cox model",
        assumption="that the hazards of censoring are proportional",
    ),
    "doubly_robust": CensoringModelSpec(
        implementation="doubly_robust.DoublyRobust",
        settings=frozenset({"covariates"}),
        has_unit_mean_weight=True,
        label="doubly robust estimator",
        description="doubly robust (augmented) Cox working models",
        assumption="that the working model for censoring or that for the outcome is about right",
    ),
}
