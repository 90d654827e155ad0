"""A whole study from Python, on a table."""

from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from calslope.api.model_objects import parse_study
from calslope.api.result import Result
from calslope.common.errors import InputError
from calslope.pipeline.study_runner import analyse_study


def validate(frame: Any, /, **keys: Any) -> Result:
    """Run the study that `keys` define, as in a study file, on the pandas, polars or Arrow table `frame`.

    A value of `models` may also be a fitted model, an array, a Series or a function of (frame, horizon);
    or {"fit": estimator, "predictors": [...]} for an internal validation.
    """
    if not isinstance(frame, pd.DataFrame):
        if not (hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema")):
            raise InputError(
                f"validate takes a pandas DataFrame, not a {type(frame).__name__}. A polars DataFrame or an "
                "Arrow table is also valid."
            )
        frame = pa.table(frame).to_pandas()
    study, frame = parse_study(frame, keys)
    results = analyse_study(study, frame, {"name": "a DataFrame", "sha256": ""})
    # An estimator's binding holds person-level predictors, which a result must not retain.
    models = {name: model.bind_objects(None) for name, model in study.models.items()}
    return Result(replace(results, study=study.model_copy(update={"models": models})))
