"""ONNX's reductions of integers, against Python's unbounded ones."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from onnx import helper

import axfold.onnx

DTYPES = [np.int32, np.int64, np.uint32, np.uint64]


def run(name, x, *axes, **attributes):
    node = helper.make_node(f"Reduce{name}", ["x", "axes"][: 1 + len(axes)], ["y"], **attributes)
    y = axfold.onnx.run_node(node, [x, *map(np.array, axes)], opset_version=18).y
    assert (type(y), y.dtype) == (np.ndarray, x.dtype)
    return y.tolist()


def log_sum(row):
    total = sum(row)
    return int(math.log(total)) if total > 0 else -math.inf if total == 0 else 0


def logsumexp(row):
    rise = math.log(sum(math.exp(value - max(row)) for value in row))
    return int(max(row) + Fraction(rise))


SATURATING = {
    "L2": lambda row: math.isqrt(sum(value**2 for value in row)),
    "LogSum": log_sum,
    "LogSumExp": logsumexp,
    "Mean": lambda row: int(Fraction(sum(row), len(row))),
}
WRAPPING = {
    "L1": lambda row: sum(map(abs, row)),
    "Prod": math.prod,
    "Sum": sum,
    "SumSquare": lambda row: sum(value**2 for value in row),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*SATURATING, *WRAPPING])
def test_every_triple_of_awkward_values(name, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = {least, least // 3, least // 3 + 1, max(least, -3), 0, 1, 4, most // 3, most - 1, most}
    rows = list(itertools.product(values, repeat=3))
    if name in SATURATING:
        expected = [min(max(SATURATING[name](row), least), most) for row in rows]
    else:
        expected = [(WRAPPING[name](row) - least) % (most - least + 1) + least for row in rows]
    assert run(name, np.array(rows, dtype), [1], keepdims=0) == expected
    assert run(name, np.array(rows, dtype).T, [0]) == [expected]
    assert [run(name, np.array(row, dtype), keepdims=0) for row in rows] == expected


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("Mean", np.full(6, 1_700_000_000_000_000_001), 1_700_000_000_000_000_001),
        ("Mean", np.full(100_000, 2**64 - 2, np.uint64), 2**64 - 2),
        ("L2", np.full(4, 2**31 - 1, np.int32), 2**31 - 1),
        ("L2", np.array([2**29, 2**15], np.int32), 2**29),  # the root of (2**29 + 1)**2 - 1
        ("SumSquare", np.array([2**31 + 1]), (2**31 + 1) ** 2),
        *((name, np.array(2**60 + 1), 2**60 + 1) for name in ("L2", "LogSumExp", "Mean")),
        *((name, np.zeros(0, np.int64), -(2**63)) for name in ("LogSum", "LogSumExp", "Max")),
        *((name, np.zeros(0, np.int32), 0) for name in ("L2", "Mean")),
        ("Min", np.zeros(0, np.uint64), 2**64 - 1),
    ],
)
def test_whole_arrays(name, x, expected):
    assert run(name, x, keepdims=0) == expected


@pytest.mark.parametrize("name", ["L2", "LogSumExp", "Mean"])
def test_no_axes_and_swapped_bytes(name):
    assert run(name, np.array([2**60 + 1, 7], ">i8"), noop_with_empty_axes=1) == [2**60 + 1, 7]
