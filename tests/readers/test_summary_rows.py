import numpy as np
import pandas as pd
import pytest

from calslope.readers import read_frame
from tests.readers.support import get_error_message, read_content

NUMERIC = ["time", "status", "risk"]
STATISTICS = {"Min": "min", "Max": "max", "Mean": "mean", "Median": "median", "SD": "std", "Total": "sum"}


def simulate_cohort(row_count=60, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"P{i:03}" for i in range(row_count)],
            "name": ["".join(rng.choice(list("bcdfg"), 8)) for _ in range(row_count)],
            "site": np.repeat(["Hull", "Leeds", "York"], row_count // 3),
            "time": rng.exponential(5, row_count).clip(max=8).round(2),
            "status": rng.integers(0, 2, row_count),
            "risk": rng.uniform(0.05, 0.9, row_count).round(4),
        }
    )


def insert_row(frame, index, row):
    return pd.concat([frame[:index], pd.DataFrame([row]), frame[index:]])


def read_frame_as_csv(directory, frame):
    return read_content(directory, frame.to_csv(index=False), NUMERIC)


@pytest.mark.parametrize("label", STATISTICS)
@pytest.mark.parametrize("index", [0, 25, 60])
@pytest.mark.parametrize("label_column", ["id", "name", "site"])
def test_read_extract_rejects_statistic_at_any_row(label, index, label_column, tmp_path):
    frame = simulate_cohort()[[label_column, *NUMERIC]]
    row = {label_column: label, **frame[NUMERIC].agg(STATISTICS[label]).round(4)}
    message = get_error_message(read_frame_as_csv, tmp_path, insert_row(frame, index, row))
    assert f"Line {index + 2} is a summary row" in message


@pytest.mark.parametrize("statistic", ["sum", "mean", "max"])
@pytest.mark.parametrize("label", [{"id": "Subtotal Leeds"}, {"site": "Leeds Total"}, {}])
def test_read_extract_rejects_subtotals(statistic, label, tmp_path):
    cohort = frame = simulate_cohort()
    for stop in (40, 20):
        frame = insert_row(
            frame, stop, {**label, **cohort[stop - 20 : stop][NUMERIC].agg(statistic).round(3)}
        )
    assert "is a summary row" in get_error_message(read_frame_as_csv, tmp_path, frame)


def test_from_frame_rejects_summary_row():
    frame = simulate_cohort()
    frame = insert_row(frame, 60, {"id": "Max", **frame[NUMERIC].max()})
    assert "Row 61 is a summary row" in get_error_message(read_frame, frame, ["id", *NUMERIC])


@pytest.mark.parametrize("seed", range(20))
def test_read_extract_keeps_subjects_with_summary_labels(seed, tmp_path):
    frame = simulate_cohort(30 + 30 * (seed % 4), seed)
    frame.loc[[frame["risk"].idxmax(), frame["time"].idxmin(), 7], "name"] = ["Max", "Min", "Sum"]
    frame.loc[[5, 9, len(frame) - 1], "site"] = ["Average", "Total", "Total"]
    frame.loc[[3, 11], "id"] = None
    frame.loc[[4, 6], "id"] = ["MAX-001", "Min 2"]
    for first_column in ("id", "name", "site"):
        assert read_frame_as_csv(tmp_path, frame[[first_column, *NUMERIC]]).row_count == len(frame)


@pytest.mark.parametrize(
    "cells", [[f"Q{i}" for i in range(60)], ["above max", "n.a.", *(f"{i}.5" for i in range(58))]]
)
def test_read_extract_keeps_first_column_values_resembling_labels(cells, tmp_path):
    assert read_frame_as_csv(tmp_path, simulate_cohort().assign(id=cells)).row_count == 60


def test_read_frame_keeps_middle_row_of_running_number():
    frame = pd.DataFrame({"group": ["a"] * 101 + [None] + ["b"] * 101, "status": 0, "id": range(203)})
    assert read_frame(frame, list(frame)).row_count == 203
