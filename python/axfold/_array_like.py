"""The back end for whatever `numpy.asarray` takes: lists, scalars, subclasses, buffers, tables."""

from collections import deque
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._types import Array, Axis

_MOST_AXES = 64
_NESTING = (list, tuple, deque)


def _holds_mask(items: Sequence[Any], depth: int) -> bool:
    kinds = set(map(type, items))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return True
    if depth == 0 or not any(issubclass(kind, _NESTING) for kind in kinds):
        return False
    nested = {id(item): item for item in items if isinstance(item, _NESTING)}
    return _holds_mask(list(chain.from_iterable(nested.values())), depth - 1)


def as_ndarray(operation: str, x: Array) -> NDArray[Any]:
    """Refuses masks, which `numpy.asarray` would drop in silence."""
    if _holds_mask((x,), _MOST_AXES):
        raise TypeError(
            f"{operation}: the input is a masked array; expected a plain one, "
            "such as x.filled(nan) for the functions that skip NaN"
        )
    try:
        return np.asarray(x)
    except ValueError as error:
        raise ValueError(f"{operation}: the input is not an array: {error}") from None


def reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> Array:
    return _native.reduce(name, as_ndarray(name, x), axis, keepdims, out, dtype, correction)


def reduce_twice(name: str, x: Array, axis: Axis, keepdims: bool) -> tuple[Array, Array]:
    return _native.reduce_twice(name, as_ndarray(name, x), axis, keepdims)


def transpose(x: Array, axes: Axis, out: Array) -> Array:
    return _native.transpose(as_ndarray("transpose", x), axes, out)


def equalization_scale(x: Array, weights: tuple[Array, ...], alpha: float) -> Array:
    activations, *matrices = (as_ndarray("equalization_scale", a) for a in (x, *weights))
    return _native.equalization_scale(activations, tuple(matrices), alpha)
