#!/bin/bash
# Builds, times and tests axfold on a GPU machine, with no network, in ten minutes.
#
#   bench/gpu.sh [build] [bench] [acceptance] [test] [sanitize]     by default, all in this order
#
#   RESULTS       the folder for summary.txt, bench.csv and a log of each stage; by default build/gpu
#   TIME_LIMIT    seconds for the whole run; by default 570
#   HIGHWAY       the folder that holds hwy/highway.h, if the system has none
#   ACCEPTANCE    a folder of Caffe2 operator tests; without it that stage is left out
#   PYTHON        has nanobind, NumPy, protobuf, pytest, Hypothesis, PyTorch, CuPy and JAX
#   CMAKE_FLAGS   replaces the default, which builds for this machine's GPU and one CPU target
#   BENCH_FLAGS   for bench/gpu.py, whose --rehearse runs the benchmark on the CPU
#
# Relative folders start from the checkout. Each result is written as it comes. A stage that fails,
# crashes or outlasts its share of the time does not stop the later ones, unless it is the build.
# The build may take longer than the limit. If it takes over three quarters, the clock starts anew.
cd "$(dirname "$0")/.." && exec "${PYTHON:-python3}" -B bench/gpu_stages.py "$@"
