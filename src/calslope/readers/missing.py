"""The missing-value codes that a study declares in `data.missing_values`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray
from calslope.common.errors import InputError
from calslope.readers.column import Column
from calslope.readers.date_literals import parse_date_literal
from calslope.readers.names import NameIndex
from calslope.readers.normalization import fold_case, normalize_cells
from calslope.readers.number_literals import NumberFormat, parse_number_literal
from calslope.readers.table import Table

type MissingValues = Sequence[str] | Mapping[str, Sequence[str]]


def mask_missing_values(table: Table, missing_values: MissingValues, number_format: NumberFormat) -> None:
    """Set the cells of `table` that equal a code in `missing_values` to null, and add a note per column.

    `number_format` resolves the decimal separator of numbers stored as text.
    """
    for index, codes in _resolve_codes(table, missing_values).items():
        column = table.columns.get(index)
        if column is None or column.error:
            continue
        masks = {code: mask for code in codes if (mask := _match_code(column, code, number_format)).any()}
        if masks:
            is_missing = np.logical_or.reduce(list(masks.values()))
            cells = pc.if_else(is_missing, None, column.cells)
            table.columns[index] = replace(column, cells=cells, is_declared_missing=is_missing)
            name, matched_codes = table.names[index], ", ".join(map(repr, masks))
            table.notes.append(f"In column {name!r}, these codes were read as missing: {matched_codes}.")


def _resolve_codes(table: Table, missing_values: MissingValues) -> dict[int, list[str]]:
    if not isinstance(missing_values, Mapping):
        return {index: list(map(str, missing_values)) for index in table.columns}
    name_index = NameIndex(table.names)
    codes_by_index: dict[int, list[str]] = {}
    for name, codes in missing_values.items():
        if not (indices := name_index.find_indices(name)):
            hint = name_index.suggest_name(name)
            raise InputError(f"data.missing_values: the extract has no column {name!r}. {hint}")
        codes_by_index.setdefault(indices[0], []).extend(map(str, codes))
    return codes_by_index


def _match_code(column: Column, code: str, number_format: NumberFormat) -> BoolArray:
    code = code.strip()
    number, days = _parse_number(code, NumberFormat(".")), _parse_days(code)
    labels = column.value_labels if number is None else {}
    labelled = [value for value, label in labels.items() if fold_case(label) == fold_case(code)]
    if column.is_date:
        return np.isin(np.floor(column.to_floats()), [] if days is None else [days])
    if not column.is_text:
        return np.isin(column.to_floats(), labelled if number is None else [float(number)])
    # Arrow selects the candidates, so that Python parses only a few distinct values.
    text = normalize_cells(column.cells)
    matches = [code, *labelled]
    if number is not None:
        digits = r"\D?".join(f"{abs(number):f}".replace(".", "").strip("0"))
        candidates = text.filter(pc.match_substring_regex(text, rf"^[-+−0.,]*{digits}[0., ]*([eE].*)?$"))
        matches += [v for v in candidates.unique().to_pylist() if _parse_number(v, number_format) == number]
    elif days is not None and (year := re.search(r"\d{4}", code)):
        candidates = text.filter(pc.match_substring(text, year[0]))
        matches += [value for value in candidates.unique().to_pylist() if _parse_days(value) == days]
    return np.asarray(pc.is_in(pc.utf8_lower(text), pc.utf8_lower(matches)).to_numpy())


def _parse_number(text: str, number_format: NumberFormat) -> Decimal | None:
    if (number := parse_number_literal(text)) is None:
        return None
    is_decimal = not number.is_ambiguous or number_format.is_decimal(number.separator)
    return None if is_decimal is None else Decimal(number.to_python_literal(is_decimal))


def _parse_days(text: str) -> float | None:
    """Return the calendar day of `text` in days since 1970, or None unless it has exactly one reading."""
    date = parse_date_literal(text)
    readings = set(date[:2]) if date and not date.has_two_digit_year else set()
    days = [reading // 1 for reading in readings if reading is not None]
    return days[0] if len(days) == 1 else None
