"""The interface by which a result table declares its columns, its pooling and its disclosure control."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class ColumnKind(Enum):
    """The type of a column, which determines its storage and its rounding under `disclosure`."""

    TEXT = "text"
    FIXED = "fixed"  # a number that describes no subjects: a horizon, a grid point, a setting
    COUNT = "count"  # of subjects; missing where it is suppressed
    NUMBER = "number"  # an estimate


# Numeric columns that a stage may add to any row, and that are removed before publication. Each maps to its
# aggregation over imputed sets, or to None if pooling consumes it.
INTERNAL_COLUMNS: dict[str, str | None] = {
    "set": None,  # the imputed set
    "corrected_se": None,  # the standard error behind an interval, after the small-sample correction
    "df": None,
    "analysis_support": "min",  # min(subjects, events, event-free) of the row's analysis
    "support": "min",  # the same count for the subjects behind this row alone
    "level_size": "mean",  # subjects who have the level that the row names
    "is_additive": "max",  # 1 if the row's estimate can be subtracted from another population's
    "hidden_count": "max",  # subjects by whom the row's surrogate population differs from its own
    "population_size": "mean",  # of the population behind the additive results
    "population_signature": "first",  # two signatures differ in at most one bit for each differing subject
    "ordering": "first",  # equal for models that rank the subjects alike, whose curves interleave
    "partition": "first",  # 0 for the full cohort; otherwise it identifies the subgroup column
    "known_above": "mean",  # subjects with a known outcome at or above the row's threshold
    "own_known_above": "mean",  # the same, if known_above counts only the subjects that all models share
    "unshared_above": "mean",  # own_known_above − known_above
    "roc_support": "min",  # the smallest cell of the two-by-two table at the row's threshold
    "known_below": "mean",
    "unlisted_above": "mean",  # those of known_above whose score is not a point of the calibration curve
    "entered": "mean",  # cumulative
    "censored": "mean",  # cumulative
    "implied_censored": "mean",  # the same, as a reader derives it from the published counts
    "is_exposed": "max",  # 1 if the grid point is disclosive against a total
    "priority": "max",  # thinning retains grid points of higher priority first
    "outcome_sum": "mean",
    "weight_sum": "mean",
}


class Pooling(Enum):
    """How the estimates of a row are combined over imputed sets."""

    MEAN = auto()
    RUBIN = auto()  # Rubin's rules on the identity scale
    RUBIN_LOGIT = auto()  # on the logit scale
    RUBIN_BY_MEASURE = auto()  # on the scale of the row's `measure`
    LINEAR_BAND = auto()  # `value_column` with `se`, `lower` and `upper`
    LOGIT_BAND = auto()  # `value_column` with `logit_se`, `lower` and `upper`


@dataclass(frozen=True)
class PoolingRule:
    """Pool `value_column` by `method`. Other counts and numbers are averaged; fixed columns take the maximum.

    `min_columns` take the minimum instead. With `requires_all_sets`, a row that any set lacks is dropped.
    """

    method: Pooling = Pooling.MEAN
    value_column: str = "estimate"
    requires_all_sets: bool = False
    min_columns: str = ""


@dataclass(frozen=True, kw_only=True)
class SuppressionRule:
    """What `disclosure.min_count` suppresses. Lists of columns are separated by spaces.

    `support` maps NUMBER columns to the counts that must all reach `min_count` ("" if the other fields
    suffice). A NUMBER column that it omits is always suppressed, as is a value whose count is missing.
    If the count `row_support` is too low, the row loses all numbers, its `revealing_columns`, and all counts
    but `retained_counts`. With `follows_analysis`, the rows of a suppressed analysis are dropped.
    """

    support: Mapping[str, str] = field(default_factory=dict)
    row_support: str = ""
    retained_counts: str = ""
    revealing_columns: str = ""
    follows_analysis: bool = False


@dataclass(frozen=True, kw_only=True)
class DifferencingRule:
    """How the table is protected against subtraction, under every setting.

    `outcome_counts` are rounded in rows that have a `hidden_count`. Rows that share `population_keys` are
    compared across models and variants. A curve is identified by `curve_keys`, and its grid is thinned until
    each cumulative count in `series` is safe against its other points and the rows of `reference_table`.
    With `is_binned`, the rows are bins, which are merged instead of dropped.
    """

    outcome_counts: str = ""
    population_keys: str = ""
    curve_keys: str = ""
    series: str = ""
    reference_table: str = ""
    is_binned: bool = False


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """One result table: its `name`, its `columns` in stored order, and the `key_columns` that identify a row.

    `pooling_rule`, `suppression_rule` and `differencing_rule` drive assembly. `since_version` is the format
    version that introduced the table, and `column_versions` gives it for columns added later: results of an
    earlier format are read with that table or column empty.
    """

    name: str
    key_columns: str
    columns: dict[str, ColumnKind]
    pooling_rule: PoolingRule = PoolingRule()
    suppression_rule: SuppressionRule = field(default_factory=SuppressionRule)
    differencing_rule: DifferencingRule = DifferencingRule()
    since_version: int = 1
    column_versions: Mapping[str, int] = field(default_factory=dict)

    def get_columns(self, *kinds: ColumnKind) -> list[str]:
        """Return the names of the columns of these `kinds`."""
        return [column for column, kind in self.columns.items() if kind in kinds]
