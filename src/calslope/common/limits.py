"""The documented input limits. They far exceed real use, so that an input error fails early."""

ROWS = 50_000_000
COLUMNS = 20_000
HORIZONS = 50
MODELS = 50
VARIANTS = 50
THRESHOLDS = 100
RISK_GROUPS = 100
REPLICATES = 100_000
IMPUTED_SETS = 200
RISK_STRATA = 10_000
STRATA_LEVELS = 1_000  # combinations of the censoring model's `strata` columns
CENTRES = 1_000
LEVELS = 100  # of a subgroup, a characteristic, or a text column in a model
TERMS = 500  # columns of a design matrix
