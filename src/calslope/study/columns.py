"""The schemas of a subgroup and of a column's labels."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_serializer, model_validator

from calslope.common import limits
from calslope.study.section import Name, Section, Text, check_rules, check_unique, coerce_to_list


def check_increasing(values: list[float]) -> list[float]:
    """Return `values`, or raise ValueError unless they increase by more than round-off."""
    check_unique([f"{value:.12g}" for value in values])
    check_rules((all(a < b for a, b in pairwise(values)), "list the values in increasing order"))
    return values


class Subgroup(Section):
    """A subgroup `column`: its own levels, bands between `breaks`, or calendar periods of length `by`."""

    column: Name
    breaks: Annotated[
        list[float],
        Field(max_length=limits.LEVELS - 1),
        BeforeValidator(coerce_to_list),
        AfterValidator(check_increasing),
    ] = []
    """The breaks between bands of a numeric column. A band includes its lower break."""
    by: Literal["year", "quarter", "month"] | None = None
    """The calendar period of a date column."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        check_rules((not (self.breaks and self.by), "give `breaks` for numbers or `by` for dates, not both"))
        return self

    @model_serializer(mode="plain")
    def _serialize(self) -> str | dict[str, Any]:
        keys = {key: getattr(self, key) for key in self.get_non_default_keys("breaks", "by")}
        return {"column": self.column} | keys if keys else self.column

    @property
    def is_ordered(self) -> bool:
        """Whether the levels are bands or periods."""
        return bool(self.breaks or self.by)


class ColumnLabels(Section):
    """The `label` of a column, and the labels of its `levels`."""

    label: Name | None = None
    levels: dict[Text, Name] = {}


def _normalize_subgroups(value: Any) -> Any:
    items = [value] if isinstance(value, dict) else coerce_to_list(value)
    return [item if isinstance(item, dict | Subgroup) else {"column": item} for item in items]


def _check_unique_columns(subgroups: list[Subgroup]) -> list[Subgroup]:
    check_unique([subgroup.column for subgroup in subgroups])
    return subgroups


def _normalize_labels(value: Any) -> Any:
    if not isinstance(value, dict):
        return value if isinstance(value, ColumnLabels) else {"label": value}
    keys = {str(key): item for key, item in value.items()}
    if isinstance(levels := keys.get("levels"), dict):
        keys["levels"] = {str(code): label for code, label in levels.items()}
    return keys


Subgroups = Annotated[
    list[Subgroup],
    BeforeValidator(_normalize_subgroups, json_schema_input_type=str | Subgroup | list[str | Subgroup]),
    AfterValidator(_check_unique_columns),
]
Labels = dict[
    Name,
    Annotated[ColumnLabels, BeforeValidator(_normalize_labels, json_schema_input_type=str | ColumnLabels)],
]
