rule split:
    """Read the extract, split it, compute the predictions and sort by each."""
    output:
        subjects=COHORT + "/subjects.parquet",
        other_subjects=COHORT + "/other_subjects.parquet",
        cohort_tables=directory(COHORT + "/cohort.tables"),
        rankings=directory(COHORT + "/rankings.arrays"),
    log:
        "logs/split/{cohort}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule columns:
    """Read the strata and covariates of a censoring model from the extract."""
    input:
        subjects=rules.split.output.subjects,
    output:
        columns=COHORT + "/columns/{columns}.parquet",
    log:
        "logs/columns/{cohort}-{columns}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)


rule describe:
    """Tabulate the cohort's flow, follow-up, characteristics and incidence."""
    input:
        subjects=rules.split.output.subjects,
        other_subjects=rules.split.output.other_subjects,
        cohort_tables=rules.split.output.cohort_tables,
    output:
        tables=directory(COHORT + "/description.tables"),
    log:
        "logs/describe/{cohort}.log",
    resources:
        mem_mb=study.get_memory_mb,
        runtime=study.get_minutes,
    run:
        study.run_job(rule, wildcards, input, output)
