"""How much the data and its size matter to medians, quantiles and top-k.

The first table has times as multiples of that on uniform data: `heavy` is Cauchy, and `extreme` is
scaled by a lognormal with a sigma of 8. The second has nanoseconds an
element at 20 MB and at 200 MB, with more slices or longer ones.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from ceiling import THREADS, seconds, share_cores
from contenders import Array

import axfold

Shape = tuple[int, ...]
Function = Callable[..., object]

TAILS = partial(axfold.nanquantile, q=[0.05, 0.95])
DECILES = partial(axfold.nanquantile, q=np.linspace(0.1, 0.9, 9))
PERCENTILES = partial(axfold.nanquantile, q=np.linspace(0, 1, 101))


def top(k: int, largest: bool = True) -> Function:
    return partial(axfold.topk, k=k, largest=largest)


# An extent of 0 makes up the size.
CASES: list[tuple[str, Function, str, Shape, int]] = [
    ("median", axfold.nanmedian, "float32", (3, 0), 0),
    ("median", axfold.nanmedian, "float32", (25, 0), 0),
    ("median", axfold.nanmedian, "float32", (365, 0), 0),
    ("median", axfold.nanmedian, "float64", (200, 0), 0),
    ("median", axfold.nanmedian, "float64", (1100, 0), 0),
    ("median", axfold.nanmedian, "float32", (0, 2000), 1),
    ("median", axfold.nanmedian, "float32", (0, 5000), 1),
    ("median", axfold.nanmedian, "float64", (0, 30), 0),
    ("median", axfold.nanmedian, "float32", (0,), 0),
    ("median", axfold.nanmedian, "float16", (3, 0), 0),
    ("quartile", partial(axfold.nanquantile, q=0.25), "float16", (5, 0), 0),
    ("median", axfold.median, "uint16", (500, 0), 0),
    ("median", axfold.median, "uint8", (0,), 0),
    ("median", axfold.median, "int64", (0,), 0),
    ("2 tails", TAILS, "float32", (730, 0), 0),
    ("9 deciles", DECILES, "float32", (0, 100), 0),
    ("101 of them", PERCENTILES, "float64", (0,), 0),
    ("101 of them", PERCENTILES, "float32", (0, 100), 0),
    ("101 of them", PERCENTILES, "uint8", (0,), 0),
    ("top 4", top(4), "float32", (0, 64), 1),
    ("top 10", top(10), "float32", (0, 1000), 1),
    ("bottom 10", top(10, False), "float32", (0, 10_000), 1),
    ("top 20", top(20), "float32", (0, 4000), 1),
    ("top 10", top(10), "float32", (0, 100), 0),
    ("top 50", top(50), "float32", (0, 128_256), 1),
    ("top 150", top(150), "float32", (0,), 0),
    ("top 1000", top(1000), "int32", (0,), 0),
    ("top 20000", top(20_000), "float32", (0,), 0),
]


def sized(shape: Shape, elements: int) -> Shape:
    fixed = int(np.prod([n for n in shape if n]))
    return tuple(n or elements // fixed for n in shape)


def uniform(shape: Shape, dtype: str) -> Array:
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return (rng.random(shape, "f8" if dtype == "float64" else "f4") - 0.5).astype(dtype)
    return rng.integers(0, np.iinfo(dtype).max, shape, dtype)


def kinds_of_data(x: Array, axis: int) -> Iterator[tuple[str, Array | None]]:
    rng = np.random.default_rng(1)
    ascending = np.sort(x, axis)
    tails = rng.standard_cauchy(x.shape)
    is_float = x.dtype.kind == "f"
    yield "uniform", x
    yield "sorted", ascending
    yield "reversed", np.flip(ascending, axis).copy()
    yield "constant", np.full_like(x, 3)
    yield "2-valued", (rng.random(x.shape) < 0.5).astype(x.dtype)
    yield "heavy", (tails.clip(-6e4, 6e4) if is_float else abs(tails).clip(0, 255)).astype(x.dtype)
    spread = (
        x * np.exp(8 * rng.standard_normal(x.shape)) if x.dtype.itemsize > 2 and is_float else None
    )
    yield "extreme", None if spread is None else spread.astype(x.dtype)
    yield "99% NaN", np.where(rng.random(x.shape) < 0.99, np.nan, x) if is_float else None


def best_of_turns(calls: list[Callable[[], object]]) -> list[float]:
    rounds = [[seconds(call, 0.005) for call in calls] for _ in range(6)]
    return [min(times) for times in zip(*rounds, strict=True)]


def title(name: str, dtype: str, shape: Shape, axis: int) -> str:
    extents = ", ".join(str(n or "n") for n in shape)
    return f"{f'{name}, {dtype} [{extents}], axis {axis}':44}"


def by_data() -> None:
    for row, (name, function, dtype, shape, axis) in enumerate(CASES):
        x = uniform(sized(shape, 4_000_000), dtype)
        kinds = dict(kinds_of_data(x, axis))
        calls = {k: partial(function, v, axis=axis) for k, v in kinds.items() if v is not None}
        times = dict(zip(calls, best_of_turns(list(calls.values())), strict=True))
        ratios = (
            f"{times[k] / times['uniform']:9.2f}" if k in times else f"{'-':>9}" for k in kinds
        )
        if row == 0:
            print(f"{'':44}{'ns':>6}", *(f"{kind:>9}" for kind in kinds))
        print(f"{title(name, dtype, shape, axis)}{times['uniform'] / x.size * 1e9:6.2f}", *ratios)


def by_size() -> None:
    print(f"{'':44}{'20 MB':>8}{'200 MB':>8}{'ratio':>8}")
    for name, function, dtype, shape, axis in CASES:
        counts = [size // np.dtype(dtype).itemsize for size in (20_000_000, 200_000_000)]
        arrays = [uniform(sized(shape, count), dtype) for count in counts]
        times = best_of_turns([partial(function, x, axis=axis) for x in arrays])
        small, large = (time / x.size * 1e9 for time, x in zip(times, arrays, strict=True))
        print(f"{title(name, dtype, shape, axis)}{small:8.2f}{large:8.2f}{large / small:8.2f}")


if __name__ == "__main__":
    share_cores()
    axfold.set_num_threads(THREADS)
    by_data()
    by_size()
