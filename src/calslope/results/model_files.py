"""Export the fitted models. They are derived from the published tables, so disclosure control covers them."""

import hashlib
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from calslope.common.group_sizes import POOLED_LEVEL
from calslope.results.schema import Tables
from calslope.study import Clip, Model, Study
from calslope.study.model_file import MODEL_FORMAT, FileReading

type Keys = dict[str, Any]

_HEADER = """\
# Apply this model with `calslope predict`, or name it in a study as {file: PATH}.
# An equation's linear predictor is lp = intercept + the sum of coefficient * term + each factor's value.
# The prediction is lp (continuous), expit(lp) (binary) or 1 - exp(-cumulative_hazard * exp(lp)) (survival).
# With a competing_equation, the two causes' hazards are combined step by step into a cumulative incidence.
# A recalibration line turns a risk p into expit(intercept + slope * logit(p)), and a value v into
# intercept + slope * v. A recalibrated risk is the highest at that or any earlier horizon.
"""
_RESERVED_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # devices on Windows
_BASE_KEYS = {"notes", "columns", "equation", "competing_equation", "partial_factors", "constants"}


class _WithheldError(Exception):
    """A value that the model needs is not published."""


def write_model_files(study: Study, tables: Tables, directory: Path) -> None:
    """Write each fitted or recalibrated model of `study`, from its `tables`, to models/ in `directory`."""
    for name in study.models:
        if keys := export_model(study, tables, name):
            path = directory / "models" / format_file_name(name, study.models)
            path.parent.mkdir(exist_ok=True)
            text = yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
            path.write_bytes((_HEADER + text).encode())


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """Write repeated `data` in full, for a human reader."""
        return True


def format_file_name(name: str, names: Collection[str]) -> str:
    """Return a portable file name for the model `name`, distinct from the other `names` in any case."""
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")[:80]
    is_ambiguous = sum(other.casefold() == name.casefold() for other in names) > 1
    if stem != name or is_ambiguous or _RESERVED_NAME.fullmatch(name.partition(".")[0]):
        stem = f"{stem.replace('.', '_')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return f"{stem}.yaml"


def export_model(study: Study, tables: Tables, name: str) -> Keys | None:
    """Return the keys of the ModelFile of `name` in `study`, from `tables`; None if it has no file."""
    model, root = study.models[name], [name, *study.list_base_models(name)][-1]
    # Results of format 1 lack the structure of a fit.
    has_structure = (tables["model_terms"]["model"] == root).any()
    if not model.source.is_fitted or (study.models[root].source.is_fitted and not has_structure):
        return None
    keys = {"calslope_model": MODEL_FORMAT, "name": name, "outcome": study.outcome.type, "unit": study.unit}
    try:
        body = _export_body(study, tables, name)
    except _WithheldError:
        return keys | {"notes": ["Its coefficients are withheld, because too few people support them."]}
    notes = body.pop("notes", [])
    if study.imputation:
        notes.append("The values are pooled over imputed sets. The validation used each set's own fit.")
    if study.disclosure:
        notes.append("Fitted values have three significant digits. The validation used the exact fit.")
    data = study.data and study.data.model_dump(include=set(FileReading.model_fields), exclude_defaults=True)
    keys |= {"notes": list(dict.fromkeys(notes))} | body | {"data": data}
    return {key: value for key, value in keys.items() if value}


def _export_body(study: Study, tables: Tables, name: str) -> Keys:
    model = study.models[name]
    coefficients, terms = (
        tables[n].loc[lambda t: t["model"] == name] for n in ("coefficients", "model_terms")
    )
    if model.recalibrate:
        body = _export_body(study, tables, model.recalibrate)
        recalibration = _export_recalibration(study, model, coefficients, body)
        return body | {"recalibrations": [*body.get("recalibrations", []), recalibration]}
    if model.source.is_fitted:
        return _export_fit(coefficients, terms, bool(study.horizons))
    if model.file:
        return model.file.model_dump(include={*_BASE_KEYS, "recalibrations"}, exclude_defaults=True)
    if model.coefficients or model.linear_predictor:
        equation: Keys = {
            "intercept": model.intercept or 0,
            "coefficients": model.coefficients or {f"`{model.linear_predictor}`": 1},
            "cumulative_hazard": {h: -math.log(s) for h, s in (model.baseline_survival or {}).items()},
        }
        return {"equation": _drop_empty(equation)}
    options = {"is_survival": model.source.is_complement, "percent": model.percent}
    horizons = [horizon for target, horizon in study.targets if target == name]
    return {"columns": [_drop_empty({"horizon": h, "name": model.get_column(h)} | options) for h in horizons]}


