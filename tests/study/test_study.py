import copy
import random

import jsonschema
import pytest
import yaml

import calslope
from calslope import InputError
from calslope.storage.paths import read_study
from calslope.study import Study, parse_section, read_yaml
from tests.support.studies import DIABETES, ROOT, SMALL, YEARS, read_cohort

STUDY_TEMPLATE = """\
data: cohort.csv
outcome: {time: t, status: s, event: %s}
horizons: [5]
models: {m: {risk: r}}
"""


def load_study(tmp_path, text, encoding="utf-8"):
    (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
    return read_study(tmp_path / "study.yaml", read_yaml(tmp_path / "study.yaml"))[0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"horizon": 5}, "horizon: unknown key; did you mean `horizons`?"),
        ({"models": {"m": {"rsk": "r"}}}, "models.m.rsk: unknown key; did you mean `risk`?"),
        ({"risk_strata": 3}, "risk_strata: this key belongs under `censoring`"),
        (
            {"sensitivity": {"v": {"horizons": [1]}}},
            "sensitivity.v.horizons: this key belongs at the top level",
        ),
        ({"horizons": [0]}, "horizons: found 0, but this must be greater than 0"),
        ({"horizons": [-1]}, "horizons: found -1, but this must be greater than 0"),
        ({"horizons": [5, 5.0]}, "horizons: lists 5 more than once"),
        ({"horizons": [0.3, 0.1 + 0.2]}, "horizons: lists 0.3 more than once"),
        (
            {"models": {"m": {"risk": {"5": "a", "5.0": "b"}}}},
            "models.m.risk: lists a horizon more than once",
        ),
        (
            {"models": {"m": {"linear_predictor": "a", "baseline_survival": {"5": 0.5, "5.0": 0.6}}}},
            "models.m.baseline_survival: lists a horizon more than once",
        ),
        ({"data": {"missing_values": {"t": {"a": 1}}}}, "data.missing_values.t: found {'a': 1}"),
        ({"horizons": list(range(1, 52))}, "limit of 50"),
        ({"horizons": []}, "needs at least one"),
        ({"horizons": [1, 5]}, "models.base: one column cannot serve several horizons"),
        ({"outcome": {"time": "t", "status": "s"}}, "outcome: a survival outcome needs `event`"),
        ({"outcome": YEARS | {"unit": "yrs"}}, "write days, weeks, months or years"),
        ({"outcome": {"start": "a", "end": "b", "status": "s", "event": 1}}, "horizon_unit: say what unit"),
        ({"outcome": YEARS | {"unit": None}, "horizon_unit": "years"}, "outcome.unit: say what unit"),
        ({"outcome": DIABETES["outcome"]}, "a binary outcome has no horizons"),
        ({"models": {"m": {"risk": "a", "survival": "b"}}}, "give exactly one of"),
        ({"models": {"m": {"coefficients": {"age": 1}}}}, "`baseline_survival` has no value for horizon 5"),
        ({"split": {"fraction": 0.3}}, "`fraction` needs `id`"),
        ({"split": {"column": "d", "from": 20150131}}, "write the date as 2015-01-31"),
        ({"split": {"column": "status", "validation": 1}}, "split: `status` is part of the outcome"),
        ({"subgroups": "Status"}, "subgroups: `Status` is part of the outcome"),
        ({"censoring": {"strata": "status"}}, "censoring: `status` is part of the outcome"),
        ({"outcome": YEARS | {"time": "status"}}, "name one column"),
        ({"uncertainty": {"replicates": 500}}, "add `method: bootstrap`"),
        ({"data": {"path": "x.csv", "decimal": ";"}}, "data.decimal: found ';'"),
        ({"censoring": "cox"}, "such as {model: cox}"),
        ({"models": {"risk": "r"}}, "such as {risk: risk_5}"),
        ({"id": "id", "centre": "ID"}, "would put people's ids in the report"),
        (
            {"censoring": {"model": "kaplan_meier", "covariates": ["age"]}},
            "`covariates` needs `model: doubly_robust`",
        ),
        ({"censoring": {"risk_from": "other"}}, "no model is named 'other'"),
        ({"censoring": {"model": "cox"}, "lost_odds_ratio": 2}, "needs Kaplan–Meier"),
        ({"estimator": "cox", "outcome": YEARS | {"competing": 2}}, "does not allow for competing events"),
        ({"sensitivity": {"primary": {}}}, "`primary` is reserved"),
        ({"uncertainty": {"level": 95}}, "uncertainty.level: found 95"),
        ({"uncertainty": {"replicates": 10**9}}, "less than or equal to 100000"),
        ({"uncertainty": {"method": "bootstrap"}, "imputation": ".imp"}, "cannot be pooled"),
        ({"title": "a\x1b[2J"}, "control character"),
    ],
)
def test_parse_names_key_and_correction(overrides, message):
    with pytest.raises(InputError) as error:
        parse_section(Study, SMALL | overrides)
    assert message in str(error.value)


def test_parse_reports_all_errors():
    with pytest.raises(InputError) as error:
        parse_section(Study, SMALL | {"titel": "x", "horizons": [0], "estimator": "glm"})
    assert len(error.value.problems) == 3


@pytest.mark.parametrize("code", ["Yes", "No", "off", "010", "1:30", "1.0"])
def test_read_yaml_keeps_codes_as_typed(tmp_path, code):
    assert load_study(tmp_path, STUDY_TEMPLATE % code).outcome.event == [code]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_yaml_accepts_common_encodings(tmp_path, encoding):
    text = (STUDY_TEMPLATE % 1 + "title: Zürich, Besançon\n").replace("\n", "\r\n")
    assert load_study(tmp_path, text, encoding).title == "Zürich, Besançon"


