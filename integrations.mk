# `make test-integrations` tests the examples against the real libraries.
# RLlib pins an old gymnasium, so it has an environment of its own.

INTEGRATIONS := tests/integrations
EXTRAS_integrations := inspect,mctx,minari,openspiel,tianshou,torchrl,train,trl,window
# SuperSuit, and what the libraries' video and conversion wrappers import.
TOOLS_integrations := supersuit array-api-compat moviepy opencv-python-headless
EXTRAS_rllib := rllib,window

.PHONY: test-integrations test-integrations-slow test-lowest

test-integrations: .venv-integrations/.has-libraries .venv-rllib/.has-libraries
	.venv-integrations/bin/python -m pytest $(INTEGRATIONS) --ignore $(INTEGRATIONS)/test_rllib.py -m "not slow"
	.venv-rllib/bin/python -m pytest -p integrations.no_skips $(INTEGRATIONS)/test_rllib.py

test-integrations-slow: .venv-integrations/.has-libraries
	.venv-integrations/bin/python -m pytest $(INTEGRATIONS) --ignore $(INTEGRATIONS)/test_rllib.py -m slow

.venv-%/.has-libraries: pyproject.toml integrations.mk $(INTEGRATIONS)/constraints-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(lastword $^) \
		--editable ".[$(EXTRAS_$*)]" hypothesis pytest $(TOOLS_$*)
	@touch $@

# `make test-lowest` tests the core with each dependency at the lower bound in pyproject.toml, and
# the environments with the versions that RLlib pins.
# The commands `train`, `sweep` and `export` need torch.
CORE_TESTS := tests/env tests/solver tests/agents -m "not extras and not slow" \
	-k "not (bad_input and (train or sweep or export))"
PRINT_LOWEST := import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print("\n".join(project["dependencies"]).replace(">=", "=="))

test-lowest: .venv-lowest/.has-core .venv-rllib/.has-libraries
	.venv-lowest/bin/python -m pytest --numprocesses 2 $(CORE_TESTS)
	.venv-rllib/bin/python -m pytest -p integrations.no_skips tests/env

.venv-lowest/.has-core: pyproject.toml integrations.mk
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -c '$(PRINT_LOWEST)' > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --only-binary :all: \
		--constraint $(@D)/lowest.txt --editable ".[plots,window]" hypothesis pytest pytest-xdist
	@touch $@
