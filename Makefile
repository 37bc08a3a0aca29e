PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: train test test-browser test-wheel lint benchmark results setup

# make train ARGS="configs/league.yaml seed=1"
train: $(VENV)/.has-train,web
	$(BIN)/python train.py $(ARGS)

test: setup
	$(BIN)/python -m pytest --numprocesses 2 $(ARGS)

test-browser: setup
	$(BIN)/python -m pytest tests/browser

test-wheel: setup
	$(BIN)/python -m pytest tests/installed

benchmark: setup $(VENV)/.has-benchmark
	$(BIN)/python benchmarks/speed.py

results: setup
	$(BIN)/python benchmarks/results.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.has-dev

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras.
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[$*]"
	@touch $@

include integrations.mk
