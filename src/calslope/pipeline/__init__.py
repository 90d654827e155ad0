"""From a cohort to aggregate tables: every model, horizon, variant and subgroup.

`graph` lists the stages and `stages` implements them. This file imports nothing, so that a run can plan its
jobs without loading a numerical library.
"""
