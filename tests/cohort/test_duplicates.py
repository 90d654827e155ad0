"""Repeated rows stop the run unless chance or a declared column explains them."""

import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import BINARY, build_test_cohort, get_error_message, simulate_cohort


def simulate_without_id(row_count=200):
    return simulate_cohort(row_count).drop(columns="id").round({"time": 2, "risk": 6})


def simulate_points_score(row_count, seed=1):
    frame = simulate_cohort(row_count, seed).drop(columns="id")
    return frame.assign(time=np.ceil(frame["time"]), risk=frame["risk"].round(1).clip(0.1, 0.9))


@pytest.mark.parametrize(
    ("frame", "repeat_count", "keys"),
    [
        (simulate_without_id(), 200, {}),
        (simulate_without_id(), 10, {}),
        (simulate_without_id().assign(time=lambda f: f["time"].clip(upper=4)), 20, {}),
        (simulate_without_id(), 200, BINARY),
        (simulate_without_id(), 100, BINARY),
    ],
)
def test_check_duplicates_counts_repeats(frame, repeat_count, keys):
    message = get_error_message(pd.concat([frame, frame[:repeat_count]]), **keys)
    assert f"{repeat_count} repeated rows among {200 + repeat_count}" in message
    assert "row 1 and row 201" in message


@pytest.mark.parametrize(("frame", "copies"), [(simulate_points_score(2000), 2), (simulate_without_id(), 20)])
def test_check_duplicates_rejects_stacked_copies(frame, copies):
    assert "more than chance explains" in get_error_message(pd.concat([frame] * copies))


@pytest.mark.parametrize("row_count", [30, 300, 30_000])
@pytest.mark.parametrize("keys", [{}, BINARY])
def test_check_duplicates_accepts_coarse_data(row_count, keys):
    for seed in range(5):
        assert (
            len(build_test_cohort(simulate_points_score(row_count, seed), **keys).validation_set) == row_count
        )


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"key": range(400)}, {"id": "key"}),
        ({"record_id": range(400)}, {}),
        ({"family": [*range(200)] * 2}, {"cluster": "family"}),
        ({"imp": [1] * 200 + [2] * 200}, {"imputation": "imp"}),
    ],
)
def test_check_duplicates_accepts_explained_repeats(columns, keys):
    assert (
        len(
            build_test_cohort(pd.concat([simulate_without_id()] * 2).assign(**columns), **keys).validation_set
        )
        == 400
    )
