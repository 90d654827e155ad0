"""Parse a text column as correctly rounded numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calslope.common.arrays import BoolArray, FloatArray
from calslope.readers.column import Column, InvalidCellsError, UniqueValues
from calslope.readers.normalization import NUMERIC_MISSING_TOKENS, normalize_cells
from calslope.readers.number_literals import NumberFormat, collect_separators, parse_number_literal

_KEYWORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(NUMERIC_MISSING_TOKENS, np.nan)
_KEYWORDS |= {sign + word: float(sign + word) for sign in ("", *"+-") for word in ("inf", "infinity", "nan")}


def parse_numbers(column: Column, number_format: NumberFormat) -> tuple[FloatArray, list[str]]:
    """Return the values of `column` under `number_format`, and notes on how separators were read."""
    values = cast_plain_numbers(column, number_format)
    return _parse_literals(column, number_format) if values is None else (values, [])


def is_number(text: str) -> bool:
    """Return whether `text` is valid in a numeric column."""
    return text.lower() in _KEYWORDS or parse_number_literal(text) is not None


def cast_plain_numbers(column: Column, number_format: NumberFormat) -> FloatArray | None:
    """Cast `column` with Arrow; None unless it has only digits and `number_format`'s decimal separator."""
    if not column.is_text:
        return column.to_floats()
    if number_format.is_decimal("."):
        values = _cast_to_floats(column.cells)
        return _cast_to_floats(normalize_cells(column.cells)) if values is None else values
    text = normalize_cells(column.cells)
    if pc.any(pc.match_substring(text, ".")).as_py():
        return None
    return _cast_to_floats(pc.replace_substring(text, ",", ".") if number_format.is_decimal(",") else text)


def _cast_to_floats(text: pa.ChunkedArray) -> FloatArray | None:
    try:
        text[:100].cast(pa.float64())  # fail early: Arrow converts the whole column before it raises
        return Column(text.cast(pa.float64())).to_floats()
    except pa.ArrowInvalid:
        return None


def _parse_literals(column: Column, number_format: NumberFormat) -> tuple[FloatArray, list[str]]:
    text = normalize_cells(column.cells)
    unique = UniqueValues(text if column.is_typed is None else pc.if_else(column.is_typed, None, text))
    literals = [parse_number_literal(value) for value in unique.values]
    separators = collect_separators(literals)
    is_decimal = {separator: number_format.is_decimal(separator, separators) for separator in ".,"}
    unique.raise_if_invalid(
        [not n and value.lower() not in _KEYWORDS for n, value in zip(literals, unique.values, strict=True)],
        "text that is not a number",
        "Give a plain number, without a unit or a sign such as <. If the text is a missing-value code, "
        "list it in `data.missing_values`.",
    )
    unique.raise_if_invalid(
        [n is not None and number_format.is_contradicted_by(n) for n in literals],
        f"a decimal separator other than the study's {number_format.declared_decimal!r}",
        "Correct the cells or `data.decimal`.",
    )
    unique.raise_if_invalid(
        [n is not None and n.is_ambiguous and is_decimal[n.separator] is None for n in literals],
        "an ambiguous number",
        'Its point or comma could be a decimal or a thousands separator. Set `decimal: ","` or '
        '`decimal: "."` under `data`, or save the file without thousands separators.',
    )
    numbers = [
        float(n.to_python_literal(not n.is_ambiguous or bool(is_decimal[n.separator])))
        if n
        else _KEYWORDS[value.lower()]
        for n, value in zip(literals, unique.values, strict=True)
    ]
    values = unique.expand_floats(numbers)
    if column.is_typed is not None:
        values[column.is_typed] = _cast_typed_cells(text, column.is_typed)
    _check_percent_signs(column, values, unique.expand_mask([bool(n and n.is_percent) for n in literals]))
    thousands = {n.separator for n in literals if n and n.is_ambiguous and not is_decimal[n.separator]}
    notes = [
        f"{s!r} was read as a thousands separator" for s in ",." if s in thousands | separators.thousands
    ]
    return values, notes + ["both '.' and ',' were read as decimal separators"] * (
        len(separators.decimal) > 1
    )


def _cast_typed_cells(text: pa.ChunkedArray, is_typed: BoolArray) -> FloatArray:
    if (values := _cast_to_floats(text.filter(is_typed))) is None:
        raise InvalidCellsError(
            pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d").fill_null(False).to_numpy() & is_typed,
            "a date instead of a number",
            "A spreadsheet converts entries such as 1.5 to dates. Restore the numbers from their source.",
        )
    return values


def _check_percent_signs(column: Column, values: FloatArray, has_sign: BoolArray) -> None:
    lacks_sign = ~has_sign & (np.abs(values) > 0)
    if column.is_typed is not None:  # a sheet stores a cell displayed as 12% as 0.12
        lacks_sign &= ~(column.is_typed & (np.abs(values) <= 1))
    if has_sign.any() and lacks_sign.any():
        raise InvalidCellsError(
            min(lacks_sign, has_sign, key=np.count_nonzero),
            "a mix of numbers with and without a % sign",
            "The scale is ambiguous. Use one scale for the whole column.",
        )
