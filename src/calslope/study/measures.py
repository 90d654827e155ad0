"""The measures of a study. This loads numpy, so the package's __init__ does not import it."""

from calslope.stats.measures.registry import list_measures
from calslope.stats.measures.spec import MeasureSpec
from calslope.study.study import Study

type Measures = dict[str, MeasureSpec]


def list_study_measures(study: Study) -> Measures:
    """Return, by name, every measure that any variant of `study` can have."""
    thresholds = (threshold for analysis in study.variants.values() for threshold in analysis.thresholds)
    return list_measures(study.outcome.type, list(dict.fromkeys(thresholds)))
