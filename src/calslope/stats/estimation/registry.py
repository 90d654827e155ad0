"""The estimators that a study can name. The study schema reads this, so it imports no numpy."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EstimatorSpec:
    """All that other modules know of one value of `estimator`. The texts are for the report."""

    adjustment: str | None = "unadjusted.CompleteCase"  # within stats.censoring; None is `censoring.model`
    regression: str | None = None  # "module.function" within this package, in place of the weighted measures
    regression_measures: tuple[str, ...] = ()
    supports_competing_events: bool = True
    supports_entry: bool = False  # delayed entry
    label: str
    description: str
    assumption: str = ""  # empty if it is that of the censoring model
    caveat: str = ""  # stands beside every result of an estimator that is known to be biased
    slope_scale: str = "log-odds"
    se_description: str = ""  # empty for the infinitesimal jackknife
    robust_se_description: str = ""  # if it differs with clusters, sampling weights or pairing


ESTIMATORS = {
    "ipcw": EstimatorSpec(
        adjustment=None,
        supports_entry=True,
        label="Censoring weights",
        description="inverse probability of censoring weights",
    ),
    "cox": EstimatorSpec(
        label="Cox regression",
        regression="cox_slope.fit_cox_slope",
        regression_measures=("slope",),
        supports_competing_events=False,
        supports_entry=True,
        description="Cox regression of the event on log(−log(1 − risk)), with follow-up cut at the horizon",
        assumption="This assumes proportional hazards, and that among those alike in predicted risk, being "
        "censored says nothing about the outcome.",
        slope_scale="log hazard",
        se_description="the Cox model’s model-based standard errors",
        robust_se_description="the Cox model’s robust standard errors",
    ),
    "pseudo": EstimatorSpec(
        label="Pseudo-values",
        regression="pseudo_values.fit_pseudo_value_line",
        regression_measures=("slope", "intercept", "joint_p"),
        description="regression of jackknife pseudo-values of the risk on log(−log(1 − risk))",
        assumption="This assumes that being censored says nothing about the outcome or the predicted risk.",
        slope_scale="complementary log–log",
        se_description="sandwich standard errors",
    ),
    "complete_case": EstimatorSpec(
        label="Complete cases",
        description="a complete-case analysis, unadjusted for censoring, which drops those censored "
        "before the horizon",
        assumption="Early events are kept while those as briefly followed without one are dropped, so risks "
        "come out too high even when censoring is random.",
        caveat="unadjusted for censoring",
    ),
    "lost_as_event_free": EstimatorSpec(
        adjustment="unadjusted.CensoredAsEventFree",
        label="Censored counted as event-free",
        description="a fit that counts those censored before the horizon as event-free, which is a mistake",
        assumption="It assumes that none of them had the event, so risks come out too low.",
        caveat="a mistake",
    ),
}
