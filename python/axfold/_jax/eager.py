"""Calls on JAX arrays that hold values. The kernels read their memory in place."""

import math
from typing import Any

import jax
import numpy as np

from .. import _native
from .._conversion import as_ndarray
from .._signature import BACKWARD, Arrays, Options, inputs, mapped, with_inputs
from .._specs import SCANS, SOFTMAXES, results_like
from .._types import Array
from .gpu import on_gpu
from .narrowing import narrowed

_ADOPTED_ALIGNMENT = 64  # XLA takes over memory so aligned, and copies any other


def _is_on_gpu(operation: str, x: Array) -> bool:
    platforms = [device.platform for device in x.devices()]
    if platforms not in (["cpu"], ["gpu"]):
        raise ValueError(
            f"{operation}: the input lies on {platforms}; expected one CPU or one GPU, or several "
            "CPUs under jax.jit or jax.shard_map"
        )
    return platforms == ["gpu"]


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
        return on_gpu(name, x, lambda gpu: gpu.run(name, x, options, arrays))

    def on_host(array: Array) -> Array:
        return np.asarray(array) if isinstance(array, jax.Array) else as_ndarray(name, array)

    x, arrays = on_host(x), with_inputs(on_host, arrays)
    if name in ("transpose", BACKWARD, *SCANS, *SOFTMAXES):  # whose result is as large as the input
        arrays["out"] = _adoptable_result(name, x, options, arrays)
    result = _native.run(name, x, options, arrays)
    device = next((array.device for array in (first, *others) if array.committed), None)
    return mapped(lambda part: _as_jax(name, part, device), result)
