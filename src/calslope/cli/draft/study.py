"""Render the draft study file, section by section."""

import os
import textwrap
from contextlib import suppress
from pathlib import Path

from calslope.cli.draft import inference
from calslope.cli.draft.inference import InferredModel
from calslope.cli.draft.yaml_lines import (
    format_comment,
    format_guess,
    format_line,
    format_placeholder,
    format_scalar,
)
from calslope.cohort.codes import is_censoring_flag
from calslope.cohort.imputations import find_imputation_column
from calslope.cohort.selection import ENDPOINT_COLUMN, has_several_endpoints
from calslope.common.text import format_count
from calslope.models.categories import ALL_ROWS, count_levels, format_level_counts
from calslope.readers import Extract, read_extract
from calslope.study import format_horizon

_MAX_LISTED_COLUMNS = 200
_COMMENTED_EXAMPLES = """\
  # published:                     # risk = 1 − baseline_survival ^ exp(Σ coefficient × term)
  #   coefficients: {"size == 'large'": 0.57, "log(nodes + 1)": 0.45}
  #   baseline_survival: {5: 0.8} # for a binary outcome, `intercept` instead
  # refitted:
  #   fit: size + rcs(age, 4)      # fitted on the development set of a split

# split: {fraction: 0.3, seed: 1}  # or {column: site, validation: [B]}, or {column: entry, from: 2015-01-01}
# characteristics: [age, sex]      # for the table that describes the cohort
# subgroups: [sex]
# centre: hospital"""


def draft_study(
    extract_path: Path, study_directory: Path, sheet: str | None = None, encoding: str | None = None
) -> str:
    """Draft a study file in `study_directory` for `extract_path`, read with `sheet` and `encoding`.

    The event code and the time unit are never inferred, and the draft does not run without them.
    """
    extract = read_extract(extract_path, None, sheet=sheet, encoding=encoding, has_study_file=False)
    models = inference.infer_models(extract)
    follow_up = inference.infer_follow_up_columns(extract, models)
    status = inference.infer_status_column(extract, follow_up.get("time", ""))
    is_survival = bool(follow_up) or not (status or models) or any(None not in m.columns for m in models)
    with suppress(ValueError):  # Windows has no relative path between drives
        extract_path = Path(os.path.relpath(extract_path, study_directory))
    sections = [
        _render_preamble(extract, extract_path.name),
        _render_source(extract, {"path": extract_path.as_posix(), "sheet": sheet, "encoding": encoding}),
        ["outcome:", *_render_type(follow_up, is_survival), *_render_status(extract, status, is_survival)],
        [*_render_predictions(models, is_survival), _COMMENTED_EXAMPLES],
    ]
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def _render_preamble(extract: Extract, file_name: str) -> list[str]:
    names = ", ".join(extract.column_names[:_MAX_LISTED_COLUMNS]) + ", …" * (
        len(extract.column_names) > _MAX_LISTED_COLUMNS
    )
    lines = [
        f"A calslope study, drafted from {file_name} ({format_count(extract.row_count, 'row')}).",
        "Complete each FILL IN, confirm each GUESS, and then run `calslope check` on this file.",
        *textwrap.wrap(f"The extract's columns: {names}", 100, break_on_hyphens=False),
    ]
    return list(map(format_comment, lines))


def _render_source(extract: Extract, settings: dict[str, str | None]) -> list[str]:
    data = [f"  {key}: {format_scalar(value)}" for key, value in settings.items() if value]
    if has_several_endpoints(extract):
        comment = f"the endpoint to analyse: {format_level_counts(extract.parse_levels(ENDPOINT_COLUMN))}"
        data += ["  where:", format_placeholder(f"    {ENDPOINT_COLUMN}:", comment)]
    lines = [
        "title: Calibration report",
        format_line("setting:", "the population, and the type of validation"),
    ]
    lines += ["data:", *data] if data[1:] else [data[0].replace("  path", "data", 1)]
    if id_column := inference.infer_id_column(extract):
        lines.append(format_guess(f"id: {format_scalar(id_column)}"))
    else:
        lines.append(format_line("# id:", "a column that is unique to each person"))
    if column := find_imputation_column(extract):
        lines.append(format_guess(f"imputation: {format_scalar(column)}", "numbers the stacked imputations"))
    return lines


