"""Confidence limits of coefficients. They are added late, so that a new level does not refit the models."""

import pandas as pd

from calslope.stats.inference.intervals import compute_critical_value


def add_coefficient_intervals(coefficients: pd.DataFrame, level: float) -> pd.DataFrame:
    """Return `coefficients` with `lower` and `upper` = estimate ∓ t(df, `level`) · se."""
    if "df" not in coefficients:
        return coefficients
    se = coefficients["se"]
    if "corrected_se" in coefficients:  # after a small-sample correction
        se = coefficients["corrected_se"].fillna(se)
        coefficients = coefficients.assign(corrected_se=se)
    half_width = se * [compute_critical_value(df, level) for df in coefficients["df"]]
    estimate = coefficients["estimate"]
    return coefficients.assign(lower=estimate - half_width, upper=estimate + half_width)
