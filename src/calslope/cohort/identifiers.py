"""Read the id, cluster and sampling weight of each row."""

from typing import Any

import numpy as np
import pandas as pd

from calslope.cohort.hashing import Hashes, hash_ids
from calslope.cohort.imputations import Imputations
from calslope.cohort.sentinels import MISSING_VALUE_HINT, raise_if_sentinel_number
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import BoolArray, FloatArray, IntArray
from calslope.models.categories import is_infinite


def read_ids(extract: StudyExtract, name: str, imputations: Imputations) -> Hashes:
    """Hash the id column `name` of `extract`. Each id must occur once in each of `imputations`."""
    hint = "Give every person an id, and remove rows that are not people."
    hashes = hash_ids(_read_complete_ids(extract, name, imputations, hint))
    is_repeated = np.zeros(extract.row_count, bool)
    for _, rows in imputations.iterate_sets():
        is_repeated[rows] = _find_repeated(hashes[rows])
    hint = (
        "Keep one row for each person, or select rows with `data.where`. If these are imputed sets, declare "
        "`imputation`; if a person may have several rows, name this column as `cluster` instead."
    )
    extract.raise_if_invalid(name, is_repeated, "a repeated id", hint)
    if imputations.is_stacked:
        codes = pd.factorize(hashes)[0]
        is_incomplete = imputations.is_retained & (
            np.bincount(codes, imputations.is_retained)[codes] < imputations.set_count
        )
        hint = "Give each set the same people."
        extract.raise_if_invalid(name, is_incomplete, "an id that another imputed set lacks", hint)
    return hashes


def read_clusters(extract: StudyExtract, name: str, imputations: Imputations) -> IntArray:
    """Number the clusters in column `name` of `extract`, which must be complete in `imputations`."""
    ids = _read_complete_ids(extract, name, imputations, "Give a person who is in no cluster a unique value.")
    # Numbering by hash makes a bootstrap draw the same clusters in any row order.
    return pd.factorize(hash_ids(ids), sort=True)[0].astype(np.int32)


def read_weights(extract: StudyExtract, name: str, imputations: Imputations) -> FloatArray:
    """Read the sampling weights in column `name` of `extract`, and check those in `imputations`."""
    weights = extract.parse_numbers(name)
    is_invalid = imputations.is_retained & ((weights < 0) | is_infinite(weights))
    hint = f"A weight is 1 / the sampling probability. {MISSING_VALUE_HINT}"
    extract.raise_if_invalid(name, is_invalid, "a negative or infinite weight", hint)
    raise_if_sentinel_number(extract, name, weights, imputations.is_retained)
    return weights


def _read_complete_ids(
    extract: StudyExtract, name: str, imputations: Imputations, hint: str
) -> pd.Series[Any]:
    ids = extract.parse_identifiers(name)
    extract.raise_if_invalid(name, ids.isna().to_numpy() & imputations.is_retained, "no value", hint)
    return ids


def _find_repeated(hashes: Hashes) -> BoolArray:
    ordered = np.sort(hashes)
    return np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
