"""The operators of `torch.ops.axfold`: for each, its kernel and the shape that tracing sees.

Results are contiguous, because the compiler must know their strides beforehand.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from .. import _native
from .._native import cuda
from .._signature import Arrays, Options, inputs, mapped, with_inputs
from .._specs import result_shape, stand_in
from .views import as_array, as_tensor, numpy_dtype, torch_dtype

Axes = list[int] | None
Run = Callable[[str, Tensor, Options, Arrays], Any]


def _gpu_kernels(x: Tensor) -> cuda.Kernels:
    def empty(shape: list[int], dtype: str | None) -> Tensor:
        return x.new_empty(shape, dtype=x.dtype if dtype is None else getattr(torch, dtype))

    stream = torch.cuda.current_stream(x.device).cuda_stream
    return cuda.Kernels(x.device.index, stream, to_dlpack, empty)


def _run(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Where `x` lies."""
    if x.is_cuda:
        return _gpu_kernels(x).run(name, x.detach(), options, with_inputs(Tensor.detach, arrays))
    on_host = partial(as_array, name)
    result = _native.run(name, on_host(x), options, with_inputs(on_host, arrays))
    return mapped(partial(as_tensor, name), result)


def _trace(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Empty tensors like those of `_run`, after the same checks."""
    is_dynamic = not all(isinstance(n, int) for t in inputs(x, arrays) for n in t.shape)

    def described(tensor: Tensor) -> Any:
        # Between several tensors, only the run can tell whether symbolic extents agree.
        shape = [None] * tensor.ndim if is_dynamic and arrays else tensor.shape
        return stand_in(shape, "u1" if name == "transpose" else numpy_dtype(name, tensor.dtype))

    spec = _native.result_spec(name, described(x), options, with_inputs(described, arrays))
    dtype = x.dtype if name == "transpose" else torch_dtype(name, spec.dtype)
    results = [x.new_empty(result_shape(spec, x.shape), dtype=dtype) for _ in range(spec.results)]
    return results[0] if spec.results == 1 else tuple(results)


# Each of the next five takes `_run` or `_trace`, and then the arguments of its schema.


def _reduce(
    run: Run,
    x: Tensor,
    name: str,
    axes: Axes,
    keepdims: bool,
    dtype: torch.dtype | None,
    correction: float,
) -> Any:
    wanted = None if dtype is None else numpy_dtype(name, dtype)
    options = {"axis": axes, "keepdims": keepdims, "dtype": wanted, "correction": correction}
    return mapped(Tensor.contiguous, run(name, x, options, {}))


def _reduce_twice(
    run: Run, x: Tensor, name: str, axes: Axes, keepdims: bool, correction: float = 0.0
) -> Any:
    return _reduce(run, x, name, axes, keepdims, None, correction)


def _transpose(run: Run, x: Tensor, axes: Axes) -> Tensor:
    return run("transpose", x, {"axis": axes}, {})


def _equalization_scale(run: Run, x: Tensor, weights: list[Tensor], alpha: float) -> Tensor:
    name = "equalization_scale"
    for w in weights:
        if w.device != x.device:
            raise ValueError(f"{name}: w is on {w.device}; expected {x.device}, where x is")
    return run(name, x, {"alpha": alpha}, {"w": tuple(weights)})


def _reduce_backward(
    run: Run, x: Tensor, name: str, axes: Axes, y: Tensor, dy: Tensor, correction: float
) -> Tensor:
    """`dx` is laid out like `x`, as autograd prefers."""
    if run is _trace:
        return torch.empty_like(x)
    options = {"reduction": name, "axis": axes, "correction": correction}
    out = torch.empty_like(x) if x.is_cuda else None  # NumPy asks for huge pages
    dx = run("reduce_backward", x, options, {"y": y, "dy": dy, "out": out})
    layout = torch.empty_like(x, device="meta").stride()
    if any(n > 1 and a != b for n, a, b in zip(x.shape, dx.stride(), layout, strict=True)):
        return torch.empty_like(x).copy_(dx)
    return dx.as_strided(x.shape, layout)


# Exported programs store these schemas. Only append to one, and give what is appended a default.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "reduce(Tensor x, str name, SymInt[]? axes, bool keepdims, ScalarType? dtype, "
    "float correction) -> Tensor": _reduce,
    "reduce_twice(Tensor x, str name, SymInt[]? axes, bool keepdims, float correction=0.0) "
    "-> (Tensor, Tensor)": _reduce_twice,
    "reduce_backward(Tensor x, str name, SymInt[]? axes, Tensor y, Tensor dy, float correction) "
    "-> Tensor": _reduce_backward,
    "transpose(Tensor x, SymInt[]? axes) -> Tensor": _transpose,
    "equalization_scale(Tensor x, Tensor[] weights, float alpha) -> Tensor": _equalization_scale,
}


def _define(declaration: str, function: Callable[..., Any]) -> None:
    name, bracket, rest = declaration.partition("(")
    operator = f"axfold::{name}"
    torch.library.define(operator, bracket + rest, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(operator, ("cpu", "cuda"), torch.compiler.disable(partial(function, _run)))
    torch.library.register_fake(operator, partial(function, _trace))


for _declaration, _function in _OPERATORS.items():
    _define(_declaration, _function)
