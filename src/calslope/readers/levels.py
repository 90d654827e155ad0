"""Parse a column as categorical levels."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calslope.common.arrays import BoolArray
from calslope.common.errors import InputError
from calslope.readers.column import Column, UniqueValues
from calslope.readers.labels import NUMERIC_LABELS_HINT
from calslope.readers.normalization import (
    NUMERIC_MISSING_TOKENS,
    collapse_whitespace,
    fold_case,
    normalize_cells,
)
from calslope.readers.number_literals import NumberFormat, collect_separators, parse_number_literal

type _Key = Decimal | str  # shared by all spellings of a level: its number, or its case-folded text

# Other YAML loaders convert Yes, No, On and Off to Booleans.
_BOOLEAN_KEYS = {True: ("true", "yes", "y", "t", "on"), False: ("false", "no", "n", "f", "off")}
_BOOLEAN_ALIASES: dict[_Key, _Key] = {Decimal(1): "true", Decimal(0): "false"}
_BOOLEAN_ALIASES |= {alias: key for key, alias in _BOOLEAN_ALIASES.items()}
# Letter case has no meaning in a word, a usual abbreviation or a Roman numeral. It has in a genotype.
_WORD_PATTERN = re.compile(r".*[^\W\d_]{3}.*|[mfwuynt]|no|ja|s[ií]|on|[ivx]{1,2}")
_GENOTYPE_PATTERN = re.compile(r"(([a-z])[/|]?\2 ?){2,}|cc?dd?ee?")


@dataclass(frozen=True)
class Levels:
    """Each row's index in `codes` (-1 if missing) into the level `names` and value `labels` ("" if none)."""

    codes: NDArray[np.int32]
    names: list[str]
    labels: list[str]
    is_declared_missing: BoolArray | None = None

    @property
    def is_empty(self) -> BoolArray:
        """The mask of empty cells. A code in `data.missing_values` is missing, but not empty."""
        is_missing = self.codes < 0
        return is_missing if self.is_declared_missing is None else is_missing & ~self.is_declared_missing

    def format_level(self, level: int) -> str:
        """Format the name and value label of the index `level`."""
        name, label = self.names[level], self.labels[level]
        return f"{name} ({label})" if label else name

    def find_indices(self, code: str | float | int | bool) -> list[int]:
        """Return the indices of the levels that `code` denotes, by number, text or value label."""
        keys: list[_Key] = [*_BOOLEAN_KEYS[code]] if isinstance(code, bool) else [_build_key(str(code))]
        by_name = [i for i, key in enumerate(self._keys) if key in keys]
        if len(by_name) > 1 and not isinstance(code, bool):  # similar levels that were kept separate
            by_name = [i for i in by_name if self.names[i] == str(code)]
        by_label = [i for i, label in enumerate(self.labels) if label and _build_key(label) in keys]
        if by_name and by_label and by_name != by_label:
            candidates = " or ".join(self.format_level(i) for i in sorted({*by_name, *by_label}))
            raise InputError(
                f"The code {code!r} is ambiguous: it is one level's value and another's label, so it could "
                f"mean {candidates}. {NUMERIC_LABELS_HINT}"
            )
        if by_name or by_label or any(self.labels) or not set(self._keys) <= set(_BOOLEAN_ALIASES):
            return by_name or by_label
        return [i for i, key in enumerate(self._keys) if _BOOLEAN_ALIASES[key] == keys[0]]

    @cached_property
    def _keys(self) -> list[_Key]:
        return [_build_key(name) for name in self.names]


