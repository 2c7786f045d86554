# make test-cuda      both of these; neither needs a GPU
# make cuda-compile   nvcc for CUDA_TARGETS, where a spill is an error; then run with no GPU
# make cuda-emulate   the kernels and the code that launches them, on the CPU under ASan

.PHONY: test-cuda cuda-compile cuda-emulate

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

# ASan must be loaded first, and must find the C++ library in order to see exceptions.
emulated_pytest = PYTHONPATH=build/emulated/site:tests/cuda/emulation/python \
  LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0 $(python) -B -m pytest -p no:cacheprovider

test-cuda: cuda-compile cuda-emulate

# The oldest GPU and the H100. Empty, it is all that a user's build has.
CUDA_TARGETS ?= 75;90

cuda-compile: .venv/test.stamp
	$(call build_for_cuda,cuda,ON '-DAXFOLD_CUDA_TARGETS=$(CUDA_TARGETS)')
	CUDA_VISIBLE_DEVICES=-1 PYTHONPATH=build/cuda/site $(python) -m pytest tests/nvcc \
	  tests/api/test_numpy_rules.py tests/caffe2/test_workspace.py tests/caffe2/test_operators.py

# ACCEPTANCE may name a folder of Caffe2 operator tests, to be run on the emulated GPU too.
cuda-emulate: .venv/test.stamp
	$(call build_for_cuda,emulated,EMULATED)
	$(emulated_pytest) tests/gpu -k 'not torch and not jax'
	$(if $(ACCEPTANCE),$(emulated_pytest) $(ACCEPTANCE))
