"""The outcome's schema, time units and horizon labels."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from calslope.common.text import join_items, pluralize_noun
from calslope.study.section import Codes, Name, Rule, Section, check_rules, format_keys

DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
Horizon = Annotated[float, Field(gt=0)]


def format_horizon(horizon: float | None) -> str:
    """Format `horizon` as in a study file: 5, not 5.0."""
    return "" if horizon is None else f"{horizon:.12g}"


def format_horizons(horizons: Sequence[float | None], unit: str | None) -> str:
    """Format `horizons` as "1, 2 and 5 years", or as "times 1, 2 and 5" if `unit` is None."""
    labels = join_items(map(format_horizon, horizons))
    if not unit:
        return f"{pluralize_noun(len(horizons), 'time')} {labels}"
    return f"{labels} {unit.removesuffix('s') if labels == '1' else unit}"


_OUTCOME_KEYS = {
    "survival": (
        *("time", "start", "end", "entry", "date_format", "unit"),
        *("status", "event", "censored", "competing"),
    ),
    "binary": ("status", "event", "non_event"),
    "continuous": ("value", "unit"),
}
_REQUIRED_KEYS = {"survival": ("status", "event"), "binary": ("status", "event"), "continuous": ("value",)}


class Outcome(Section):
    """The outcome's `type`, its columns and its status codes."""

    type: Literal["survival", "binary", "continuous"] = "survival"
    label: Name | None = None
    """The outcome's name in the report's sentences, such as "recurrence or death"."""
    time: Name | None = None
    """The column of follow-up times; or give `start` and `end`."""
    start: Name | None = None
    end: Name | None = None
    entry: Name | None = None
    """For delayed entry, the column of times at which observation begins; of dates, with `start`."""
    date_format: Name | None = None
    unit: Name | None = None
    """days, weeks, months or years; for a continuous outcome, any text."""
    status: Name | None = None
    event: Codes = []
    censored: Codes = ["0"]
    competing: Codes = []
    non_event: Codes = []
    """For a binary outcome whose column holds more than one code beside the event."""
    value: Name | None = None
    """The column of a continuous outcome."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        unsupported = self.get_non_default_keys(
            *(k for k in Outcome.model_fields if k not in ("type", "label", *_OUTCOME_KEYS[self.type]))
        )
        missing = [key for key in _REQUIRED_KEYS[self.type] if not getattr(self, key)]
        check_rules(
            (
                not unsupported,
                f"a {self.type} outcome has no {format_keys(unsupported)}; remove that, or change `type`",
            ),
            (not missing, f"a {self.type} outcome needs {format_keys(missing)}; add that, or change `type`"),
            *(self._get_follow_up_rules() if self.type == "survival" else []),
        )
        return self

    @property
    def columns(self) -> list[str]:
        """The outcome columns, which are unknown at prediction time."""
        return [name for name in (self.time, self.end, self.entry, self.status, self.value) if name]

    def get_baseline_column_rules(self, key: str, names: Iterable[str | None]) -> list[Rule]:
        """Return the rules that the columns `names` under `key` are not outcome columns."""
        outcome_columns = {name.casefold() for name in self.columns}
        problem = "is part of the outcome, and would bias every result here; name a column known at the start"
        return [
            (name.casefold() not in outcome_columns, f"{key}: `{name}` {problem}") for name in names if name
        ]

    def _get_follow_up_rules(self) -> list[Rule]:
        return [
            (
                self.get_non_default_keys("time", "start", "end") in (["time"], ["start", "end"]),
                "give the follow-up either as `time`, or as both `start` and `end`",
            ),
            (not self.time or self.time != self.status, "`time` and `status` name one column; correct one"),
            (
                not self.entry or self.entry not in (self.time, self.start, self.end, self.status),
                "`entry` names a column that another key names; correct it, or remove `entry`",
            ),
            (
                self.unit in (None, *DAYS_PER_UNIT),
                f"`unit` is {self.unit!r}; write days, weeks, months or years",
            ),
        ]
