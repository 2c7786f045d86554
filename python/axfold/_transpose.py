"""Copies with the axes reordered."""

from ._backends import BACKENDS
from ._types import Array, Axis, gives_array


@gives_array
def transpose(x: Array, axes: Axis = None, *, out: Array = None) -> Array:
    """A C-order copy of `x` whose axis i is axis `axes[i]` of `x`; by default, all reversed.

    It moves the bits of any fixed-size dtype that holds no Python objects.
    """
    options = {} if axes is None else {"axis": axes}
    return BACKENDS[type(x)].run("transpose", x, options, {} if out is None else {"out": out})
