"""The complete study: its design, its analyses and its output settings."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, model_validator

from calslope.common import limits
from calslope.study.analysis import PRIMARY, Analysis, Censoring
from calslope.study.design import Design
from calslope.study.internal_validation import APPARENT, INTERNAL
from calslope.study.section import Name, Rule, Section, Text, check_rules, format_keys

_SURVIVAL_ONLY = ("estimator", "censoring", "at_horizon", "truncate_weights", "lost_odds_ratio")
UNSUPPORTED_KEYS = {
    "survival": (),
    "binary": _SURVIVAL_ONLY,
    "continuous": (*_SURVIVAL_ONLY, "boundary", "thresholds", "risk_groups"),
}


def _format_adjustment(analysis: Analysis) -> str:
    if not analysis.is_weighted:
        return f"estimator: `{analysis.estimator}`"
    if analysis.lost_odds_ratio != 1:
        return f"lost_odds_ratio: {analysis.lost_odds_ratio:g}"
    return f"censoring: `model: {analysis.censoring.model}`"


class Disclosure(Section):
    """Suppress counts below `min_count` in the output directory, and round the others to `round_to`."""

    min_count: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    round_to: Annotated[int, Field(ge=1, le=1_000_000)] = 5


class ReportOptions(Section):
    """The report's custom `paragraphs` and `templates`, and whether it has `exports`."""

    paragraphs: dict[Literal["introduction", "cohort", "results", "methods", "discussion"], Text] = {}
    """Custom text for these sections of the report. A blank line starts a new paragraph."""
    templates: Name | None = None
    """A directory whose Jinja2 templates replace those of the same name."""
    exports: bool = True
    """Also write the figures, the LaTeX tables and the Word report."""


