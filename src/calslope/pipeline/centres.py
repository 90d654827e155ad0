"""The random-effects summary of the centres' estimates."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd

from calslope.common.reasons import Reason
from calslope.results import build_table, get_reason_columns
from calslope.stats.inference.meta_analysis import fit_random_effects
from calslope.stats.measures.scale import Scale
from calslope.study.measures import Measures

_BACK_TRANSFORMED = ("estimate", "lower", "upper", "prediction_lower", "prediction_upper")


def has_standard_error(rows: pd.DataFrame) -> pd.Series[bool]:
    """Return which `rows` have an `se` above round-off. One of 0 would give its centre all the weight."""
    return rows["se"] > 1e-9 * rows["estimate"].abs()


def summarise_centres(centres: pd.DataFrame, measures: Measures, level: float) -> pd.DataFrame:
    """Pool `centres` on the scales of `measures`, with intervals at `level`."""
    columns = ["model", "horizon", "measure"]
    summaries = (
        dict(zip(columns, key, strict=True)) | dict(_pool_centres(rows, measures[str(key[2])].scale, level))
        for key, rows in centres.groupby(columns, sort=False, dropna=False)
    )
    return build_table("centre_summary", summaries)


def _pool_centres(rows: pd.DataFrame, scale: Scale, level: float) -> Mapping[str, object]:
    rows = rows[has_standard_error(rows)]
    if len(rows) < 2:
        return {"centres": len(rows), **get_reason_columns(Reason.FEW_CENTRES)}
    estimates, ses = np.array(
        list(map(scale.transform_estimate, rows["estimate"], rows["se"], strict=True))
    ).T
    summary = asdict(fit_random_effects(estimates, ses, level))
    return (
        summary
        | {name: scale.invert_transform(summary[name]) for name in _BACK_TRANSFORMED}
        | {"centres": len(rows)}
    )
