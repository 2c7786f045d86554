# make run [FILE=mine.npy]   build into .venv, and run a short example
# make test                  the C++ and Python tests
# make lint, make tidy       formatters, ruff and mypy; clang-tidy
# make sanitize              the C++ tests under ASan with UBSan, and under TSan
# make/ has more targets, each listed at the top of its file.

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
export FILE
# Builds in several folders then share what they have in common, the generated kernels above all.
export CCACHE_BASEDIR := $(CURDIR)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

python := $(CURDIR)/.venv/bin/python
launcher = $(if $(shell command -v ccache),-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
configure = cmake -S . -G Ninja --log-level=WARNING $(launcher) $(1) $(CMAKE_FLAGS)
sources = $(shell git ls-files -co --exclude-standard '*.h' '*.cc' '*.cu' '*.cuh')

.PHONY: run build test lint format tidy sanitize neon bench clean
.NOTPARALLEL:

# A first run builds kernels for this machine alone. Every other goal builds those of all targets.
targets = -UAXFOLD_CPU_TARGETS -UAXFOLD_CUDA_TARGETS
native_targets = -DAXFOLD_CPU_TARGETS=native \
  $(if $(findstring AXFOLD_CUDA,$(CMAKE_FLAGS)),,-DAXFOLD_CUDA_TARGETS=native)
run: targets = $(if $(wildcard build/release/CMakeCache.txt),,$(native_targets))
run: build
	@$(python) examples/tour.py $${FILE:+"$$FILE"}

build: .venv/build.stamp
	$(call configure,$(targets)) -B build/release -DAXFOLD_PYTHON=ON -DPython_EXECUTABLE=$(python)
	cmake --build build/release -j $(JOBS) --target stubs

test: build .venv/test.stamp
	scripts/need-packages libgtest-dev
	$(call configure,$(targets)) -B build/release -DAXFOLD_TESTS=ON
	cmake --build build/release -j $(JOBS)
	ctest --test-dir build/release -j $(JOBS) --output-on-failure
	$(python) -m pytest

lint: build .venv/lint.stamp .venv/test.stamp
	scripts/need-packages clang-format
	@clang-format --dry-run -Werror $(sources)
	ruff format --check
	ruff check
	mypy

format: .venv/lint.stamp
	@clang-format -i $(sources)
	ruff check --fix-only
	ruff format

tidy: .venv/build.stamp
	scripts/need-packages clang clang-tidy libgtest-dev
	$(configure) -B build/tidy -DCMAKE_CXX_COMPILER=clang++ -DAXFOLD_CPU_TARGETS=avx2 \
	  -DCMAKE_UNITY_BUILD=OFF -DAXFOLD_TESTS=ON -DAXFOLD_PYTHON=ON -DPython_EXECUTABLE=$(python)
	run-clang-tidy -quiet -j $(JOBS) -p build/tidy '^$(CURDIR)/(src|build|python|tests|examples|bench)/'

sanitize: .venv/build.stamp
	scripts/need-packages libgtest-dev
	$(configure) -B build/asan -DAXFOLD_TESTS=ON -DAXFOLD_CPU_TARGETS=avx2 \
	  -DAXFOLD_SANITIZERS=address,undefined -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-O1 -g1'
	cmake --build build/asan -j $(JOBS)
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure
	$(configure) -B build/tsan -DAXFOLD_TESTS=ON -DAXFOLD_CPU_TARGETS=avx2 \
	  -DAXFOLD_SANITIZERS=thread -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-O1 -g1'
	cmake --build build/tsan -j $(JOBS) --target axfold_core_tests
	build/tsan/tests/axfold_core_tests --gtest_brief=1 --gtest_filter='Threads*'

include $(wildcard make/*.mk)

# The stamps install a dependency group of pyproject.toml each.
.venv/%.stamp: pyproject.toml | $(python)
	$(python) -m pip install -q --group build --group $*
	@touch $@

# The environment imports python/ as it stands, so an edit needs no reinstall.
$(python):
	scripts/need-packages libhwy-dev python3-dev python3-venv
	$(PYTHON) -m venv .venv
	$(python) -m pip install -q 'pip>=25.1'
	echo '$(CURDIR)/python' > "$$($(python) -c 'import site; print(site.getsitepackages()[0])')/axfold.pth"
	printf '#!$(python)\nfrom axfold.cli import main\nraise SystemExit(main())\n' > .venv/bin/axfold
	chmod +x .venv/bin/axfold

clean:
	rm -rf build .venv* python/axfold/*.so python/axfold/_native
