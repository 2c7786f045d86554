"""What the table of cases leaves out: tiny calls, gradients, odd data, and arrays of gigabytes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from ceiling import THREADS, copy_seconds, seconds, share_cores

import axfold
from axfold import _native

BUDGET = 0.1


def best_of_turns(calls: list[Callable[[], object]]) -> list[float]:
    rounds = [[seconds(call, BUDGET / 20) for call in calls] for _ in range(20)]
    return [min(times) for times in zip(*rounds, strict=True)]


def tiny_calls() -> None:
    print("nanoseconds for a call on float32 [3, 4]: axfold, NumPy")
    x = np.ones((3, 4), np.float32)
    for name in ("sum", "mean", "max", "argmax", "var", "transpose"):
        arguments = (x,) if name == "transpose" else (x, 1)
        calls = [partial(getattr(library, name), *arguments) for library in (axfold, np)]
        print(f"  {name:10}", *(f"{time * 1e9:7.0f}" for time in best_of_turns(calls)))


def gradients() -> None:
    names = ("sum", "mean", "max", "norm_l2")
    print("gradients' share of the speed of moving their bytes:", *names)
    for shape in ((8192, 2048), (2048, 768), (2_000_000, 3)):
        x = np.random.default_rng(0).random(shape, np.float32)
        dx = np.ones_like(x)
        copying = copy_seconds(x, x.nbytes, BUDGET)
        for axis in (0, 1):
            shares = []
            for name in names:
                y = getattr(axfold, name)(x, axis)
                options, given = {"reduction": name, "axis": axis}, {"y": y, "dy": y, "out": dx}
                call = partial(_native.run, "reduce_backward", x, options, given)
                arrays = 1 if name in ("sum", "mean") else 2  # those two do not read x
                moved = arrays * (x.nbytes + y.nbytes)
                shares.append(copying * moved / (2 * x.nbytes) / seconds(call, BUDGET))
            print(f"  {shape!s:14} axis {axis}", *(f"{share:5.2f}" for share in shares))


def odd_columns() -> None:
    fillings = (np.nan, 0.0, 2.5)
    print("time over that of plain data, in float64 [365, 25920] with 1% of the columns", *fillings)
    plain = np.random.default_rng(0).random((365, 25_920))
    arrays = [plain, *(plain.copy() for _ in fillings)]
    for x, filling in zip(arrays[1:], fillings, strict=True):
        x[:, ::100] = filling
    for name in ("mean", "std", "norm_l2"):
        usual, *odd = best_of_turns([partial(getattr(axfold, name), x, 0) for x in arrays])
        print(f"  {name:10}", *(f"{time / usual:5.2f}" for time in odd))


def early_answers() -> None:
    print("microseconds for 10^8 bools, of which element 1,000 is true: axfold, NumPy")
    x = np.full(10**8, False)
    x[1000] = True
    for name in ("any", "argmax"):
        times = best_of_turns([partial(getattr(library, name), x) for library in (axfold, np)])
        print(f"  {name:10}", *(f"{time * 1e6:7.1f}" for time in times))


def large_arrays() -> None:
    """The output rows of a ragged transpose are not whole cache lines."""
    print("picoseconds a byte: row sum, column sum, row argmax, transpose, ragged transpose")
    row = np.random.default_rng(0).random(10_000, np.float32)
    for rows in (5_008, 50_000):
        x = np.tile(row, (rows, 1))
        out = np.ones(x.shape[::-1], x.dtype)
        ragged = np.ndarray((row.size, rows - 1), x.dtype, out)
        calls = [partial(axfold.sum, x, 1), partial(axfold.sum, x, 0), partial(axfold.argmax, x, 1)]
        calls.append(partial(axfold.transpose, x, out=out))
        calls.append(partial(axfold.transpose, x[1:], out=ragged))
        costs = [min(seconds(call, BUDGET) for _ in range(3)) / x.nbytes for call in calls]
        print(f"  {x.nbytes / 1e6:4.0f} MB", *(f"{cost * 1e12:6.1f}" for cost in costs))


if __name__ == "__main__":
    share_cores()
    axfold.set_num_threads(THREADS)
    tiny_calls()
    gradients()
    odd_columns()
    early_answers()
    large_arrays()
