rule resample:
    """Refit the models in one part of the internal validation's replicates, and evaluate each fit."""
    input:
        subjects=rules.split.output.subjects,
    output:
        replicates=directory(COHORT + "/resamples/{resample}.arrays"),
    log:
        "logs/resample/{cohort}-{resample}.log",
    priority: 2
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule correct:
    """Subtract the optimism from the fitted models' results."""
    input:
        subjects=rules.split.output.subjects,
        comparisons=study.expand_input(rules.compare.output.tables, "comparisons"),
        exploration=study.expand_input(rules.explore.output.tables, "exploration"),
        replicates=study.expand_input(rules.resample.output.replicates, "replicates"),
    output:
        tables=directory(COHORT + "/corrections/{correction}.tables"),
    log:
        "logs/correct/{cohort}-{correction}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)
