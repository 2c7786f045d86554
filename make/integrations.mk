# make test-integrations     PyTorch, JAX, Dask, xarray, ONNX and transformers, installed and tested
# make bench-integrations    axfold beside the functions of Dask, PyTorch and JAX

integrations := $(CURDIR)/.venv-integrations
# These share the extension that `make build` left in python/.
integrations_python := PYTHONPATH='$(CURDIR)/python' $(integrations)/bin/python

.PHONY: test-integrations bench-integrations

test-integrations: build $(integrations)/installed.stamp
	$(integrations_python) -m pytest tests/integrations $(wildcard tests/equalize)

bench-integrations: build $(integrations)/installed.stamp
	$(integrations_python) bench/beside_dask.py
	$(integrations_python) bench/tensors.py bench/tensors.csv torch axfold
	$(integrations_python) bench/break_even.py torch
	$(integrations_python) bench/break_even.py jax
	$(integrations_python) bench/alternate_with_torch.py

$(integrations)/installed.stamp: pyproject.toml | $(integrations)/bin/python
	$(integrations)/bin/python -m pip install -q --no-compile --group build --group integrations
	@touch $@

# conda-forge has a PyTorch without CUDA, much smaller than the one that pip would install.
$(integrations)/bin/python: | $(python)
ifneq ($(shell command -v micromamba),)
	micromamba create -q -y -p $(integrations) --override-channels -c conda-forge pytorch-cpu \
	  'pip>=25.1' "python=$$($(python) -c 'import sysconfig; print(sysconfig.get_python_version())')"
else
	$(python) -m venv $(integrations)
	$@ -m pip install -q 'pip>=25.1'
endif
