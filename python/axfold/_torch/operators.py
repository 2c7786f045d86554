"""The operators of `torch.ops.axfold`: for each, its kernel and the shape that tracing sees.

Results are contiguous, because the compiler must know their strides beforehand.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from .. import _native
from .._native import cuda
from .._signature import Arrays, Options, given, inputs, mapped, with_inputs
from .._specs import result_shape, stand_in
from .views import as_array, as_tensor, numpy_dtype, torch_dtype

Axes = list[int] | None
Run = Callable[[str, Tensor, Options, Arrays], Any]


def _gpu_kernels(x: Tensor) -> cuda.Kernels:
    def empty(shape: list[int], dtype: str | None) -> Tensor:
        return x.new_empty(shape, dtype=x.dtype if dtype is None else getattr(torch, dtype))

    stream = torch.cuda.current_stream(x.device).cuda_stream
    return cuda.Kernels(x.device.index, stream, to_dlpack, empty)


def _check_devices(name: str, x: Tensor, arrays: Arrays) -> None:
    for key, entry in arrays.items():
        for other in inputs(x, {key: entry}):
            if other.device != x.device:
                raise ValueError(
                    f"{name}: {key} is on {other.device}; expected {x.device}, where x is"
                )


def _run(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Where `x` lies."""
    _check_devices(name, x, arrays)
    if x.is_cuda:
        return _gpu_kernels(x).run(name, x.detach(), options, with_inputs(Tensor.detach, arrays))
    on_host = partial(as_array, name)
    result = _native.run(name, on_host(x), options, with_inputs(on_host, arrays))
    return mapped(partial(as_tensor, name), result)


