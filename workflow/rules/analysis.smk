rule fit_censoring:
    """Fit one variant's censoring model, for each model and horizon."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
    output:
        fits=directory(CENSORING + "/fits.arrays"),
    log:
        "logs/fit_censoring/{cohort}-{censoring}.log",
    priority: 2
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule weights:
    """Compute each subject's inverse probability of censoring weight."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
        fits=rules.fit_censoring.output.fits,
    output:
        weights=directory(CENSORING + "/weights.arrays"),
    log:
        "logs/weights/{cohort}-{censoring}.log",
    priority: 2
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule estimate:
    """Estimate one variant's measures, and each subject's influence on the slope."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
        fits=rules.fit_censoring.output.fits,
        weights=rules.weights.output.weights,
    output:
        estimates=directory(ANALYSIS + "/estimates.tables"),
        influence=directory(ANALYSIS + "/influence.arrays"),
    log:
        "logs/estimate/{cohort}-{censoring}-{analysis}.log",
    priority: 1
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule bootstrap:
    """Compute one part of a variant's bootstrap replicates."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
    output:
        replicates=directory(COHORT + "/bootstrap/{part}.arrays"),
    log:
        "logs/bootstrap/{cohort}-{part}.log",
    priority: 2
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule explore:
    """Refit the primary analysis: other strata, the tipping point, model pairs and centres."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
    output:
        tables=directory(COHORT + "/explorations/{exploration}.tables"),
    log:
        "logs/explore/{cohort}-{exploration}.log",
    priority: 2
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule compare:
    """Compare a variant with the primary analysis, and add joint tests and bootstrap intervals."""
    input:
        subjects=rules.split.output.subjects,
        rankings=rules.split.output.rankings,
        columns=study.expand_input(rules.columns.output.columns, "columns"),
        estimates=rules.estimate.output.estimates,
        influence=rules.estimate.output.influence,
        primary_influence=study.expand_input(rules.estimate.output.influence, "primary_influence"),
        replicates=study.expand_input(rules.bootstrap.output.replicates, "replicates"),
    output:
        tables=directory(ANALYSIS + "/comparisons/{comparison}.tables"),
    log:
        "logs/compare/{cohort}-{censoring}-{analysis}-{comparison}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)
