"""Assign each row of the extract to the validation set, the development set, or an exclusion reason."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.identifiers import read_clusters, read_ids, read_weights
from calslope.cohort.imputations import Imputations, read_imputations
from calslope.cohort.outcome import find_missing_outcomes, read_outcome
from calslope.cohort.selection import raise_if_several_endpoints
from calslope.cohort.split import Partition, check_partition, read_partition
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import ArrayDict, BoolArray, FloatArray
from calslope.common.errors import InputError
from calslope.models.interface import ModelSpec, Predictors
from calslope.study import Design


@dataclass(frozen=True)
class CohortRows:
    """The `imputations`, `partition`, `identity`, `outcome` and `exclusions` of every row."""

    imputations: Imputations
    partition: Partition
    identity: ArrayDict
    """person, cluster and weight, as far as the study declares them."""
    outcome: ArrayDict
    exclusions: dict[str, BoolArray]
    """A mask for each exclusion reason. A row with several is counted under the first."""
    is_valid: bool
    """False after an input error. The other fields then serve only to detect further errors."""
    model_specs: dict[str, tuple[ModelSpec, Predictors]] = field(default_factory=dict)
    """Each fitted model's unresolved spec and its predictors for every row, for internal validation."""

    @cached_property
    def is_included(self) -> BoolArray:
        """The mask of rows that no reason excludes."""
        return np.asarray(~np.any([~self.imputations.is_retained, *self.exclusions.values()], axis=0))

    @cached_property
    def is_validation(self) -> BoolArray:
        """The mask of the validation set."""
        return self.partition.validation & self.is_included

    @cached_property
    def _validation_rows(self) -> NDArray[np.intp] | slice:
        return slice(None) if self.is_validation.all() else np.flatnonzero(self.is_validation)

    def select_validation_rows(self, column: NDArray[Any]) -> NDArray[Any]:
        """Select the validation set from `column`, without a copy if that is every row."""
        return column[self._validation_rows]


def read_cohort_rows(
    extract: StudyExtract, design: Design, diagnostics: DiagnosticCollector, is_development: bool = False
) -> CohortRows:
    """Classify the rows of `extract` under `design`, and add errors and the flow table to `diagnostics`.

    With `is_development`, the development set is also the validation set.
    """
    diagnostics.try_call("data", raise_if_several_endpoints, extract)
    imputations = diagnostics.try_call(
        "imputation", read_imputations, extract, design.imputation, diagnostics
    )
    imputations = imputations or Imputations.create_single(extract.row_count)
    identity = _read_identity(extract, design, imputations, diagnostics)
    outcome = read_outcome(extract, design, imputations, diagnostics)
    partition = diagnostics.try_call("split", read_partition, extract, design, imputations)
    partition = partition or Partition.create_unsplit(imputations)
    diagnostics.try_call(
        "split" if design.split else "internal_validation",
        check_partition,
        extract,
        design,
        imputations,
        identity,
        partition,
    )
    if is_development:
        partition = Partition(partition.development, partition.development)
    exclusions = _find_exclusions(design, partition, identity, outcome)
    cohort_rows = CohortRows(
        imputations, partition, identity, outcome, exclusions, is_valid=not diagnostics.messages
    )
    diagnostics.try_call("outcome", _add_flow, cohort_rows, extract.exclusions, diagnostics)
    return cohort_rows


def _read_identity(
    extract: StudyExtract, design: Design, imputations: Imputations, diagnostics: DiagnosticCollector
) -> ArrayDict:
    identity: ArrayDict = {}
    # After an error in the endpoint or the imputed sets, every id would appear to be repeated.
    for column, key, name, read_column in (
        ("person", "id", None if diagnostics.messages else design.id, read_ids),
        ("cluster", "cluster", design.cluster, read_clusters),
        ("weight", "sampling_weight", design.sampling_weight, read_weights),
    ):
        if name:
            with diagnostics.collect_errors(key):
                identity[column] = read_column(extract, name, imputations)
    return identity


def _find_exclusions(
    design: Design, partition: Partition, identity: ArrayDict, outcome: ArrayDict
) -> dict[str, BoolArray]:
    masks = {}
    if design.split:
        is_unassigned = ~(partition.validation | partition.development)
        masks[f"no value in {design.split.column}, which decides the split"] = is_unassigned
    masks |= find_missing_outcomes(outcome, design)
    if "weight" in identity:
        masks["no sampling weight"] = np.isnan(identity["weight"])
        masks["a sampling weight of 0"] = identity["weight"] == 0
    return masks


def _add_flow(
    cohort_rows: CohortRows, where_exclusions: dict[str, FloatArray], diagnostics: DiagnosticCollector
) -> None:
    for imputation_key, rows in cohort_rows.imputations.iterate_sets():
        number, is_development = imputation_key.get("set", 0), cohort_rows.partition.development_only[rows]
        excluded = {reason: int(np.sum(numbers == number)) for reason, numbers in where_exclusions.items()}
        row_count, is_remaining = len(is_development) + sum(excluded.values()), ~is_development
        for reason, mask in cohort_rows.exclusions.items():
            excluded[reason] = int(np.sum(is_remaining & mask[rows]))
            is_remaining &= ~mask[rows]
        if not is_remaining.any():
            reasons = "".join(f"; {count:,} with {reason}" for reason, count in excluded.items() if count)
            raise InputError(
                f"the validation set is empty ({row_count:,} rows read{reasons}). Check the study's columns."
            )
        steps = [
            ("read", "", row_count),
            *(("left_out", reason, count) for reason, count in excluded.items()),
            ("development", "", int(is_development.sum())),
            ("validation", "", int(is_remaining.sum())),
        ]
        diagnostics.add_rows(
            "flow", ({"step": s, "reason": r, "people": n} | imputation_key for s, r, n in steps if n)
        )
