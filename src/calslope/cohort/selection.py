"""Select rows with `data.where`, as from a CDISC extract that has one row for each endpoint."""

from contextlib import suppress

import numpy as np

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.models.categories import format_level_counts, is_empty_code, match_codes
from calslope.readers import Extract

ENDPOINT_COLUMN = "PARAMCD"


def select_rows(
    extract: Extract, where: dict[str, list[str | bool]], imputation: str | None
) -> tuple[Extract, dict[str, FloatArray]]:
    """Return the rows of `extract` that satisfy `where`, and the excluded rows by reason.

    An excluded row is represented by its number in the column `imputation`, or by 0 without one.
    """
    if not where:
        return extract, {}
    diagnostics = DiagnosticCollector()
    mask, set_numbers = np.ones(extract.row_count, bool), np.zeros(extract.row_count)
    with suppress(InputError):  # read_imputations reports it
        set_numbers = extract.parse_numbers(imputation) if imputation else set_numbers
    exclusions, conditions = {}, []
    for name, codes in where.items():
        with diagnostics.collect_errors("data.where"):
            levels = extract.parse_levels(name)
            is_excluded = mask & ~match_codes(levels, codes, name)
            values = " or ".join("empty" if is_empty_code(code) else str(code) for code in codes)
            is_missing = levels.codes < 0
            exclusions[f"{name} other than {values} (data.where)"] = set_numbers[is_excluded & ~is_missing]
            exclusions[f"no value in {name} (data.where)"] = set_numbers[is_excluded & is_missing]
            conditions.append(f"`{name}` is {values}")
            mask &= ~is_excluded
    diagnostics.raise_if_any()
    if not mask.any():
        raise InputError("data.where: no row meets all of these conditions. Remove or change one.")
    note = f"Only the rows where {' and '.join(conditions)} were analysed."
    return extract.select_rows(mask, note), exclusions


def has_several_endpoints(extract: Extract) -> bool:
    """Return whether the CDISC endpoint column of `extract` has several levels."""
    return extract.has_column(ENDPOINT_COLUMN) and len(extract.parse_levels(ENDPOINT_COLUMN).names) > 1


def raise_if_several_endpoints(extract: Extract) -> None:
    """Raise InputError if `extract` stacks several CDISC endpoints."""
    if has_several_endpoints(extract):
        levels = extract.parse_levels(ENDPOINT_COLUMN)
        raise InputError(
            f"the extract stacks several endpoints: `{ENDPOINT_COLUMN}` holds {format_level_counts(levels)}. "
            f"Choose one, as in `data: {{path: …, where: {{{ENDPOINT_COLUMN}: {levels.names[0]}}}}}`."
        )