@pytest.mark.parametrize("title", ["−0.01", "Étude", "≥65 µg", "é", "Łódź"])
def test_read_yaml_prefers_utf_8_to_cp1252(tmp_path, title):
    assert load_study(tmp_path, STUDY_TEMPLATE % 1 + f"title: {title}\n").title == title


def test_read_yaml_accepts_no_break_spaces(tmp_path):
    assert load_study(tmp_path, (STUDY_TEMPLATE % 1).replace(" ", "\xa0")) == load_study(
        tmp_path, STUDY_TEMPLATE % 1
    )


def test_parse_uses_default_for_null_value(tmp_path):
    assert load_study(tmp_path, STUDY_TEMPLATE % 1 + "title:\ncensoring:\nreport:\n") == load_study(
        tmp_path, STUDY_TEMPLATE % 1
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY_TEMPLATE % 1 + "split:\n\tfraction: 0.3\n", "line 6: found a tab"),
        (STUDY_TEMPLATE % 1 + "'data ': other.csv\n", "given twice"),
        (STUDY_TEMPLATE % 1 + "horizons: [1]\n", "line 5: the key `horizons` is given twice"),
        (STUDY_TEMPLATE % 1 + "title: a: b\n", "line 5.*put quotes around"),
        (STUDY_TEMPLATE % 1 + "title: !!python/object/apply:os.getcwd []\n", "line 5"),
        ("id,time\n1,2\n", "not a study file"),
        ("#" * 1_000_001, "too large"),
        ((STUDY_TEMPLATE % 1).removeprefix("data: cohort.csv\n"), "data: name the extract"),
    ],
    ids=range(8),
)
def test_read_yaml_rejects_invalid_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_study(tmp_path, text)


def test_variants_override_top_level_keys():
    keys = {
        "censoring": {"strata": ["sex"]},
        "truncate_weights": 0.9,
        "sensitivity": {"v": {"censoring": {"model": "cox"}}},
    }
    variant = parse_section(Study, SMALL | keys).variants["v"]
    assert (variant.censoring.model, variant.censoring.strata, variant.truncate_weights) == ("cox", [], 0.9)


def test_variants_have_defaults_only_for_survival():
    assert list(parse_section(Study, SMALL | {"sensitivity": None}).variants) == [
        "primary",
        "marginal",
        "cox",
        "truncated",
        "complete_case",
    ]
    assert list(parse_section(Study, DIABETES).variants) == ["primary"]


def test_filled_round_trips_without_directories():
    study = parse_section(
        Study, SMALL | {"data": "/home/someone/cohort.csv", "work": "/scratch", "sensitivity": None}
    )
    assert "/" not in str(study.dump_with_defaults())
    assert parse_section(Study, study.dump_with_defaults()).variants == study.variants


def test_json_schema_accepts_example_and_rejects_unknown_key():
    example = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    jsonschema.validate(example, Study.model_json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"titel": "x"}, Study.model_json_schema())


FULL_STUDY = SMALL | {
    "id": "id",
    "models": {
        "base": {"risk": {5: "risk_5"}},
        "paper": {"coefficients": {"nodes": 0.05}, "baseline_survival": {5: 0.7}},
    },
    "split": {"fraction": 0.8, "seed": 1},
    "subgroups": ["meno"],
    "centre": "size",
    "characteristics": ["age"],
    "censoring": {"model": "kaplan_meier", "risk_strata": 2, "strata": ["hormon"]},
    "boundary": {"clip": 0.01},
    "thresholds": [0.3],
    "tipping_point": False,
    "disclosure": {"min_count": 5},
    "uncertainty": {"method": "bootstrap", "replicates": 20, "level": 0.9},
    "sensitivity": {"v": {"estimator": "pseudo"}},
}
VALUES = [
    *(None, True, 0, 1, -1, 0.5, 1e-300, 1e300, float("nan"), 10**30, "", " ", "{", "{horizon}", "ü"),
    *("id", "age", "size", "years", "status", "risk_5", "cox", "binary", "continuous", "exclude", "days"),
    *([], [[]], [1, "a"], ["age"], ["id"], {}, {1: 2}, {"a": {}}, {None: None}),
]


def walk_sections(keys):
    yield keys
    for value in keys.values():
        if isinstance(value, dict):
            yield from walk_sections(value)


def mutate_study(rng):
    keys = copy.deepcopy(FULL_STUDY)
    for _ in range(rng.choice([1, 1, 2])):
        section = rng.choice(list(walk_sections(keys)))
        key = rng.choice([*section, *section, *section, rng.choice(list(Study.model_fields))])
        section[key] = copy.deepcopy(rng.choice(VALUES))
    return keys


@pytest.mark.slow
def test_validate_raises_only_input_errors_for_mutated_keys():
    frame, rng, success_count = read_cohort("gbsg")[:150], random.Random(1), 0
    for _ in range(2000):
        try:
            calslope.validate(frame, **mutate_study(rng))
            success_count += 1
        except InputError as error:
            assert all(error.problems)
    assert 20 < success_count < 1000


@pytest.mark.slow
def test_read_yaml_raises_only_input_errors_for_corrupt_text(tmp_path):
    text, rng, error_count = (ROOT / "config/config.yaml").read_text(), random.Random(1), 0
    for _ in range(400):
        index = rng.randrange(len(text))
        try:
            load_study(
                tmp_path,
                text[:index] + rng.choice("{}[]:&*!|>'\"%@`\t\n\0-?,") + text[index + rng.randint(0, 9) :],
            )
        except InputError:
            error_count += 1
    assert error_count > 100
