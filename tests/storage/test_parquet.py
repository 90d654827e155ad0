import numpy as np
import pandas as pd
import pytest

from calslope.results import build_table
from calslope.storage.parquet import ParquetStore, read_frame, read_tables, write_frame, write_tables


def test_parquet_store_round_trips_arrays_of_any_length_and_type(tmp_path):
    arrays = {
        "floats": np.array([np.nan, -0.0, np.inf, 5e-324]),
        "strided": np.arange(8.0)[::2],
        "ints": np.array([-(2**63), 2**63 - 1]),
        "small": np.array([-1, 2], np.int8),
        "bools": np.array([True, False, True]),
        "bytes": np.frombuffer("é".encode(), np.uint8),
        "empty": np.array([], np.int32),
        "long": np.arange(1_100_000, dtype=np.int32),
    }
    store = ParquetStore(tmp_path / "new")
    store["0-1"], store["none"] = arrays, {}
    signatures = [
        {name: (a.dtype, a.tobytes()) for name, a in group.items()} for group in (store["0-1"], arrays)
    ]
    assert signatures[0] == signatures[1]
    assert "none" in store and store["none"] == {} and "0" not in store
    with pytest.raises(KeyError):
        store["0"]


@pytest.mark.parametrize("row_count", [0, 2])
def test_write_frame_keeps_unused_levels_in_order(tmp_path, row_count):
    levels = pd.Categorical(["b", None], categories=["z", "b", "a"])
    frame = pd.DataFrame({"level": levels, "all_missing": levels.take([1, 1]), "x": [1.0, np.nan]})[
        :row_count
    ]
    write_frame(frame, tmp_path / "frame.parquet")
    pd.testing.assert_frame_equal(read_frame(tmp_path / "frame.parquet"), frame)


def test_write_tables_keeps_column_types(tmp_path):
    tables = {"flow": build_table("flow", [{"step": "read", "people": None}]), "notes": build_table("notes")}
    write_tables(tables, tmp_path)
    for name, table in read_tables(tmp_path).items():
        pd.testing.assert_frame_equal(table, tables.pop(name))
    assert not tables
