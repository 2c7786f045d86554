"""The operators of `torch.ops.axfold`: for each, its kernel and the shape that tracing sees.

Results are contiguous, because the compiler must know their strides beforehand.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from .. import _native
from .._native import cuda
from .._stand_ins import permutation, reduced_axes, rehearse
from .._types import PARTS
from .skipping_nan import gradient_skipping_nan
from .views import as_array, as_tensor, numpy_dtype, torch_dtype

Axes = list[int] | None


def _gpu_kernels(x: Tensor) -> cuda.Kernels:
    def empty(shape: list[int], dtype: str | None) -> Tensor:
        return x.new_empty(shape, dtype=x.dtype if dtype is None else getattr(torch, dtype))

    stream = torch.cuda.current_stream(x.device).cuda_stream
    return cuda.Kernels(x.device.index, stream, to_dlpack, empty)


def _run(function: str, operation: str, *arguments: Any) -> Any:
    """Calls a function of the back-end protocol where its first tensor lies."""
    x = next(argument for argument in arguments if isinstance(argument, Tensor))
    if x.is_cuda:
        return getattr(_gpu_kernels(x), function)(*_mapped(Tensor.detach, arguments))
    result = getattr(_native, function)(*_mapped(lambda t: as_array(operation, t), arguments))
    if isinstance(result, tuple):
        return tuple(as_tensor(operation, part) for part in result)
    return as_tensor(operation, result)


def _mapped(convert: Callable[[Tensor], Any], item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(_mapped(convert, part) for part in item)
    return convert(item) if isinstance(item, Tensor) else item


def _reduce(
    x: Tensor, name: str, axes: Axes, keepdims: bool, dtype: torch.dtype | None, correction: float
) -> Tensor:
    wanted = None if dtype is None else numpy_dtype(name, dtype)
    return _run("reduce", name, name, x, axes, keepdims, None, wanted, correction).contiguous()


def _traced_reduce(
    x: Tensor, name: str, axes: Axes, keepdims: bool, dtype: torch.dtype | None, correction: float
) -> Tensor:
    wanted = None if dtype is None else numpy_dtype(name, dtype)
    model = rehearse(
        lambda tiny: _native.reduce(name, tiny, axes, True, None, wanted, None),
        x.shape,
        numpy_dtype(name, x.dtype),
    )
    reduced = reduced_axes(axes, x.ndim)
    shape = [
        1 if i in reduced else n for i, n in enumerate(x.shape) if keepdims or i not in reduced
    ]
    return x.new_empty(shape, dtype=torch_dtype(name, model.dtype))


def _reduce_twice(x: Tensor, name: str, axes: Axes, keepdims: bool) -> tuple[Tensor, Tensor]:
    first, second = _run("reduce_twice", name, name, x, axes, keepdims)
    return first.contiguous(), second.contiguous()


def _traced_reduce_twice(x: Tensor, name: str, axes: Axes, keepdims: bool) -> tuple[Tensor, Tensor]:
    first, second = (_traced_reduce(x, part, axes, keepdims, None, 0) for part in PARTS[name])
    return first, second


def _reduce_backward(
    x: Tensor, name: str, axes: Axes, y: Tensor, dy: Tensor, correction: float
) -> Tensor:
    """`dx` is laid out like `x`, as autograd prefers."""
    if name.startswith("nan"):
        return torch.empty_like(x).copy_(gradient_skipping_nan(x, name, axes, y, dy, correction))
    out = torch.empty_like(x) if x.is_cuda else None  # NumPy asks for huge pages
    dx = _run("reduce_backward", name, name, x, axes, y, dy, correction, out)
    layout = torch.empty_like(x, device="meta").stride()
    if any(n > 1 and a != b for n, a, b in zip(x.shape, dx.stride(), layout, strict=True)):
        return torch.empty_like(x).copy_(dx)
    return dx.as_strided(x.shape, layout)


def _traced_reduce_backward(x: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(x)


def _transpose(x: Tensor, axes: Axes) -> Tensor:
    return _run("transpose", "transpose", x, axes, None)


def _traced_transpose(x: Tensor, axes: Axes) -> Tensor:
    rehearse(lambda tiny: _native.transpose(tiny, axes, None), x.shape, "u1")
    return x.new_empty([x.shape[axis] for axis in permutation(axes, x.ndim)])


def _equalization_scale(x: Tensor, weights: list[Tensor], alpha: float) -> Tensor:
    name = "equalization_scale"
    for w in weights:
        if w.device != x.device:
            raise ValueError(f"{name}: w is on {w.device}; expected {x.device}, where x is")
    return _run(name, name, x, tuple(weights), alpha)


def _traced_equalization_scale(x: Tensor, weights: list[Tensor], alpha: float) -> Tensor:
    is_wide = any(tensor.dtype == torch.float64 for tensor in (x, *weights))
    return x.new_empty(x.shape[-1:], dtype=torch.float64 if is_wide else torch.float32)


def _define(name: str, kernel: Callable[..., Any], traced: Callable[..., Any]) -> None:
    operator = f"axfold::{name}"
    schema = torch.library.infer_schema(kernel, mutates_args=())
    torch.library.define(operator, schema, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(operator, ("cpu", "cuda"), torch.compiler.disable(kernel))
    torch.library.register_fake(operator, traced)


_define("reduce", _reduce, _traced_reduce)
_define("reduce_twice", _reduce_twice, _traced_reduce_twice)
_define("reduce_backward", _reduce_backward, _traced_reduce_backward)
_define("transpose", _transpose, _traced_transpose)
_define("equalization_scale", _equalization_scale, _traced_equalization_scale)
