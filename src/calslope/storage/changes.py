"""A comparison of old and new results, for changes.html and the terminal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from calslope.common.group_sizes import MIN_DIFFERENCE, is_disclosive
from calslope.common.terminal import OutputBlock
from calslope.report import document, render_page
from calslope.report.numbers import EMPTY_CELL, NumberFormat, are_finite
from calslope.results import FULL_COHORT, Results
from calslope.storage.differencing import SafeScope
from calslope.storage.settings import diff_settings, diff_versions
from calslope.study import PRIMARY, format_horizon

_KEYS = ["model", "horizon", "variant", "subgroup", "measure"]
_INTERVAL = ("estimate", "lower", "upper")
_OLD_NEW, _CHANGE = ["Old", "New"], "Change (old SEs)"
_DIFFERENT_DISCLOSURE = (
    "The two runs have different `disclosure` settings, so their numbers are not compared: "
    "one would show what the other suppresses."
)
_SMALL_DIFFERENCE = (
    f"may differ from the new ones by fewer than {MIN_DIFFERENCE} people, whose data a reader could recover "
    "by subtraction. `calslope diff` on the history entry shows them."
)
_LEGEND = (
    "Brackets hold confidence intervals. A change is the new estimate minus the old one, divided by the old "
    "standard error (SE). It is not a test statistic, since the two cohorts may share people."
)


def is_primary_slope(table: pd.DataFrame) -> pd.Series[bool]:
    """Return the mask of the rows of `table` that hold the primary slope in the full cohort."""
    return (table["variant"] == PRIMARY) & (table["subgroup"] == FULL_COHORT) & (table["measure"] == "slope")


@dataclass(frozen=True)
class Changes:
    """The differences between the results `old` and `new`.

    With `entry`, the history entry that holds `old`, the comparison is for the output directory: it shows
    only the old results in `scope`, the counts in `subject_block`, and old totals if `has_totals`.
    """

    old: Results
    new: Results
    entry: str | None = None
    scope: SafeScope | None = None
    subject_block: OutputBlock | None = None
    has_totals: bool = True

    def build_blocks(self, is_detailed: bool = False) -> list[OutputBlock]:
        """Return the comparison, with every changed estimate if `is_detailed`."""
        source = [f"The old results are history/{self.entry} in the work directory."] if self.entry else []
        blocks = [
            OutputBlock(
                "What is compared" if is_detailed else "What changed", [*source, self._describe_extracts()]
            ),
            OutputBlock("Settings", [], ["Key", *_OLD_NEW], diff_settings(self.old, self.new)),
            OutputBlock("Versions", [], ["Software", *_OLD_NEW], diff_versions(self.old, self.new)),
            self.subject_block or OutputBlock(),
            *self._compare_numbers(is_detailed),
        ]
        return [block for block in blocks if block.lines or block.rows]

    def render_html(self) -> str:
        """Return the detailed comparison as a page."""
        sections = [_build_section(f"part-{i}", block) for i, block in enumerate(self.build_blocks(True))]
        return render_page("What changed", sections, subtitle=self.new.study.title)

    def _describe_extracts(self) -> str:
        old, new = (
            f"{e['name']} (SHA-256 {e['sha256'][:12]}…)" for e in (self.old.extract, self.new.extract)
        )
        if self.old.extract["sha256"] == self.new.extract["sha256"]:
            return f"The extract is the same: {new}."
        return f"The extract was {old}, and is now {new}."

    def _compare_numbers(self, is_detailed: bool) -> list[OutputBlock]:
        if self.old.study.disclosure != self.new.study.disclosure:
            return [OutputBlock("Estimates", [_DIFFERENT_DISCLOSURE])]
        if self.entry and not self.scope:
            return [OutputBlock("Estimates", [f"The old results are not shown: they {_SMALL_DIFFERENCE}"])]
        estimates = [OutputBlock("Estimates", ["No estimate changed."])]
        if self._pairs["is_changed"].any() or self._pairs["is_suppressed"].any():
            slopes = self._pairs[is_primary_slope(self._pairs)]
            block = self._build_table("Primary slopes", [_LEGEND] if is_detailed else [], slopes, _KEYS[:2])
            estimates = [block, self._compare_other_results(is_detailed)]
        return [self._compare_totals(), *estimates, self._compare_warnings()]

    def _compare_totals(self) -> OutputBlock:
        old, new = _get_totals(self.old), _get_totals(self.new)
        labels = [label for label in old | new if self.has_totals and old != new]
        if self.entry:
            labels = [n for n in labels if not _is_small_count_change(old.get(n, 0), new.get(n, 0))]
        rows = [[label, *(_format_total(totals.get(label)) for totals in (old, new))] for label in labels]
        return OutputBlock("Cohort", [], ["Total", *_OLD_NEW], rows)

    @cached_property
    def _pairs(self) -> pd.DataFrame:
        """The outer join of both runs' results, in the new order, without the unsafe old values."""
        old, new = (results["results"].reset_index(names="order") for results in (self.old, self.new))
        pairs = new.merge(old, "outer", on=_KEYS, suffixes=("", "_old"), indicator="side")
        is_equal = [np.isclose(pairs[c], pairs[f"{c}_old"], 1e-9, 1e-12, equal_nan=True) for c in _INTERVAL]
        pairs["is_changed"] = ~np.all(is_equal, axis=0) | (pairs["side"] != "both")
        is_unsafe = ~self.scope.select_rows(pairs) if self.scope else pd.Series(False, pairs.index)
        is_empty = pairs[["estimate", "estimate_old"]].isna().all(axis=1)
        pairs["is_suppressed"] = is_unsafe & (pairs["side"] == "both") & ~is_empty
        pairs["is_changed"] &= ~pairs["is_suppressed"]
        pairs.loc[is_unsafe, [f"{column}_old" for column in _INTERVAL]] = np.nan
        pairs.loc[is_unsafe & (pairs["side"] == "both"), "note_old"] = "not shown"
        standard_error = pairs["se_old"].where(pairs["se_old"] > 0)
        pairs["change"] = (pairs["estimate"] - pairs["estimate_old"]) / standard_error
        return pairs.sort_values(["order", "order_old"])

    def _compare_other_results(self, is_detailed: bool) -> OutputBlock:
        others = self._pairs[~is_primary_slope(self._pairs)]
        counts, changed = others["side"].value_counts(), others[others["is_changed"]]
        shared, suppressed_count = changed[changed["side"] == "both"], others["is_suppressed"].sum()
        text = f"Of {counts['both'] - suppressed_count:,} other results compared, {len(shared):,} changed."
        if (shared["change"].abs() >= 0.005).any():  # a smaller one would print as 0.00
            largest = next(shared.loc[[shared["change"].abs().idxmax()]].itertuples())
            name = ", ".join(filter(None, _format_keys(largest, _KEYS)))
            text += f" The largest change is {_format_change(largest.change)} standard errors ({name})."
        if counts["left_only"] or counts["right_only"]:
            text += f" {counts['left_only']:,} are new, and {counts['right_only']:,} were removed."
        if suppressed_count:
            text += f" Another {suppressed_count:,} old results are not shown: they {_SMALL_DIFFERENCE}"
        return self._build_table("Other results", [text], changed if is_detailed else changed[:0], _KEYS)

    def _build_table(self, title: str, lines: list[str], pairs: pd.DataFrame, keys: list[str]) -> OutputBlock:
        keys = [key for key in keys if key != "horizon" or self._pairs["horizon"].notna().any()]
        if self.entry:  # even the name of a subgroup that the new run does not publish may be disclosive
            pairs = pairs[pairs["side"] != "right_only"]
        rows = [
            [
                *_format_keys(row, keys),
                *(self._format_estimate(row, s) for s in ("_old", "")),
                _format_change(row.change),
            ]
            for row in pairs.itertuples()
        ]
        return OutputBlock(title, lines, [*map(str.capitalize, keys), *_OLD_NEW, _CHANGE], rows)

    def _format_estimate(self, row: Any, suffix: str) -> str:
        estimate, lower, upper, note = (getattr(row, column + suffix) for column in (*_INTERVAL, "note"))
        if not are_finite(estimate):
            return note if isinstance(note, str) and note else EMPTY_CELL
        digits = NumberFormat(3 if self.new.study.disclosure else None)
        return digits.format_estimate(estimate, lower, upper, 3 if row.measure == "slope" else None)

    def _compare_warnings(self) -> OutputBlock:
        old, new = _identify_warnings(self.old), _identify_warnings(self.new)
        lines = [f"{'Changed' if k in old.values() else 'New'}: {t}" for t, k in new.items() if t not in old]
        # An old warning's text quotes old numbers, so the output directory gets only its kind.
        resolved = [key[0] if self.entry else text for text, key in old.items() if key not in new.values()]
        return OutputBlock("Warnings", lines + [f"Resolved: {text}" for text in dict.fromkeys(resolved)])


