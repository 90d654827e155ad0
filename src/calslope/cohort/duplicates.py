"""Detect repeated rows in a study that declares neither `id` nor `cluster`."""

from contextlib import suppress

import numpy as np
import pandas as pd

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.hashing import Hashes
from calslope.common.arrays import BoolArray, IntArray
from calslope.common.errors import InputError
from calslope.common.text import format_count, join_first_items
from calslope.readers import Extract

ID_COLUMNS = ("USUBJID", "id", ".id", "_mi_id", "patid", "patient_id", "subject_id", "person_id", "record_id")
_MAX_EXPECTED_MATCHES = 0.02  # per row; more common rows are no evidence
_DEPENDENCE_FACTOR = 10  # allows for the association between outcome and prediction
_SIGNIFICANCE_LEVEL = 1e-3
_MIN_DISTINCT_ROWS = 30  # their counts share a divisor with probability about 2 ** -this


def check_duplicates(
    extract: Extract, validation_set: pd.DataFrame, diagnostics: DiagnosticCollector
) -> None:
    """Raise InputError if `validation_set` repeats more rows than chance explains.

    An undeclared id column of `extract` that is unique shows that the rows are distinct subjects. One that
    repeats adds a warning to `diagnostics`.
    """
    frame = validation_set[validation_set["set"] == validation_set["set"].min()]
    ids = _read_undeclared_ids(extract, frame["row"].to_numpy())
    if repeated_ids := [f"`{name}`" for name, column in ids.items() if not column.dropna().is_unique]:
        diagnostics.add_warning(
            f"Values of {join_first_items(repeated_ids)} are repeated, but each row is analysed as an "
            "independent person, which makes every interval too narrow. Select rows with `data.where`, or "
            "declare `imputation` or `cluster`."
        )
    if not any(column.is_unique for column in ids.values()):
        _raise_if_repeated(extract, frame)


def _read_undeclared_ids(extract: Extract, rows: IntArray) -> dict[str, pd.Series[str]]:
    ids: dict[str, pd.Series[str]] = {}
    for name in ID_COLUMNS:
        with suppress(InputError):  # the study does not use this column, so it may be absent or invalid
            ids |= {name: extract.parse_identifiers(name).iloc[rows]} if extract.has_column(name) else {}
    return ids


def _raise_if_repeated(extract: Extract, frame: pd.DataFrame) -> None:
    hashes = _hash_rows(frame.drop(columns=["row", "set"]))
    if np.diff(np.sort(hashes)).all():
        return
    groups = pd.factorize(hashes)[0]
    sizes = np.bincount(groups)
    if _has_excess_multiplicity(sizes) or _has_improbable_matches(frame, sizes[groups] > 1):
        example_rows = frame["row"].to_numpy()[groups == np.argmax(sizes > 1)][:2].tolist()
        raise InputError(
            f"the extract has {format_count(len(frame) - len(sizes), 'repeated row')} among {len(frame):,}, "
            f"more than chance explains: {' and '.join(map(extract.format_location, example_rows))}, for "
            "example, have the same outcome and predictions. Repeats make every interval too narrow. Remove "
            "them, or declare `cluster` or `imputation`. If the rows are different people, name a unique "
            "column as `id`."
        )


def _hash_rows(frame: pd.DataFrame) -> Hashes:
    return np.asarray(pd.util.hash_pandas_object(frame, index=False), np.uint64)


def _has_excess_multiplicity(sizes: IntArray) -> bool:
    """Test the group `sizes` against independent sampling from any distribution.

    If f(k) distinct rows occur k times, their expectations satisfy f(k)² ≤ f(k − 1) · f(k + 1) · (k + 1) / k.
    Each count gets a margin of 2 on the square-root scale, which is 4 standard deviations.
    """
    roots = np.sqrt(np.bincount(sizes, minlength=sizes.max() + 2))
    k = np.arange(2, len(roots) - 1)
    bound = (roots[k - 1] + 2) * (roots[k + 1] + 2) * np.sqrt((k + 1) / k)
    has_common_divisor = len(sizes) >= _MIN_DISTINCT_ROWS and np.gcd.reduce(sizes) > 1
    return bool(has_common_divisor or np.any(np.maximum(roots[k] - 2, 0) ** 2 > bound))


def _has_improbable_matches(frame: pd.DataFrame, is_repeated: BoolArray) -> bool:
    """Compare the repeats among rare rows with their Poisson expectation under random pairing."""
    expected = np.full(len(frame), 1 / (len(frame) - 1))
    for pattern in ("^(time|status|value)$", r"^prediction\["):
        groups = pd.factorize(_hash_rows(frame.filter(regex=pattern)))[0]
        expected *= np.bincount(groups)[groups] - 1
    is_rare = expected <= _MAX_EXPECTED_MATCHES
    pair_count = np.count_nonzero(is_rare & is_repeated) // 2
    mean = _DEPENDENCE_FACTOR * expected[is_rare].sum() / 2
    if pair_count <= mean:
        return False
    # The Chernoff bound on the Poisson tail probability.
    return bool(pair_count * (1 - np.log(pair_count / mean)) - mean < np.log(_SIGNIFICANCE_LEVEL))
