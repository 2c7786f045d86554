"""One contender of gpu.py, which starts it as `gpu_contender.py NAME PLACE`."""

import functools
import statistics
import sys
import time
import traceback
from typing import Any

import ml_dtypes
import numpy as np
from contenders import Array, Call, NotOffered
from gpu import Case
from gpu_libraries import LIBRARIES, Library
from gpu_summary import NOT_OFFERED
from gpu_workers import Answer, serve

BATCH_SECONDS = 5e-3  # the wait that ends a batch is then under 1% of it
LONGEST_BATCH = 200
ROUNDS = 5
SLOWEST_SECONDS = 0.05  # a call that takes longer is timed once
PERIOD = 4_194_301  # of the input. It is prime, so no two rows or tiles are alike.


@functools.cache
def random_period(dtype: str) -> Array:
    values = np.random.default_rng(0).random(PERIOD, np.float32)
    return (values * (200 if "int" in dtype else 1)).astype(dtype)


def make_inputs(case: Case) -> tuple[Array, Array]:
    """On the host, so that every contender has the same."""
    period = random_period(case["dtype"])
    if case["op"].startswith("nan"):
        period = np.where(period > 0.75, np.nan, period)
    x = np.resize(period, case["shape"])
    if case["op"] != "equalization_scale":
        return x, None
    return x, np.resize(period[::-1], (case["axes"][0], x.shape[1]))


def agree(result: Array, wanted: Array, op: str) -> bool:
    if result.shape != wanted.shape or result.dtype != wanted.dtype:
        return False
    if np.array_equal(result, wanted):
        return True
    if result.dtype.kind in "biu" or op.startswith(("transpose", "min", "max")):
        return False
    epsilon = 2**-7 if result.dtype == ml_dtypes.bfloat16 else float(np.finfo(result.dtype).eps)
    tolerance = max(4 * epsilon, 1e-5)
    result, wanted = (a.astype(np.promote_types(a.dtype, np.float32)) for a in (result, wanted))
    # Of positive input, only a gradient can cancel to nearly 0.
    floor = tolerance * np.abs(wanted).max() if op.endswith("_gradient") else 0
    return bool(np.allclose(result, wanted, tolerance, floor, equal_nan=True))


def moved_bytes(case: Case, x: Array, w: Array, result: Array) -> int:
    """Each input read once, and the result written."""
    read = x.nbytes + (0 if w is None else w.nbytes)
    if case["op"].endswith("_gradient"):
        dy = x.nbytes // np.prod([x.shape[axis] for axis in case["axes"]])
        read = dy if case["op"] in ("sum_gradient", "mean_gradient") else read + dy
    return int(read + result.nbytes)


def time_batch(call: Call, count: int, library: Library) -> tuple[float, float]:
    """Seconds for each call: until all have run, and until all are queued."""
    start = time.perf_counter()
    for _ in range(count):
        result = call()
    queued = time.perf_counter()
    library.wait(result)
    return (time.perf_counter() - start) / count, (queued - start) / count


def time_call(call: Call, library: Library) -> Answer:
    time_batch(call, 2, library)  # the pool grows to hold two results, and the clocks rise
    rounds = [time_batch(call, 1, library)]
    if rounds[0][0] < SLOWEST_SECONDS:
        count = min(int(BATCH_SECONDS / rounds[0][0]) + 1, LONGEST_BATCH)
        rounds = [time_batch(call, count, library) for _ in range(ROUNDS)]
    seconds, queueing = map(statistics.median, zip(*rounds, strict=True))
    return {"seconds": seconds, "queueing": queueing}


def carriers(place: str) -> dict[str, Library]:
    """The libraries whose arrays axfold is given. A broken one costs only its own cases."""
    libraries = {}
    for name in "cupy", "torch":
        try:
            check_health(library := LIBRARIES[name](place))
            libraries[name] = library
        except Exception:
            traceback.print_exc()
    return libraries


def check_health(library: Library) -> None:
    library.wait(x := library.put(np.ones(1, np.float32), ""))
    library.get(x)


class Contender:
    def __init__(self, name: str, place: str) -> None:
        self._name = name
        self._libraries = carriers(place) if name == "axfold" else {name: LIBRARIES[name](place)}
        if module := sys.modules.get(name):
            print(name, module.__version__, flush=True)
        self._prepared: tuple[Call, Library] | None = None

    def answer(self, request: dict[str, Any]) -> Answer:
        if "prepare" in request:
            try:
                return self._prepare(request["prepare"])
            except NotOffered:
                return NOT_OFFERED
        assert self._prepared
        return time_call(*self._prepared)

    def check_health(self) -> None:
        for library in self._libraries.values():
            check_health(library)

    def _prepare(self, case: Case) -> Answer:
        self._prepared = None
        for library in self._libraries.values():
            library.release()
        is_axfold = self._name == "axfold"
        if is_axfold and case["family"] == "copy":
            raise NotOffered
        library = self._libraries[case["through"] if is_axfold else self._name]
        inputs = make_inputs(case)

        def prepare_in(library: Library) -> tuple[Call, Array, Array]:
            x = library.put(inputs[0], case["view"])
            w = None if inputs[1] is None else library.put(inputs[1], "")
            prepare = library.axfold_call if is_axfold else library.own_call
            return prepare(case["op"], x, tuple(case["axes"]), w), x, w

        call, x, w = prepare_in(library)
        library.wait(result := call())  # which compiles
        if is_axfold:
            on_cpu = LIBRARIES[case["through"]]("cpu")
            if not agree(library.get(result), on_cpu.get(prepare_in(on_cpu)[0]()), case["op"]):
                return "wrong"
        self._prepared = call, library
        return {"bytes": moved_bytes(case, x, w, result)}


if __name__ == "__main__":
    contender = Contender(*sys.argv[1:])
    serve(contender.answer, contender.check_health)