def _drop_empty(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value not in (None, {}, []) and value is not False}


def _get_estimates(rows: pd.DataFrame, role: str) -> dict[str, float]:
    rows = rows[rows["role"] == role]
    return dict(zip(rows["term"].tolist(), rows["estimate"].tolist(), strict=True))


def _export_recalibration(study: Study, model: Model, coefficients: pd.DataFrame, base: Keys) -> Keys:
    lines, inner = [], base.get("recalibrations")
    for horizon in sorted(study.horizons) or (None,):
        rows = coefficients[coefficients["horizon"] == horizon] if horizon else coefficients
        values = _get_estimates(rows, "recalibration")
        is_offset = model.parameters == "intercept"
        intercept, slope = (values["offset"], 1) if is_offset else (values["intercept"], values["slope"])
        has_base = not inner or any(line.get("horizon") == horizon for line in inner[-1]["lines"])
        if has_base and math.isfinite(intercept + slope):
            lines.append(_drop_empty({"horizon": horizon, "intercept": intercept, "slope": slope}))
    if not lines:
        raise _WithheldError
    clip = study.boundary.clip if isinstance(study.boundary, Clip) else None
    return _drop_empty({"clip": clip, "lines": lines})


def _export_fit(coefficients: pd.DataFrame, terms: pd.DataFrame, has_horizons: bool) -> Keys:
    causes = {"equation": "event", "competing_equation": "competing"}
    causes = causes if (coefficients["cause"] == "competing").any() else {"equation": ""}
    body: Keys = {key: _export_equation(coefficients, terms, cause) for key, cause in causes.items()}
    body["partial_factors"] = [*_get_estimates(terms, "partial_factor")]
    body["constants"] = {
        row.term: float(str(row.level)) for row in terms.itertuples() if row.role == "constant"
    }
    if has_horizons and "cumulative_hazard" not in body["equation"]:
        raise _WithheldError
    notes = {
        "Rare levels and values are withheld, so a person who has one gets no prediction.": (
            body["partial_factors"] or body["constants"]
        ),
        "The baseline hazards are joined into steps of 10 or more events, so that no step describes one "
        "person. Risks therefore differ slightly from those of the validation.": len(causes) > 1,
        "To protect a few people with a rare or missing value, these coefficients come from a fit that gives "
        "them the most common values. The validation used the exact fit.": _get_estimates(terms, "surrogate"),
    }
    return _drop_empty(body | {"notes": [note for note, applies in notes.items() if applies]})


def _export_equation(coefficients: pd.DataFrame, terms: pd.DataFrame, cause: str) -> Keys:
    rows = coefficients[(coefficients["cause"] == cause) & (coefficients["term"] != POOLED_LEVEL)]
    steps = terms[(terms["role"] == "cumulative_hazard") & (terms["cause"] == cause)]
    values, intercept = (
        _get_estimates(rows, "coefficient"),
        _get_estimates(rows, "intercept").get("", math.nan),
    )
    if not values or not math.isfinite(
        intercept + sum(values.values()) + steps["estimate"].sum(skipna=False)
    ):
        raise _WithheldError
    factors: dict[str, dict[str, float]] = {}
    for term, level in terms.loc[terms["role"] == "level", ["term", "level"]].to_numpy().tolist():
        factors.setdefault(term, {})[level] = values.pop(f"{term} == {level!r}", 0)
    hazards = {
        h: sorted(steps.loc[steps["horizon"] == h, "estimate"].tolist())
        for h in sorted(set(steps["horizon"].tolist()))
    }
    cumulative_hazard = {horizon: hazard if hazard[1:] else hazard[0] for horizon, hazard in hazards.items()}
    return _drop_empty(
        {
            "intercept": intercept,
            "coefficients": values,
            "factors": factors,
            "cumulative_hazard": cumulative_hazard,
        }
    )
