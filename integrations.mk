# `make test-integrations` tests the examples against the real libraries.
# RLlib pins an old gymnasium, so it has an environment of its own.

INTEGRATIONS := tests/integrations
EXTRAS_integrations := inspect,mctx,minari,openspiel,tianshou,torchrl,train,trl,window
# SuperSuit, and what the libraries' video and conversion wrappers import.
TOOLS_integrations := supersuit array-api-compat moviepy opencv-python-headless
EXTRAS_rllib := rllib,window

.PHONY: test-integrations test-integrations-slow test-lowest test-newest

test-integrations: .venv-integrations/.has-d3rlpy .venv-rllib/.has-libraries
	.venv-integrations/bin/python -m pytest $(INTEGRATIONS) --ignore $(INTEGRATIONS)/test_rllib.py -m "not slow"
	.venv-rllib/bin/python -m pytest -p integrations.no_skips $(INTEGRATIONS)/test_rllib.py

test-integrations-slow: .venv-integrations/.has-libraries
	.venv-integrations/bin/python -m pytest $(INTEGRATIONS) --ignore $(INTEGRATIONS)/test_rllib.py -m slow

.venv-%/.has-libraries: pyproject.toml integrations.mk $(INTEGRATIONS)/constraints-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(lastword $^) \
		--editable ".[$(EXTRAS_$*)]" hypothesis pytest $(TOOLS_$*)
	@touch $@

# d3rlpy pins an old gymnasium too. It lies in a folder that only its test sees, and borrows torch.
.venv-integrations/.has-d3rlpy: .venv-integrations/.has-libraries $(INTEGRATIONS)/requirements-d3rlpy.txt
	rm -rf $(@D)/d3rlpy
	$(@D)/bin/python -m pip install --quiet --no-compile --no-deps --target $(@D)/d3rlpy --requirement $(lastword $^)
	@touch $@

# `make test-lowest` tests the core with each dependency at the lower bound in pyproject.toml, and
# likewise the extras that our source imports. It tests the environments with RLlib's versions.
# The commands `train`, `sweep` and `export` need torch.
CORE_TESTS := tests/env tests/solver tests/agents -m "not extras and not slow" \
	-k "not (bad_input and (train or sweep or export))"
OUR_EXTRAS := inspect,minari,onnx,openspiel,parquet,pgx,plots,sweep,train,web,window
EXTRAS_TESTS := tests/training tests/web tests/text tests/release tests/env/test_rendering.py \
	$(patsubst %,$(INTEGRATIONS)/test_%.py,inspect minari openspiel pgx) -m "not long"
# It prints the lower bounds of the extras that it is given, or else the core's.
PRINT_LOWEST := import sys, tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	extras = [project["optional-dependencies"][e] for names in sys.argv[1:] for e in names.split(",")]; \
	[print(n.replace(">=", "==")) for needs in extras or [project["dependencies"]] for n in needs if ">=" in n]

test-lowest: .venv-lowest/.has-core .venv-lowest-extras/.has-extras .venv-rllib/.has-libraries
	.venv-lowest/bin/python -m pytest --numprocesses 2 $(CORE_TESTS)
	.venv-lowest-extras/bin/python -m pytest --numprocesses 2 $(EXTRAS_TESTS)
	.venv-rllib/bin/python -m pytest -p integrations.no_skips tests/env

.venv-lowest/.has-core: pyproject.toml integrations.mk
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -c '$(PRINT_LOWEST)' > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --only-binary :all: \
		--constraint $(@D)/lowest.txt --editable ".[plots,window]" hypothesis pytest pytest-xdist
	@touch $@

.venv-lowest-extras/.has-extras: pyproject.toml integrations.mk
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -c '$(PRINT_LOWEST)' $(OUR_EXTRAS) > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $(@D)/lowest.txt \
		--editable ".[$(OUR_EXTRAS)]" httpx hypothesis playwright pytest pytest-xdist
	@touch $@

# `make test-newest` tests the core on the newest Python that we support, with the newest libraries.
NEWEST_PYTHON ?= python3.13

test-newest: .venv-newest/.has-core
	.venv-newest/bin/python -m pytest --numprocesses 2 $(CORE_TESTS)

.venv-newest/.has-core: pyproject.toml integrations.mk
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --editable ".[plots,window]" hypothesis pytest pytest-xdist
	@touch $@
