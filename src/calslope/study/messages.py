"""Convert pydantic's validation errors to messages that name the key and the correction."""

import reprlib
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from calslope.study.section import Section, format_keys

# An example for each key that takes a mapping. `*` matches the name of a model or a variant.
_EXAMPLES = {
    "data": "{path: cohort.xlsx, sheet: Patients}",
    "where": "{PARAMCD: OS}",
    "outcome": "{time: days, status: status, event: 1}",
    "models": "{base: {risk: risk_5}}",
    "models.*": "{risk: risk_5}",
    "risk": "{1: risk_1y, 5: risk_5y}",
    "survival": "{1: s_1y, 5: s_5y}",
    "coefficients": "{age: 0.03, nodes: 0.45}",
    "baseline_survival": "{5: 0.8}, a survival for each horizon",
    "split": "{fraction: 0.3, seed: 1}",
    "labels": "{age: Age (years)}",
    "levels": "{0: Premenopausal, 1: Postmenopausal}",
    "censoring": "{model: cox}",
    "boundary": "{clip: 0.0001}",
    "uncertainty": "{method: bootstrap}",
    "sensitivity": "{marginal: {censoring: {risk_strata: 1}}}, or {} for no variants",
    "sensitivity.*": "{truncate_weights: 0.99}",
    "disclosure": "{min_count: 10, round_to: 5}",
}
_EXPECTED = {
    "list_type": "a list, such as [a, b]",
    "string_type": "text",
    "float_parsing": "a number, written with a decimal point",
    "float_type": "a number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "date_from_datetime_parsing": "a date such as 2015-01-31",
}


def format_validation_errors(root: type[Section], error: ValidationError) -> list[str]:
    """Return one message for each problem in `error`, raised by the schema `root`."""
    expected: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    problems = []
    for detail in error.errors():
        keys, parent = _resolve_location(root, detail["loc"])
        key_path = ".".join(keys)
        if message := _format_error(detail, keys, parent, root):
            problems += [f"{key_path}: {line}" if key_path else line for line in message.split("\n")]
        else:
            expected[key_path, reprlib.repr(detail["input"])].append(_format_expected_type(detail, keys))
    # A union fails once for each member; merge those errors into one message.
    for (key_path, actual), forms in expected.items():
        if not any(other.startswith(f"{key_path}.") for other in [*problems, *(p for p, _ in expected)]):
            formatted_value = "nothing" if actual == "None" else actual
            problems.append(
                f"{key_path}: found {formatted_value}, but this must be {', or '.join(dict.fromkeys(forms))}"
            )
    return [problem if problem.endswith("?") else f"{problem}." for problem in dict.fromkeys(problems)]


def _format_error(
    detail: ErrorDetails, keys: list[str], parent: type[Section], root: type[Section]
) -> str | None:
    context = detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            return _format_unknown_key(keys[-1], parent, root)
        case "missing":
            return "this key is required; add it"
        case "value_error":
            return str(context["error"])
        case "too_long" | "string_too_long":
            return f"this is longer than the limit of {context['max_length']:,}; shorten it"
        case "too_short" | "string_too_short":
            return "this is empty; give at least one"
    return None


def _format_expected_type(detail: ErrorDetails, keys: list[str]) -> str:
    if keys and detail["type"] in ("model_type", "dict_type"):
        example = _EXAMPLES.get(f"{keys[0]}.*" if len(keys) == 2 else "") or _EXAMPLES.get(keys[-1])
        return f"keys with values, such as {example or '{key: value}'}"
    return _EXPECTED.get(detail["type"]) or detail["msg"].removeprefix("Input should be ")


def _format_unknown_key(key: str, parent: type[Section], root: type[Section]) -> str:
    valid_keys = _get_fields(parent)
    parent_keys = [
        name
        for name, field in _get_fields(root).items()
        if any(key in _get_fields(s) for s in _find_sections(field))
    ]
    if parent is not root and key in _get_fields(root):
        return "this key belongs at the top level; move it there"
    if parent is root and parent_keys:
        return f"this key belongs under `{parent_keys[0]}`; move it there"
    if nearest := get_close_matches(key.casefold(), valid_keys, n=1, cutoff=0.5):
        return f"unknown key; did you mean `{nearest[0]}`?"
    return f"unknown key; remove it, or use one of {format_keys(valid_keys)}"


def _get_fields(section: type[Section]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _walk_annotation(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _walk_annotation(argument)


def _find_sections(annotation: Any) -> list[type[Section]]:
    return [
        kind for kind in _walk_annotation(annotation) if isinstance(kind, type) and issubclass(kind, Section)
    ]


def _resolve_location(
    root: type[Section], location: tuple[int | str, ...]
) -> tuple[list[str], type[Section]]:
    """Return the study keys in `location` without union tags, and the section of the last key."""
    keys: list[str] = []
    parent = root
    annotation: Any = root
    for step in location:
        if isinstance(step, int) or _is_union_tag(step, annotation):
            continue
        keys.append(step)
        if mappings := [kind for kind in _walk_annotation(annotation) if get_origin(kind) is dict]:
            annotation = get_args(mappings[0])[1]
        elif sections := _find_sections(annotation):
            parent = sections[0]
            annotation = _get_fields(parent).get(step)
    return keys, parent


def _is_union_tag(step: str, annotation: Any) -> bool:
    tags = (
        "[key]",
        "bool",
        "group count",
        "cut points",
        "str",
        "constrained-int",
        *(kind.__name__ for kind in _find_sections(annotation)),
    )
    return step in tags or step.startswith(("function-", "literal[", "dict[", "list["))
