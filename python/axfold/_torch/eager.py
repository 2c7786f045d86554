"""Calls that skip PyTorch's dispatcher, which would cost several times as much as a tiny one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C import _increment_version
from torch.autograd import Function, forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from .._native import TensorGate, UnreadableError
from .._signature import Arrays, Call, Options, inputs
from .._specs import WITHOUT_GRADIENT
from .._types import Array
from .autograd import TorchLibrary, gradients_in_order, save
from .kernels import on_host, run_on_gpu, run_on_host
from .views import as_bits

PLAIN_TYPES = Tensor, torch.nn.Parameter

# What expects to see operators, and the answer that says it is off.
_WATCHERS = (
    (torch._C._is_torch_function_mode_enabled, False),
    (torch._C._len_torch_dispatch_stack, 0),
    (torch._C._are_functorch_transforms_active, False),
    (torch._C._is_tracing, False),
    (partial(getattr, forward_ad, "_current_level"), -1),
    (partial(getattr, profiler, "_is_profiler_enabled"), False),
)


def _run_in_python(
    name: str, x: Tensor, options: Options, arrays: Arrays, requires_grad: bool
) -> Array:
    """The gate leaves to this a call with a gradient, other arrays, a dtype or complex numbers."""
    out = arrays.get("out")
    if x.is_complex():
        is_conjugated = x.is_conj() or (out is not None and out.is_conj())
        if is_conjugated or name != "transpose" or "dtype" in options:
            return None
    try:
        if requires_grad and torch.is_grad_enabled():
            if out is not None:
                return None
            if name not in WITHOUT_GRADIENT:
                return _run_for_training(name, x, options, arrays)
        if out is None:
            return _run_kernels(name, x, options, arrays)
        if out.is_inference() and not torch.is_inference_mode_enabled():
            return None
        _run_kernels(name, x, options, arrays)
    except UnreadableError:
        return None
    _increment_version((out,))
    return out


gate = TensorGate(on_host, PLAIN_TYPES, _WATCHERS, _run_in_python)
run_if_plain = gate.run
"""None unless all arrays are CPU tensors that hold their values, and nothing watches.

torch.compile must not meet it.
"""


def _holds_values_on(device: torch.device, x: Array) -> bool:
    return (
        type(x) in PLAIN_TYPES
        and x.device == device
        and x.layout == torch.strided
        and not (x.is_neg() or x.is_conj() or x.is_nested or x.is_quantized)
        and torch._C._has_storage(x)
        and x.data_ptr() != 0
    )


def _run_if_plain_on_gpu(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """As `run_if_plain`, for the tensors of one GPU."""
    if any(ask() != off for ask, off in _WATCHERS) or not x.is_cuda:
        return None
    tensors = list(inputs(x, arrays))
    if "out" in arrays:
        tensors.append(arrays["out"])
    if not all(_holds_values_on(x.device, tensor) for tensor in tensors):
        return None
    if name == "transpose" and "dtype" not in options and tensors[-1].dtype != x.dtype:
        return None  # as bits, `out` would pass for the right dtype
    return _run_in_python(name, x, options, arrays, any(t.requires_grad for t in tensors))


def run_eagerly(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """On either device. None if the call must go to an operator."""
    if is_dynamo_compiling():
        return None
    result = run_if_plain(name, x, options, arrays)
    return _run_if_plain_on_gpu(name, x, options, arrays) if result is None else result


def _run_kernels(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    if not x.is_cuda:
        return run_on_host(name, x, options, arrays)
    if name != "transpose" or "dtype" in options:
        return run_on_gpu(name, x, options, arrays)
    # DLPack lacks some dtypes.
    bits = {key: as_bits(out) for key, out in arrays.items()}
    return run_on_gpu(name, as_bits(x), options, bits).view(x.dtype)


def _run_for_training(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """The options are kept for the gradient, so the caller must not be able to change them."""
    if "q" in options:
        return None
    axis = options.get("axis")
    if axis is not None and type(axis) is not int:
        if type(axis) not in (list, tuple) or not set(map(type, axis)) <= {int}:
            return None
        options = {**options, "axis": tuple(axis)}
    call = name, x, options, arrays
    return _apply(call, *inputs(x, arrays)) if arrays else _apply(call, x)


class _Axfold(Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: Call, *_inputs: Tensor) -> Array:
        results = _run_kernels(*call)
        save(ctx, *call, results)
        return results

    @staticmethod
    def backward(ctx: Any, *dys: Tensor | None) -> Any:
        return gradients_in_order(_library, ctx, dys)


# `Function.apply` only looks for torch.func's transforms before it calls this, and slowly.
_apply = super(Function, _Axfold).apply


class _EagerLibrary(TorchLibrary):
    """To make a tensor for what is not read would take a sixth of a tiny training step."""

    def unread(self, shape: Sequence[int], like: Tensor) -> Array:
        return shape


def _run_backward(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """Something may watch the backward pass that did not watch the forward one."""
    is_unread = not isinstance(x, Tensor)
    if not is_dynamo_compiling():
        given = (arrays["dy"], {**options, "unread_shape": x}) if is_unread else (x, options)
        if (result := run_if_plain(name, *given, arrays)) is not None:
            return result
    from . import run  # which imports this module

    x = TorchLibrary(run).unread(x, arrays["dy"]) if is_unread else x
    return run(name, x, options, arrays)


_library = _EagerLibrary(_run_backward)
