"""The results section of the main part. Each topic's module supplies its text, table or figure."""

from calslope.report.context import ReportContext
from calslope.report.document import Section
from calslope.report.sections import (
    calibration,
    centres,
    classification,
    cohort,
    comparison,
    continuous,
    internal_validation,
    models,
    performance,
    recalibration,
    sensitivity,
    subgroups,
)
from calslope.report.sections.authors import build_custom_paragraphs
from calslope.report.sections.blocks import add_heading


def build_section(context: ReportContext) -> Section:
    """Return the results section of `context`."""
    subsections = {
        "Participants": [*build_custom_paragraphs(context, "cohort"), *cohort.build_main_blocks(context)],
        "Model performance": [
            *build_custom_paragraphs(context, "results"),
            *performance.build_main_paragraphs(context),
            *comparison.build_main_blocks(context),
            *calibration.build_main_paragraphs(context),
            *recalibration.build_main_blocks(context),
            *models.build_main_blocks(context),
            *performance.build_main_tables(context),
            *calibration.build_main_figures(context),
            *continuous.build_main_blocks(context),
        ],
        "Internal validation": internal_validation.build_main_blocks(context),
        "Clinical utility": classification.build_main_blocks(context),
        "Heterogeneity": [*subgroups.build_main_blocks(context), *centres.build_main_blocks(context)],
        "Sensitivity analyses": sensitivity.build_main_blocks(context),
    }
    blocks = [block for heading, content in subsections.items() for block in add_heading(heading, content)]
    return Section("findings", "Results", blocks)
