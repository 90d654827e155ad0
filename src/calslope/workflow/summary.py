"""The report's abstract for the terminal. It is stored, so that a rerun prints it without loading a table."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from calslope.common.terminal import OutputBlock, make_list_blocks
from calslope.report.summary import Summary, build_results_summary
from calslope.results import Results
from calslope.storage.changes import is_primary_slope
from calslope.study import format_horizon


def summarize_results(results: Results) -> dict[str, Any]:
    """Return the summary blocks of `results` as JSON, and whether any primary slope is estimable."""
    summary = build_results_summary(results)
    blocks = [
        OutputBlock(summary.title, [summary.setting, *(f"{lead}: {text}" for lead, text in summary.design)]),
        *(OutputBlock(label, header=summary.header, rows=rows) for label, rows in summary.estimates),
        *(OutputBlock(lead, text) for lead, text in summary.findings),
        *_build_lists(results, summary, exclusions=[]),  # the participants' paragraph has them
    ]
    return {"results": list(map(asdict, blocks)), "is_estimable": has_estimable_slope(results)}


def has_estimable_slope(results: Results) -> bool:
    """Return whether `results` has a primary slope."""
    return bool(results["results"].loc[is_primary_slope, "estimate"].notna().any())


def list_findings(results: Results) -> list[OutputBlock]:
    """Return the slopes of `results` that are not estimable, the exclusions and the warnings."""
    summary = build_results_summary(results)
    return _build_lists(results, summary, summary.exclusions)


def _build_lists(results: Results, summary: Summary, exclusions: list[str]) -> list[OutputBlock]:
    table = results["results"]
    missing = table.loc[is_primary_slope(table) & table["estimate"].isna(), ["model", "horizon", "note"]]
    reasons = [
        f"{model}{'' if pd.isna(horizon) else f' at {format_horizon(horizon)}'}: {note}"
        for model, horizon, note in missing.to_numpy()
    ]
    lists = {"Not estimable": reasons, "Excluded": exclusions, "Warnings": summary.warnings}
    return [block for title, items in lists.items() for block in make_list_blocks(title, items)]