class Study(Analysis, Design):
    """A calslope study file."""

    title: Annotated[Text, Field(max_length=1000)] = "Calibration report"
    setting: Annotated[Text, Field(max_length=5000)] | None = None
    """The study population and the type of validation."""
    output: Name | None = None
    """The directory for aggregates; by default reports/<study file's stem>."""
    work: Name | None = None
    """The directory for everything with a row per person; by default work/<study file's stem>."""
    sensitivity: Annotated[dict[Name, Analysis], Field(max_length=limits.VARIANTS)] | None = None
    """Variants, each replacing whole keys of the primary analysis; {} means none."""
    tipping_point: Literal["auto"] | bool = "auto"
    """By default it is found for up to 50,000 people."""
    disclosure: Disclosure | None = None
    report: ReportOptions = Field(default_factory=ReportOptions)

    @model_validator(mode="after")
    def _check_analyses(self) -> Self:
        check_rules(*self._get_analysis_rules(self.primary), *self._get_primary_rules())
        check_rules(
            *(
                (is_satisfied, f"sensitivity.{name}.{message}")
                for name, analysis in self.variants.items()
                for is_satisfied, message in self._get_analysis_rules(analysis)
            )
        )
        return self

    def _get_primary_rules(self) -> list[Rule]:
        return [
            *(
                (
                    name not in (self.sensitivity or {}),
                    f"sensitivity: `{name}` is reserved; rename that variant",
                )
                for name in ([PRIMARY, APPARENT, INTERNAL] if self.resampling else [PRIMARY])
            ),
            *(
                (not m.analysis, f"models.{n}.analysis: unknown key; remove it")
                for n, m in self.models.items()
            ),
            *(
                (
                    self.censoring.risk_from in (None, model.recalibrate or self.censoring.risk_from),
                    f"models.{name}: `recalibrate` needs `censoring.risk_from` to be absent or its base",
                )
                for name, model in self.models.items()
            ),
            (
                self.tipping_point is not True or len(self.corrected_models) < len(self.models),
                "tipping_point: it cannot be corrected for optimism; remove it, or add `split`",
            ),
            (
                self.estimator_spec.supports_competing_events or not self.outcome.competing,
                f"estimator: `{self.estimator}` does not allow for competing events; use `ipcw` or `pseudo`",
            ),
            (
                self.tipping_point is not True or self.allows_tipping(self.outcome),
                "tipping_point: this needs a survival outcome with Kaplan–Meier weights and no delayed "
                "entry; remove it",
            ),
        ]

    def _get_analysis_rules(self, analysis: Analysis) -> list[Rule]:
        outcome_type, censoring = self.outcome.type, analysis.censoring
        is_bootstrap = analysis.uncertainty.method == "bootstrap"
        return [
            *(
                (False, f"{key}: a {outcome_type} outcome has none; remove it")
                for key in analysis.get_non_default_keys(*UNSUPPORTED_KEYS[outcome_type])
            ),
            (
                analysis.risk_groups == self.risk_groups,
                "risk_groups: only the primary analysis has them; move this key to the top level",
            ),
            *self.outcome.get_baseline_column_rules("censoring", censoring.columns),
            (
                censoring.risk_from in (None, *self.models),
                f"censoring.risk_from: no model is named {censoring.risk_from!r}; "
                f"choose from {format_keys(self.models)}",
            ),
            (
                analysis.lost_odds_ratio == 1 or censoring.spec.odds_ratio_implementation is not None,
                "lost_odds_ratio: this needs Kaplan–Meier weights; set it to 1, or change `censoring`",
            ),
            (
                analysis.truncate_weights is None or analysis.supports_truncation,
                f"truncate_weights: `model: {censoring.model}` has no weights to cap; remove it",
            ),
            (
                not self.outcome.entry or analysis.supports_entry,
                f"{_format_adjustment(analysis)} is not valid with delayed entry (`outcome.entry`); use "
                "Kaplan–Meier weights with no `lost_odds_ratio`, or `estimator: cox`",
            ),
            (
                not (is_bootstrap and self.imputation),
                "uncertainty: a bootstrap cannot be pooled over imputed sets; use `method: influence`",
            ),
        ]

    def _extract_section[Part: Section](self, schema: type[Part]) -> Part:
        return cast(Part, schema.model_construct(**{key: getattr(self, key) for key in schema.model_fields}))

    @property
    def design(self) -> Design:
        """The keys that determine the cohort."""
        keys = ("censoring", "at_horizon", "truncate_weights", "lost_odds_ratio", "boundary")
        update = {"analysis": Analysis.model_construct(**{key: getattr(self, key) for key in keys})}
        models = {n: m.model_copy(update=update) if m.recalibrate else m for n, m in self.models.items()}
        return self._extract_section(Design).model_copy(update={"models": models})

    @property
    def primary(self) -> Analysis:
        """The settings of the primary analysis."""
        return self._extract_section(Analysis)

    @property
    def variants(self) -> dict[str, Analysis]:
        """The complete settings of each analysis by name, the primary one first."""
        return {PRIMARY: self.primary} | {
            name: self.primary.model_copy(update=overrides)
            for name, overrides in self._get_overrides().items()
        }

    def _get_overrides(self) -> dict[str, dict[str, Any]]:
        if self.sensitivity is not None:
            return {
                name: {key: getattr(variant, key) for key in variant.model_fields_set}
                for name, variant in self.sensitivity.items()
            }
        if self.outcome.type != "survival":
            return {}
        # Each default variant fixes its estimator, so that its name holds for any primary analysis.
        defaults: dict[str, dict[str, Any]] = {
            "marginal": {"estimator": "ipcw", "censoring": Censoring(risk_strata=1)},
            "cox": {"estimator": "ipcw", "censoring": Censoring(model="cox"), "lost_odds_ratio": 1.0},
            "truncated": {"estimator": "ipcw", "truncate_weights": 0.99},
            "complete_case": {"estimator": "complete_case"},
        }
        outcome_columns = {name.casefold() for name in self.outcome.columns}
        covariates = [name for name in self.characteristics if name.casefold() not in outcome_columns]
        if covariates and not self.censoring.covariates:
            censoring = Censoring(model="doubly_robust", covariates=covariates, screen_covariates=True)
            defaults["doubly_robust"] = defaults["cox"] | {"censoring": censoring, "truncate_weights": None}
        return {name: keys for name, keys in defaults.items() if self._is_valid_variant(keys)}

    def _is_valid_variant(self, overrides: dict[str, Any]) -> bool:
        analysis = self.primary.model_copy(update=overrides)
        is_cap_valid = analysis.truncate_weights is None or analysis.supports_truncation
        return is_cap_valid and (analysis.supports_entry or not self.outcome.entry)

    def dump_with_defaults(self) -> dict[str, Any]:
        """Return the study as JSON values, with all defaults and without directory paths."""
        keys = self.model_dump(mode="json", exclude={"output": True, "work": True, "report": {"templates"}})
        keys["sensitivity"] = {n: a.model_dump(mode="json") for n, a in self.variants.items() if n != PRIMARY}
        if self.data and self.data.path:
            keys["data"]["path"] = PurePath(self.data.path).name
        return keys
