"""Rubin's rules for estimates from multiply imputed data."""

import numpy as np

from calslope.common.arrays import FloatArray
from calslope.stats.inference.intervals import Estimate


def apply_rubin_rules(estimates: FloatArray, ses: FloatArray, complete_df: float = np.inf) -> Estimate:
    """Return the mean of m `estimates`, with variance T = mean(`ses`²) + (1 + 1/m)·B and no interval.

    The degrees of freedom are Barnard and Rubin's: they combine (m − 1)/λ², where λ is the fraction of T
    that imputation causes, with the `complete_df` of the analysis on complete data.
    """
    count = len(estimates)
    between = (1 + 1 / count) * np.var(estimates, ddof=1) if count > 1 else 0.0
    total = np.mean(ses**2) + between
    missing_fraction = between / total if total > 0 else 0.0
    inverse_df = missing_fraction**2 / max(count - 1, 1)
    if np.isfinite(complete_df) and missing_fraction < 1:
        inverse_df += (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - missing_fraction))
    df = float(1 / inverse_df) if inverse_df else np.inf
    return Estimate(float(np.mean(estimates)), float(np.sqrt(total)), df=df)
