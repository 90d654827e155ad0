"""The base class, field types and validators of the study schema."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

type Rule = tuple[object, str]  # a condition, and the error message if it is false


class Section(BaseModel):
    """An immutable mapping of the study file that rejects unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,  # an up-to-date rerun never calls the validators
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_null_keys(cls, keys: Any) -> Any:
        """Treat a null value in `keys` as absent, unless the field's default is None."""
        if not isinstance(keys, dict):
            return keys
        non_nullable = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {key: value for key, value in keys.items() if value is not None or key not in non_nullable}

    def get_non_default_keys(self, *keys: str) -> list[str]:
        """Return those of `keys` whose values differ from their defaults."""
        fields = type(self).model_fields
        return [k for k in keys if getattr(self, k) != fields[k].get_default(call_default_factory=True)]


def check_rules(*rules: Rule) -> None:
    """Raise ValueError with one line for each of `rules` that is violated."""
    if violations := [message for is_satisfied, message in rules if not is_satisfied]:
        raise ValueError("\n".join(violations))


def coerce_to_list(value: Any) -> Any:
    """Wrap a scalar `value` in a list; None becomes []."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return []
    return value if isinstance(value, list | tuple | range | dict) else [value]


def check_unique[Item: Hashable](values: list[Item]) -> list[Item]:
    """Return `values`, or raise ValueError if any is repeated."""
    repeated = [str(value).removesuffix(".0") for value, count in Counter(values).items() if count > 1]
    check_rules((not repeated, f"lists {', '.join(repeated)} more than once; keep one of each"))
    return values


def format_keys(keys: Iterable[str]) -> str:
    """Join `keys`, each in backticks."""
    return ", ".join(f"`{key}`" for key in keys)


def _check_printable(text: str) -> str:
    # Word, LaTeX and terminals interpret control characters differently.
    control_characters = [c for c in text if unicodedata.category(c) in ("Cc", "Cs") and c not in "\n\t"]
    check_rules((not control_characters, "holds a control character; remove it"))
    return text


def _check_single_line(text: str) -> str:
    check_rules((text.strip(), "is empty; give a name"), ("\n" not in text.strip(), "must be on one line"))
    return text.strip()


def _normalize_codes(value: Any) -> Any:
    # Convert numbers to text, or pydantic would coerce 0 and 1 to booleans.
    items = coerce_to_list(value)
    if isinstance(items, dict):
        return items
    scalars = [item.item() if hasattr(item, "item") else item for item in items]
    return [str(item) if type(item) in (int, float) else item for item in scalars]


_SCALAR = {"type": ["string", "number", "boolean"]}
_ONE_OR_MORE = WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]})

Text = Annotated[str, AfterValidator(_check_printable)]
Name = Annotated[Text, Field(max_length=1000), AfterValidator(_check_single_line)]
Names = Annotated[list[Name], BeforeValidator(coerce_to_list), AfterValidator(check_unique), _ONE_OR_MORE]
Codes = Annotated[list[Text | bool], BeforeValidator(_normalize_codes), _ONE_OR_MORE]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
