"""The back end for PyTorch tensors.

Every call goes through an operator in `torch.ops.axfold`, where autograd and the compiler see it.
These functions only fit the arguments to the operators' schemas, and torch.compile traces them.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._conversion import as_ndarray, refuse_mask
from .._stand_ins import listed_axes
from .._types import Array, Axis
from . import gradients  # noqa: F401  (importing it registers the operators)
from .views import as_array, as_tensor, torch_dtype


def _checked(operation: str, x: Tensor) -> Tensor:
    if isinstance(x, torch.masked.MaskedTensor):
        refuse_mask(operation, x)
    if x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise TypeError(
            f"{operation}: the tensor is sparse, nested or quantized; expected a dense, plain one"
        )
    if forward_ad.unpack_dual(x).tangent is not None:
        raise NotImplementedError(
            f"{operation}: the tensor has a forward-mode tangent; expected reverse mode only"
        )
    if x.requires_grad and torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            f"{operation}: torch.func is differentiating the tensor; expected torch.autograd"
        )
    return x


def _number(operation: str, name: str, value: Any) -> float:
    if not isinstance(value, (int, float, numbers.Real)):
        raise TypeError(f"{operation}: {name} is {value!r}; expected a number")
    return float(value)


def _delivered(operation: str, result: Tensor, out: Array) -> Tensor:
    if out is None:
        return result
    if not isinstance(out, Tensor):
        raise TypeError(f"{operation}: out is of type {type(out).__name__}; expected a tensor")
    if out.dtype != result.dtype:
        raise TypeError(f"{operation}: out has dtype {out.dtype}; expected {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{operation}: out has shape {tuple(out.shape)}; expected {tuple(result.shape)}"
        )
    return out.copy_(result)


def host_view(operation: str, x: Tensor) -> Array:
    """A plain CPU tensor as a NumPy array, which spares an observer the dispatcher. Else `x`."""
    is_plain = type(x) is Tensor and x.is_cpu and not x.is_neg()
    return as_array(operation, _checked(operation, x)) if is_plain else x


def reduce(
    name: str,
    x: Tensor,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> Tensor:
    result = torch.ops.axfold.reduce.default(
        _checked(name, x),
        name,
        listed_axes(name, axis, x.ndim),
        bool(keepdims),
        None if dtype is None else torch_dtype(name, dtype),
        0.0 if correction is None else _number(name, "correction", correction),
    )
    return _delivered(name, result, out)


def reduce_twice(name: str, x: Tensor, axis: Axis, keepdims: bool) -> tuple[Tensor, Tensor]:
    first, second = torch.ops.axfold.reduce_twice.default(
        _checked(name, x), name, listed_axes(name, axis, x.ndim), bool(keepdims)
    )
    return first, second


def transpose(x: Tensor, axes: Axis, out: Array) -> Tensor:
    name = "transpose"
    result = torch.ops.axfold.transpose.default(_checked(name, x), listed_axes(name, axes, x.ndim))
    return _delivered(name, result, out)


def equalization_scale(x: Array, weights: Sequence[Array], alpha: float) -> Tensor:
    """What is not a tensor, such as the bounds of a ChannelRange, joins the first that is."""
    name = "equalization_scale"
    device = next(a.device for a in (x, *weights) if isinstance(a, Tensor))
    first, *rest = (
        _checked(name, a) if isinstance(a, Tensor) else _tensor_from(name, a).to(device)
        for a in (x, *weights)
    )
    return torch.ops.axfold.equalization_scale.default(first, rest, _number(name, "alpha", alpha))


def _tensor_from(operation: str, values: Array) -> Tensor:
    array = as_ndarray(operation, values)
    return as_tensor(operation, array.astype(array.dtype.newbyteorder("="), order="C"))
