"""What a censoring adjustment gives each subject, and the truncation of its weights."""

from dataclasses import dataclass, replace

import numpy as np

from calslope.common.arrays import ArrayDict, FloatArray, IntArray
from calslope.stats.numeric.reductions import compute_quantiles


@dataclass(frozen=True)
class CensoringWeights:
    """Each subject's censoring `weight` w, which is 0 if their outcome is unknown."""

    weight: FloatArray
    response: FloatArray | None = None  # y*, which replaces w and y in the measures; any real number
    entry_weight: FloatArray | None = None  # u, for means over all subjects under delayed entry
    cap: FloatArray | None = None  # with truncation, one value
    capped_rows: IntArray | None = None

    def to_arrays(self) -> ArrayDict:
        """Return the fields that are set, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    def get_diagnostics(self) -> dict[str, float]:
        """Return values for the `analyses` table, by column."""
        if self.cap is None or self.capped_rows is None:
            return {}
        return {"cap": float(self.cap[0]), "capped": len(self.capped_rows)}

    def mask_capped(self, values: FloatArray) -> FloatArray:
        """Return `values` with 0 in `capped_rows`: the cap is held fixed, so those weights are constants."""
        if self.capped_rows is not None:
            values = values.copy()
            values[self.capped_rows] = 0
        return values

    def truncate_at(self, probability: float | None, frequency: IntArray | None = None) -> CensoringWeights:
        """Cap the weights at the `probability` quantile of the positive ones, repeated `frequency` times."""
        if probability is None:
            return self
        repeated = self.weight if frequency is None else self.weight.repeat(frequency)
        positive = repeated.compress(repeated > 0)
        cap = compute_quantiles(positive, [probability]) if len(positive) else np.ones(1)
        # Equal weights that result from different products differ by round-off.
        capped_rows = np.flatnonzero(self.weight > cap[0] * (1 + 1e-12))
        return replace(self, weight=np.minimum(self.weight, cap[0]), cap=cap, capped_rows=capped_rows)
