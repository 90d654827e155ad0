import datetime as dt

import numpy as np
import pandas as pd
import pytest

from calslope.readers import read_frame
from tests.readers.support import assert_floats_equal, build_extract, count_days, get_error_message

EXPECTED_DAYS = count_days("2013-02-19")


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2013-02-19",
            "2013/2/19",
            "20130219",
            20130219,
            20130219.0,
            "19/02/2013",
            "2/19/2013",
            "19.02.2013",
        ),
        *("19FEB2013", "19-Feb-2013", "Feb 19, 2013", "Tuesday, 19th February 2013", "19. Februar 2013"),
        *("19 février 2013", "19 de febrero de 2013", "2013-Feb-19", "2013年2月19日", dt.date(2013, 2, 19)),
    ],
)
def test_parse_dates_parses_unambiguous_literals(spelling):
    assert_floats_equal(build_extract([spelling, None]).parse_dates("x"), [EXPECTED_DAYS, np.nan])


@pytest.mark.parametrize(
    "spelling",
    [
        "2013-02-19 18:00",
        "2013-02-19T18:00:00.000Z",
        "2013-02-19T18:00:00+01:00",
        "19FEB2013:18:00:00",
        "2/19/2013 6:00 PM",
    ],
)
def test_parse_dates_keeps_time_of_day(spelling):
    assert_floats_equal(build_extract([spelling]).parse_dates("x"), [EXPECTED_DAYS + 0.75])


def test_parse_dates_ignores_daylight_saving_time():
    timestamps = pd.to_datetime(["2013-02-19", "2013-07-01"]).tz_localize("Europe/Zurich")
    assert_floats_equal(
        read_frame(pd.DataFrame({"x": timestamps}), None).parse_dates("x"),
        [EXPECTED_DAYS, count_days("2013-07-01")],
    )


def test_parse_dates_rejects_ambiguous_order():
    output = get_error_message(build_extract(["01/01/2020", "03/04/2020"]).parse_dates, "x")
    assert "an ambiguous date in 1 row (row 2: '03/04/2020')" in output
    assert "date_format" in output


def test_parse_dates_infers_order_from_other_dates():
    assert_floats_equal(
        build_extract(["03/04/2020", "19/02/2013"]).parse_dates("x"),
        [count_days("2020-04-03"), EXPECTED_DAYS],
    )
    assert_floats_equal(
        build_extract(["03/04/2020", "02/19/2013"]).parse_dates("x"),
        [count_days("2020-03-04"), EXPECTED_DAYS],
    )
    frame = pd.DataFrame({"start": ["02/19/2013"], "end": ["03/04/2020"]})
    assert_floats_equal(read_frame(frame, None).parse_dates("end"), [count_days("2020-03-04")])


@pytest.mark.parametrize(
    ("date_format", "cell"),
    [
        ("%d/%m/%Y", "03/04/2020"),
        ("MM/DD/YYYY", "04/03/2020"),
        ("%d/%m/%Y", "03.04.2020 00:00"),
        ("%d/%m/%Y", "2020-04-03"),
        ("%d-%b-%y", "03-Apr-20"),
        ("ddmmyyyy", 3042020),
        ("excel", 43924),
        ("Stata", 22008),
        ("r", 18355),
    ],
)
def test_parse_dates_applies_date_format(date_format, cell):
    assert_floats_equal(
        build_extract([cell], date_format=date_format).parse_dates("x"), [count_days("2020-04-03")]
    )


@pytest.mark.parametrize(
    ("cells", "date_format", "expected"),
    [
        (
            ["19/02/2013", "20/02/2013", "02/19/2013"],
            None,
            "not day-first, unlike the others, in 1 row (row 3",
        ),
        (["02/19/2013"], "%d/%m/%Y", "not day-first, unlike `date_format`"),
        (["19-Feb-13"], None, "two-digit year"),
        (["2013-02-30"], None, "not a date"),
        (["2013-02"], None, "not a date"),
        ([2013], None, "number instead of a date"),
        (["41324"], "%Y%m%d", "number instead of a date"),
    ],
)
def test_parse_dates_rejects_invalid_cells(cells, date_format, expected):
    assert expected in get_error_message(build_extract(cells, date_format=date_format).parse_dates, "x")


@pytest.mark.parametrize("date_format", ["%d/%M/%Y", "%Y", "european", "%d%d", "%"])
def test_from_frame_rejects_incomplete_date_format(date_format):
    assert "`date_format`" in get_error_message(build_extract, ["2020-01-01"], date_format=date_format)


def test_parse_numbers_rejects_date_column():
    extract = read_frame(pd.DataFrame({"x": pd.to_datetime(["2013-02-19"])}), None)
    assert "`start` and `end`" in get_error_message(extract.parse_numbers, "x")
    assert extract.parse_levels("x").names == ["2013-02-19"]
