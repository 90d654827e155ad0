"""Person-level snapshots of a cohort, and the counts of subjects who differ between two of them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from calslope.cohort import format_descriptive_column, format_prediction_column, load_extract
from calslope.cohort.study_extract import StudyExtract
from calslope.common.errors import InputError
from calslope.common.group_sizes import MIN_DIFFERENCE, is_disclosive
from calslope.common.terminal import OutputBlock
from calslope.pipeline.disclosure import protect_count, protect_number
from calslope.report.numbers import NumberFormat
from calslope.stats.outcomes import OUTCOME_COLUMNS
from calslope.storage.files import write_atomically
from calslope.storage.parquet import read_frame, write_frame
from calslope.study import DAYS_PER_UNIT, Disclosure, Study

_TITLE = "People in the validation cohort"
_TOLERANCE = 1e-6  # relative: an extract may have been saved in single precision


def format_censoring_column(name: str) -> str:
    """Return a snapshot's name for the censoring stratum or covariate `name`."""
    return f"censoring {name}"


def build_snapshot(study: Study, subjects_path: Path, extract_source: Path | pd.DataFrame) -> pd.DataFrame:
    """Return the columns that `study` analyses, from `subjects_path` and the extract `extract_source`."""
    columns = ["row", "set", "person", *OUTCOME_COLUMNS, "weight"]
    columns += map(format_descriptive_column, study.subgroup_names)
    columns += (format_prediction_column(*target) for target in study.targets)
    subjects = _select_first_imputation(read_frame(subjects_path, columns))
    snapshot, rows = subjects.drop(columns="row"), subjects["row"].to_numpy()
    # The `columns` jobs store level codes, which are not comparable between extracts.
    if names := sorted({name for variant in study.variants.values() for name in variant.censoring.columns}):
        extract = load_extract(extract_source, study.design, names)
        for name in names:
            snapshot[format_censoring_column(name)] = _read_values(extract, name)[rows]
    return snapshot


def _read_values(extract: StudyExtract, name: str) -> Any:
    column_type = extract.infer_type(name)
    with suppress(InputError):  # a stratum may mix numbers and text
        if column_type != "text":
            return extract.parse_dates(name) if column_type == "date" else extract.parse_numbers(name)
    levels = extract.parse_levels(name)
    return pd.Categorical.from_codes(levels.codes, pd.Index(levels.names))


def write_snapshot(snapshot: pd.DataFrame, path: Path) -> None:
    """Write `snapshot` to `path` atomically, with checksums."""
    with write_atomically(path) as temporary_path:
        write_frame(snapshot, temporary_path, has_checksums=True)


def read_snapshot(path: Path, old: Study, new: Study) -> pd.DataFrame | None:
    """Read the snapshot of the study `old` at `path`, in the time unit of `new`. None if it is unusable."""
    try:
        snapshot = _select_first_imputation(read_frame(path))
    except OSError, ValueError, LookupError, TypeError, pa.ArrowException:
        return None
    required = {"survival": ["time", "status"], "binary": ["status"], "continuous": ["value"]}
    if old.outcome.type != new.outcome.type or not set(required[new.outcome.type]) <= set(snapshot):
        return None
    if old.unit and new.unit:
        times = snapshot.filter(["time", "entry"]) * (DAYS_PER_UNIT[old.unit] / DAYS_PER_UNIT[new.unit])
        return snapshot.assign(**{str(name): values for name, values in times.items()})
    return snapshot


def _select_first_imputation(subjects: pd.DataFrame) -> pd.DataFrame:
    return subjects[subjects["set"] == subjects["set"].min()] if "set" in subjects else subjects


def has_same_id(old: Study, new: Study) -> bool:
    """Return whether the studies `old` and `new` identify subjects by the same column."""
    return bool(old.id and new.id and old.id.casefold() == new.id.casefold())


def count_subject_changes(
    old: Study, new: Study, old_subjects: pd.DataFrame | None, new_subjects: pd.DataFrame
) -> tuple[OutputBlock, bool]:
    """Count who was added, removed or changed from `old_subjects` (study `old`) to `new_subjects` (`new`).

    Also return whether the old cohort size may be shown: with the new one, it gives a suppressed count.
    """
    if old_subjects is None or "person" not in old_subjects or not has_same_id(old, new):
        reason = "the history has no usable snapshot of the earlier cohort"
        reason = reason if has_same_id(old, new) else "both runs need the same `id` column"
        return OutputBlock(_TITLE, [f"People cannot be matched: {reason}."]), True
    index = pd.Index(old_subjects["person"]).get_indexer(pd.Index(new_subjects["person"]))
    before, after = old_subjects.iloc[index[index >= 0]], new_subjects[index >= 0]
    counts = {"Added": len(new_subjects) - len(after), "Removed": len(old_subjects) - len(after)}
    is_size_safe = not is_disclosive(list(counts.values())).any()
    counts |= ({"In both": len(after)} if is_size_safe else {}) | _count_outcome_changes(before, after, new)
    rows = [[label, _format_count(count, new.disclosure)] for label, count in counts.items()]
    if new.outcome.type == "survival" and bool(old.unit) == bool(new.unit):
        rows += _count_follow_up_changes(before["time"].to_numpy(), after["time"].to_numpy(), new)
    lines = ["These counts are those of the first imputed set."] if new.imputation else []
    return OutputBlock(_TITLE, lines, ["Change", "People"], rows), is_size_safe


def _count_outcome_changes(before: pd.DataFrame, after: pd.DataFrame, study: Study) -> dict[str, int]:
    if study.outcome.type == "continuous":
        return {"Outcome changed": int((~np.isclose(before["value"], after["value"], _TOLERANCE, 0)).sum())}
    labels = ("censored" if study.outcome.type == "survival" else "no event", "event", "competing event")
    counts = np.bincount(before["status"].to_numpy(int) * 3 + after["status"].to_numpy(int), minlength=9)
    transitions = {
        f"  from {labels[old]} to {labels[new]}": int(count)
        for (old, new), count in np.ndenumerate(counts.reshape(3, 3))
        if old != new and count
    }
    # A row's label alone would give the outcomes of its few subjects.
    is_safe = not study.disclosure and not is_disclosive(list(transitions.values())).any()
    return {"Outcome changed": sum(transitions.values())} | (transitions if is_safe else {})


def _count_follow_up_changes(old_times: np.ndarray, new_times: np.ndarray, study: Study) -> list[list[str]]:
    change = np.where(np.isclose(old_times, new_times, _TOLERANCE, 0), 0, new_times - old_times)
    rows = []
    for label, times in (
        ("Follow-up gained", change[change > 0]),
        ("Follow-up shortened", -change[change < 0]),
    ):
        if len(times) >= MIN_DIFFERENCE and protect_count(len(times), study.disclosure):
            total = NumberFormat().format_number(
                protect_number(times.sum()) if study.disclosure else times.sum(), None
            )
            label += f", {total} {study.unit or 'units of time'} in all"
        rows.append([label, _format_count(len(times), study.disclosure)])
    return rows


def _format_count(count: int, disclosure: Disclosure | None) -> str:
    protected_count = protect_count(count, disclosure)
    if protected_count is None or is_disclosive(count):
        return f"under {max(disclosure.min_count if disclosure else 0, MIN_DIFFERENCE):,}"
    return f"{protected_count:,}"