def _identify_warnings(results: Results) -> dict[str, tuple[str, str]]:
    """Map each text to its kind. Warnings of kind `input` are unrelated, so their key has the text."""
    rows = results["warnings"][["text", "kind"]].to_numpy()
    return {text: (kind, text if kind == "input" else "") for text, kind in rows}


def _get_totals(results: Results) -> dict[str, Any]:
    totals = {
        step.replace("_", " ").capitalize() + (f": {reason}" if reason else ""): _get_count(count)
        for step, reason, count in results["flow"][["step", "reason", "people"]].to_numpy()
    }
    study, groups = results.study, results["groups"]
    for _, group in groups[groups["group"] == "validation"].iterrows():
        totals |= {"Events": _get_count(group["events"])} if study.outcome.type != "continuous" else {}
        totals |= {"Competing events": _get_count(group["competing"])} if study.outcome.competing else {}
        if study.outcome.type == "survival":
            median = NumberFormat().format_number(group["follow_up"], None)
            totals["Median follow-up"] = f"{median} {study.unit or ''}".strip()
    return totals


def _get_count(value: Any) -> int | str:
    return "withheld" if pd.isna(value) else int(value)


def _is_small_count_change(old: int | str, new: int | str) -> bool:
    return isinstance(old, int) and bool(is_disclosive(old - new if isinstance(new, int) else old))


def _format_total(total: int | str | None) -> str:
    return f"{total:,}" if isinstance(total, int) else total or EMPTY_CELL


def _format_keys(row: Any, keys: list[str]) -> list[str]:
    row = row._replace(horizon=format_horizon(row.horizon) if are_finite(row.horizon) else "")
    return [getattr(row, key) for key in keys]


def _format_change(change: Any) -> str:
    return f"{change:+z,.2f}".replace("-", "−") if are_finite(change) else EMPTY_CELL


def _build_section(key: str, block: OutputBlock) -> document.Section:
    content: list[Any] = [document.Paragraph(line) for line in block.lines]
    if block.rows:
        numeric = (*_OLD_NEW, _CHANGE, "People") if block.header[0] not in ("Key", "Software") else ()
        text_columns = tuple(index for index, name in enumerate(block.header) if name not in numeric)
        content.append(document.Table(key, block.title, block.header, block.rows, words=text_columns))
    return document.Section(key, block.title, content)
