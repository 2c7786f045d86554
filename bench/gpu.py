"""Times axfold beside PyTorch, CuPy and JAX on a GPU, on the table's cases scaled up.

The first axis of each shape grows until the input has the size asked for. Calls are queued in
batches between two events; JAX, whose stream is its own, is timed by the clock over such a batch.
The ceiling is the time to move a case's bytes at the bandwidth of a device-to-device copy.
"""

import argparse
import math
import os
import sys
import time
from typing import Any

import contenders
import numpy as np
from contenders import Array, Call
from speed import VIEWS, Case, Times, geomean, read_cases, report

BATCH = 10
ROUNDS = 3
PEERS = {
    "cupy": contenders.numpy_call,
    "torch": contenders.torch_call,
    "jax": contenders.jax_launch,
}
SLOWEST_SECONDS = 0.05  # a peer's call that takes longer is timed once


def batch_seconds(call: Call, count: int, xp: Any, by_clock: bool) -> float:
    if by_clock or xp is np:
        begun = time.perf_counter()
        for _ in range(count):
            result = call()
        if by_clock:
            result.block_until_ready()
        return (time.perf_counter() - begun) / count
    start, end = xp.cuda.Event(), xp.cuda.Event()
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return xp.cuda.get_elapsed_time(start, end) / 1e3 / count


def seconds(call: Call, xp: Any, by_clock: bool = False) -> float:
    batch_seconds(call, 1, xp, by_clock)  # compiles
    if (once := batch_seconds(call, 1, xp, by_clock)) > SLOWEST_SECONDS:
        return once
    return min(batch_seconds(call, BATCH, xp, by_clock) for _ in range(ROUNDS))


def make_input(shape: list[int], dtype: str, xp: Any) -> Array:
    values = xp.random.default_rng(len(shape)).random(shape, dtype=np.float32)
    return (values * (200 if np.dtype(dtype).kind in "iu" else 1)).astype(dtype)


def measure(case: Case, size: int, xp: Any, copy_rate: float) -> Times:
    op, axes = case["op"], tuple(int(axis) for axis in case["axes"].split())
    shape = [int(n) for n in case["shape"].split("x")]
    shape[0] *= math.ceil(size / (math.prod(shape) * np.dtype(case["dtype"]).itemsize))
    x = VIEWS[case["view"]](make_input(shape, case["dtype"], xp))
    if op.startswith("nan"):
        x[x > 0.75] = np.nan
    w = make_input([axes[0], shape[1]], case["dtype"], xp) if op == "equalization_scale" else None

    ours = contenders.axfold_call(op, x, axes, w)
    result = ours()
    wanted = contenders.numpy_call(op, x.astype(np.float64), axes, w)()
    tolerance = max(4 * np.finfo(result.dtype).eps, 1e-5) if result.dtype.kind == "f" else 0
    is_right = result.shape == wanted.shape and xp.allclose(result, wanted, tolerance, 0)
    moved = x.nbytes + result.nbytes + (0 if w is None else w.nbytes)
    times: Times = {
        "limit": moved / copy_rate,
        "axfold": seconds(ours, xp) if is_right else "wrong",
    }
    for name, prepare in PEERS.items():
        try:
            times[name] = seconds(prepare(op, x, axes, w), xp, name == "jax")
        except contenders.NotOffered:
            times[name] = "-"
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with NumPy for CuPy")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    xp = np if options.rehearse else __import__("cupy")

    size = options.megabytes << 20
    source, target = xp.ones(4 * size, np.uint8), xp.ones(4 * size, np.uint8)
    copy_rate = 2 * source.nbytes / seconds(lambda: xp.copyto(target, source), xp)
    print(f"a copy reads and writes {copy_rate / 1e9:.0f} GB/s")

    cases = read_cases(options.table)
    times: dict[str, Times] = {}
    for case in cases:
        print(case["name"], file=sys.stderr)
        for contender, value in measure(case, size, xp, copy_rate).items():
            times.setdefault(contender, {})[case["name"]] = value
    if report(cases, times).get("axfold", {}).get("cases") != len(cases):
        return 1
    for family, is_copy in (("reductions", False), ("transposes", True)):
        names = [case["name"] for case in cases if case["op"].startswith("transpose") == is_copy]
        share = geomean(times["limit"][name] / times["axfold"][name] for name in names)
        print(f"{family}: {share:.0%} of the copy's bandwidth")
    return 0


if __name__ == "__main__":
    sys.exit(main())
