"""The back end for JAX arrays that hold values. The kernels read their memory in place."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.dlpack
import numpy as np

from . import _array_like, _native
from ._conversion import as_ndarray
from ._native import cuda
from ._stand_ins import listed_axes, permutation, rehearse
from ._types import Array, Axis

_ADOPTED_ALIGNMENT = 64  # XLA takes over memory so aligned, and copies any other
_LEGACY_STREAM = 1  # JAX does not show its own

_waiter = ThreadPoolExecutor(1, "axfold-jax")


def _is_on_gpu(operation: str, x: Array, out: Array = None) -> bool:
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
    return platforms == ["gpu"]


def _on_gpu(operation: str, x: Array, call: Callable[[cuda.Kernels], Any]) -> Any:
    """JAX lets go of memory while work on it is queued, trusting the order of its own stream.

    So a thread holds the inputs until our work is done. The caller gets a copy of our result, in
    JAX's own memory, and the thread holds the original until that is made.
    """
    (device,) = x.devices()
    kernels = cuda.Kernels(
        device.local_hardware_id,
        _LEGACY_STREAM,
        lambda array: array.__dlpack__(stream=_LEGACY_STREAM),
        None,
    )
    is_wide = jax.dtypes.canonicalize_dtype(np.int64) == np.int64
    with jax.enable_x64(True):  # or JAX would narrow our result unseen
        try:
            ours = jax.tree.map(jax.dlpack.from_dlpack, call(kernels))
        finally:
            _waiter.submit(kernels.synchronize)
        copies = jax.tree.map(jax.numpy.copy if is_wide else partial(_narrowed, operation), ours)
    _waiter.submit(jax.block_until_ready, (copies, ours))
    return copies


def _narrowed(operation: str, result: Array) -> Array:
    """A copy in at most 32 bits, as JAX wants without its 64-bit mode. No integer may wrap."""
    kind = result.dtype.kind
    if result.dtype.itemsize < 8 or kind == "c":
        return result.copy()
    narrowed = result.astype(f"{kind}4")
    if kind != "f" and (narrowed != result).any():
        raise OverflowError(
            f"{operation}: the result {result[narrowed != result][0]} does not fit "
            f"{narrowed.dtype}; expected JAX's 64-bit mode, jax_enable_x64"
        )
    return narrowed


def _as_jax(operation: str, result: Any, like: Array) -> Array:
    result = np.asarray(result)
    if result.dtype != jax.dtypes.canonicalize_dtype(result.dtype):
        result = _narrowed(operation, result)
    return jax.device_put(result, like.device, may_alias=True)


def reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> Array:
    if _is_on_gpu(name, x, out):
        return _on_gpu(
            name, x, lambda gpu: gpu.reduce(name, x, axis, keepdims, None, dtype, correction)
        )
    result = _native.reduce(name, np.asarray(x), axis, keepdims, None, dtype, correction)
    return _as_jax(name, result, x)


def reduce_twice(name: str, x: Array, axis: Axis, keepdims: bool) -> tuple[Array, Array]:
    if _is_on_gpu(name, x):
        first, second = _on_gpu(name, x, lambda gpu: gpu.reduce_twice(name, x, axis, keepdims))
        return first, second
    first, second = _native.reduce_twice(name, np.asarray(x), axis, keepdims)
    return _as_jax(name, first, x), _as_jax(name, second, x)


def transpose(x: Array, axes: Axis, out: Array) -> Array:
    if _is_on_gpu("transpose", x, out):
        return _on_gpu("transpose", x, lambda gpu: gpu.transpose(x, axes, None))
    rehearse(lambda tiny: _native.transpose(tiny, axes, None), x.shape, x.dtype)
    order = permutation(listed_axes("transpose", axes, x.ndim), x.ndim)
    memory = np.empty(x.nbytes + _ADOPTED_ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _ADOPTED_ALIGNMENT
    result = np.ndarray([x.shape[axis] for axis in order], x.dtype, memory, offset)
    return _as_jax("transpose", _native.transpose(np.asarray(x), order, result), x)


def equalization_scale(x: Array, weights: tuple[Array, ...], alpha: float) -> Array:
    name = "equalization_scale"
    ours = [array for array in (x, *weights) if isinstance(array, jax.Array)]
    is_on_gpu, *_ = (_is_on_gpu(name, array) for array in ours)
    if is_on_gpu:
        first, *rest = (
            jax.device_put(a if isinstance(a, jax.Array) else as_ndarray(name, a), ours[0].device)
            for a in (x, *weights)
        )
        return _on_gpu(name, first, lambda gpu: gpu.equalization_scale(first, tuple(rest), alpha))
    return _as_jax(name, _array_like.equalization_scale(x, weights, alpha), ours[0])
