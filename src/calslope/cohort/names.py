"""Names of the cohort's derived columns. Their prefixes prevent collisions with other columns."""

from calslope.study import Design, format_horizon


def format_prediction_column(model: str, horizon: float | None) -> str:
    """Return the name of the column that holds the predictions of `model` at `horizon`."""
    return f"prediction[{format_horizon(horizon)}] {model}"


def format_descriptive_column(name: str) -> str:
    """Return the cohort's name for the descriptive column `name`."""
    return f"described {name}"


def format_characteristic_column(name: str, design: Design) -> str:
    """Return the cohort's name for the characteristic `name`, which `design` may also band as a subgroup."""
    return f"unbanded {name}" if name in design.ordered_subgroups else format_descriptive_column(name)


def format_covariate_column(index: int, name: str) -> str:
    """Return the name of the censoring model's term `index`, which comes from the extract's column `name`."""
    return f"covariate {index} {name}"


def parse_covariate_column(column: str) -> str | None:
    """Return the extract's column behind `column`, if format_covariate_column gave that name."""
    return column.split(" ", 2)[2] if column.startswith("covariate ") else None
