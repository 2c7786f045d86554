"""Threads, forks and the settings that the environment gives."""

import os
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
