import math

import pytest

from calslope.report.numbers import NumberFormat, format_p_value


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.7737, 0.4912, 1.0561), "0.77 (0.49 to 1.06)"),
        ((0.8004, 0.7969, 0.8039), "0.800 (0.797 to 0.804)"),  # two decimals would make it a point
        ((1.694, 1.0041, 2.386), "1.69 (1.004 to 2.39)"),  # 1.00 would seem to include 1
        ((0.78, 0.612, 0.9996), "0.78 (0.61 to 0.9996)"),
        ((1.58, 0.997, 2.17), "1.58 (1.00 to 2.17)"),
        ((-0.001, -0.3, 0.3), "0.00 (−0.30 to 0.30)"),
        ((0.0, 0.0, 0.0), "0.00 (0.00 to 0.00)"),
        ((0.5, math.nan, math.nan), "0.50"),
        ((0.0004, math.nan, math.nan), "0.0004"),
        ((math.nan,) * 3, "–"),
    ],
)
def test_format_estimate_keeps_the_digits_that_decide_the_interpretation(numbers, expected):
    assert NumberFormat().format_estimate(*numbers, null=1) == expected


def test_format_estimate_adapts_decimals_to_the_interval_width():
    assert (
        NumberFormat().format_estimate(1234567.8, 1200000.1, 1300000.9, None)
        == "1,234,568 (1,200,000 to 1,300,001)"
    )
    assert NumberFormat().format_estimate(0.0012345, 0.001, 0.0015, None) == "0.001234 (0.001000 to 0.001500)"


def test_format_estimate_does_not_pad_a_rounded_estimate():
    assert NumberFormat(significant=3).format_estimate(1.0, 0.996, 1.01) == "1.00 (0.996 to 1.01)"


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (0.0004, "<0.001"),
        (0.0123, "0.012"),
        (0.04996, "0.04996"),
        (0.0504, "0.050"),
        (0.456, "0.46"),
        (1, ">0.99"),
    ],
)
def test_format_p_value_keeps_its_side_of_0_05(p, expected):
    assert format_p_value(p) == expected
