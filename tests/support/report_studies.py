"""Studies of every shape that the report supports. Each is analysed once per test session."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import calslope
from calslope.results import Results, build_table, merge_tables
from calslope.study import Study, parse_section

ROOT = Path(__file__).parents[2]
HOSTILE = ["<script>", "{{ 7*7 }}", "=1+1", "$a_b$", "50% & more", "../x", "Zürich 研究"]
OUTCOME = {"time": "years", "unit": "years", "status": "status", "event": 1}
BASE = {"base": {"risk": "risk_{horizon}"}}
TARGET = {"model": "base", "horizon": 5.0}


def read_gbsg():
    return pd.read_csv(ROOT / "config/gbsg.csv")


def read_data(name):
    return pd.read_csv(ROOT / f"tests/data/{name}.csv")


def validate_gbsg(frame=None, **keys):
    """Validate one model at one horizon in `frame`, with no analysis but those of `keys`."""
    defaults = {
        "outcome": OUTCOME,
        "horizons": [5],
        "models": BASE,
        "sensitivity": {},
        "tipping_point": False,
    }
    return calslope.validate(read_gbsg() if frame is None else frame, **defaults | keys).results


def define_example():
    keys = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    return read_gbsg(), {key: value for key, value in keys.items() if key not in ("data", "output", "work")}


def define_binary():
    frame = read_data("pima")
    frame["group"] = np.where(frame.index % 3, "a", "b")
    frame.loc[:11, "risk"] = np.nan
    outcome = {"type": "binary", "status": "diabetes", "event": "Yes"}
    keys = {"outcome": outcome, "models": {"logistic": {"risk": "risk"}}, "thresholds": [0.2, 0.35]}
    return frame, keys | {"title": "Diabetes in Pima women", "subgroups": ["group"]}


def define_continuous():
    outcome = {"type": "continuous", "value": "glucose", "unit": "mg/dl"}
    return read_data("pima"), {"outcome": outcome, "models": {"linear": {"prediction": "predicted_glucose"}}}


def define_hostile():
    frame = read_gbsg()
    frame["=site"] = np.array([*HOSTILE, "_a\\b \x07#^~"])[frame.index % 8]
    return frame, {
        "title": " ".join(HOSTILE),
        "setting": "</title></style><img src=x> \\input{/x} {% raw %} <<7>>",
        "outcome": OUTCOME,
        "horizons": [3],
        "models": {name: {"risk": "risk_3"} for name in HOSTILE},
        "subgroups": ["=site"],
        "characteristics": ["=site"],
        "sensitivity": {"$a_b$ <b>": {"estimator": "pseudo"}},
        "tipping_point": False,
        "report": {"paragraphs": {"introduction": "\n\n".join(HOSTILE)}},
    }


def define_protected():
    frame = read_gbsg()
    rare = [
        *frame.index[(frame["status"] == 1) & (frame["years"] < 3)][:3],
        *frame.index[frame["years"] > 5][:40],
    ]
    frame["rare"] = np.where(frame.index.isin(rare), "yes", "no")
    keys = {"outcome": OUTCOME, "horizons": [3, 5], "models": BASE, "subgroups": ["rare"]}
    return frame, keys | {"characteristics": ["age", "size"], "disclosure": {"min_count": 10, "round_to": 5}}


def define_competing():
    frame = read_data("mgus")
    frame["site"] = frame.index % 4
    outcome = {"time": "months", "unit": "months", "status": "status", "event": 1, "competing": 2}
    return frame, {"outcome": outcome, "horizons": [60, 120, 180], "models": BASE, "centre": "site"}


def define_fitted():
    outcome = {"time": "days", "unit": "days", "status": "status", "event": 1}
    frame = read_data("breast")
    frame.loc[frame.index[-30:], "status"] = np.nan
    published = {"coefficients": {"log(nodes + 1)": 0.45, "grade3": 0.36}, "baseline_survival": {5: 0.7}}
    return frame, {
        "outcome": outcome,
        "horizons": [5],
        "horizon_unit": "years",
        "models": {"refitted": {"fit": "size + grade3 + log(nodes + 1)"}, "published": published},
        "split": {"column": "cohort", "validation": ["gbsg"]},
        "characteristics": ["size", "grade3", "nodes"],
        "sensitivity": {name: {"estimator": name} for name in ("cox", "pseudo", "lost_as_event_free")},
    }


def define_imputed():
    rng = np.random.default_rng(1)
    sets = [read_gbsg().assign(imp=number) for number in (1, 2, 3)]
    frame = pd.concat([s.assign(risk_5=s["risk_5"] ** rng.uniform(0.9, 1.1, len(s))) for s in sets])
    return frame, {
        "outcome": OUTCOME,
        "horizons": [5],
        "models": BASE,
        "imputation": "imp",
        "subgroups": ["meno"],
    }


def define_hopeless():
    return read_gbsg(), {
        "outcome": OUTCOME,
        "horizons": [50, 60],
        "models": {"base": {"risk": {50: "risk_3", 60: "risk_5"}}},
    }


def define_points():
    frame = read_data("pima").assign(score=lambda f: (f["risk"] * 3).round() / 4 + 0.1, flat=0.3)
    outcome = {"type": "binary", "status": "diabetes", "event": "Yes"}
    return frame, {"outcome": outcome, "models": {name: {"risk": name} for name in ("score", "flat", "risk")}}


def define_crowded(subject_count=21_000):
    """Four models at ten horizons, with long names."""
    rng = np.random.default_rng(2)
    score = rng.normal(0, 0.8, subject_count)
    event_time, censoring_time = rng.exponential(12 * np.exp(-score)), rng.uniform(2, 25, subject_count)
    frame = pd.DataFrame(
        {
            "years": np.minimum(event_time, censoring_time),
            "status": (event_time <= censoring_time).astype(int),
        }
    )
    frame["hospital"] = [f"University Hospital of the Northern District {i:03}" for i in frame.index % 100]
    frame["sex"] = rng.choice(["female", "male"], subject_count)
    models = {}
    for number, factor in enumerate((1, 1.3, 0.8, 1.1)):
        for horizon in range(1, 11):
            frame[f"m{number}_{horizon}"] = 1 - np.exp(-np.minimum(horizon / 12 * np.exp(factor * score), 20))
        models[f"Framingham-style cardiovascular risk equation, version {number}"] = {
            "risk": f"m{number}_{{horizon}}"
        }
    keys = {"outcome": OUTCOME, "horizons": list(range(1, 11)), "models": models}
    return frame, keys | {"subgroups": ["sex"], "tipping_point": False}


def define_many_centres():
    frame, keys = define_crowded()
    models = {"first": {"risk": "m0_{horizon}"}}
    return frame, keys | {"models": models, "horizons": [5, 10], "centre": "hospital", "sensitivity": {}}


@cache
def get_results(name):
    """Return the results of the study that define_<name> returns."""
    frame, keys = globals()[f"define_{name}"]()
    return calslope.validate(frame, **keys).results


def build_results(tables=(), **keys):
    """Return results with the rows of `tables`, for one model at 5 years unless `keys` say otherwise."""
    study = parse_section(Study, {"outcome": OUTCOME, "horizons": [5], "models": BASE} | keys)
    frames = {name: build_table(name, rows) for name, rows in dict(tables).items()}
    return Results(study, merge_tables([frames]), {"name": "x.csv", "sha256": "abc"}, {"calslope": "9.9"})


def build_result_row(estimate, lower=np.nan, upper=np.nan, **columns):
    """Return a row of `results`: the primary slope of TARGET, unless `columns` say otherwise."""
    numbers = {"estimate": estimate, "lower": lower, "upper": upper}
    return TARGET | {"variant": "primary", "subgroup": "all", "measure": "slope"} | numbers | columns
