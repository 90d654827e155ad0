# lifelines requires pandas below 3, which has no wheel for a later Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PYTHON_VERSION) || uv python find $(PYTHON_VERSION) 2>/dev/null || echo python3)
BIN := .venv/bin

.PHONY: demo test test-fast lint requirements

demo: .venv/installed
	$(BIN)/calslope run config/config.yaml

test: .venv/installed
	$(BIN)/pytest -n 2

test-fast: .venv/installed
	$(BIN)/pytest -n 2 -m "not e2e and not slow"

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports

.venv/installed: requirements.txt pyproject.toml .python-version
	@$(PYTHON) --version | grep -qF 'Python $(PYTHON_VERSION).' || { printf '%s\n' \
		"calslope needs Python $(PYTHON_VERSION), and $(PYTHON) is another version. Do one of these:" \
		"  uv python install $(PYTHON_VERSION), and run make again" \
		"  make PYTHON=/path/to/python$(PYTHON_VERSION)" \
		"  conda env create --file environment.yml && conda activate calslope && calslope demo" >&2; exit 1; }
	$(BIN)/python --version 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@

# Pin again after changing the dependencies in pyproject.toml. This needs uv.
requirements:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.txt
