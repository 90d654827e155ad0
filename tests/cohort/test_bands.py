import numpy as np
import pandas as pd
import pytest

import calslope
from calslope.cohort import format_descriptive_column
from tests.support.cohorts import (
    SURVIVAL,
    build_test_cohort,
    get_error_message,
    make_four_rows,
    simulate_cohort,
)

DATES = ["2019-12-31", "2020-01-01", "2019-03-31", None]


def get_bands(values, **keys):
    cohort = build_test_cohort(make_four_rows(x=values), subgroups=[{"column": "x"} | keys])
    return cohort.validation_set[format_descriptive_column("x")]


def test_read_bands_includes_lower_break():
    bands = get_bands([65, 49.99, 50, None], breaks=[50, 65])
    assert bands.cat.ordered
    assert bands.cat.categories.tolist() == ["under 50", "50 to under 65", "65 and over"]
    assert bands.cat.codes.tolist() == [2, 0, 1, -1]


@pytest.mark.parametrize(
    ("value", "cut"),
    [(0.7 + 0.1, 0.8), (float(np.float32(0.7)), 0.7), (0.3 - 0.1 - 0.2, 0), (25 - 4e-15, 25)],
)
def test_read_bands_ignores_round_off(value, cut):
    assert get_bands([value, cut - 1e-6, cut, cut + 1], breaks=cut).cat.codes.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("values", "period", "expected"),
    [
        (DATES, "year", ["2019", "2020", "2019"]),
        (DATES, "quarter", ["2019 Q4", "2020 Q1", "2019 Q1"]),
        (DATES, "month", ["2019-12", "2020-01", "2019-03"]),
        ([1969, 2020, 1969, None], "year", ["1969", "2020", "1969"]),
    ],
)
def test_read_bands_assigns_calendar_periods(values, period, expected):
    bands = get_bands(values, by=period)
    assert bands.dropna().tolist() == expected
    assert bands.cat.categories.tolist() == sorted(set(expected))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"column": "day", "breaks": [2]}, "Replace `breaks` with `by: year`"),
        ({"column": "day", "by": "month"}, "the limit is 100"),
        ({"column": "x", "breaks": [2, 1]}, "increasing order"),
        ({"column": "x", "breaks": [1], "by": "year"}, "not both"),
    ],
)
def test_read_bands_rejects_invalid_subgroup(keys, message):
    frame = simulate_cohort().assign(day=pd.date_range("2000-01-05", periods=400, freq="10D"))
    assert message in get_error_message(frame, subgroups=[keys])


def test_validate_describes_banded_column_as_numbers():
    frame, subgroups = simulate_cohort(), [{"column": "x", "breaks": [0]}]
    result = calslope.validate(frame, **SURVIVAL, subgroups=subgroups, characteristics=["x"], sensitivity={})
    sizes = result.table.query("measure == 'slope'").set_index("subgroup")["n"].to_dict()
    assert sizes == {"all": 400, "x=under 0": sum(frame["x"] < 0), "x=0 and over": sum(frame["x"] >= 0)}
    means = result.tables["characteristics"].query("group == 'validation'")["mean"]
    assert means.item() == pytest.approx(frame["x"].mean())