def _trace(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Empty tensors like those of `_run`, after the same checks."""
    _check_devices(name, x, arrays)
    is_dynamic = not all(isinstance(n, int) for t in inputs(x, arrays) for n in t.shape)
    has_others = len(list(inputs(x, arrays))) > 1
    only_moves = name == "transpose" and options.get("dtype") is None

    def described(tensor: Tensor) -> Any:
        # Between several tensors, only the run can tell whether symbolic extents agree.
        shape = [None] * tensor.ndim if is_dynamic and has_others else tensor.shape
        return stand_in(shape, "u1" if only_moves else numpy_dtype(name, tensor.dtype))

    spec = _native.result_spec(name, described(x), options, with_inputs(described, arrays))
    dtype = x.dtype if only_moves else torch_dtype(name, spec.dtype)
    results = [x.new_empty(result_shape(spec, x.shape), dtype=dtype) for _ in range(spec.results)]
    return results[0] if spec.results == 1 else tuple(results)


def _wanted(name: str, dtype: torch.dtype | None) -> Any:
    return None if dtype is None else numpy_dtype(name, dtype)


# Each of the next takes `_run` or `_trace`, and then the arguments of its schema.


def _reduce(
    run: Run,
    x: Tensor,
    name: str,
    axes: Axes,
    keepdims: bool,
    dtype: torch.dtype | None,
    correction: float,
    where: Tensor | None = None,
    weights: Tensor | None = None,
    initial: float | None = None,
    exact: bool = False,
) -> Any:
    options = {"axis": axes, "keepdims": keepdims, "dtype": _wanted(name, dtype)}
    options |= {"correction": correction, "initial": initial, "exact": exact}
    return mapped(Tensor.contiguous, run(name, x, options, {"where": where, "weights": weights}))


def _reduce_twice(
    run: Run,
    x: Tensor,
    name: str,
    axes: Axes,
    keepdims: bool,
    correction: float = 0.0,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
) -> Any:
    return _reduce(run, x, name, axes, keepdims, dtype, correction, where)


def _reduce_groups(
    run: Run,
    x: Tensor,
    name: str,
    axis: int,
    labels: Tensor | None,
    lengths: Tensor | None,
    indices: Tensor | None,
    where: Tensor | None,
    weights: Tensor | None,
    correction: float,
    initial: float | None,
    groups: int | None,
    fill_value: float | None,
    dtype: torch.dtype | None,
    exact: bool,
) -> Tensor:
    options = {"axis": axis, "correction": correction, "initial": initial, "exact": exact}
    options |= {"fill_value": fill_value, "dtype": _wanted(name, dtype)}
    arrays = given(labels=labels, lengths=lengths, indices=indices, where=where, weights=weights)
    if run is not _trace:
        return run(name, x, {**options, "groups": groups}, arrays).contiguous()
    like_x = run(name, x, options, arrays)
    shape = list(x.shape)
    if lengths is not None:
        shape[axis] = lengths.shape[0]
    else:
        shape[axis] = torch.library.get_ctx().new_dynamic_size() if groups is None else groups
    return like_x.new_empty(shape)


def _groups_backward(
    run: Run,
    x: Tensor,
    name: str,
    axis: int,
    labels: Tensor | None,
    lengths: Tensor | None,
    indices: Tensor | None,
    where: Tensor | None,
    weights: Tensor | None,
    correction: float,
    initial: float | None,
    y: Tensor,
    dy: Tensor,
    of_weights: bool,
) -> tuple[Tensor, Tensor]:
    """The gradients of `x` and of the weights. The second is empty unless it is wanted."""
    dweights = x.new_empty(weights.shape if weights is not None and of_weights else (0,))
    if run is _trace:
        return torch.empty_like(x), dweights
    options = {"reduction": name, "axis": axis, "correction": correction, "initial": initial}
    arrays = given(labels=labels, lengths=lengths, indices=indices, where=where, weights=weights)
    arrays |= {"y": y, "dy": dy, "dweights": dweights if of_weights else None}
    dx = run("reduce_backward", x, {**options, "groups": dy.shape[axis]}, arrays)
    return _laid_out_like(x, dx), dweights


def _map_slices(
    run: Run, x: Tensor, name: str, axes: Axes, dtype: torch.dtype | None, where: Tensor | None
) -> Tensor:
    """A scan or a softmax."""
    return run(
        name, x, {"axis": axes, "dtype": _wanted(name, dtype)}, {"where": where}
    ).contiguous()


def _levels(run: Run, name: str, q: Tensor, is_weak: bool, method: str) -> Options:
    """The options for a `q`, which has no values while it is traced."""
    if run is _trace:
        values = np.zeros(stand_in(q.shape, bool).shape, numpy_dtype(name, q.dtype))
    else:
        values = as_array(name, q)
    return {"q": values.item() if is_weak else values, "method": method}


def _quantile(
    run: Run,
    x: Tensor,
    name: str,
    q: Tensor,
    q_is_weak: bool,
    axes: Axes,
    keepdims: bool,
    method: str,
    where: Tensor | None,
) -> Tensor:
    options = {"axis": axes, "keepdims": keepdims, **_levels(run, name, q, q_is_weak, method)}
    result = run(name, x, options, {"where": where})
    return (
        x.new_empty((*q.shape, *result.shape[q.ndim :]), dtype=result.dtype)
        if run is _trace
        else result.contiguous()
    )


def _quantile_backward(
    run: Run,
    x: Tensor,
    name: str,
    q: Tensor,
    axes: Axes,
    method: str,
    where: Tensor | None,
    dy: Tensor,
) -> Tensor:
    if run is _trace:
        return torch.empty_like(x)
    options = {"reduction": name, "axis": axes, **_levels(run, name, q, False, method)}
    return _laid_out_like(x, run("reduce_backward", x, options, {"dy": dy, "where": where}))


def _topk(run: Run, x: Tensor, k: int, axis: int, largest: bool) -> Any:
    options = {"k": k, "axis": axis, "largest": largest}
    if run is not _trace:
        return mapped(Tensor.contiguous, run("topk", x, options, {}))
    # Only the run can tell whether `k` fits, if it or the axis is symbolic.
    is_static = all(isinstance(n, int) for n in (k, *x.shape))
    shape = list(run("topk", x, options if is_static else {**options, "k": 0}, {}).shape)
    shape[axis] = k
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _transpose(run: Run, x: Tensor, axes: Axes, dtype: torch.dtype | None = None) -> Tensor:
    wanted = None if dtype == x.dtype else _wanted("transpose", dtype)
    return run("transpose", x, {"axis": axes, "dtype": wanted}, {})


def _equalization_scale(run: Run, x: Tensor, weights: list[Tensor], alpha: float) -> Tensor:
    name = "equalization_scale"
    return run(name, x, {"alpha": alpha}, {"w": tuple(weights)})


def _reduce_backward(
    run: Run,
    x: Tensor,
    name: str,
    axes: Axes,
    y: Tensor,
    dy: Tensor,
    correction: float,
    where: Tensor | None = None,
    weights: Tensor | None = None,
    initial: float | None = None,
    dweights: Tensor | None = None,
) -> Tensor:
    """Of `map_slices` too."""
    if run is _trace:
        return torch.empty_like(x)
    options = {"reduction": name, "axis": axes, "correction": correction, "initial": initial}
    out = torch.empty_like(x) if x.is_cuda else None  # NumPy asks for huge pages
    arrays = {"y": y, "dy": dy, "where": where, "weights": weights, "dweights": dweights}
    return _laid_out_like(x, run("reduce_backward", x, options, {**arrays, "out": out}))


def _laid_out_like(x: Tensor, dx: Tensor) -> Tensor:
    """As autograd prefers."""
    layout = torch.empty_like(x, device="meta").stride()
    if any(n > 1 and a != b for n, a, b in zip(x.shape, dx.stride(), layout, strict=True)):
        return torch.empty_like(x).copy_(dx)
    return dx.as_strided(x.shape, layout)


def _weighted_backward(
    run: Run,
    x: Tensor,
    name: str,
    axes: Axes,
    dy: Tensor,
    correction: float,
    where: Tensor | None,
    weights: Tensor,
) -> tuple[Tensor, Tensor]:
    """The gradients of `x` and of the weights."""
    dweights = x.new_empty(weights.shape)
    return _reduce_backward(
        run, x, name, axes, dy, dy, correction, where, weights, None, dweights
    ), dweights


# Exported programs store these schemas. Only append to one, and give what is appended a default.
_GROUPED = (
    "Tensor x, str name, SymInt axis, Tensor? labels, Tensor? lengths, Tensor? indices, "
    "Tensor? where, Tensor? weights, float correction, Scalar? initial"
)
_OPERATORS: dict[str, Callable[..., Any]] = {
    "reduce(Tensor x, str name, SymInt[]? axes, bool keepdims, ScalarType? dtype, "
    "float correction, Tensor? where=None, Tensor? weights=None, Scalar? initial=None, "
    "bool exact=False) -> Tensor": _reduce,
    "reduce_twice(Tensor x, str name, SymInt[]? axes, bool keepdims, float correction=0.0, "
    "ScalarType? dtype=None, Tensor? where=None) -> (Tensor, Tensor)": _reduce_twice,
    f"reduce_groups({_GROUPED}, SymInt? groups, Scalar? fill_value, ScalarType? dtype, "
    "bool exact) -> Tensor": _reduce_groups,
    f"groups_backward({_GROUPED}, Tensor y, Tensor dy, bool of_weights) "
    "-> (Tensor, Tensor)": _groups_backward,
    "map_slices(Tensor x, str name, SymInt[]? axes, ScalarType? dtype, Tensor? where) "
    "-> Tensor": _map_slices,
    "reduce_backward(Tensor x, str name, SymInt[]? axes, Tensor y, Tensor dy, float correction, "
    "Tensor? where=None, Tensor? weights=None, Scalar? initial=None) -> Tensor": _reduce_backward,
    "weighted_backward(Tensor x, str name, SymInt[]? axes, Tensor dy, float correction, "
    "Tensor? where, Tensor weights) -> (Tensor, Tensor)": _weighted_backward,
    "quantile(Tensor x, str name, Tensor q, bool q_is_weak, SymInt[]? axes, bool keepdims, "
    "str method, Tensor? where) -> Tensor": _quantile,
    "quantile_backward(Tensor x, str name, Tensor q, SymInt[]? axes, str method, Tensor? where, "
    "Tensor dy) -> Tensor": _quantile_backward,
    "topk(Tensor x, SymInt k, SymInt axis, bool largest) -> (Tensor, Tensor)": _topk,
    "transpose(Tensor x, SymInt[]? axes, ScalarType? dtype=None) -> Tensor": _transpose,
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
