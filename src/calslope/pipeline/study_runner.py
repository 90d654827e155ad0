"""Run a whole study in memory, from its extract to its publishable results."""

from pathlib import Path

import pandas as pd

from calslope.common.progress import show_task_progress
from calslope.pipeline.assembly import assemble_results
from calslope.pipeline.in_memory import compute_tables
from calslope.results import Results
from calslope.study import Study


def analyse_study(study: Study, source: Path | pd.DataFrame, extract: dict[str, str]) -> Results:
    """Run `study` in memory on `source`. `extract` holds its name and sha256."""
    with show_task_progress("Analysing the cohort") as report_progress:
        return assemble_results(study, compute_tables(study, source, report_progress), extract)
