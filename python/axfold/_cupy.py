"""The back end for CuPy arrays. Work goes on CuPy's current stream, and results in its pool."""

from typing import Any

import cupy

from ._conversion import as_ndarray
from ._native import cuda
from ._types import Array, Axis


def _kernels(operation: str, x: Array, out: Array = None) -> cuda.Kernels:
    if out is not None and not isinstance(out, cupy.ndarray):
        raise TypeError(f"{operation}: out is of type {type(out).__name__}; expected a CuPy array")

    def empty(shape: list[int], dtype: str | None) -> Array:
        with x.device:
            return cupy.empty(shape, dtype or x.dtype)

    stream = cupy.cuda.get_current_stream(x.device.id).ptr
    return cuda.Kernels(x.device.id, stream, lambda array: array.__dlpack__(stream=-1), empty)


def reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> Array:
    return _kernels(name, x, out).reduce(name, x, axis, keepdims, out, dtype, correction)


def reduce_twice(name: str, x: Array, axis: Axis, keepdims: bool) -> tuple[Array, Array]:
    return _kernels(name, x).reduce_twice(name, x, axis, keepdims)


def transpose(x: Array, axes: Axis, out: Array) -> Array:
    return _kernels("transpose", x, out).transpose(x, axes, out)


def equalization_scale(x: Array, weights: tuple[Array, ...], alpha: float) -> Array:
    """What is not a CuPy array, such as the bounds of a ChannelRange, joins the first that is."""
    name = "equalization_scale"
    with next(a.device for a in (x, *weights) if isinstance(a, cupy.ndarray)):
        first, *rest = (
            a if isinstance(a, cupy.ndarray) else cupy.asarray(as_ndarray(name, a))
            for a in (x, *weights)
        )
    return _kernels(name, first).equalization_scale(first, tuple(rest), alpha)
