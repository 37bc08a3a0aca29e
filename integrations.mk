# `make test-integrations` tests the examples against the real libraries.
# RLlib pins an old gymnasium, so it has an environment of its own, where the core tests run too.

INTEGRATIONS := tests/integrations
EXTRAS_integrations := minari,openspiel,tianshou,torchrl,train
EXTRAS_rllib := rllib,window

.PHONY: test-integrations

test-integrations: .venv-integrations/.has-libraries .venv-rllib/.has-libraries
	.venv-integrations/bin/python -m pytest $(INTEGRATIONS) --ignore $(INTEGRATIONS)/test_rllib.py
	.venv-rllib/bin/python -m pytest -p integrations.no_skips $(INTEGRATIONS)/test_rllib.py tests/env

.venv-%/.has-libraries: pyproject.toml integrations.mk $(INTEGRATIONS)/constraints-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(lastword $^) \
		--editable ".[$(EXTRAS_$*)]" hypothesis pytest
	@touch $@
