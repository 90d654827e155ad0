import contextlib
import math
import random

import numpy as np
import pytest

from calslope import InputError
from tests.support.cohorts import (
    CONTINUOUS,
    build_test_cohort,
    get_error_message,
    get_predictions,
    make_four_rows,
    simulate_cohort,
)

NAN = np.nan
FRAME = make_four_rows(
    x=[1, 4, 9, NAN],
    age=[20, 40, 60, 90],
    size=["small", "large", None, "a+b"],
    born=["1950-01-01", "1960-01-01", "1970-01-01", "1980-01-01"],
    seen=["1950-01-11", "1960-01-02", "1970-01-01", "1980-02-01"],
).assign(**{"BMI (kg/m²)": 25, "age.group": 2, "class": 3, "µ": 4})


def make_term_keys(term):
    return CONTINUOUS | {"models": {"m": {"coefficients": {term: 1}, "intercept": 0}}}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("2 * x^2 - 1", [1, 31, 161, NAN]),
        ("-x ** 2", [-1, -16, -81, NAN]),
        ("(age − 40) / 1e1", [-2, 0, 2, 5]),
        ("(age / 10)^-2", [1 / 4, 1 / 16, 1 / 36, 1 / 81]),
        ("sqrt(x) + abs(-1)", [2, 3, 4, NAN]),
        ("exp(log(x)) + log2(4) + log10(1000) + log1p(0)", [6, 9, 14, NAN]),
        ("min(age, 50) + max(x, 2)", [22, 44, 59, NAN]),
        ("x > 3", [0, 1, 1, NAN]),
        ("x != 4", [1, 0, 1, NAN]),
        ("40 <= age < 90", [0, 1, 1, 0]),
        ("age > 30 & age < 70 | x == 1", [1, 1, 1, NAN]),
        ("not age > 30 or !(age < 70)", [1, 0, 0, 1]),
        ("age in [20, 90]", [1, 0, 0, 1]),
        ("size == 'LARGE'", [0, 1, NAN, 0]),
        ('"a+b" != size', [1, 1, NAN, 0]),
        ("size not in ['small', 'large']", [0, 0, NAN, 1]),
        ("(size == 'large') * age", [0, 40, NAN, 0]),
        ("ifelse(age > 20, log(age - 20), 0)", [0, math.log(20), math.log(40), math.log(70)]),
        ("ifelse(age < 70, x, 0)", [1, 4, 9, 0]),
        ("`BMI (kg/m²)` + age.group + class + µ", [34] * 4),
        ("seen - born", [10, 1, 0, 31]),
        # Hmisc::rcspline.eval(c(20, 40, 60, 90), c(30, 45, 55, 70))
        ("rcs(age, [30, 45, 55, 70], 1)", [0, 0.625, 16.66666667, 71.875]),
        ("rcs(age, [30, 45, 55, 70], 2)", [0, 0, 1.979166667, 15.625]),
    ],
)
def test_term_values_matches_hand_calculation(term, expected):
    assert get_predictions(build_test_cohort(FRAME, **make_term_keys(term)), None) == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("log(x - 1)", "undefined or infinite in 1 row"),
        ("log(x - 1) > 0", "undefined or infinite in 1 row"),
        ("1 / (1 / (x - 1))", "undefined or infinite in 1 row"),
        ("x * 9^9^9^9", "undefined or infinite in 3 rows"),
        ("size == 'larg'", "never holds 'larg'. It holds a+b in 1 row, large in 1 row, small in 1 row"),
        ("size", "as in (size == 'large')"),
        ("size = 'large'", "Compare with =="),
        ("size == large", "put it in quotes"),
        ("x:age", "a * b"),
        ("BMI (kg/m²)", "backticks"),
        ("x age", "backticks"),
        ("'x' + age", "is not a number"),
        ("x in 3", "needs a list"),
        ("log(x, 2)", "gives log 2 arguments, and it takes 1"),
        ("rcs(age, 4)", "only be a whole term of `fit`"),
        ("rcs(age, [3, 2, 1], 1)", "increasing numbers"),
        ("rcs(age, [1, 2, 3], 2)", "from 1 to 1"),
        ("1", "names no column"),
        ("log(time)", "uses the outcome"),
        ("-" * 900 + "x", "nested over 50 deep"),
        ("(" * 400 + "x" + ")" * 400, "brackets"),
        ("x * 1e999", "too large"),
    ],
)
def test_parse_term_reports_invalid_term(term, message):
    assert message in get_error_message(FRAME, **make_term_keys(term))


@pytest.mark.parametrize(
    "term",
    [
        "__import__('pathlib').Path('ran').touch()",
        "open('ran', 'w')",
        "np.save('ran', x)",
        "(x).__class__",
        "x[0]",
        "(lambda: x)()",
        "[x for x in age]",
        "f'{x}'",
        "x if age else 0",
        "(x := 1)",
        "log(*x)",
        "log(x)(x)",
        "x; age",
        "x # age",
    ],
)
def test_parse_term_never_executes_code(term, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "the term" in get_error_message(FRAME, **make_term_keys(term))
    assert not list(tmp_path.iterdir())


LEAVES = ["x", "age", "size", "born", "0", "1", "3", "-2", "1e300", "'large'", "[1, 2, 3]", "[]", "['small']"]
TEMPLATES = [
    *(f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "/", "^", "==", "<", "in", "and")),
    *("({})", "log({})", "exp({})", "not {}", "factor({})", "[{}, {}]", "max({}, {})", "{}, {}"),
    *("rcs({})", "rcs({}, {})", "rcs({}, {}, {})", "rcs({}, [1, 2, 3], 1)", "ifelse({}, {}, {})"),
]


def generate_term(rng, depth):
    template = rng.choice(TEMPLATES)
    parts = (
        generate_term(rng, depth - 1) if depth and rng.random() < 0.4 else rng.choice(LEAVES)
        for _ in range(3)
    )
    return template.format(*parts)


@pytest.mark.slow
def test_build_cohort_raises_only_input_errors_for_random_terms():
    rng, accepted_count = random.Random(1), 0
    frame = simulate_cohort(40).assign(
        age=range(40), size=["small", "large", "large", None] * 10, born="1950-01-01"
    )
    for _ in range(400):
        term = generate_term(rng, 2)
        fit = CONTINUOUS | {"models": {"m": {"fit": term}}, "split": {"column": "part", "validation": "new"}}
        for keys in (make_term_keys(term), fit):
            with contextlib.suppress(InputError):
                assert not np.isinf(get_predictions(build_test_cohort(frame, **keys), None)).any()
                accepted_count += 1
    assert accepted_count > 50
