import pandas as pd
import pytest

from calslope.results import Results, build_table, merge_tables
from calslope.storage.changes import Changes
from calslope.storage.settings import diff_settings
from calslope.storage.snapshots import count_subject_changes, read_snapshot, write_snapshot
from calslope.study import Study, parse_section
from tests.support.project import STUDY

OLD_SUBJECTS = {"person": [1, 2, 3, 4, 5], "time": [1.0, 2.0, 3.0, 4.0, 5.0], "status": [0, 0, 1, 0, 0]}
NEW_SUBJECTS = {"person": [7, 4, 3, 2, 1, 6], "time": [9, 3.5, 3, 2.25, 3, 9], "status": [1, 0, 1, 1, 0, 0]}


def make_study(**keys):
    return parse_section(Study, STUDY | keys)


def repeat_subjects(columns, count):
    frame = pd.DataFrame(columns)
    return pd.concat([frame.assign(person=frame["person"] + 10 * i) for i in range(count)], ignore_index=True)


def count_changes(copy_count, **keys):
    subjects = (repeat_subjects(columns, copy_count) for columns in (OLD_SUBJECTS, NEW_SUBJECTS))
    block, is_size_safe = count_subject_changes(make_study(**keys), make_study(**keys), *subjects)
    return dict(block.rows), is_size_safe


def test_count_subject_changes_matches_by_id_in_any_order():
    assert count_changes(5)[0] == {
        "Added": "10",
        "Removed": "5",
        "In both": "20",
        "Outcome changed": "5",
        "  from censored to event": "5",
        "Follow-up gained, 11.2 years in all": "10",
        "Follow-up shortened, 2.50 years in all": "5",
    }


@pytest.mark.parametrize(("keys", "text"), [({}, "under 5"), ({"disclosure": {"min_count": 10}}, "under 10")])
def test_count_subject_changes_suppresses_small_counts_their_sums_and_complement(keys, text):
    labels = ["Added", "Removed", "Outcome changed", "Follow-up gained", "Follow-up shortened"]
    assert count_changes(1, **keys) == (dict.fromkeys(labels, text), False)


@pytest.mark.parametrize("old_id", [None, "nhs_number"])
def test_count_subject_changes_requires_the_same_id(old_id):
    subjects = pd.DataFrame(OLD_SUBJECTS)
    block, _ = count_subject_changes(make_study(id=old_id), make_study(), subjects, subjects)
    assert not block.rows and "`id`" in block.lines[0]


def test_read_snapshot_converts_the_time_unit_of_the_first_imputed_set(tmp_path):
    subjects = pd.concat([pd.DataFrame(OLD_SUBJECTS).assign(set=s) for s in (1, 2)])
    write_snapshot(subjects, tmp_path / "snapshot")
    snapshot = read_snapshot(tmp_path / "snapshot", make_study(), make_study(horizon_unit="months"))
    assert list(snapshot["time"]) == pytest.approx([12, 24, 36, 48, 60])


@pytest.mark.parametrize("replacement", [b"", b"\x3f" * 64], ids=["shortened", "same_size"])
def test_read_snapshot_returns_none_for_a_corrupt_file(tmp_path, replacement):
    write_snapshot(repeat_subjects(OLD_SUBJECTS, 50), path := tmp_path / "snapshot")
    assert read_snapshot(path, make_study(), make_study()) is not None
    path.write_bytes(path.read_bytes()[:300] + replacement + path.read_bytes()[364:])
    assert read_snapshot(path, make_study(), make_study()) is None


def make_results(slope, warnings=(), model="mine", **keys):
    row = {"model": model, "horizon": 3, "variant": "primary", "subgroup": "all", "measure": "slope"}
    tables = {
        "results": build_table("results", [row | slope]),
        "warnings": build_table("warnings", [{"kind": kind, "text": text} for kind, text in warnings]),
    }
    return Results(make_study(**keys), merge_tables([tables]), {"name": "cohort.csv", "sha256": "0" * 64}, {})


def get_block(old, new, title):
    return next(block for block in Changes(old, new).build_blocks() if block.title == title)


@pytest.mark.parametrize(
    ("new", "expected"),
    [({"estimate": 0.7, "se": 0.05}, ["0.700", "−0.50"]), ({"note": "no cases"}, ["no cases", "–"])],
)
def test_changes_divides_by_the_old_standard_error_or_gives_the_reason(new, expected):
    block = get_block(make_results({"estimate": 0.8, "se": 0.2}), make_results(new), "Primary slopes")
    assert block.rows == [["mine", "3", "0.800", *expected]]


def test_changes_lists_new_changed_and_resolved_warnings():
    old = make_results({}, [("few", "50 cases."), ("curvature", "Curved."), ("scale", "Scale.")])
    new = make_results({}, [("few", "60 cases."), ("scale", "Scale."), ("reversed", "Reversed.")])
    assert get_block(old, new, "Warnings").lines == [
        "Changed: 60 cases.",
        "New: Reversed.",
        "Resolved: Curved.",
    ]


def test_changes_omits_numbers_when_the_disclosure_settings_differ():
    old = make_results({"estimate": 0.8123, "se": 0.2}, [("few", "Only 7 cases.")])
    new = make_results({"note": "withheld"}, disclosure={})
    for page in (Changes(old, new).render_html(), Changes(new, old).render_html()):
        assert "0.812" not in page and "7 cases" not in page and "disclosure" in page


def test_diff_settings_lists_an_inherited_setting_once():
    variants = STUDY["sensitivity"] | {"capped": {"truncate_weights": 0.9}}
    assert diff_settings(make_results({}), make_results({}, boundary="exclude", sensitivity=variants)) == [
        ["boundary", "stop", "exclude"],
        ["sensitivity.capped", "(none)", "{truncate_weights: 0.9}"],
    ]


def test_render_html_escapes_user_text():
    new = make_results({"estimate": 2.0}, model="<script>{{ 7*7 }}")
    page = Changes(make_results({"estimate": 1.0}), new).render_html()
    assert "<script>" not in page and "&lt;script&gt;{{ 7*7 }}" in page
