# make bench-equalize        the observer beside PyTorch, then two real models, downloaded, in int8

.PHONY: bench-equalize

# make/integrations.mk, which defines this environment, is read after this file.
bench-equalize: build $(CURDIR)/.venv-integrations/installed.stamp
	$(integrations_python) bench/equalize_observer.py
	$(integrations_python) bench/equalize_models.py
