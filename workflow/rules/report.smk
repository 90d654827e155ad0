rule report:
    """Pool, add warnings and apply disclosure control; write the tables, the report and its exports."""
    input:
        description=rules.describe.output.tables,
        comparisons=study.expand_input(rules.compare.output.tables, "comparisons"),
        exploration=study.expand_input(rules.explore.output.tables, "exploration"),
        corrected=study.expand_input(rules.correct.output.tables, "corrected"),
    output:
        files=directory(REPORT + "/files"),
        summary=REPORT + "/summary.json",
    log:
        "logs/report/{cohort}-{report}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule publish:
    """Install the report in the output directory, with provenance.json and changes.html."""
    input:
        files=rules.report.output.files,
        summary=rules.report.output.summary,
        subjects=rules.split.output.subjects,
    output:
        summary=REPORT + "/published.json",
    log:
        "logs/publish/{cohort}-{report}.log",
    localrule: True
    run:
        study.run_job(rule, wildcards, input, output)
