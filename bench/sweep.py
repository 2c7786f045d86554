"""Looks for cliffs: random shapes, axes, permutations, dtypes and views of 1 to 100 MB.

A case's share is the time to read its input and write its output at the ceiling, over its own.
"""

import argparse
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from ceiling import THREADS, copy_seconds, read_seconds, seconds, share_cores
from numpy.typing import NDArray

import axfold

OPERATIONS = ["sum", "sum", "mean", "max", "min", "abs_max", "argmax", "norm_l2", "var", "nanmean"]
OPERATIONS += ["transpose"] * 4
FLOATS = ["float32"] * 4 + ["float64", "float16"]
INTEGERS = ["uint8", "int16", "int32", "int64"]
VIEWS = ["dense"] * 4 + ["fortran", "cropped"]
MOST_BYTES = 100 << 20
BUDGET = 0.01


@dataclass(frozen=True)
class Case:
    seed: int
    operation: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    view: str


def draw_case(seed: int) -> Case:
    random = np.random.default_rng(seed)
    operation = str(random.choice(OPERATIONS))
    is_real = operation in ("norm_l2", "var", "nanmean")
    dtype = str(random.choice(FLOATS if is_real else FLOATS + INTEGERS))
    elements = 2**20 * 100 ** random.random() / np.dtype(dtype).itemsize
    rank = int(random.choice([2, 2, 2, 3, 3, 4, 4, 5, 6]))
    shape: list[int] = []
    for left in range(rank - 1, 0, -1):
        most = (elements / math.prod(shape)) ** (1 / (0.5 + left / 2)) / 2
        extent = max(2, round(2 * max(most / 2, 1) ** random.random()))
        shape.append(2 ** int(math.log2(extent)) if random.random() < 0.3 else extent)
    shape.append(max(2, int(elements / math.prod(shape))))
    random.shuffle(shape)
    axes = [int(axis) for axis in random.permutation(rank)]
    if operation != "transpose":
        axes = sorted(axes[: 1 if operation == "argmax" else random.integers(1, rank)])
    return Case(seed, operation, dtype, tuple(shape), tuple(axes), str(random.choice(VIEWS)))


@functools.cache
def values(dtype: str) -> NDArray[Any]:
    pattern = (np.random.default_rng(0).random(1_000_003) * 100).astype(dtype)
    return np.resize(pattern, 2 * MOST_BYTES // pattern.itemsize)


def make_input(case: Case) -> NDArray[Any]:
    margin = min(25, case.shape[-1] // 4) if case.view == "cropped" else 0
    shape = (*case.shape[:-1], case.shape[-1] + margin)
    x = values(case.dtype)[: math.prod(shape)]
    return x.reshape(shape, order="F" if case.view == "fortran" else "C")[..., margin:]


def share_of_ceiling(case: Case) -> float:
    x = make_input(case)
    function = getattr(axfold, case.operation)
    out = np.asarray(function(x, case.axes))
    own = seconds(lambda: function(x, case.axes, out=out), BUDGET)
    if case.operation == "transpose":
        return copy_seconds(values(case.dtype), x.nbytes, BUDGET) / own
    return read_seconds(values(case.dtype), x.nbytes, BUDGET) * (1 + out.nbytes / x.nbytes) / own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="that of the first case")
    options = parser.parse_args()
    share_cores()
    axfold.set_num_threads(THREADS)
    cases = [draw_case(options.seed + i) for i in range(options.cases)]
    shares = {case: share_of_ceiling(case) for case in cases}
    for case in sorted(cases, key=shares.__getitem__)[: len(cases) // 10]:
        size = "x".join(map(str, case.shape))
        print(f"{shares[case]:5.2f}  #{case.seed} {case.operation} {case.dtype} {size}", end=" ")
        print(case.axes, case.view)
    levels = np.percentile(list(shares.values()), [5, 25, 50])
    print("share of the ceiling: 5th percentile {:.2f}, 25th {:.2f}, median {:.2f}".format(*levels))


if __name__ == "__main__":
    main()
