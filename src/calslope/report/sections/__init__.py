"""The report's sections, in order. A section without blocks is omitted."""

from calslope.report.sections import (
    abstract,
    authors,
    calibration,
    censoring,
    centres,
    classification,
    cohort,
    comparison,
    findings,
    methods,
    models,
    performance,
    provenance,
    recalibration,
    sensitivity,
    subgroups,
    tripod,
)

SECTIONS = (
    abstract.build_section,
    authors.build_introduction,
    findings.build_section,
    authors.build_discussion,
    methods.build_section,
    # The supplement.
    cohort.build_section,
    calibration.build_section,
    classification.build_section,
    performance.build_section,
    recalibration.build_section,
    comparison.build_section,
    subgroups.build_section,
    centres.build_section,
    sensitivity.build_section,
    censoring.build_section,
    models.build_section,
    methods.build_assumptions,
    tripod.build_section,
    provenance.build_section,
)
