"""The back end for CuPy arrays. Work goes on CuPy's current stream, and memory is from its pool.

`with device:` would make a context on GPU 0 as it ends, so `cuda.OnDevice` stands in for it.
"""

import cupy
import numpy as np

from ._conversion import as_ndarray
from ._native import cuda
from ._numpy import as_pairs as as_pairs
from ._numpy import from_pairs as from_pairs
from ._numpy import kind_of as kind_of
from ._signature import Arrays, Options, inputs, with_inputs
from ._types import Array

xp = cupy


def _uploaded(values: Array, device: cupy.cuda.Device) -> Array:
    """CuPy must launch nothing in the scope, or it would take that context as bound for good. It
    fills an array of rank 0 with a kernel, so that is copied as one of rank 1."""
    with cuda.OnDevice(device.id):
        return cupy.asarray(np.atleast_1d(values)).reshape(values.shape)


def ones_like(x: Array) -> Array:
    return cupy.broadcast_to(_uploaded(np.ones((), bool), x.device), x.shape)


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """What is not a CuPy array, such as the bounds of a ChannelRange, joins the first that is."""
    out = arrays.get("out")
    if out is not None and not isinstance(out, cupy.ndarray):
        raise TypeError(f"{name}: out is of type {type(out).__name__}; expected a CuPy array")
    device = next(a.device for a in inputs(x, arrays) if isinstance(a, cupy.ndarray))

    def on_device(array: Array) -> Array:
        if isinstance(array, cupy.ndarray):
            return array
        return _uploaded(as_ndarray(name, array), device)

    def empty(shape: list[int], dtype: str | None) -> Array:
        return cupy.empty(shape, dtype or x.dtype)

    stream = cupy.cuda.get_current_stream(device.id).ptr
    kernels = cuda.Kernels(device.id, stream, lambda array: array.__dlpack__(stream=-1), empty)
    return kernels.run(name, on_device(x), options, with_inputs(on_device, arrays))
