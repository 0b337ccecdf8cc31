PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
TOOLS := $(CURDIR)/.tools
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-forge lint bench examples

demo: .venv/installed
	@sh scripts/demo.sh

test: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not forge"

test-forge: .venv/installed-dev $(TOOLS)/bin/gitea
	PATH="$(PATH):$(TOOLS)/bin" $(BIN)/pytest -m forge

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m scripts.bench

examples: .venv/installed
	$(BIN)/python -m scripts.make_examples

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[all]"
	@touch $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed

$(TOOLS)/bin/gitea:
	@command -v micromamba >/dev/null || { echo "Install micromamba first."; exit 2; }
	micromamba create --quiet --yes --prefix "$(TOOLS)" --channel conda-forge gitea actionlint