def _render_type(follow_up: dict[str, str], is_survival: bool) -> list[str]:
    if not is_survival:
        return [
            format_guess("  type: binary", "no follow-up found; otherwise survival, with `time` and `unit`")
        ]
    guesses = [format_guess(f"  {key}: {format_scalar(name)}") for key, name in follow_up.items()]
    quantity = "horizons" if "start" in follow_up else "times"
    return [
        format_line("  type: survival", "or binary; or continuous, with `value` alone"),
        *(
            guesses
            or [format_placeholder("  time:", "the column of follow-up times; or `start` and `end` dates")]
        ),
        # An empty unit is valid, and would let the draft run.
        format_placeholder("  unit: FILL_IN", f"the unit of the {quantity}: days, weeks, months or years"),
    ]


def _render_status(extract: Extract, name: str | None, is_survival: bool) -> list[str]:
    if name:
        levels, lines = extract.parse_levels(name), [format_guess(f"  status: {format_scalar(name)}")]
        comments = [
            f"{levels.format_level(i)}: {format_count(n, 'row')}"
            for i, n in enumerate(count_levels(levels, ALL_ROWS))
        ]
    else:
        lines = [format_placeholder("  status:", "the column of status codes")]
        comments = [
            f"{c} holds {format_level_counts(extract.parse_levels(c))}"
            for c in inference.list_status_candidates(extract)
        ]
    lines += ["  " + format_comment(f"  {comment}") for comment in comments]
    lines.append(format_placeholder("  event:", "the code of the event, or a list of codes"))
    censored = format_line("  censored: 0", "the default; list every code that means censored")
    if is_censoring_flag(name or ""):
        censored = format_placeholder(
            "  censored:", "the codes that mean censored; in CDISC data, 0 is the event"
        )
    competing = format_line("  # competing:", "the codes of competing events")
    return [*lines, censored, competing] if is_survival else lines


def _render_predictions(models: list[InferredModel], is_survival: bool) -> list[str]:
    if not is_survival:
        return _render_models([model for model in models if model.prediction_key == "risk"], [])
    horizons = sorted(horizon for model in models[:1] for horizon in model.columns if horizon)
    complete_models = [
        m for m in models if (set(horizons) <= set(m.columns) if horizons else None in m.columns)
    ]
    return [
        format_guess(
            f"horizons: [{', '.join(map(format_horizon, horizons))}]", "from the names of the columns"
        )
        if horizons
        else format_placeholder("horizons:", "the times that the predictions are for, such as [5]"),
        format_line("# horizon_unit: years", "if it is not the outcome's unit"),
        "",
        *_render_models(complete_models, horizons),
    ]


def _render_models(models: list[InferredModel], horizons: list[float]) -> list[str]:
    lines = ["models:"]
    for model in {model.name: model for model in models}.values():
        key, columns = model.prediction_key, _format_columns(model, horizons)
        comment = f"write `{'survival' if key == 'risk' else 'risk'}` if that is what it holds"
        lines += [f"  {format_scalar(model.name)}:", format_guess(f"    {key}: {columns}", comment)]
        lines += [format_guess("    percent: true", "some values exceed 1")] * model.is_percent
    placeholder = format_placeholder("    risk:", "the column of predicted risks; or replace this as below")
    return lines if models else [*lines, "  model:", placeholder]


def _format_columns(model: InferredModel, horizons: list[float]) -> str:
    columns = {format_horizon(horizon): model.columns[horizon] for horizon in horizons}
    if all(model.column_template.replace("{horizon}", label) == name for label, name in columns.items()):
        return format_scalar(model.column_template)
    return "{" + ", ".join(f"{label}: {format_scalar(name)}" for label, name in columns.items()) + "}"
