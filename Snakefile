# calslope's workflow: snakemake --cores all [--configfile STUDY.yaml]
# Without --configfile, the study is config/config.yaml.

from calslope.workflow.adapter import SnakemakeAdapter

study = SnakemakeAdapter(workflow)

# Each wildcard is the hash of a job's settings and inputs, so a change gives new paths from that job on.
COHORT = "jobs/{cohort}"  # the extract, the design and the software
CENSORING = COHORT + "/censoring/{censoring}"  # a variant's censoring model
ANALYSIS = CENSORING + "/analyses/{analysis}"  # its uncertainty method and thresholds
REPORT = COHORT + "/reports/{report}"  # all tables, the report's settings and its templates


workdir: study.work_directory


# The paths identify the content, so modification times are ignored.
inputflags:
    study.mark_ancient,


# Long jobs and their dependencies have priority, so that no core is idle at the end.
include: "workflow/rules/cohort.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/internal_validation.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        study.expand_target(rules.publish.output.summary),


onstart:
    study.handle_start()


onsuccess:
    study.handle_success()


onerror:
    study.handle_error()
