"""Load and validate a study from a YAML file or a mapping."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from calslope.common.decoding import detect_encoding
from calslope.common.errors import InputError
from calslope.study.messages import format_validation_errors
from calslope.study.section import Section

_MAX_BYTES = 1_000_000
_DUPLICATE_KEY = "is given twice; keep one"
_SYNTAX_HINT = " Indent with spaces, close every bracket, and put quotes around text that holds : { } # or %."


class _Loader(yaml.SafeLoader):
    """Keep scalars as strings: YAML 1.1 would read No as false and the code 010 as 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Construct `node`, recursively if `deep`, and reject duplicate keys."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value.strip() in seen:
                problem = f"the key `{key.value}` {_DUPLICATE_KEY}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value.strip())
        return super().construct_mapping(node, deep)


def parse_section[Parsed: Section](
    schema: type[Parsed], keys: Mapping[str, Any], directory: Path | None = None
) -> Parsed:
    """Validate `keys` against `schema`, or raise InputError. Model files are relative to `directory`."""
    try:
        return schema.model_validate(keys, context=directory)
    except ValidationError as error:
        raise InputError(*format_validation_errors(schema, error)) from None


def read_yaml(path: Path, noun: str = "study file") -> dict[str, Any]:
    """Read the file at `path`, which errors call `noun`, as a mapping of unvalidated keys."""
    text = _read_text(path, noun)
    try:
        keys = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(_format_syntax_error(path, error)) from None
    except yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError:
        raise InputError(f"{path.name} is not plain YAML. Remove control characters and `!` tags.") from None
    if not isinstance(keys, dict):
        hint = " `calslope init EXTRACT` drafts one." * (noun == "study file")
        raise InputError(f"{path.name} is not a {noun}.{hint}")
    return keys


def _read_text(path: Path, noun: str) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path.name} is over 1 MB, too large for a {noun}. Is it the extract?")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The {noun} {path} cannot be read: {error.strerror}.") from None
    if (encoding := detect_encoding(content)) is None:
        raise InputError(f"{path.name} is not text. Save the {noun} as UTF-8.")
    # Text copied from a web page has no-break spaces, which YAML takes for part of a word.
    return content.decode(encoding).replace("\xa0", " ")


def _format_syntax_error(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    problem = str(error.problem).replace("character '\\t'", "a tab")
    return f"{path.name}{line}: {problem}.{'' if _DUPLICATE_KEY in problem else _SYNTAX_HINT}"
