"""Exit with threads at work, and small stacks."""

import sys

import pytest

# Python code that a call runs, and that gives up the GIL as it does.
SLOW = """
import threading, time

class Slow:
    def __index__(self): return time.sleep(1e-4) or 0
    def __float__(self): return time.sleep(1e-4) or 0.0
    def __bool__(self): return time.sleep(1e-4) or False

class Unprintable:
    def __repr__(self): return time.sleep(1e-4) or "?"

def refused(*arguments):
    try:
        axfold.sum(*arguments)
    except (TypeError, ValueError):
        pass
"""

# The finalizer lets every thread ask for the GIL after exit has begun.
DAEMONS = """
import os, sys

class Lingers:
    def __del__(self, sleep=time.sleep, write=os.write):
        sleep(0.05)
        write(1, b"finalized")

def loop(call, started):
    while True:
        call()
        started.set()

os.dup2(1, 2)
x = np.ones(100_000)
sys.lingers = Lingers()
for call in [
    lambda: axfold.sum(x),
    lambda: axfold.transpose(x),
    lambda: axfold.sum(x, Slow()),
    lambda: axfold.sum(x, keepdims=Slow()),
    lambda: axfold.var(x, correction=Slow()),
    lambda: refused(x, Unprintable()),
    lambda: refused(x, 5),
]:
    started = threading.Event()
    threading.Thread(target=loop, args=(call, started), daemon=True).start()
    started.wait()
"""


def test_exit_is_quiet_while_daemon_threads_call(run_python):
    assert run_python(SLOW + DAEMONS) == "finalized"


@pytest.mark.parametrize("kibibytes", [32 if sys.version_info < (3, 14) else 56, 64, 128, 224])
def test_every_function_on_a_small_stack(run_python, kibibytes):
    code = f"""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        x = np.random.default_rng(0).random((2,) * 17 + (1,) * 47).astype(">f4").T
        axes = tuple(range(0, 64, 2))
        names = [name for name in axfold.__all__ if name.startswith(("arg", "nan"))]
        names = [name for name in names if not name.endswith("tile")]
        smooth = ["abs_max", "logsumexp", "max", "mean", "norm_l2", "prod", "std", "sum", "var"]

        def compute():
            results = [getattr(axfold, name)(x, 63) for name in [*names, "minmax", "moments"]]
            for name in smooth:
                y = getattr(axfold, name)(x, axes)
                given = dict(reduction=name, axis=axes), dict(y=y, dy=y)
                results += [y, axfold._native.run("reduce_backward", x, *given)]
            results += [axfold.nanquantile(x, 0.3, axes), axfold.topk(x, 1, 63)]
            line = np.random.default_rng(1).random(300_000)
            results += [axfold.median(line), axfold.topk(line, 2000)]
            square = np.arange(250_000.0).reshape(500, 500)
            results += [axfold.transpose(x), axfold.transpose(square, out=square)]
            results += [axfold.equalization_scale(square, square)]
            results += [axfold.sum(square, 0, out=square[0])]
            try:
                axfold.nanargmax(np.full(3, np.nan))
            except ValueError:
                return results

        expected = compute()
        threading.stack_size({kibibytes} * 1024)
        np.testing.assert_equal(ThreadPoolExecutor(1).submit(compute).result(), expected)
        print(len(expected) > 0)
    """
    assert run_python(code, AXFOLD_NUM_THREADS="2") == "True"
