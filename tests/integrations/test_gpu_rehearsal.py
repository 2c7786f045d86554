"""The GPU benchmark's contenders, on the CPU, since a GPU is too rare to find their faults on."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"
TABLES = [BENCH / "cases.csv", BENCH / "gpu_cases.csv"]


def test_a_rehearsal_times_every_contender(tmp_path):
    cases = "rows,bf16_odd_matrix,sum_gradient,small_few_rows"
    options = "--rehearse", "--megabytes=1", f"--only={cases}", f"--output={tmp_path / 'table'}"
    command = [sys.executable, "-B", BENCH / "gpu.py", *TABLES, *options, "--case-seconds=120"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "not measured" not in done.stdout and "(4 cases;" in done.stdout


# In a process of its own, as a contender changes the settings of JAX and axfold.
SAME_RESULTS = """
import sys, numpy as np, gpu
from gpu_contender import make_inputs
from gpu_libraries import LIBRARIES, NotOffered

cases = gpu.read_cases(list(map(gpu.Path, sys.argv[2:])), 1 << 18)
peer, compared = LIBRARIES[sys.argv[1]]("cpu"), 0
for case in {case["op"]: case for case in cases if case["dtype"] == "float32"}.values():
    def result(library, prepare):
        x, w = make_inputs(case)
        x, w = library.put(x, ""), None if w is None else library.put(w, "")
        return library.get(prepare(case["op"], x, tuple(case["axes"]), w)())

    ours = LIBRARIES[case["through"]]("cpu")
    try:
        theirs = result(peer, peer.own_call)
    except NotOffered:
        continue
    np.testing.assert_allclose(theirs, result(ours, ours.axfold_call), 1e-3, err_msg=case["name"])
    compared += 1
assert compared >= 12, compared
"""


@pytest.mark.parametrize("peer", ["torch", "cupy", "jax"])
def test_a_peer_computes_what_axfold_does(peer):
    command = [sys.executable, "-B", "-c", SAME_RESULTS, peer, *TABLES]
    done = subprocess.run(command, cwd=BENCH, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
