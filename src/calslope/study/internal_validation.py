"""The settings of internal validation."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from calslope.common import limits
from calslope.study.section import Name, Section, Seed, check_rules

APPARENT, INTERNAL = "apparent", "internal"  # values of `variant` in the results
DEFAULT_REPLICATES = 500
_METHOD_KEYS = {
    "bootstrap": ("replicates", "seed"),
    "cross_validation": ("folds", "repeats", "seed"),
    "leave_one_out": ("column",),
}
_FITS_PER_JOB, _MAX_JOB_COUNT = 64, 40


class InternalValidation(Section):
    """The `method` that corrects the fitted models' performance for optimism, and its settings."""

    method: Literal["bootstrap", "cross_validation", "leave_one_out"] = "bootstrap"
    replicates: Literal["auto"] | Annotated[int, Field(ge=20, le=limits.REPLICATES)] = "auto"
    """For the bootstrap. By default 500, and fewer in a very large cohort."""
    folds: Annotated[int, Field(ge=2, le=1000)] = 10
    """For cross-validation."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 5
    """For cross-validation."""
    column: Name | None = None
    """For `leave_one_out`: the column whose levels are held out in turn. It becomes the study's `centre`."""
    seed: Seed = 1

    @model_validator(mode="after")
    def _check_method_keys(self) -> Self:
        keys, valid_keys = ("replicates", "folds", "repeats", "column", "seed"), _METHOD_KEYS[self.method]
        check_rules(
            *(
                (key in valid_keys, f"`{key}` is not valid with `method: {self.method}`; remove it")
                for key in self.get_non_default_keys(*keys)
            ),
            (self.column or "column" not in valid_keys, "`method: leave_one_out` needs `column`; add it"),
        )
        return self

    @property
    def is_bootstrap(self) -> bool:
        """Whether a replicate is a resample, instead of a set of out-of-fold predictions."""
        return self.method == "bootstrap"

    @property
    def fit_count(self) -> int:
        """The approximate number of fits of each model, before the cohort is known."""
        if not self.is_bootstrap:
            return self.folds * self.repeats
        return DEFAULT_REPLICATES if self.replicates == "auto" else self.replicates

    @property
    def job_count(self) -> int:
        """The number of jobs that share the replicates. It affects no result."""
        if self.is_bootstrap:
            return min(-(-self.fit_count // _FITS_PER_JOB), _MAX_JOB_COUNT)
        return 1 if self.column else min(self.repeats, _MAX_JOB_COUNT)
