"""Infer the id, outcome and prediction columns from their names and values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from calslope.cohort.imputations import find_imputation_column
from calslope.common import limits
from calslope.common.errors import InputError
from calslope.models.categories import has_few_values
from calslope.readers import Extract

# Patterns for a normalized name, in decreasing order of likelihood.
_ID_PATTERNS = (r"^(usubjid|id)$", r"\b(id|patid|pid|eid|subjid|subject|patient|person|record)\b", r"id$")
_STATUS_PATTERNS = (
    r"^status$",
    r"\b(status|cnsr)\b|^d$",
    r"\b(event|outcome|cens\w*|dead|death|died|fail\w*|relapse)\b",
)
# REDCap's events are visits, and a marital or smoking status is a covariate.
_NON_STATUS_PATTERN = r"^redcap|\bevent (name|id|label|n(o|um\w*))\b|marital|smok|employ|menopaus|\bperf"
_TIME_TO_PREFIX = r"^(?:tt|t2|time ?to) ?"
_TIME_PATTERNS = (
    r"^(time|aval|t)$",
    r"time\b|\b(fu|follow ?up|duration)\b",
    r"\b(days|weeks|months|years)\b",
    _TIME_TO_PREFIX + r"[a-z]",
)
_START_PATTERNS = (r"\b(start\w*|entry|index|baseline|enrol\w*|random\w*|diag\w*|dx|surgery)\b",)
_END_PATTERNS = (r"\b(end\w*|exit|last|stop|adt)\b",)
_PREDICTION_PATTERNS = (r"risk|prob|pred|surv|\b(p|s|r|cif) ?\d",)
_MAX_STATUS_CODES = 12


@dataclass(frozen=True)
class InferredModel:
    """A model's `name`, `prediction_key` (risk or survival) and scale, and its `columns` by horizon."""

    name: str
    prediction_key: str
    is_percent: bool
    columns: dict[float | None, str]
    column_template: str


def infer_id_column(extract: Extract) -> str | None:
    """Return the column of `extract` that most likely identifies subjects."""

    def is_identifier(name: str) -> bool:
        return bool(find_imputation_column(extract)) or extract.parse_identifiers(name).is_unique

    # A column named id is chosen even if it has duplicates, so that `check` reports them.
    exact_matches = _find_columns(extract, _ID_PATTERNS[:1], lambda _: True)
    return next(chain(exact_matches, _find_columns(extract, _ID_PATTERNS, is_identifier)), None)


def infer_status_column(extract: Extract, time_column: str) -> str | None:
    """Return the likeliest status column of `extract`. A `time_column` named ttcancer suggests cancer."""

    def is_status(name: str) -> bool:
        is_excluded = (
            re.search(_NON_STATUS_PATTERN, _normalize_name(name)) or extract.infer_type(name) == "date"
        )
        return not is_excluded and bool(extract.parse_levels(name, max_levels=_MAX_STATUS_CODES).names)

    match = re.match(_TIME_TO_PREFIX + "(.+)", _normalize_name(time_column))
    patterns = (f"^{re.escape(match[1])}$", *_STATUS_PATTERNS) if match else _STATUS_PATTERNS
    return next(_find_columns(extract, patterns, is_status), None)


def list_status_candidates(extract: Extract) -> list[str]:
    """Return the first 10 columns of `extract` that have two or three levels."""
    names = _find_columns(
        extract, ("^(?!redcap)",), lambda name: len(extract.parse_levels(name, max_levels=3).names) > 1
    )
    return list(islice(names, 10))


def infer_follow_up_columns(extract: Extract, models: list[InferredModel]) -> dict[str, str]:
    """Return the columns of `extract` for `time`, or for `start` and `end`, excluding those of `models`."""
    prediction_columns = {column for model in models for column in model.columns.values()}

    def is_duration(name: str) -> bool:
        is_excluded = name in prediction_columns or "age" in _normalize_name(name).split()
        return not is_excluded and extract.infer_type(name) == "number"

    if time := next(_find_columns(extract, _TIME_PATTERNS, is_duration), None):
        return {"time": time}
    start, end = (
        next(_find_columns(extract, patterns, lambda name: extract.infer_type(name) == "date"), None)
        for patterns in (_START_PATTERNS, _END_PATTERNS)
    )
    return {"start": start, "end": end} if start and end and start != end else {}


def infer_models(extract: Extract) -> list[InferredModel]:
    """Group the prediction columns of `extract`: names that differ only in a number are one model."""
    groups: dict[str, dict[float | None, str]] = defaultdict(dict)
    for name in _find_columns(extract, _PREDICTION_PATTERNS, lambda name: _has_probabilities(extract, name)):
        if (match := re.fullmatch(r"(.*?)(\d+(?:\.\d+)?)(\D*)", name)) and float(match[2]) > 0:
            groups[f"{match[1]}{{horizon}}{match[3]}"][float(match[2])] = name
        else:
            groups[name][None] = name
    return [_build_model(extract, *group) for group in islice(groups.items(), limits.MODELS)]


def _build_model(extract: Extract, template: str, columns: dict[float | None, str]) -> InferredModel:
    name = _normalize_name(re.sub(r"\{horizon\}(?:[ymd]\w*$)?", " ", template)).replace(" ", "_") or "model"
    is_percent = any(np.nanmax(extract.parse_numbers(column)) > 1 for column in columns.values())
    return InferredModel(
        name, "survival" if re.match(r"s$|.*surv", name) else "risk", is_percent, columns, template
    )


def _has_probabilities(extract: Extract, name: str) -> bool:
    values, max_value = extract.parse_numbers(name), 100 if re.search(r"(?i)risk|pct|percent|%", name) else 1
    return not has_few_values(values, 2) and bool(np.nanmin(values) >= 0 and np.nanmax(values) <= max_value)


def _find_columns(
    extract: Extract, patterns: tuple[str, ...], is_valid: Callable[[str], bool]
) -> Iterator[str]:
    names = (
        name
        for pattern in patterns
        for name in extract.column_names
        if re.search(pattern, _normalize_name(name))
    )
    for name in dict.fromkeys(names):
        with suppress(InputError):  # a column that cannot be parsed is not a candidate
            if name.isprintable() and is_valid(name):
                yield name


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()
