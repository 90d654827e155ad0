import numpy as np
import pytest

from tests.support.cohorts import build_test_cohort, get_error_message, simulate_cohort


@pytest.fixture
def frame():
    return simulate_cohort().assign(grade=lambda f: np.where(f["id"] < 3, 3, 1 + f["id"] // 2 % 2))


def get_labels(source, **keys):
    table = build_test_cohort(source, **keys).tables["labels"]
    return table.set_index(["column", "level"])["label"].to_dict()


def test_add_labels_overrides_file_labels(frame, tmp_path):
    frame.to_stata(
        tmp_path / "cohort.dta",
        variable_labels={"x": "Marker", "grade": "Tumour grade"},
        value_labels={"grade": {1: "Low", 2: "Middle", 3: "High"}},
    )
    labels = {"Grade": {"label": "Grade (WHO)", "levels": {2: "Intermediate", "High": "Severe"}}}
    assert get_labels(tmp_path / "cohort.dta", characteristics=["x", "grade"], labels=labels) == {
        ("x", ""): "Marker",
        ("grade", ""): "Grade (WHO)",
        ("Grade", ""): "Grade (WHO)",
        ("grade", "Middle"): "Intermediate",
    }


def test_add_labels_covers_terms_and_bands(frame):
    labels = get_labels(
        frame.query("grade < 3"),
        split={"column": "part", "validation": "new"},
        models={"m": {"fit": "factor(grade) + rcs(x, [-1, 0, 1]) + abs(x)"}},
        subgroups=[{"column": "x", "breaks": [0]}],
        labels={
            "x": {"label": "Marker", "levels": {"under 0": "Negative"}},
            "grade": {"label": "Grade", "levels": {1: "Low", 2: "High"}},
        },
    )
    assert labels["grade == '2'", ""] == "Grade: High vs Low"
    assert labels["rcs(x, [-1, 0, 1], 1)", ""] == "Marker, spline term 1"
    assert labels["x, knot 2", ""] == "Marker, knot 2"
    assert labels["abs(x)", ""] == "abs(Marker)"
    assert labels["x", "under 0"] == "Negative"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"grades": "Grade"}, "Did you mean 'grade'?"),
        ({"part": {"levels": {"neww": "New"}}}, "no level 'neww'. Did you mean 'new'?"),
        ({"grade": {"levels": {1: "Low", 2: "Low"}}}, "several levels would be shown as 'Low'"),
        ({"grade": {1: "Low"}}, "labels.grade.1: unknown key"),
    ],
)
def test_add_labels_rejects_invalid_entry(frame, labels, message):
    assert message in get_error_message(frame, labels=labels)
