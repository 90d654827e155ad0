# The example study: two Cox models of the Rotterdam cohort, validated in the GBSG trial.
# Data: R's survival package; Royston and Altman, BMC Med Res Methodol 2013, 13:33.
title: Rotterdam models in the GBSG trial
setting: External validation in women with node-positive breast cancer, Germany
data: gbsg.csv
id: id
output: ../reports/gbsg
work: ../work/gbsg

outcome:
  label: recurrence or death
  time: years
  unit: years
  status: status
  event: 1
  censored: 0
horizons: [1, 2, 3, 5]

models:
  base:
    label: Rotterdam model
    risk: "risk_{horizon}"
  pgr: # adds the progesterone receptor
    label: Rotterdam model with PGR
    risk: "pgr_risk_{horizon}"

thresholds: [0.23]
subgroups: [meno]
characteristics: [age, meno, size, grade3, nodes, pgr, hormon]

labels:
  age: Age (years)
  meno: {label: Menopausal status, levels: {0: Premenopausal, 1: Postmenopausal}}
  size: {label: Tumour size, levels: {small: ≤20 mm, medium: 21–50 mm, large: ">50 mm"}}
  grade3: {label: Tumour grade, levels: {0: 1 or 2, 1: "3"}}
  nodes: Positive lymph nodes
  pgr: Progesterone receptor (fmol/l)
  hormon: {label: Hormonal therapy, levels: {0: "No", 1: "Yes"}}
