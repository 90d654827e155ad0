"""The map from the items of TRIPOD+AI to the report's sections, tables and figures."""

from collections.abc import Callable
from typing import NamedTuple

from calslope.common.text import capitalize_text, join_items, join_sentences
from calslope.report.context import ReportContext
from calslope.report.document import CrossReference, Paragraph, Section, Table
from calslope.report.numbers import EMPTY_CELL


class _Item(NamedTuple):
    number: str
    topic: str
    reference_keys: str = ""  # of the sections, tables and figures that answer it
    remainder: str = ""  # what the authors must add
    is_answered: Callable[[ReportContext], object] = lambda context: True


def _require_rows(table: str, **keys: str) -> Callable[[ReportContext], object]:
    return lambda context: context.get_rows(table, **keys)


_DEVELOPMENT_ITEMS = ("9a", "12a", "12b–c", "15", "22", "27a–b")
_HAS_CENTRES, _HAS_RECALIBRATION = _require_rows("centre_summary"), _require_rows("recalibrated")
_PERFORMANCE_KEYS = (
    "table:performance figure:calibration figure:decisions table:risk-groups figure:roc table:thresholds "
    "table:differences table:subgroups table:optimism figure:corrected-calibration figure:instability"
)
_ITEMS = (
    _Item("1", "title"),
    _Item("2", "abstract", "summary", "Background and registration"),
    _Item("3a–c", "clinical context, intended use and known inequalities"),
    _Item("4", "objectives", "summary"),
    _Item("5a–b", "sources and dates of the data"),
    _Item(
        "6a", "setting", "methods", "Number and location of centres", lambda context: context.study.setting
    ),
    _Item("6b–c", "eligibility and treatments"),
    _Item("7", "preparation of the data", "cohort", "All steps before the extract"),
    _Item(
        "8a", "outcome and horizon", "methods table:codes", "Clinical definition, assessment and rationale"
    ),
    _Item("8b–c", "assessors of the outcome and their blinding"),
    _Item("9a", "choice of predictors"),
    _Item("9b–c", "definition and assessors of the predictors"),
    _Item("10", "justification of the sample size"),
    _Item(
        "11",
        "missing data",
        "methods figure:flow table:counts",
        "Why values are missing; any imputation model",
    ),
    _Item("12a", "division of the data", "methods", "Why it was divided so"),
    _Item("12b–c", "form and type of the model", "models table:optimism", "Rationale for the model"),
    _Item("12d", "handling of differences between clusters", "methods", "", _HAS_CENTRES),
    _Item("12e", "measures and plots of performance", "methods"),
    _Item("12f", "updating of the model", "table:recalibrated", "Whether you adopt it", _HAS_RECALIBRATION),
    _Item("12g", "computation of the predictions", "models", "How any column of predictions was made"),
    _Item("13", "any handling of class imbalance"),
    _Item("14", "approach to fairness", "table:subgroups", "Why these groups", lambda c: c.study.subgroups),
    _Item("15", "output of the model", "methods models", "Reasons for any thresholds and risk groups"),
    _Item("16", "differences in setting and definitions between development and evaluation"),
    _Item("17", "ethical approval"),
    _Item("18a–e", "funding, interests, protocol, registration and access to the data"),
    _Item("18f", "access to the code", "provenance", "Where the study file is available"),
    _Item("19", "involvement of patients and the public"),
    _Item("20a", "flow of participants and follow-up", "figure:flow table:counts figure:incidence"),
    _Item("20b", "characteristics", "table:characteristics", "Key dates", _require_rows("characteristics")),
    _Item(
        "20c",
        "comparison with the development data",
        "table:characteristics",
        is_answered=_require_rows("characteristics", group="development"),
    ),
    _Item("21", "participants and events in each analysis", "table:performance table:counts table:subgroups"),
    _Item("22", "the full model", "table:coefficients table:proportional-hazards", "Any limits on its use"),
    _Item("23a", "performance with intervals", _PERFORMANCE_KEYS),
    _Item("23b", "differences in performance between clusters", "table:centre-summary", "", _HAS_CENTRES),
    _Item(
        "24", "results of updating", "table:recalibrated", "Performance after any update", _HAS_RECALIBRATION
    ),
    _Item("25", "interpretation"),
    _Item("26", "limitations", "summary assumptions", "Those of the design and the data"),
    _Item("27a–b", "use of the model in practice"),
    _Item("27c", "next steps"),
)


def build_section(context: ReportContext) -> Section:
    """Return the TRIPOD+AI checklist of `context`."""
    inapplicable = (
        () if any(model.source.is_fitted for model in context.study.models.values()) else _DEVELOPMENT_ITEMS
    )
    items = [item for item in _ITEMS if item.number not in inapplicable]
    answered = [item for item in items if item.reference_keys and item.is_answered(context)]
    rows = [
        [
            i.number,
            capitalize_text(i.topic),
            CrossReference("", i.reference_keys.split()),
            i.remainder or EMPTY_CELL,
        ]
        for i in answered
    ]
    note = (
        "Item numbers are those of TRIPOD+AI (Collins et al., BMJ 2024;385:e078378); topics are paraphrased."
    )
    header = ["Item", "Topic", "Where", "Authors add"]
    table = Table("tripod", "Where this report answers TRIPOD+AI", header, rows, note, range(len(header)))
    text = join_sentences(
        "; ".join(f"{item.number}, {item.topic}" for item in items if item not in answered) + ".",
        inapplicable
        and f"Items {join_items(inapplicable)} concern developing a model, which this study does not do.",
    )
    paragraph = Paragraph(text, "Left to the authors, where they apply")
    return Section("tripod", "TRIPOD+AI checklist", [table, paragraph], is_supplement=True)
