"""Number formatting, shared by every output format."""

import math
from dataclasses import dataclass

EMPTY_CELL = "–"
TOLERANCE = 1e-10  # of floating-point round-off
_MAX_DECIMALS = 12


def are_finite(*values: float) -> bool:
    """Return whether all `values` are finite."""
    return all(map(math.isfinite, values))


def format_decimal(value: float) -> str:
    """Format the setting or grid point `value` without trailing zeros."""
    return f"{value:,.10g}".replace("-", "−") if are_finite(value) else EMPTY_CELL


def format_percent(fraction: float) -> str:
    """Format the setting `fraction` as a percentage."""
    return f"{format_decimal(fraction * 100)}%"


def format_p_value(p: float) -> str:
    """Format `p`, never rounding a value below 0.05 to 0.050."""
    if not are_finite(p):
        return EMPTY_CELL
    if p < 0.001:
        return "<0.001"
    if p > 0.99:
        return ">0.99"
    decimals = _count_distinguishing_decimals(p, 0.05, 3) if p < 0.05 else 3 if p < 0.0995 else 2
    return f"{p:.{decimals}f}"


def format_p_statement(p: float) -> str:
    """Format `p` as "p = 0.012" or "p < 0.001"."""
    text = format_p_value(p)
    return f"p {text[0]} {text[1:]}" if text[0] in "<>" else f"p = {text}"


def count_decimals(value: float, significant: int = 3) -> int:
    """Return the number of decimals that gives `value` `significant` digits."""
    exponent = math.floor(math.log10(abs(value))) if value and are_finite(value) else 0
    return min(max(0, significant - 1 - exponent), _MAX_DECIMALS)


def count_interval_decimals(lower: float, upper: float, decimals: int | None) -> int:
    """Return `decimals`, or more if the interval from `lower` to `upper` is too narrow for them."""
    width = upper - lower
    if not width > TOLERANCE * max(1, abs(upper)):
        return count_decimals(upper if abs(upper) > TOLERANCE else 0) if decimals is None else decimals
    if decimals is None:
        return count_decimals(width)
    # An interval spans at least two units of its last digit, within 3 extra decimals.
    return max(decimals, min(count_decimals(width / 2, 1), decimals + 3))


def _count_distinguishing_decimals(value: float, reference: float, min_decimals: int) -> int:
    sufficient = (count for count in range(min_decimals, _MAX_DECIMALS) if round(value, count) != reference)
    return next(sufficient, min_decimals)


@dataclass(frozen=True)
class NumberFormat:
    """Formats estimates with at most `significant` digits, which is all that disclosure control stores."""

    significant: int | None = None

    def format_number(self, value: float, decimals: int | None = 2) -> str:
        """Format `value` with `decimals`, or with three significant digits if that is None."""
        if not are_finite(value):
            return EMPTY_CELL
        decimals = count_decimals(value) if decimals is None else decimals
        if self.significant and value:
            decimals = min(decimals, count_decimals(value, self.significant))
        return f"{value:z,.{decimals}f}".replace("-", "−")

    def format_estimate(
        self, estimate: float, lower: float, upper: float, decimals: int | None = 2, null: float | None = None
    ) -> str:
        """Format `estimate` and, in brackets, `format_bounds` of `lower`, `upper`, `decimals` and `null`."""
        if are_finite(estimate, lower, upper):
            text = self.format_number(estimate, count_interval_decimals(lower, upper, decimals))
            return f"{text} ({self.format_bounds(lower, upper, decimals, null)})"
        if decimals is not None and abs(estimate) >= TOLERANCE:
            decimals = _count_distinguishing_decimals(estimate, 0, decimals)
        return self.format_number(estimate, decimals)

    def format_bounds(
        self, lower: float, upper: float, decimals: int | None = 2, null: float | None = None
    ) -> str:
        """Format "`lower` to `upper`" with `decimals`. A bound that excludes `null` is not rounded to it."""
        if not are_finite(lower, upper):
            return EMPTY_CELL
        lower_decimals = upper_decimals = count_interval_decimals(lower, upper, decimals)
        if null is not None and lower > null + TOLERANCE:
            lower_decimals = _count_distinguishing_decimals(lower, null, lower_decimals)
        if null is not None and upper < null - TOLERANCE:
            upper_decimals = _count_distinguishing_decimals(upper, null, upper_decimals)
        return f"{self.format_number(lower, lower_decimals)} to {self.format_number(upper, upper_decimals)}"
