# make bench-equalize        the observer beside PyTorch, then three real models, downloaded

.PHONY: bench-equalize

# make/integrations.mk, which defines this environment, is read after this file.
bench-equalize: build $(CURDIR)/.venv-integrations/installed.stamp
	$(integrations_python) bench/equalize_observer.py
	$(integrations_python) bench/equalize_models.py
