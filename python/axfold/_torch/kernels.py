"""Calls that have reached the kernels, on tensors whose memory holds their values."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack, to_dlpack

from .. import _native
from .._native import cuda
from .._signature import BACKWARD, Arrays, Options, inputs, with_inputs
from .._types import Array
from .views import as_array, as_bits, numpy_dtype, torch_dtype

on_host = _native.TensorKernels(
    getattr(Tensor, "__dlpack_c_exchange_api__", None),
    to_dlpack,
    from_dlpack,
    torch.get_num_threads,
)


def with_numpy_dtype(name: str, options: Options) -> Options:
    dtype = options.get("dtype")
    if dtype is None:
        return options
    return {**options, "dtype": numpy_dtype(name, torch_dtype(name, dtype))}


def run_on_host(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    if "dtype" in options:
        options = with_numpy_dtype(name, options)
    if "q" in arrays:
        arrays = {**arrays, "q": as_array(name, arrays["q"])}
    return on_host.run(name, x, options, arrays)


def run_on_gpu(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    def empty(shape: list[int], dtype: str | None) -> Tensor:
        return x.new_empty(shape, dtype=x.dtype if dtype is None else getattr(torch, dtype))

    stream = torch.cuda.current_stream(x.device).cuda_stream
    kernels = cuda.Kernels(x.device.index, stream, to_dlpack, empty)
    arrays = with_inputs(Tensor.detach, arrays)
    if "q" in arrays:
        arrays["q"] = as_array(name, arrays["q"])
    if arrays.get("out") is not None:
        arrays["out"] = arrays["out"].detach()
    elif name == BACKWARD:
        arrays["out"] = torch.empty_like(x)
    return kernels.run(name, x.detach(), with_numpy_dtype(name, options), arrays)


def check_devices(name: str, x: Tensor, arrays: Arrays) -> None:
    for key, entry in arrays.items():
        for other in inputs(x, {key: entry}):
            if other.device != x.device and key != "q":
                raise ValueError(
                    f"{name}: {key} is on {other.device}; expected {x.device}, where x is"
                )


def run_operator(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Runs on the device of `x`, and gives the strides that `tracing.run_fake` has promised."""
    check_devices(name, x, arrays)
    run = run_on_gpu if x.is_cuda else run_on_host
    if name == "transpose" and options.get("dtype") is None:  # DLPack lacks some dtypes
        return run(name, as_bits(x), options, arrays).view(x.dtype)
    result = run(name, x, options, arrays)
    if name != BACKWARD:
        return result
    if isinstance(result, tuple):
        return _laid_out_like(x, result[0]), result[1]
    return _laid_out_like(x, result)


def _laid_out_like(x: Tensor, dx: Tensor) -> Tensor:
    layout = torch.empty_like(x, device="meta").stride()
    if any(n > 1 and a != b for n, a, b in zip(x.shape, dx.stride(), layout, strict=True)):
        return torch.empty_like(x).copy_(dx)
    return dx.as_strided(x.shape, layout)
