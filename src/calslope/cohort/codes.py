"""Map the study's status codes to 0 (censored, or no event), 1 (event) and 2 (competing event)."""

import re

import numpy as np

from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.imputations import Imputations
from calslope.cohort.study_extract import StudyExtract, format_verification_hint
from calslope.common import limits
from calslope.common.arrays import BoolArray, IntArray
from calslope.common.errors import InputError
from calslope.common.text import join_first_items
from calslope.models.categories import (
    EMPTY_LEVEL,
    find_levels,
    find_present_levels,
    format_level_counts,
    get_level_label,
)
from calslope.readers import Levels
from calslope.study import Outcome

MISSING_STATUS = -1
_STATUS = {"event": 1, "censored": 0, "competing": 2, "non_event": 0}
_KEYS = {"survival": ("event", "censored", "competing"), "binary": ("event", "non_event")}
_NO_EVENT = re.compile(r"censor|\balive\b|\bliving\b|\blost\b|event.free|^(no|none|false)$|^no event", re.I)
_EVENT = re.compile(r"^(event|dead|died|death|deceased|relapsed?|recurrence|failure|failed)$", re.I)


def read_status(
    extract: StudyExtract, outcome: Outcome, imputations: Imputations, diagnostics: DiagnosticCollector
) -> IntArray:
    """Read the status of `outcome` in `extract`; count its codes in `imputations` for `diagnostics`."""
    name = str(outcome.status)
    levels = extract.parse_levels(name, max_levels=limits.LEVELS)
    listed = {
        key: {i for code in getattr(outcome, key) for i in find_levels(levels, code)}
        for key in _KEYS[outcome.type]
    }
    present = find_present_levels(levels, imputations.is_retained).tolist()
    if EMPTY_LEVEL in set().union(*listed.values()) and levels.is_empty[imputations.is_retained].any():
        present.append(EMPTY_LEVEL)
    _warn_if_codes_absent(levels, present, outcome, diagnostics)
    # Index −1 selects the appended name, so an empty cell is handled like any other level.
    # A declared missing value gets index −2, which no key can list.
    codes = levels.codes - ((levels.codes < 0) & ~levels.is_empty)
    named = Levels(codes, [*levels.names, "", "(empty)"], [*levels.labels, "", ""])
    keys = {level: [key for key in listed if level in listed[key]] for level in present}
    meanings = _resolve_meanings(
        named, keys, outcome, f"`{name}` holds {format_level_counts(levels, imputations.is_retained)}."
    )
    _warn_if_contradictory(named, meanings, name, diagnostics)
    _add_code_counts(named, meanings, imputations, diagnostics)
    status = np.full(len(named.names), MISSING_STATUS, np.int8)
    status[list(meanings)] = [_STATUS[meaning] for meaning in meanings.values()]
    return status[codes]


def raise_if_only_events(extract: StudyExtract, outcome: Outcome, status: IntArray, mask: BoolArray) -> None:
    """Raise InputError if `status[mask]` has missing values but no 0, as when only events are recorded.

    The message names the status column of `outcome` in `extract`.
    """
    name, key = str(outcome.status), _KEYS[outcome.type][1]
    if np.any(mask & (status == 0)) or not np.any(mask & (status > 0)) or extract.is_verified(name):
        return
    hint = (
        f'No row is `{key}`, so only people with an event would be analysed. Write `{key}: [""]` under '
        f"`outcome` if an empty cell means that. {format_verification_hint(name)}"
    )
    extract.raise_if_invalid(name, mask & (status == MISSING_STATUS), "no value", hint)


def _resolve_meanings(
    levels: Levels, keys: dict[int, list[str]], outcome: Outcome, summary: str
) -> dict[int, str]:
    unlisted = [level for level in keys if not keys[level]]
    if outcome.type == "binary" and _is_implicit_non_event(levels, unlisted, outcome):
        keys[unlisted.pop()] = ["non_event"]
    problems = [_format_conflict(levels.format_level(i), keys[i], outcome) for i in keys if len(keys[i]) > 1]
    if unlisted:
        *first_keys, last_key = (f"`{key}`" for key in _KEYS[outcome.type])
        problems.append(
            f"The study does not say what is meant by {join_first_items(map(levels.format_level, unlisted))}."
            f" List every code under {', '.join(first_keys)} or {last_key}, or else in `data.missing_values`."
        )
    if problems:
        raise InputError(" ".join([summary, *problems]))
    return {level: level_keys[0] for level, level_keys in keys.items()}


def _is_implicit_non_event(levels: Levels, unlisted: list[int], outcome: Outcome) -> bool:
    """A single unlisted code is the non-event, except under 1/2 coding, where either may be the event."""
    names = [levels.names[level] for level in unlisted]
    return not outcome.non_event and len(names) == 1 and not (names == ["2"] and outcome.event == ["1"])


def _format_conflict(code: str, keys: list[str], outcome: Outcome) -> str:
    is_default = "censored" in keys and not outcome.get_non_default_keys("censored")
    suffix = " (which defaults to 0)" if is_default else ""
    return f"{code} is listed under both `{keys[0]}` and `{keys[1]}`{suffix}; give each code one meaning."


def _warn_if_codes_absent(
    levels: Levels, present: list[int], outcome: Outcome, diagnostics: DiagnosticCollector
) -> None:
    for key in ("event", "competing"):
        codes = getattr(outcome, key)
        if absent := [
            str(code) or '""' for code in codes if set(present).isdisjoint(find_levels(levels, code))
        ]:
            diagnostics.add_warning(
                f"`outcome.{key}` lists {join_first_items(absent)}, which `{outcome.status}` never holds. "
                "Check the codes against the extract's."
            )


def _warn_if_contradictory(
    levels: Levels, meanings: dict[int, str], name: str, diagnostics: DiagnosticCollector
) -> None:
    for level, meaning in meanings.items():
        if (_NO_EVENT if _STATUS[meaning] else _EVENT).search(get_level_label(levels, level)):
            diagnostics.add_warning(
                f"The status {levels.format_level(level)} is analysed as `{meaning}`, which its name seems "
                "to contradict. Check the codes: a factor saved to Stata or SPSS is numbered from 1."
            )
        if is_censoring_flag(name) and meaning == "censored" and levels.names[level] == "0":
            diagnostics.add_warning(
                f"A 0 in `{name}` is analysed as censored, but under that name it usually marks the event, "
                "as in CDISC data. If so, write `event: 0` and list the other codes under `censored`."
            )


def is_censoring_flag(name: str) -> bool:
    """Return whether a status column called `name` conventionally codes the event as 0."""
    return name.casefold() in ("cnsr", "censored")


def _add_code_counts(
    levels: Levels, meanings: dict[int, str], imputations: Imputations, diagnostics: DiagnosticCollector
) -> None:
    for imputation_key, rows in imputations.iterate_sets():
        codes = levels.codes[rows]
        for i, meaning in meanings.items():
            row = {"code": levels.names[i], "label": levels.labels[i], "meaning": meaning}
            diagnostics.add_rows("codes", [row | {"people": np.count_nonzero(codes == i)} | imputation_key])
