"""Copies with the axes reordered."""

from numpy import ndarray

from ._backends import BACKENDS
from ._native import run_plain
from ._types import Array, Axis, gives_array


@gives_array
def transpose(x: Array, axes: Axis = None, *, out: Array = None) -> Array:
    """A C-order copy of `x` whose axis i is axis `axes[i]` of `x`; by default, all reversed.

    It moves the bits of any fixed-size dtype that holds no Python objects.
    """
    if type(x) is ndarray:
        return run_plain("transpose", x, axes, out)
    options = {} if axes is None else {"axis": axes}
    return BACKENDS[type(x)].run("transpose", x, options, {} if out is None else {"out": out})
