#!/bin/bash
# Builds, tests and times axfold on a GPU machine, with no network.
#
#   bench/gpu.sh [build] [test] [acceptance] [sanitize] [bench]     by default, all of them
#
#   HIGHWAY       the folder that holds hwy/highway.h, if the system has none
#   ACCEPTANCE    a folder of Caffe2 operator tests; without it that stage is left out
#   PYTHON        has nanobind, NumPy, protobuf, pytest, Hypothesis, PyTorch, CuPy and JAX
#   CMAKE_FLAGS   replaces the default, which builds for this machine's GPU and one CPU target
#   BENCH_FLAGS   for bench/gpu.py
#
# Relative folders start from the checkout. Logs go to build/gpu. A failed stage does not stop the
# later ones, unless it is the build.
set -uo pipefail
cd "$(dirname "$0")/.."

python=$(realpath --no-symlinks "$(command -v "${PYTHON:-python3}")")
build=$PWD/build/gpu
export PYTHONPATH=$build/site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
pytest=("$python" -B -m pytest -p no:cacheprovider)

stage_build() {
  local defaults=-DCMAKE_CUDA_ARCHITECTURES=native
  [ "$(uname -m)" = x86_64 ] && defaults+=' -DAXFOLD_CPU_TARGETS=avx2'
  # shellcheck disable=SC2086  # the flags are several words
  tar -cC python --exclude='*.so' axfold caffe2 | tar -xC "$build/site" &&
    cmake -S . -B "$build" -DAXFOLD_CUDA=ON -DAXFOLD_PYTHON=ON -DPython_EXECUTABLE="$python" \
      -DAXFOLD_EXTENSION_DIR="$build/site/axfold" -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
      ${HIGHWAY:+-DAXFOLD_HIGHWAY_INCLUDE_DIR="$(realpath "$HIGHWAY")"} ${CMAKE_FLAGS:-$defaults} &&
    cmake --build "$build" -j "$(nproc)" --target _native &&
    "$python" -m axfold.cli info
}

stage_test() { "${pytest[@]}" tests/gpu; }

stage_acceptance() { "${pytest[@]}" "${ACCEPTANCE:?name the folder of the acceptance tests}"; }

stage_sanitize() {
  local tool
  for tool in memcheck racecheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 --report-api-errors no \
      --kernel-name kns=axfold \
      "${pytest[@]}" tests/gpu -k 'cupy and (each_kind or transposes or views or backward)' || return
  done
}

# shellcheck disable=SC2086
stage_bench() { "$python" bench/gpu.py bench/cases.csv ${BENCH_FLAGS:-}; }

[ $# -gt 0 ] || set -- build test ${ACCEPTANCE:+acceptance} sanitize bench
for stage in "$@"; do
  if ! declare -F "stage_$stage" > /dev/null; then
    echo "gpu.sh: the stage is '$stage'; expected build, test, acceptance, sanitize or bench" >&2
    exit 2
  fi
done

mkdir -p "$build/site"
status=0
for stage in "$@"; do
  start=$SECONDS outcome=passed
  "stage_$stage" 2>&1 | tee "$build/$stage.log" || { outcome=FAILED; status=1; }
  echo "== $stage $outcome in $((SECONDS - start)) s"
  [ "$stage $outcome" != "build FAILED" ] || break
done
exit $status
