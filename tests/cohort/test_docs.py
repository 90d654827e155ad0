"""The commands and examples of the documentation."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from calslope.models.terms import get_term_texts, parse_term
from calslope.study import Design, parse_section
from tests.support.cohorts import OUTCOME

ROOT = Path(__file__).parents[2]


def read_code_blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"))


def normalize_lines(text):
    return {" ".join(line.split()) for line in text.splitlines()} - {""}


def run_shell(script, directory):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        ["sh", "-ec", script], cwd=directory, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.e2e
def test_tutorial_gives_documented_output(tmp_path):
    """Runs each `sh` block, edits the study as each `yaml` block says, and finds each `text` block."""
    shutil.copytree(ROOT / "tests/data/extracts", tmp_path / "tests/data/extracts")
    (_, setup), *steps = read_code_blocks("tutorial.md")
    run_shell(setup, tmp_path)
    directory = tmp_path / shlex.split(setup)[-1]
    study, output = directory / "study.yaml", ""
    for kind, text in steps:
        if kind == "sh":
            output = run_shell(text, directory)
        elif kind == "yaml":
            study.write_text(yaml.safe_dump(yaml.safe_load(study.read_bytes()) | yaml.safe_load(text)))
        else:
            assert normalize_lines(text) <= normalize_lines(output) | normalize_lines(
                study.read_text(encoding="utf-8")
            )
    slopes = pd.read_csv(directory / "reports/study/results.csv").query(
        "measure == 'slope' and variant == 'primary'"
    )
    complete_rows = pd.read_csv(ROOT / "tests/data/extracts/cohort.csv")[["bmi", "sex"]].dropna()
    assert dict(slopes.dropna(subset="estimate")[["model", "n"]].to_numpy()) == {
        "risk": 60,
        "published": len(complete_rows),
    }
    assert "(bmi - 25) / 5" in (directory / "reports/study/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", [text for _, text in read_code_blocks("models.md")])
def test_models_page_examples_are_valid(example):
    keys = {"outcome": OUTCOME, "horizons": [1, 5], "models": {"m": {"risk": "risk_{horizon}"}}}
    for model in parse_section(Design, keys | yaml.safe_load(example)).models.values():
        assert model.get_column(5) or all(parse_term(text).columns for text in get_term_texts(model))
