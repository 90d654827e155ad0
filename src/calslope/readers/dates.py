"""Parse a column of text or serial numbers as days since 1970-01-01."""

import datetime as dt
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.readers.column import Column, InvalidCellsError, UniqueValues, convert_arrow_array
from calslope.readers.date_literals import (
    DateLiteral,
    DateOrder,
    collect_date_orders,
    convert_to_days,
    parse_date_literal,
)
from calslope.readers.normalization import NUMERIC_MISSING_TOKENS, normalize_cells
from calslope.readers.number_literals import parse_number_literal

_EPOCH_SERIALS = {"excel": 25_569, "stata": 3_653, "sas": 3_653, "r": 0}  # the serial number of 1970-01-01
_SAMPLE_DATE = dt.datetime(2013, 12, 19, tzinfo=dt.UTC)
_DIRECTIVES = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mon": "%b", "mm": "%m", "dd": "%d"}

type _Literals = list[DateLiteral | None]


def normalize_date_format(date_format: str) -> str:
    """Return `date_format` as a program name or a strptime pattern: DD/MM/YYYY becomes %d/%m/%Y."""
    pattern = date_format
    if "%" not in pattern:
        pattern = re.sub("|".join(_DIRECTIVES), lambda match: _DIRECTIVES[match[0]], pattern.lower())
    if pattern not in _EPOCH_SERIALS and not _is_complete_pattern(pattern):
        raise InputError(
            f"`date_format` is {date_format!r}, which does not give a day, a month and a year. Write it like "
            f'"%d/%m/%Y" or DD/MM/YYYY, or for serial day numbers as one of {", ".join(_EPOCH_SERIALS)}.'
        )
    return pattern


def parse_dates(
    column: Column, pattern: str | None, get_file_orders: Callable[[], set[DateOrder]]
) -> FloatArray:
    """Parse `column` with the optional `pattern`. `get_file_orders` returns the other columns' orders."""
    if column.is_date:
        return column.to_floats()
    text = normalize_cells(column.cells if column.is_text else column.cells.cast(pa.string()))
    if pattern is None and (iso_days := cast_iso_dates(text)) is not None:
        return iso_days
    unique = UniqueValues(text)
    literals = [_parse_with_pattern(value, pattern) or parse_date_literal(value) for value in unique.values]
    _check_parsed(unique, literals, pattern)
    _check_partial_conversion(column, unique)
    declared_order = {"%d": "day", "%m": "month"}.get((pattern or "").replace("%-", "%")[:2])
    order = declared_order or _infer_order(unique, literals, get_file_orders)
    days = [(d.day_first if order == "day" else d.month_first) if d else np.nan for d in literals]
    unique.raise_if_invalid(
        [day is None for day in days],
        f"a date that is not {order}-first, unlike {'`date_format`' if declared_order else 'the others'},",
        "Write all dates in one format, preferably 2020-04-03.",
    )
    return unique.expand_floats([day or 0.0 for day in days])


def cast_iso_dates(text: pa.ChunkedArray) -> FloatArray | None:
    """Cast `text` with Arrow, or return None unless every cell is an ISO 8601 date."""
    try:
        text[:100].cast(pa.timestamp("us"))  # fail early
        return convert_arrow_array(text.cast(pa.timestamp("us"))).to_floats()
    except pa.ArrowInvalid:
        return None


def _is_complete_pattern(pattern: str) -> bool:
    try:
        return dt.datetime.strptime(_SAMPLE_DATE.strftime(pattern), pattern).date() == _SAMPLE_DATE.date()
    except ValueError, re.error:
        return False


def _parse_with_pattern(text: str, pattern: str | None) -> DateLiteral | None:
    if pattern is None:
        return None
    if pattern in _EPOCH_SERIALS:
        serial = parse_number_literal(text)
        days = float(serial.to_python_literal()) - _EPOCH_SERIALS[pattern] if serial else np.inf
        return DateLiteral(days, days) if abs(days) < 100_000 else None
    if text.isdecimal():
        digit_count = len(_SAMPLE_DATE.strftime(pattern))
        if len(text) < digit_count - 1:
            return None
        text = text.zfill(digit_count)  # stored as a number, 03042020 loses its leading zero
    try:
        days = convert_to_days(dt.datetime.strptime(text, pattern))
    except ValueError:
        return None
    return DateLiteral(days, days)


def _check_parsed(unique: UniqueValues, literals: _Literals, pattern: str | None) -> None:
    pairs = zip(literals, unique.values, strict=True)
    unparsed = [None if date or text.lower() in NUMERIC_MISSING_TOKENS else text for date, text in pairs]
    missing_hint = "If it is a missing-value code, list it in `data.missing_values`."
    unique.raise_if_invalid(
        [bool(text and parse_number_literal(text)) for text in unparsed],
        "a number instead of a date",
        "That is ambiguous, because each program counts days from its own epoch. Save the column as dates, "
        f"or name the program with `date_format`: {', '.join(_EPOCH_SERIALS)}. {missing_hint}",
    )
    unique.raise_if_invalid(
        [text is not None for text in unparsed],
        "text that is not a date" + (f" of the form {pattern}" if pattern else ""),
        f'Write a valid date such as 2020-04-03, or set `date_format`, such as "%d/%m/%Y". {missing_hint}',
    )
    unique.raise_if_invalid(
        [date is not None and date.has_two_digit_year for date in literals],
        "a date with a two-digit year",
        'That is ambiguous. Save four-digit years, or set `date_format`, such as "%d/%m/%y" or "%d-%b-%y", '
        "which reads 69 to 99 as 1969 to 1999 and the rest as 2000 to 2068.",
    )


def _check_partial_conversion(column: Column, unique: UniqueValues) -> None:
    """A spreadsheet in a month-first locale misreads 03/04/2020 and leaves 19/02/2013 as text."""
    if column.is_typed is None:
        return
    literals = [parse_date_literal(value) for value in unique.values]
    is_unconverted = unique.expand_mask([bool(collect_date_orders([date])) for date in literals])
    is_ambiguous = unique.expand_mask(_flag_order_dependent(literals)) & ~is_unconverted
    converted = column.cells.filter(column.is_typed).unique().drop_null().to_pylist()
    days = [int(match[1]) for text in converted if (match := re.match(r"\d{4}-\d\d-(\d\d)", text))]
    if is_unconverted.any() and not is_ambiguous.any() and days and max(days) <= 12:
        raise InvalidCellsError(
            is_unconverted,
            "a date left as text among date cells",
            "No date cell has a day above 12, so the spreadsheet has probably swapped their days and months. "
            "Import the dates again from their source, in the correct order.",
        )


def _flag_order_dependent(literals: _Literals) -> list[bool]:
    return [date is not None and date.day_first != date.month_first for date in literals]


def _infer_order(
    unique: UniqueValues, literals: _Literals, get_file_orders: Callable[[], set[DateOrder]]
) -> DateOrder:
    if collect_date_orders(literals):
        month_first_count = unique.expand_mask([bool(d and d.day_first is None) for d in literals]).sum()
        day_first_count = unique.expand_mask([bool(d and d.month_first is None) for d in literals]).sum()
        return "month" if month_first_count > day_first_count else "day"
    is_ambiguous = _flag_order_dependent(literals)
    if any(is_ambiguous) and len(file_orders := get_file_orders()) == 1:
        return file_orders.pop()
    hint = 'Set the order of day and month with `date_format: "%d/%m/%Y"` or `date_format: "%m/%d/%Y"`.'
    unique.raise_if_invalid(is_ambiguous, "an ambiguous date", hint)
    return "day"
