"""Calls on JAX arrays that hold values. The kernels read their memory in place."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.dlpack
import numpy as np

from .. import _native
from .._conversion import as_ndarray
from .._native import cuda
from .._signature import BACKWARD, Arrays, Options, inputs, mapped, with_inputs
from .._specs import SCANS, SOFTMAXES, results_like
from .._types import Array

_ADOPTED_ALIGNMENT = 64  # XLA takes over memory so aligned, and copies any other
_LEGACY_STREAM = 1  # JAX does not show its own

_waiter = ThreadPoolExecutor(1, "axfold-jax")


def _is_on_gpu(operation: str, x: Array) -> bool:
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
        copies = jax.tree.map(jax.numpy.copy if is_wide else partial(narrowed, operation), ours)
    _waiter.submit(jax.block_until_ready, (copies, ours))
    return copies


def narrowed(operation: str, result: Array) -> Array:
    """A copy in at most 32 bits, as JAX wants without its 64-bit mode. No integer may wrap."""
    kind = result.dtype.kind
    if result.dtype.itemsize < 8 or kind == "c":
        return result.copy()
    narrow = result.astype(f"{kind}4")
    if kind != "f" and (narrow != result).any():
        raise OverflowError(
            f"{operation}: the result {result[narrow != result][0]} does not fit "
            f"{narrow.dtype}; expected JAX's 64-bit mode, jax_enable_x64"
        )
    return narrow


def _as_jax(operation: str, result: Any, device: Any) -> Array:
    result = np.asarray(result)
    if result.dtype != jax.dtypes.canonicalize_dtype(result.dtype):
        result = narrowed(operation, result)
    return jax.device_put(result, device, may_alias=True)


def _adoptable_result(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    like, *_ = results_like(name, x, options, arrays)
    memory = np.empty(math.prod(like.shape) * like.dtype.itemsize + _ADOPTED_ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _ADOPTED_ALIGNMENT
    return np.ndarray(like.shape, like.dtype, memory, offset)


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """What is not a JAX array, such as the bounds of a ChannelRange, joins the first that is."""
    first, *others = (array for array in inputs(x, arrays) if isinstance(array, jax.Array))
    is_on_gpu, *_ = [_is_on_gpu(name, array) for array in (first, *others)]
    if is_on_gpu:

        def placed(array: Array) -> Array:
            if array is first:
                return array
            values = array if isinstance(array, jax.Array) else as_ndarray(name, array)
            return jax.device_put(values, first.device)

        x, arrays = placed(x), with_inputs(placed, arrays)
        return _on_gpu(name, x, lambda gpu: gpu.run(name, x, options, arrays))

    def on_host(array: Array) -> Array:
        return np.asarray(array) if isinstance(array, jax.Array) else as_ndarray(name, array)

    x, arrays = on_host(x), with_inputs(on_host, arrays)
    if name in ("transpose", BACKWARD, *SCANS, *SOFTMAXES):  # whose result is as large as the input
        arrays["out"] = _adoptable_result(name, x, options, arrays)
    result = _native.run(name, x, options, arrays)
    device = next((array.device for array in (first, *others) if array.committed), None)
    return mapped(lambda part: _as_jax(name, part, device), result)
