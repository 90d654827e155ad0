"""The differences between the settings or software versions of two runs."""

import json
from collections.abc import Iterator
from typing import Any

from calslope.results import Results


def diff_settings(old: Results, new: Results) -> list[list[str]]:
    """Return [key path, old value, new value] for each setting that differs between `old` and `new`."""
    old_keys, new_keys = old.study.dump_with_defaults(), new.study.dump_with_defaults()
    for keys in (old_keys, new_keys):
        # Drop inherited values, or one change would be listed for every variant.
        keys["sensitivity"] = {
            name: {key: value for key, value in variant.items() if value != keys[key]}
            for name, variant in keys["sensitivity"].items()
        }
    return list(_diff_values(old_keys, new_keys, ""))


def diff_versions(old: Results, new: Results) -> list[list[str]]:
    """Return [name, old version, new version] for each package that differs between `old` and `new`."""
    return list(_diff_values(old.versions, new.versions, ""))


def _diff_values(old: Any, new: Any, key_path: str) -> Iterator[list[str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _diff_values(old.get(key), new.get(key), f"{key_path}.{key}" if key_path else key)
    elif old != new:
        yield [key_path, _format_value(old), _format_value(new)]


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        provided = {key: item for key, item in value.items() if item not in (None, []) and item is not False}
        return "{" + ", ".join(f"{key}: {_format_value(item)}" for key, item in provided.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_value, value)) + "]"
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
