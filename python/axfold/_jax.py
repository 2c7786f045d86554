"""The back end for JAX arrays that hold values. The kernels read their memory in place."""

from typing import Any

import jax
import numpy as np

from . import _array_like, _native
from ._backends import cuda_backend
from ._stand_ins import listed_axes, permutation, rehearse
from ._types import Array, Axis, Backend

_ADOPTED_ALIGNMENT = 64  # XLA takes over memory so aligned, and copies any other


def _kernels_for(operation: str, x: Array, out: Array = None) -> Backend:
    if out is not None:
        raise TypeError(f"{operation}: out is given; expected none, as JAX arrays are immutable")
    if isinstance(x, jax.core.Tracer):
        raise TypeError(
            f"{operation}: the input is a JAX tracer; expected an array that holds values, "
            "so call axfold outside jax.jit, jax.grad and jax.vmap"
        )
    platforms = [device.platform for device in x.devices()]
    if platforms not in (["cpu"], ["gpu"]):
        raise ValueError(f"{operation}: the input lies on {platforms}; expected one CPU or one GPU")
    return _native if platforms == ["cpu"] else cuda_backend()


def _as_jax(operation: str, result: Any, like: Array) -> Array:
    """Without 64-bit mode JAX narrows the result, and would wrap an integer in silence."""
    result = np.asarray(result)
    narrowed = result.astype(jax.dtypes.canonicalize_dtype(result.dtype), copy=False)
    if narrowed is not result and result.dtype.kind in "iu" and (narrowed != result).any():
        raise OverflowError(
            f"{operation}: the result {result[narrowed != result][0]} does not fit "
            f"{narrowed.dtype}; expected JAX's 64-bit mode, jax_enable_x64"
        )
    return jax.device_put(narrowed, like.device, may_alias=True)


def reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> Array:
    kernels = _kernels_for(name, x, out)
    if kernels is not _native:
        return kernels.reduce(name, x, axis, keepdims, None, dtype, correction)
    result = _native.reduce(name, np.asarray(x), axis, keepdims, None, dtype, correction)
    return _as_jax(name, result, x)


def reduce_twice(name: str, x: Array, axis: Axis, keepdims: bool) -> tuple[Array, Array]:
    kernels = _kernels_for(name, x)
    if kernels is not _native:
        return kernels.reduce_twice(name, x, axis, keepdims)
    first, second = _native.reduce_twice(name, np.asarray(x), axis, keepdims)
    return _as_jax(name, first, x), _as_jax(name, second, x)


def transpose(x: Array, axes: Axis, out: Array) -> Array:
    kernels = _kernels_for("transpose", x, out)
    if kernels is not _native:
        return kernels.transpose(x, axes, None)
    rehearse(lambda tiny: _native.transpose(tiny, axes, None), x.shape, x.dtype)
    order = permutation(listed_axes("transpose", axes, x.ndim), x.ndim)
    memory = np.empty(x.nbytes + _ADOPTED_ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _ADOPTED_ALIGNMENT
    result = np.ndarray([x.shape[axis] for axis in order], x.dtype, memory, offset)
    return _as_jax("transpose", _native.transpose(np.asarray(x), order, result), x)


def equalization_scale(x: Array, weights: tuple[Array, ...], alpha: float) -> Array:
    name = "equalization_scale"
    ours = [array for array in (x, *weights) if isinstance(array, jax.Array)]
    kernels, *_ = (_kernels_for(name, array) for array in ours)
    if kernels is not _native:
        return kernels.equalization_scale(x, weights, alpha)
    return _as_jax(name, _array_like.equalization_scale(x, weights, alpha), ours[0])