def parse_levels(
    column: Column, number_format: NumberFormat, similar_levels: str | None
) -> tuple[Levels, bool]:
    """Return the levels of `column` under `number_format`, and whether any spellings were merged.

    `similar_levels` ("merge" or "separate") resolves spellings that may be distinct codes; None rejects them.
    """
    unique = UniqueValues(normalize_cells(column.cells) if column.is_text else column.cells)
    spellings = [collapse_whitespace(column.format_value(value)) for value in unique.values]
    keys = _build_text_keys(spellings, number_format) if column.is_text else [*map(_build_key, spellings)]
    groups: dict[_Key, Counter[str]] = defaultdict(Counter)
    for key, spelling, row_count in zip(keys, spellings, unique.count_rows().tolist(), strict=True):
        if key != "" and spelling != "nan":
            groups[key][spelling] += row_count
    ambiguous = set() if similar_levels == "merge" else _find_ambiguous_keys(groups)
    if similar_levels is None:
        unique.raise_if_invalid(
            [key in ambiguous for key in keys],
            "codes that differ only in letter case or trailing zeros",
            "They may be distinct, like genotypes or diagnosis codes. Set `similar_levels: separate` under "
            "`data` to keep them apart, or `similar_levels: merge` to treat them as one level.",
        )
    names: list[str] = []
    indices: dict[str, int] = {}
    for key in sorted(groups, key=_get_natural_sort_key):
        is_separate = key in ambiguous
        for offset, spelling in enumerate(sorted(groups[key])):
            indices[spelling] = len(names) + offset * is_separate
        names += sorted(groups[key]) if is_separate else [_choose_name(key, groups[key])]
    codes = np.array([*(indices.get(spelling, -1) for spelling in spellings), -1], np.int32)[unique.codes]
    labels = {_build_key(column.format_value(code)): text for code, text in column.value_labels.items()}
    level_labels = [collapse_whitespace(labels.get(_build_key(name), "")) if labels else "" for name in names]
    return Levels(codes, names, level_labels, column.is_declared_missing), len(indices) > len(names)


def _build_key(text: str) -> _Key:
    literal = parse_number_literal(text.strip())
    if literal and literal.separator != "," and not (literal.is_percent or literal.thousands_separator):
        return Decimal(literal.to_python_literal())
    return _build_word_key(text)


def _build_word_key(text: str) -> str:
    return fold_case(text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text)


def _build_text_keys(spellings: list[str], number_format: NumberFormat) -> list[_Key]:
    """Return one key per spelling; "" for a missing value."""
    literals = [parse_number_literal(text) for text in spellings]
    separators = collect_separators(literals)
    keys: list[_Key] = []
    for text, n in zip(spellings, literals, strict=True):
        is_decimal = number_format.is_decimal(n.separator, separators) if n and n.is_ambiguous else True
        # 1E5 is more likely a ward than a number, and "1,2" in a file with decimal points is a list.
        is_list = n and n.separator == "," and is_decimal and not number_format.is_decimal(",")
        if not n or n.is_percent or is_decimal is None or is_list or re.fullmatch(r"\d+[eE]\d+", text):
            keys.append(_build_word_key(text))
        else:
            keys.append(Decimal(n.to_python_literal(is_decimal)))
    is_numeric = any(literals) and {key for key in keys if isinstance(key, str)} <= NUMERIC_MISSING_TOKENS
    return ["" if is_numeric and isinstance(key, str) else key for key in keys]


def _find_ambiguous_keys(groups: dict[_Key, Counter[str]]) -> set[_Key]:
    """Return the keys whose spellings may be distinct codes, such as AA and Aa, or 250.1 and 250.10."""
    has_fractions = any(isinstance(key, Decimal) and key != key.to_integral_value() for key in groups)

    def is_ambiguous(key: _Key, spellings: Counter[str]) -> bool:
        if isinstance(key, Decimal):
            fractions = {n.fraction for n in map(parse_number_literal, spellings) if n and n.fraction}
            return has_fractions and len(fractions) > 1
        is_code = _GENOTYPE_PATTERN.fullmatch(key) or not _WORD_PATTERN.fullmatch(key)
        return bool(is_code) and len({spelling.removesuffix(".") for spelling in spellings}) > 1

    return {key for key, spellings in groups.items() if len(spellings) > 1 and is_ambiguous(key, spellings)}


def _choose_name(key: _Key, row_counts: Counter[str]) -> str:
    """Return the most frequent spelling of text, or the shortest form of a number."""
    if isinstance(key, str):
        return max(sorted(row_counts), key=row_counts.__getitem__)
    text = f"{key:f}" if key else "0"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _get_natural_sort_key(key: _Key) -> tuple[Any, ...]:
    """Sort numbers by value, then text, with "site 2" before "site 10"."""
    if isinstance(key, Decimal):
        return (0, key)
    return (1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key)
