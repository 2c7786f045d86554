# make test-cuda      all of these; none needs a GPU
# make cuda-compile   nvcc for CUDA_TARGETS, where a spill is an error; then run with no GPU
# make cuda-emulate   the kernels and the code that launches them, on the CPU under ASan
# make cuda-emulate-integrations   after that, PyTorch and JAX with arrays on the emulated GPU

.PHONY: test-cuda cuda-compile cuda-emulate cuda-emulate-integrations

# $(1) is the folder in build/, and $(2) the value of AXFOLD_CUDA. The folder gets a copy of the
# Python packages around its own extension.
define build_for_cuda
	scripts/need-packages libgtest-dev
	mkdir -p build/$(1)/site && tar -cC python --exclude='*.so' axfold caffe2 | tar -xC build/$(1)/site
	$(call configure,) -B build/$(1) -DAXFOLD_CUDA=$(2) -DAXFOLD_WERROR=ON -DAXFOLD_TESTS=ON \
	  -DAXFOLD_PYTHON=ON -DPython_EXECUTABLE=$(python) \
	  -DAXFOLD_EXTENSION_DIR=$(CURDIR)/build/$(1)/site/axfold \
	  $(if $(filter x86_64,$(shell uname -m)),-DAXFOLD_CPU_TARGETS=avx2) $(subst CXX,CUDA,$(launcher))
	cmake --build build/$(1) -j $(JOBS) --target cuda_tests _native
	ctest --test-dir build/$(1) -j $(JOBS) --output-on-failure -R '^cuda_'
endef

# $(1) is the Python, and $(2) adds to its environment. ASan must be loaded first, and must find the
# C++ library in order to see exceptions; conda's Python brings a newer one.
emulated_pytest = PYTHONPATH=build/emulated/site:tests/cuda/emulation/python \
  LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $(or \
    $(wildcard $(dir $(1))../lib/libstdc++.so.6),$$($(CXX) -print-file-name=libstdc++.so))" \
  ASAN_OPTIONS=detect_leaks=0 $(2) $(1) -B -m pytest -p no:cacheprovider

test-cuda: cuda-compile cuda-emulate cuda-emulate-integrations

# The oldest GPU and the H100. Empty, it is all that a user's build has.
CUDA_TARGETS ?= 75;90

cuda-compile: .venv/test.stamp
	$(call build_for_cuda,cuda,ON '-DAXFOLD_CUDA_TARGETS=$(CUDA_TARGETS)')
	CUDA_VISIBLE_DEVICES=-1 PYTHONPATH=build/cuda/site $(python) -m pytest tests/nvcc \
	  tests/api/test_numpy_rules.py tests/caffe2/test_workspace.py tests/caffe2/test_operators.py

# ACCEPTANCE may name a folder of Caffe2 operator tests, to be run on the emulated GPU too.
cuda-emulate: .venv/test.stamp
	$(call build_for_cuda,emulated,EMULATED)
	$(call emulated_pytest,$(python)) tests/gpu -k 'not torch and not jax'
	$(if $(ACCEPTANCE),$(call emulated_pytest,$(python)) $(ACCEPTANCE))

with_integrations = $(CURDIR)/.venv-integrations/bin/python
stand_ins = tests/cuda/emulation/python
torch_device = $(CURDIR)/build/emulated/torch_device.so

# A PyTorch that has CUDA of its own leaves no room for the emulation, so then only JAX is run.
cuda-emulate-integrations: cuda-emulate $(CURDIR)/.venv-integrations/installed.stamp
	$(call emulated_pytest,$(with_integrations)) -p emulated_jax -k jax \
	  tests/gpu/test_arrays.py tests/gpu/test_jax.py
	flags=$$($(with_integrations) $(stand_ins)/torch_flags.py) && if [ "$$flags" ]; then \
	  $(CXX) -std=c++20 -shared -fPIC -o $(torch_device) $(stand_ins)/torch_device.cc $$flags && \
	  $(call emulated_pytest,$(with_integrations),EMULATED_TORCH_DEVICE=$(torch_device)) \
	    -p emulated_torch -k torch tests/gpu/test_arrays.py tests/gpu/test_torch.py; fi
