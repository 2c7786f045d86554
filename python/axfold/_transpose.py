"""Copies with the axes reordered."""

from typing import Any

from numpy import ndarray

from ._dispatch import run
from ._native import run_plain
from ._signature import given
from ._types import Array, Axis, gives_array


@gives_array
def transpose(x: Array, axes: Axis = None, *, dtype: Any = None, out: Array = None) -> Array:
    """A C-order copy of `x` whose axis i is axis `axes[i]` of `x`; by default, all reversed.

    It moves the bits of any fixed-size dtype that holds no Python objects. Given a `dtype`, it
    converts numbers on the way, as `astype` would.
    """
    if type(x) is ndarray and dtype is None:
        return run_plain("transpose", x, axes, out)
    return run("transpose", x, given(axis=axes, dtype=dtype), given(out=out))
