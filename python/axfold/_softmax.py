"""Softmax and its logarithm."""

from typing import Any

from ._dispatch import run
from ._signature import given, mask_given
from ._types import Array, Axis, gives_array


@gives_array
def softmax(
    x: Array, axis: Axis = -1, *, dtype: Any = None, out: Array = None, where: Array = None
) -> Array:
    """exp(x) over its sum along `axis`, at any offset. An element that is left out gets 0."""
    return run("softmax", x, given(axis=axis, dtype=dtype), given(out=out, where=mask_given(where)))


@gives_array
def log_softmax(
    x: Array, axis: Axis = -1, *, dtype: Any = None, out: Array = None, where: Array = None
) -> Array:
    """The logarithm of `softmax`, accurate where that underflows or rounds to 1."""
    arrays = given(out=out, where=mask_given(where))
    return run("log_softmax", x, given(axis=axis, dtype=dtype), arrays)
