"""One analysis: a censoring adjustment, the measures and their uncertainty."""
