"""Parse one date literal, in both day-first and month-first order."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from calslope.readers.column import EPOCH

type DateOrder = Literal["day", "month"]  # the first field of 03/04/2020

# English, German, French, Spanish, Italian and Dutch. Any prefix that identifies one month matches.
_MONTH_NAMES = (
    "january januar janvier enero gennaio januari",
    "february februar février febrero febbraio februari",
    "march märz mrz mars marzo maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
)
_WEEKDAY_PATTERN = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME_PATTERN = re.compile(
    r"(?:,? |t|:)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)
_DATE_PATTERNS = [
    re.compile(pattern.replace("~", "[-/., ]*").replace("MONTH", r"(?P<m>[^\W\d_]{3,})"))
    for pattern in (
        r"(?P<y>\d{4})[-/. 年] ?(?P<m>\d\d?)[-/. 月] ?(?P<d>\d\d?)[.日]?",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?(?: of| de)?~MONTH(?: de)?~(?P<y>\d{4}|\d\d)",
        r"MONTH~(?P<d>\d\d?)(?:st|nd|rd|th)?[-/., ]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})~MONTH~(?P<d>\d\d?)",
        r"(?P<first>\d\d?)[-/. ] ?(?P<second>\d\d?)[-/. ] ?(?P<y>\d{4}|\d\d)",
    )
]


class DateLiteral(NamedTuple):
    """Days since 1970-01-01 when read `day_first` and `month_first`; None where that order is invalid."""

    day_first: float | None
    month_first: float | None
    has_two_digit_year: bool = False


def parse_date_literal(text: str) -> DateLiteral | None:
    """Parse `text`, or return None if it is not a date in either order."""
    text = _WEEKDAY_PATTERN.sub("", " ".join(text.lower().split())) if len(text) < 80 else ""
    time = _TIME_PATTERN.search(text)
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text[: time.start()] if time else text):
            literal = _build_literal(match.groupdict(), time)
            return None if literal[:2] == (None, None) else literal
    return None


def collect_date_orders(literals: Iterable[DateLiteral | None]) -> set[DateOrder]:
    """Return the orders of those `literals`, such as 19/02/2013, that are valid in only one."""
    decisive = (date for date in literals if date and not date.has_two_digit_year and None in date[:2])
    return {"day" if date.month_first is None else "month" for date in decisive}


def convert_to_days(timestamp: dt.datetime) -> float:
    """Return the local time of `timestamp` in days since 1970-01-01."""
    return (timestamp.replace(tzinfo=None) - EPOCH) / dt.timedelta(days=1)


def _build_literal(fields: dict[str, str], time: re.Match[str] | None) -> DateLiteral:
    has_two_digit_year = len(fields["y"]) == 2
    year = int(fields["y"]) + 2000 * has_two_digit_year
    if "first" in fields:
        first, second = int(fields["first"]), int(fields["second"])
        day_first, month_first = (_compute_days(year, *f, time) for f in ((second, first), (first, second)))
    else:
        day_first = month_first = _compute_days(year, _parse_month(fields["m"]), int(fields["d"]), time)
    return DateLiteral(day_first, month_first, has_two_digit_year)


def _parse_month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    months = [month for month, names in enumerate(_MONTH_NAMES, 1) if f" {text}" in f" {names}"]
    return months[0] if len(months) == 1 else 0


def _compute_days(year: int, month: int, day: int, time: re.Match[str] | None) -> float | None:
    hour, minute, second, meridiem = time.groups("") if time else ("0", "0", "", "")
    hours = int(hour) % 12 + 12 * (meridiem == "p") if meridiem else int(hour)
    try:
        seconds = dt.timedelta(seconds=float(second.replace(",", ".") or 0))
        return convert_to_days(dt.datetime(year, month, day, hours, int(minute)) + seconds)
    except ValueError, OverflowError:
        return None
