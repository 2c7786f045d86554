"""Threads, forks and the settings that the environment gives."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import axfold

X = np.random.default_rng(0).standard_normal((300, 1001), np.float32)


def compute():
    results = [axfold.sum(X), axfold.var(X, 0), axfold.argmax(X, 1), axfold.transpose(X)]
    return b"".join(result.tobytes() for result in results)


def test_eight_threads_call_while_the_count_changes(set_threads):
    expected = compute()

    def job(index):
        set_threads(1 + index % 7)
        return compute() == expected

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(job, range(160)))


@pytest.mark.parametrize(
    "call",
    [axfold.sum, axfold.moments, axfold.transpose, lambda x: axfold.equalization_scale(x, x)],
)
def test_a_call_releases_the_gil(call):
    start, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: start.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now the other thread runs only if a call lets it
    try:
        other.start()
        start.set()
        for _ in range(2000):
            if ran.is_set():
                break
            call(X)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_gets_the_same_result_on_threads_of_its_own(run_python):
    code = """
        import os, signal
        x = np.random.default_rng(0).standard_normal((16, 300_007), np.float32)
        total = axfold.sum(x)
        if os.fork() == 0:
            signal.alarm(60)
            print(axfold.sum(x) == total, len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, AXFOLD_NUM_THREADS="2") == "True 2"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"AXFOLD_NUM_THREADS": "5", "OMP_NUM_THREADS": "3"}, 5),
        ({"AXFOLD_NUM_THREADS": "", "OMP_NUM_THREADS": "3,2"}, 3),
        ({}, 1),
    ],
)
def test_the_default_count(run_python, variables, expected):
    one_core = {min(os.sched_getaffinity(0))}
    code = f"import os; os.sched_setaffinity(0, {one_core}); print(axfold.get_num_threads())"
    assert run_python(code, **variables) == str(expected)


CORES = sorted(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="one core cannot be narrowed")

# Prints the default count, and the cores of the worker that a first call starts.
FIRST_CALL = """
import ctypes, os, threading

def first_call():
    count, before = axfold.get_num_threads(), set(os.listdir("/proc/self/task"))
    axfold.set_num_threads(2)
    axfold.sum(np.ones((16, 300_007), np.float32))
    [worker] = set(os.listdir("/proc/self/task")) - before
    print(count, sorted(os.sched_getaffinity(int(worker))))
"""


@pytest.fixture
def unpinned_count(run_python):
    return run_python("print(axfold.get_num_threads())")


@needs_two_cores
def test_a_first_call_from_a_pinned_thread(run_python, unpinned_count):
    code = f"""
def pinned():
    os.sched_setaffinity(0, {CORES[:1]})
    first_call()

threading.Thread(target=pinned).start()
"""
    assert run_python(FIRST_CALL + code) == f"{unpinned_count} {CORES}"


@needs_two_cores
@pytest.mark.parametrize("allowed", [CORES, CORES[-1:]], ids=["free", "taskset"])
def test_openmp_has_bound_the_main_thread(run_python, unpinned_count, allowed):
    code = f"""
os.sched_setaffinity(0, {allowed})
ctypes.CDLL("libgomp.so.1")
assert len(os.sched_getaffinity(0)) == 1
first_call()
"""
    count = min(int(unpinned_count), len(allowed))
    assert run_python(FIRST_CALL + code, OMP_PROC_BIND="true") == f"{count} {allowed}"


@needs_two_cores
@pytest.mark.parametrize(
    ("setting", "expected"),
    [("pass", "1"), ("ctypes.CDLL('libgomp.so.1')", "1"), ("axfold.set_num_threads(3)", "3")],
)
def test_a_forked_child_that_pins_itself(run_python, setting, expected):
    code = f"""
        import ctypes, os
        {setting}
        axfold.sum(np.ones(3))
        if os.fork() == 0:
            os.sched_setaffinity(0, {CORES[:1]})
            print(axfold.get_num_threads(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, OMP_PROC_BIND="true") == expected


@pytest.mark.parametrize("text", ["0", "2x", "5000"])
def test_a_bad_default_count(run_python, text):
    code = """
        try:
            axfold.sum(np.ones(3))
        except ValueError as error:
            print(error)
    """
    expected = f"AXFOLD_NUM_THREADS is '{text}'; expected a number from 1 to 1024"
    assert run_python(code, AXFOLD_NUM_THREADS=text) == expected


def test_the_environment_selects_a_lower_target(run_python):
    lowest = "neon" if axfold.cpu_target() == "neon" else "baseline"
    code = "print(axfold.cpu_target(), axfold.sum(np.arange(1000.0)))"
    assert run_python(code, AXFOLD_CPU_TARGET="baseline") == f"{lowest} 499500.0"
    with pytest.raises(AssertionError, match="AXFOLD_CPU_TARGET is 'sse9'; expected"):
        run_python(code, AXFOLD_CPU_TARGET="sse9")


@pytest.mark.parametrize("first", ["axfold", "threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_pool_whose_threads_have_names(first):
    code = f"""
import {first}, axfold, numpy, pathlib, threadpoolctl

def report():
    axfold.sum(numpy.ones((16, 300_007)))
    names = [path.read_text().strip() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    [pool] = threadpoolctl.ThreadpoolController().select(user_api="axfold").info()
    assert pool["version"] == axfold.__version__
    print(pool["num_threads"], *sorted(name for name in names if name.startswith("axfold")))

with threadpoolctl.threadpool_limits(1):
    report()
report()
"""
    variables = os.environ | {"AXFOLD_NUM_THREADS": "3"}
    lines = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert lines.splitlines() == ["1", "3 axfold-1 axfold-2"]
