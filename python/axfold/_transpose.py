"""Copies with the axes reordered."""

from ._backends import BACKENDS
from ._types import Array, Axis


def transpose(x: Array, axes: Axis = None, *, out: Array = None) -> Array:
    """A C-order copy of `x` whose axis i is axis `axes[i]` of `x`; by default, all reversed.

    It moves the bits of any fixed-size dtype that holds no Python objects.
    """
    return BACKENDS[type(x)].transpose(x, axes, out)
