"""Reductions from integers to integers, which keep the digits that a float64 would lose.

They round toward zero. The caller silences NumPy's warnings, since some steps wrap on purpose.
"""

import math
from typing import Any

import numpy as np

from ._kernels import Tensor, kernel, slice_length

# Below this, a sum of squares is exact in float64, and its root cannot round up to an integer.
_EXACT_NORM = 2**25


def cast(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """As `astype`, except that a float beyond an integer type gives its nearer end, and NaN 0."""
    if dtype.kind not in "iu" or x.dtype.kind in "biu":
        return x.astype(dtype, copy=False)
    ends, x = np.iinfo(dtype), np.nan_to_num(x.astype(np.float64))
    is_high = x >= float(ends.max)  # which float64 rounds up, for 64 bits
    result = np.where(is_high, 0, np.maximum(x, float(ends.min))).astype(dtype)
    result[is_high] = ends.max
    return result


def _divided_total(x: Tensor, axes: Any, keepdims: bool) -> tuple[Any, Any, int]:
    """The quotient and remainder of the true total by the count, and the count.

    The float mean is a close guess at the quotient. What it leaves of the total is small, and so
    is exact even if the total has wrapped.
    """
    count = max(slice_length("mean", x, axes), 1)
    total = np.asarray(kernel("sum", x, axes, keepdims))
    guess = cast(np.asarray(kernel("mean", x, axes, keepdims)), total.dtype)
    correction, remainder = np.divmod((total - guess * count).astype(np.int64), count)
    return guess + correction.astype(total.dtype), remainder, count


def mean(x: Tensor, axes: Any, keepdims: bool) -> Any:
    floor, remainder, _ = _divided_total(x, axes, keepdims)
    return floor + ((floor < 0) & (remainder > 0))


def log_sum(x: Tensor, axes: Any, keepdims: bool) -> Any:
    floor, remainder, count = _divided_total(x, axes, keepdims)
    return np.log(floor.astype(np.float64) * count + remainder)


def sum_squares(x: Tensor, axes: Any, keepdims: bool) -> Any:
    return kernel("sum_squares", x, axes, keepdims, np.int64 if x.dtype.kind == "i" else np.uint64)


def norm_l2(x: Tensor, axes: Any, keepdims: bool) -> Any:
    norm, greatest = kernel("norm_l2", x, axes, keepdims), np.iinfo(x.dtype).max
    if not np.any((norm >= _EXACT_NORM) & (norm < 2.0 * greatest)):
        return norm
    squares = np.asarray(x.astype(object) ** 2, object)  # Python's integers have no bound
    totals = squares.sum(None if axes is None else tuple(axes), keepdims=keepdims)
    root = np.frompyfunc(lambda total: min(math.isqrt(total), greatest), 1, 1)
    return np.array(root(totals), x.dtype)


def logsumexp(x: Tensor, axes: Any, keepdims: bool) -> Any:
    """The greatest element, which stays an integer, and the little that the others add to it."""
    if x.size == 0:
        return kernel("logsumexp", x, axes, keepdims)
    top = kernel("max", x, axes, True)
    gaps = np.subtract(top, x, dtype=np.uint64, casting="unsafe")
    rise = kernel("logsumexp", np.asarray(-gaps.astype(np.float64)), axes, keepdims)
    top = top.reshape(rise.shape)
    rise = np.where(top + rise < 0, np.ceil(rise), np.floor(rise)).astype(top.dtype)
    return np.minimum(top, np.iinfo(top.dtype).max - rise) + rise
