"""The machine's ceiling for a working set, and the clock that every benchmark here uses."""

import ctypes
import functools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

THREADS = int(os.environ.get("SPEED_THREADS", "2"))


def seconds(call: Callable[[], object], budget: float) -> float:
    """The median time of a call, over at least three samples."""
    call()
    start = time.perf_counter()
    call()
    batch = max(1, int(2e-4 / (time.perf_counter() - start)))
    samples: list[float] = []
    end = time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        samples.append((time.perf_counter() - start) / batch)
    return statistics.median(samples)


@functools.cache
def library() -> ctypes.CDLL:
    """limit.c, compiled for this machine."""
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder) / "limit.so"
        flags = ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, Path(__file__).with_name("limit.c"), "-o", built], check=True)
        return ctypes.CDLL(str(built))


def _address(array: NDArray[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def share_cores() -> None:
    """Call first to time axfold in this process too: OpenMP's idle threads would hold a core."""
    os.environ["GOMP_SPINCOUNT"] = "5000"


def _fastest(call: Callable[[int, int], object], modes: tuple[int, ...], budget: float) -> float:
    ways = [(threads, mode) for threads in {1, THREADS} for mode in modes]
    return min(seconds(functools.partial(call, *way), budget / len(ways)) for way in ways)


def read_seconds(source: NDArray[Any], size: int, budget: float) -> float:
    """The fastest way found to read the first `size` bytes of a dense array."""
    read = functools.partial(library().read_all, _address(source), ctypes.c_int64(size))
    return _fastest(read, (1, 4, 8), budget)  # streams


def copy_seconds(source: NDArray[Any], size: int, budget: float, fresh: bool = False) -> float:
    """The same for a copy into memory that is already in use, or else is `fresh` for each."""
    copy, arguments = library().copy_all, (_address(source), ctypes.c_int64(size))

    def into_fresh(*way: int) -> None:
        target = np.empty(size, np.uint8)
        copy(_address(target), *arguments, *way)

    used = np.ones(size, np.uint8)
    into_used = functools.partial(copy, _address(used), *arguments)
    return _fastest(into_fresh if fresh else into_used, (0, 1), budget)  # streaming or not
