"""Build the validation set from an extract: outcomes, exclusions, the split and predictions."""

from calslope.cohort.builder import Cohort, build_cohort
from calslope.cohort.censoring import read_censoring_columns
from calslope.cohort.loader import load_extract
from calslope.cohort.names import (
    format_characteristic_column,
    format_descriptive_column,
    format_prediction_column,
    parse_covariate_column,
)

__all__ = [
    "Cohort",
    "build_cohort",
    "format_characteristic_column",
    "format_descriptive_column",
    "format_prediction_column",
    "load_extract",
    "parse_covariate_column",
    "read_censoring_columns",
]
