"""What predicts censoring, and the covariates' balance under the weights."""

from calslope.common.text import join_items, join_sentences
from calslope.report import procedure
from calslope.report.context import ReportContext
from calslope.report.document import Table


def build_balance_tables(context: ReportContext) -> list[Table]:
    """Return one table for each variant of `context` whose censoring model has covariates."""
    return [_build_table(context, variant) for variant in context.list_distinct("balance", "variant")]


def _build_table(context: ReportContext, variant: str) -> Table:
    rows, used = context.get_rows("balance", variant=variant), procedure.list_covariates(context, variant)
    censoring = context.variants[variant].censoring
    omitted = [context.get_column_label(name) for name in censoring.covariates if name not in used]
    note = join_sentences(
        f"Analysis: {procedure.format_variant_label(context, variant)}.",
        "Hazard ratios are for one standard deviation, in a Cox model with predicted risk and all "
        "covariates. With over two levels, it is that of their joint effect, so the ratio is at least 1.",
        "Differences are standardised, between those with a known outcome and everyone; for several levels, "
        "the largest. Weighted differences near 0 mean that the weights restore the cohort.",
        censoring.screen_covariates and "Missing values had an indicator, and excluded nobody.",
        omitted
        and f"Omitted as a date, a proxy of the outcome or for too many levels: {join_items(omitted)}.",
    )
    return Table(
        "balance",
        f"Predictors of censoring, and their balance{context.format_at(rows[0].horizon)}",
        ["Model", "Covariate", "Hazard ratio of censoring", "Difference, unweighted", "Difference, weighted"],
        [
            [
                context.get_model_label(row.model),
                context.get_column_label(row.covariate),
                *map(context.numbers.format_number, (row.hazard_ratio, row.unweighted, row.weighted)),
            ]
            for row in rows
        ],
        note,
        grouped=True,
    )
