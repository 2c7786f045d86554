"""What a call will give, for arrays that have no elements yet: lazy ones and traced ones.

The call is rehearsed on a tiny array, so its checks and dtype rules are those of the kernels.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._types import Array, Axis

Result = TypeVar("Result")


def stand_in(shape: Sequence[float], dtype: Any) -> NDArray[Any]:
    """An array of any shape that takes no memory. An unknown extent, NaN, becomes 1."""
    return np.broadcast_to(np.ones((), dtype), [1 if math.isnan(n) else int(n) for n in shape])


def rehearse(call: Callable[[NDArray[Any]], Result], shape: Sequence[float], dtype: Any) -> Result:
    """`call` on at most one element, with as many axes as `shape` and the same ones empty."""
    try:
        return call(stand_in([0 if n == 0 else 1 for n in shape], dtype))
    except ValueError:
        pass  # refused again below, before any work, with the true shape in the message
    return call(stand_in(shape, dtype))


def listed_axes(operation: str, axis: Axis, rank: int) -> list[int] | None:
    """`axis` as a list of integers, whose range is not checked, or None for all."""
    if axis is None:
        return None
    is_several = isinstance(axis, Sequence) or (isinstance(axis, np.ndarray) and axis.ndim > 0)
    items: Array = axis if is_several else [axis]
    if not all(hasattr(item, "__index__") and not isinstance(item, bool) for item in items):
        raise TypeError(
            f"{operation}: the axes are {axis!r}; expected None, an integer or a tuple of integers"
        )
    axes = [operator.index(item) for item in items]
    return None if rank == 0 and not is_several and axes[0] in (0, -1) else axes


def reduced_axes(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """Valid `axes`, counted from the front and in order."""
    return tuple(range(rank) if axes is None else sorted(axis % rank for axis in axes))


def permutation(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """The valid `axes` of a transpose, counted from the front."""
    return tuple(reversed(range(rank)) if axes is None else (axis % rank for axis in axes))
