PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt
KERNEL := {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}

.PHONY: train test test-slow test-browser test-install test-extras proofs test-release
.PHONY: test-docs docs notebook lint benchmark results setup setup-docs

# make train ARGS="configs/league.yaml seed=1"
train: $(VENV)/.has-train,web
	$(BIN)/python train.py $(ARGS)

test: setup
	$(BIN)/python -m pytest --numprocesses 2 -m "not slow" $(ARGS)

test-slow: setup
	$(BIN)/python -m pytest --numprocesses 2 -m "slow and not long"

test-browser: setup
	$(BIN)/python -m pytest tests/browser

test-install: setup
	$(BIN)/python -m pytest tests/installed -k "not every_extra"

test-extras: setup
	$(BIN)/python -m pytest --numprocesses 2 tests/installed -k every_extra

proofs: setup
	$(BIN)/python -m pytest --numprocesses 2 tests/proofs

# What a release must pass, besides .ci/run.
test-release: test-integrations-slow test-extras test-lowest test-newest proofs
	$(BIN)/python -m pytest -m long

# It runs the tutorial. Open build/docs/index.html.
docs: setup-docs
	rm -rf build/docs
	PATH="$(abspath $(BIN)):$$PATH" sphinx-build --quiet --fail-on-warning docs build/docs

test-docs: setup docs
	$(BIN)/python -m pytest tests/manual

# After an edit to docs/tutorial.md, which is the notebook's source.
notebook: setup-docs
	$(BIN)/jupytext --to ipynb --update --update-metadata '$(KERNEL)' docs/tutorial.md

benchmark: setup $(VENV)/.has-benchmark
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/pgx_speed.py

results: setup
	$(BIN)/python benchmarks/methods.py runs/methods

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.has-dev

setup-docs: $(VENV)/.has-docs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras.
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[$*]"
	@touch $@

include integrations.mk
