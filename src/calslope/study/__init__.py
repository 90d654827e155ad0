"""The schema of the study file."""

from calslope.study.analysis import PRIMARY, Analysis, Censoring, Clip, Uncertainty
from calslope.study.columns import ColumnLabels, Subgroup
from calslope.study.design import Design, Source, Split
from calslope.study.internal_validation import APPARENT, INTERNAL, InternalValidation
from calslope.study.loader import parse_section, read_yaml
from calslope.study.model import Model
from calslope.study.outcome import DAYS_PER_UNIT, Outcome, format_horizon, format_horizons
from calslope.study.study import Disclosure, ReportOptions, Study

__all__ = [
    "APPARENT",
    "DAYS_PER_UNIT",
    "INTERNAL",
    "PRIMARY",
    "Analysis",
    "Censoring",
    "Clip",
    "ColumnLabels",
    "Design",
    "Disclosure",
    "InternalValidation",
    "Model",
    "Outcome",
    "ReportOptions",
    "Source",
    "Split",
    "Study",
    "Subgroup",
    "Uncertainty",
    "format_horizon",
    "format_horizons",
    "parse_section",
    "read_yaml",
]
