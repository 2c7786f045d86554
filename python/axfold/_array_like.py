"""The back end for whatever `numpy.asarray` takes: lists, scalars, subclasses, buffers, tables."""

from typing import Any

from . import _native
from ._conversion import as_ndarray
from ._types import Array, Axis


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
