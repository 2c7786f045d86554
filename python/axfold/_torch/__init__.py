"""The back end for PyTorch tensors. torch.compile traces these functions."""

import torch
from torch import Tensor

from .._backends import GATES
from .._signature import Arrays, Options, grouped_name, is_grouped
from .._types import Array
from . import operators  # noqa: F401
from .eager import PLAIN_TYPES, gate, run_eagerly
from .fitting import checked, fit
from .routes import route
from .views import as_array

xp = torch

GATES.update(dict.fromkeys(PLAIN_TYPES, gate))


def kind_of(x: Tensor) -> str:
    return "c" if x.is_complex() else "f"


def as_pairs(x: Tensor) -> Tensor:
    return torch.view_as_real(x.resolve_conj())


def from_pairs(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs)


def ones_like(x: Tensor) -> Tensor:
    return x.new_ones((), dtype=torch.bool).expand(x.shape)


def _delivered(operation: str, result: Tensor, out: Array) -> Tensor:
    if not isinstance(out, Tensor):
        raise TypeError(f"{operation}: out is of type {type(out).__name__}; expected a tensor")
    if out.dtype != result.dtype:
        raise TypeError(f"{operation}: out has dtype {out.dtype}; expected {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{operation}: out has shape {tuple(out.shape)}; expected {tuple(result.shape)}"
        )
    repeats = (n > 1 and stride == 0 for n, stride in zip(out.shape, out.stride(), strict=True))
    if out.numel() > 0 and any(repeats):
        raise ValueError(
            f"{operation}: out has strides {out.stride()}; expected elements that do not overlap"
        )
    return out.copy_(result)


def host_view(operation: str, x: Tensor) -> Array:
    """A plain CPU tensor as a NumPy array. Else `x`."""
    is_plain = type(x) in PLAIN_TYPES and x.is_cpu and not x.is_neg()
    return as_array(operation, checked(operation, x)) if is_plain else x


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    operation = grouped_name(arrays) if is_grouped(arrays) else name
    out = arrays.get("out")
    x, options, arrays = fit(operation, name, x, options, arrays)
    if out is None:
        return route(name, x, options, arrays)
    if run_eagerly(name, x, options, {**arrays, "out": out}) is not None:
        return out
    return _delivered(operation, route(name, x, options, arrays), out)
