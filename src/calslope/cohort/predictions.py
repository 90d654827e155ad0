"""Compute each model's predictions from the source that the study names."""

import numpy as np

from calslope.cohort.cohort_rows import CohortRows
from calslope.cohort.diagnostics import DiagnosticCollector
from calslope.cohort.fitted import predict_from_fit
from calslope.cohort.in_sample import warn_if_in_sample
from calslope.cohort.learned import predict_from_learner
from calslope.cohort.model_context import ModelContext
from calslope.cohort.names import format_prediction_column
from calslope.cohort.predictor_checks import check_predictor_sentinels
from calslope.cohort.recalibrated import predict_from_recalibration
from calslope.cohort.sources import FIXED_SOURCES
from calslope.cohort.study_extract import StudyExtract
from calslope.common.arrays import ArrayDict
from calslope.stats.numeric.ties import merge_near_ties
from calslope.study import Design

_SOURCES = FIXED_SOURCES | {
    "fit": predict_from_fit,
    "recalibrate": predict_from_recalibration,
    "learner": predict_from_learner,
}


def read_predictions(
    extract: StudyExtract, design: Design, cohort_rows: CohortRows, diagnostics: DiagnosticCollector
) -> ArrayDict:
    """Predict from `extract` with each model of `design`, for the validation set of `cohort_rows`.

    Errors and notes are collected in `diagnostics`.
    """
    columns: ArrayDict = {}
    is_risk = design.outcome.type != "continuous"
    for name, model in sorted(design.models.items(), key=lambda item: len(design.list_base_models(item[0]))):
        context = ModelContext(name, extract, design, cohort_rows, diagnostics)
        with diagnostics.collect_errors(context.key):
            check_predictor_sentinels(context)
            predictions = _SOURCES[model.kind](context)
            if not model.source.is_fitted:
                warn_if_in_sample(context, predictions)
            for horizon, values in predictions.items():
                columns[format_prediction_column(name, horizon)] = merge_near_ties(values, is_risk=is_risk)
        if (model.source.is_complement or model.baseline_survival) and np.any(
            cohort_rows.outcome.get("status") == 2
        ):
            # The libraries' survival models censor competing events.
            (diagnostics.add_warning if model.origin else diagnostics.add_note)(
                f"For model {name}, 1 − survival is taken as the cumulative incidence of the event. That "
                "holds for a Fine–Gray model; a model that censored competing events overstates it."
            )
    return columns
