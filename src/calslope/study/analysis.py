"""The analysis settings. A sensitivity variant overrides some of them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from calslope.common import limits
from calslope.stats.censoring.registry import CENSORING_MODELS, CensoringModelSpec
from calslope.stats.estimation.registry import ESTIMATORS, EstimatorSpec
from calslope.study.columns import check_increasing
from calslope.study.outcome import Outcome
from calslope.study.section import (
    Name,
    Names,
    Proportion,
    Section,
    Seed,
    check_rules,
    check_unique,
    coerce_to_list,
)

PRIMARY = "primary"
_REPLICATES_PER_JOB = 250
_MAX_JOB_COUNT = 40

if TYPE_CHECKING:
    CensoringModel = str
    Estimator = str
else:
    CensoringModel, Estimator = Literal[*CENSORING_MODELS], Literal[*ESTIMATORS]

GroupCount = Annotated[int, Field(ge=2, le=limits.RISK_GROUPS)]
CutPoints = Annotated[
    list[Proportion], Field(min_length=1, max_length=limits.RISK_GROUPS - 1), AfterValidator(check_increasing)
]
RiskGroups = Annotated[
    Annotated[Literal["auto"] | GroupCount, Tag("group count")] | Annotated[CutPoints, Tag("cut points")],
    Discriminator(lambda value: "cut points" if isinstance(value, list | tuple) else "group count"),
]


class Censoring(Section):
    """The censoring `model`, with its `risk_strata`, `strata`, `covariates` and `risk_from`."""

    model: CensoringModel = "kaplan_meier"
    """With `covariates`, the default is doubly_robust."""
    risk_strata: Literal["auto"] | Annotated[int, Field(ge=1, le=limits.RISK_STRATA)] = "auto"
    """The number of strata of predicted risk; 1 is the marginal estimator."""
    strata: Names = []
    """Columns whose combinations each get their own censoring curve."""
    covariates: Names = []
    """Columns that the model includes with the prediction."""
    screen_covariates: bool = False
    """Omit unusable `covariates`, and give missing values an indicator instead of excluding those people."""
    risk_from: Name | None = None
    """The model whose predictions the censoring model uses for every model."""

    @model_validator(mode="before")
    @classmethod
    def _set_default_model(cls, keys: Any) -> Any:
        needs_default = isinstance(keys, dict) and keys.get("covariates") and not keys.get("model")
        return keys | {"model": "doubly_robust"} if needs_default else keys

    @model_validator(mode="after")
    def _check_model_settings(self) -> Self:
        check_rules(
            (
                "covariates" in self.spec.settings or not self.covariates,
                "`covariates` needs `model: doubly_robust` or `cox`; for Kaplan–Meier, use `strata`",
            ),
            (
                "risk_strata" in self.spec.settings or self.risk_strata == "auto",
                "`risk_strata` is for `model: kaplan_meier`; remove it",
            ),
        )
        return self

    @property
    def spec(self) -> CensoringModelSpec:
        """The declaration of `model`."""
        return CENSORING_MODELS[self.model]

    @property
    def is_marginal(self) -> bool:
        """Whether the model ignores the predicted risk."""
        return self.risk_strata == 1

    @property
    def columns(self) -> list[str]:
        """The extract's columns that the model reads."""
        return [*self.strata, *self.covariates]


class Clip(Section):
    """The boundary rule that clips risks at `clip`."""

    clip: Annotated[float, Field(ge=1e-15, lt=0.5)]
    """Risks are clipped to [clip, 1 − clip]."""


class Uncertainty(Section):
    """The interval `method` and confidence `level`, with the bootstrap's `replicates` and `seed`."""

    method: Literal["influence", "bootstrap"] = "influence"
    level: Annotated[float, Field(ge=0.5, le=0.9999)] = 0.95
    replicates: Annotated[int, Field(ge=20, le=limits.REPLICATES)] = 2000
    """For `method: bootstrap`."""
    seed: Seed = 1

    @model_validator(mode="after")
    def _check_replicates(self) -> Self:
        is_unused = "replicates" in self.model_fields_set and "method" not in self.model_fields_set
        check_rules((not is_unused, "`replicates` is for the bootstrap; add `method: bootstrap`"))
        return self


class Analysis(Section):
    """The settings of the primary analysis or of one sensitivity variant."""

    estimator: Estimator = "ipcw"
    censoring: Censoring = Field(default_factory=Censoring)
    at_horizon: Literal["event_free", "unknown"] = "event_free"
    """The status of a person censored exactly at the horizon."""
    truncate_weights: Annotated[float, Field(ge=0.5, le=1)] | None = None
    """Cap the weights at this quantile."""
    lost_odds_ratio: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """The odds ratio of the event: censored before the horizon against still under follow-up."""
    boundary: Literal["stop", "exclude"] | Clip = "stop"
    """The handling of risks of exactly 0 or 1."""
    uncertainty: Uncertainty = Field(default_factory=Uncertainty)
    thresholds: Annotated[
        list[Proportion],
        Field(max_length=limits.THRESHOLDS),
        BeforeValidator(coerce_to_list),
        AfterValidator(check_unique),
    ] = []
    """Decision thresholds. Each gets a net benefit with a confidence interval."""
    risk_groups: RiskGroups = "auto"
    """The number of groups of equal size, or the risks between groups. Only the primary analysis has them."""

    @property
    def estimator_spec(self) -> EstimatorSpec:
        """The declaration of `estimator`."""
        return ESTIMATORS[self.estimator]

    @property
    def is_weighted(self) -> bool:
        """Whether the estimator uses censoring weights."""
        return self.estimator_spec.adjustment is None

    @property
    def supports_entry(self) -> bool:
        """Whether the estimator and its censoring model are valid under delayed entry."""
        has_weights = self.censoring.spec.entry_implementation is not None and self.lost_odds_ratio == 1
        return self.estimator_spec.supports_entry and (has_weights or not self.is_weighted)

    @property
    def supports_truncation(self) -> bool:
        """Whether `truncate_weights` is valid, or unused, under the censoring model."""
        return "truncate_weights" in self.censoring.spec.settings or not self.is_weighted

    def allows_tipping(self, outcome: Outcome) -> bool:
        """Return whether a tipping-point analysis of `outcome` is possible."""
        has_odds_ratio = self.is_weighted and self.censoring.spec.odds_ratio_implementation is not None
        return has_odds_ratio and outcome.type == "survival" and not outcome.entry

    @property
    def has_risk_strata(self) -> bool:
        """Whether the weights are fitted within more than one stratum of predicted risk."""
        censoring = self.censoring
        return self.is_weighted and "risk_strata" in censoring.spec.settings and not censoring.is_marginal


def requires_bootstrap(name: str, settings: Analysis) -> bool:
    """Return whether variant `name` with `settings` runs a bootstrap; the primary does, for the ICI."""
    return name == PRIMARY or settings.uncertainty.method == "bootstrap"


def count_bootstrap_jobs(settings: Analysis) -> int:
    """Return the number of jobs that share the replicates of `settings`. It affects no result."""
    if settings.uncertainty.method != "bootstrap":
        return 1
    return min(-(-settings.uncertainty.replicates // _REPLICATES_PER_JOB), _MAX_JOB_COUNT)
