"""Parse one number literal, and resolve whether its separator is decimal or groups thousands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_NUMBER_PATTERN = re.compile(
    r"""(?P<sign>[-+−]?)
    (?P<integer> \d* | [1-9]\d{0,2} (?P<group>[.,'’\ \xa0\u2009\u202f]) \d{3} (?:(?P=group)\d{3})*
               | [1-9]\d? (?P<lakh>,) (?:\d\d,)+ \d{3} )
    (?: (?P<separator>[.,]) (?P<fraction>\d*) )?
    (?: [eE] (?P<exponent>[-+]?\d{1,4}) )?
    [\ \xa0\u202f]? (?P<percent>%)?""",
    re.VERBOSE | re.ASCII,
)


class NumberLiteral(NamedTuple):
    """The signed `integer_part`, `fraction` and `exponent` of a number, and its separators ("" if none)."""

    integer_part: str
    fraction: str
    exponent: int
    separator: str  # precedes `fraction`
    thousands_separator: str
    is_percent: bool
    is_ambiguous: bool  # 1.826 or 1,826: `separator` may group thousands

    def to_python_literal(self, is_decimal: bool = True) -> str:
        """Format the number for float(). `is_decimal` says whether `separator` is the decimal separator."""
        # A percentage shifts the exponent, because dividing would round a second time.
        return f"{self.integer_part}{'.' * is_decimal}{self.fraction}e{self.exponent - 2 * self.is_percent}"


def parse_number_literal(text: str) -> NumberLiteral | None:
    """Parse `text`, or return None if it is not a number."""
    if not (match := _NUMBER_PATTERN.fullmatch(text)):
        return None
    sign, integer, group, lakh, separator, fraction, exponent, percent = match.groups("")
    group = group or lakh
    if not (integer or fraction) or (group and group == separator):
        return None
    is_ambiguous = len(fraction) == 3 and 0 < len(integer) <= 3 and integer[0] != "0"
    is_ambiguous &= not (exponent or percent)
    integer = sign.replace("−", "-") + integer.replace(group, "")
    return NumberLiteral(integer, fraction, int(exponent or 0), separator, group, bool(percent), is_ambiguous)


class Separators(NamedTuple):
    """The `decimal` and `thousands` separators that unambiguous numbers use."""

    decimal: frozenset[str] = frozenset()
    thousands: frozenset[str] = frozenset()


_NO_SEPARATORS = Separators()


def collect_separators(literals: Iterable[NumberLiteral | None]) -> Separators:
    """Return the separators of the unambiguous `literals`."""
    unambiguous = [literal for literal in literals if literal and not literal.is_ambiguous]
    return Separators(
        frozenset(literal.separator for literal in unambiguous if literal.fraction),
        frozenset(literal.thousands_separator for literal in unambiguous) - {""},
    )


@dataclass(frozen=True)
class NumberFormat:
    """A file's number format: the study's `declared_decimal`, the `delimiter`, and `observed` separators."""

    declared_decimal: str | None
    delimiter: str | None = None
    observed: Separators = _NO_SEPARATORS

    def is_decimal(self, separator: str, in_column: Separators = _NO_SEPARATORS) -> bool | None:
        """Return whether `separator` in 1.826 or 1,826 is decimal, given those `in_column`, or None."""
        if self.declared_decimal:
            return separator == self.declared_decimal
        if separator in in_column.thousands:
            return None if separator in in_column.decimal else False
        decimals = in_column.decimal or self.observed.decimal
        if decimals == {separator}:
            return True
        if separator == ",":
            return False if decimals == {"."} and self.delimiter == "," else None
        if not decimals:
            return None if self.delimiter == ";" else True
        return True if self.delimiter == "," and "." in decimals and not in_column.decimal else None

    def is_contradicted_by(self, literal: NumberLiteral) -> bool:
        """Return whether `literal` contradicts the declared decimal separator."""
        if not (declared := self.declared_decimal) or literal.is_ambiguous:
            return False
        return literal.separator not in ("", declared) or literal.thousands_separator == declared
