import numpy as np
import pandas as pd
import pytest

from calslope.cohort.hashing import hash_ids, hash_to_uniform
from tests.support.cohorts import (
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    make_four_rows,
    simulate_cohort,
)

MASK = 2**64 - 1
RANDOM_SPLIT_KEYS = {"id": "id", "split": {"fraction": 0.3, "seed": 7}}


def hash_fnv1a(text):
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 & MASK
    return state


def mix_splitmix64(state):
    z = state + 0x9E3779B97F4A7C15 & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def get_validation_ids(frame, **keys):
    return set(frame["id"].to_numpy()[build_test_cohort(frame, **keys).validation_set["row"]])


def test_hash_ids_matches_published_vectors():
    assert hash_ids(pd.Series(["", "a", "foobar"])).tolist() == [
        0xCBF29CE484222325,
        0xAF63DC4C8601EC8C,
        0x85944171F73967E8,
    ]
    assert mix_splitmix64(0) == 0xE220A8397B1DCDAF


def test_hash_to_uniform_matches_documented_algorithm():
    ids = [f"{'Zürich' * (i % 3)}{i}" for i in range(1, 40_000)]  # more than one block
    expected = [(mix_splitmix64(hash_fnv1a(text) ^ mix_splitmix64(7)) >> 11) / 2**53 for text in ids]
    assert hash_to_uniform(pd.Series(ids, dtype="string[pyarrow]")[5:], 7).tolist() == expected[5:]


def test_hash_to_uniform_is_uniform_and_independent():
    ids = pd.Series(np.arange(100_000).astype(str))
    first, second = hash_to_uniform(ids, 1), hash_to_uniform(ids, 2)
    assert np.histogram(first, 10, (0, 1))[0] == pytest.approx(10_000, abs=4 * 95)
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / 316
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 4 / 316


def test_read_partition_is_stable_across_refreshes():
    frame = simulate_cohort(1000)
    before = get_validation_ids(frame[:700], **RANDOM_SPLIT_KEYS)
    after = get_validation_ids(frame[100:].sample(frac=1, random_state=1), **RANDOM_SPLIT_KEYS)
    assert {i for i in before if i >= 100} == {i for i in after if i < 700}
    assert len(before) == pytest.approx(210, abs=40)


def test_read_partition_ignores_leading_zeros():
    frame = simulate_cohort()
    padded = frame.assign(id=frame["id"].map("{:05}".format))
    assert {int(i) for i in get_validation_ids(padded, **RANDOM_SPLIT_KEYS)} == get_validation_ids(
        frame, **RANDOM_SPLIT_KEYS
    )


def test_read_partition_keeps_clusters_intact():
    frame = simulate_cohort().assign(family=lambda f: f["id"] // 4)
    sizes = pd.Series(
        [i // 4 for i in get_validation_ids(frame, cluster="family", **RANDOM_SPLIT_KEYS)]
    ).value_counts()
    assert set(sizes) == {4}


def test_check_partition_rejects_divided_cluster():
    frame = make_four_rows(site=["A", "B", "B", "A"], family=[1, 1, 2, 3])
    message = get_error_message(frame, cluster="family", split={"column": "site", "validation": "B"})
    assert "a cluster that the split divides in 2 rows" in message


def test_read_partition_includes_first_date():
    frame = make_four_rows(entry=["2014-12-31", "2015-01-01", None, "2016-06-01"])
    cohort = build_test_cohort(frame, split={"column": "entry", "from": "2015-01-01"})
    assert cohort.validation_set["row"].tolist() == [1, 3]
    assert cohort.other_rows["part"].tolist() == ["development", "left_out"]
    assert get_flow_rows(cohort) == [
        ("read", "", 4),
        ("left_out", "no value in entry, which decides the split", 1),
        ("development", "", 1),
        ("validation", "", 2),
    ]


def test_read_partition_rejects_unknown_value():
    message = get_error_message(
        make_four_rows(site=list("ABBC")), split={"column": "site", "validation": ["B", "D"]}
    )
    assert "`site` never holds 'D'. It holds A in 1 row, B in 2 rows, C in 1 row" in message


def test_read_partition_rejects_empty_set():
    frame = make_four_rows(entry=["2014-12-31"] * 4)
    assert "the validation set is empty" in get_error_message(
        frame, split={"column": "entry", "from": "2015-01-01"}
    )
    assert "the development set is empty" in get_error_message(
        frame, split={"column": "entry", "from": "2010-01-01"}, models={"m": {"fit": "risk"}}
    )
