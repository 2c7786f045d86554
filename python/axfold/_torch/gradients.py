"""The autograd rule of each operator."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._specs import ROWS, SCANS
from . import operators  # noqa: F401  (a rule can be registered only after its operator)

_WEIGHTS = 7  # their place among the arguments of `reduce` and of `reduce_groups`


def _save(
    ctx: Any,
    x: Tensor,
    name: str,
    axes: Any,
    correction: float,
    results: tuple[Tensor, ...],
    where: Tensor | None,
    weights: Tensor | None = None,
    initial: float | None = None,
) -> None:
    """What a gradient does not read is not saved, so that it may be freed or changed in place."""
    ctx.names, ctx.axes, ctx.correction, ctx.initial = ROWS[name].parts, axes, correction, initial
    ctx.shape, ctx.dtype = x.shape, x.dtype
    ctx.set_materialize_grads(False)  # an unused result costs no pass, and spreads no NaN
    rows = [ROWS[part] for part in ctx.names]
    ctx.save_for_backward(
        x if weights is not None or any(row.gradient_reads_x for row in rows) else None,
        where,
        weights,
        *(y if row.gradient_reads_y else None for row, y in zip(rows, results, strict=True)),
    )


def _gradient_of_input(ctx: Any, tensors: Any, *gradients: Tensor | None) -> Tensor | None:
    """`tensors` are those that were saved, which a checkpoint lets be read only once."""
    saved, where, weights, *results = tensors
    total = None
    for name, y, dy in zip(ctx.names, results, gradients, strict=True):
        if dy is None:
            continue
        x = dy.new_empty(()).expand(ctx.shape) if saved is None else saved.to(dy.dtype)
        dx = torch.ops.axfold.reduce_backward.default(
            x,
            name,
            ctx.axes,
            dy if y is None or weights is not None else y,
            dy,
            ctx.correction,
            where,
            weights,
            ctx.initial,
        )
        total = dx if total is None else total + dx
    return None if total is None else total.to(ctx.dtype)


def _save_reduce(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, name, axes, _, _, correction, where, weights, initial, _ = inputs
    _save(ctx, x, name, axes, correction, (output,), where, weights, initial)


def _for_inputs(ctx: Any, gradients: dict[int, Tensor | None]) -> tuple[Tensor | None, ...]:
    """From those of some, by their places. The dispatcher drops trailing defaults."""
    return tuple(
        gradients.get(i) if needs else None for i, needs in enumerate(ctx.needs_input_grad)
    )


def _reduce(ctx: Any, dy: Tensor | None) -> tuple[Tensor | None, ...]:
    x, where, weights, _ = saved = ctx.saved_tensors
    if dy is not None and weights is not None:  # with which `dtype` rounds only the result
        for factor in x, weights:
            if factor.is_floating_point():
                dy = dy.to(torch.promote_types(dy.dtype, factor.dtype))
    if dy is None or not any(ctx.needs_input_grad[_WEIGHTS:]):
        return _for_inputs(ctx, {0: _gradient_of_input(ctx, saved, dy)})
    dx, dweights = torch.ops.axfold.weighted_backward.default(
        x.to(dy.dtype), ctx.names[0], ctx.axes, dy, ctx.correction, where, weights
    )
    return _for_inputs(ctx, {0: dx, _WEIGHTS: dweights})


def _save_reduce_twice(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, name, axes, _, correction, _, where = inputs
    _save(ctx, x, name, axes, correction, output, where)


def _reduce_twice(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
    return _for_inputs(ctx, {0: _gradient_of_input(ctx, ctx.saved_tensors, *gradients)})


def _save_groups(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.reduction, ctx.axis, *tensors, ctx.correction, ctx.initial = inputs[:10]
    ctx.shape, ctx.dtype = x.shape, x.dtype
    row, weights = ROWS[ctx.reduction], tensors[-1]
    reads_x = row.gradient_reads_x or (weights is not None and weights.requires_grad)
    ctx.save_for_backward(
        x if reads_x else None, output if row.gradient_reads_y else None, *tensors
    )


def _reduce_groups(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    saved, y, *tensors = ctx.saved_tensors
    weights = tensors[-1]
    for dtype in () if weights is None else (ctx.dtype, weights.dtype):  # as in `_reduce`
        dy = dy.to(torch.promote_types(dy.dtype, dtype))
    x = dy.new_empty(()).expand(ctx.shape) if saved is None else saved.to(dy.dtype)
    of_weights = ctx.needs_input_grad[_WEIGHTS]
    dx, dweights = torch.ops.axfold.groups_backward.default(
        x,
        ctx.reduction,
        ctx.axis,
        *tensors,
        ctx.correction,
        ctx.initial,
        dy if y is None or weights is not None else y,
        dy,
        of_weights,
    )
    return _for_inputs(ctx, {0: dx, _WEIGHTS: dweights})


def _save_map(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.reduction, ctx.axes, _, where = inputs
    ctx.shape = x.shape
    ctx.save_for_backward(None if ctx.reduction == "cumsum" else x, where)


def _map_slices(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    saved, where = ctx.saved_tensors
    x = dy if saved is None else saved.to(dy.dtype).reshape(dy.shape)
    axes = [0] if ctx.reduction in SCANS and dy.ndim == 1 else ctx.axes
    dx = torch.ops.axfold.reduce_backward.default(x, ctx.reduction, axes, dy, dy, 0.0, where)
    return _for_inputs(ctx, {0: dx.reshape(ctx.shape)})


def _save_quantile(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.reduction, q, _, ctx.axes, _, ctx.method, where = inputs
    ctx.save_for_backward(x, q, where)


def _quantile(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    x, q, where = ctx.saved_tensors
    backward = torch.ops.axfold.quantile_backward.default
    return _for_inputs(ctx, {0: backward(x, ctx.reduction, q, ctx.axes, ctx.method, where, dy)})


def _save_topk(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.shape, ctx.axis = inputs[0].shape, inputs[2]
    ctx.save_for_backward(output[1])


def _topk(ctx: Any, dy: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    return _for_inputs(ctx, {0: dy.new_zeros(ctx.shape).scatter_(ctx.axis, indices, dy)})


def _save_name(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.reduction = inputs[1]


def _refuse_second_derivative(ctx: Any, *_: Tensor) -> NoReturn:
    raise NotImplementedError(
        f"{ctx.reduction}: a second derivative is asked for; axfold has only the first"
    )


def _save_transpose(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    axes, rank, ctx.dtype = inputs[1], output.ndim, inputs[0].dtype
    ctx.inverse = None if axes is None else sorted(range(rank), key=lambda i: axes[i] % rank)


def _transpose(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    dtype = None if dy.dtype == ctx.dtype else ctx.dtype
    return _for_inputs(ctx, {0: torch.ops.axfold.transpose.default(dy, ctx.inverse, dtype)})


def _save_scale(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weights, ctx.alpha = inputs
    ctx.save_for_backward(x, *weights)


def _equalization_scale(ctx: Any, dy: Tensor) -> tuple[Tensor, list[Tensor], None]:
    """S = b^(1 - alpha) / a^alpha may have left the range, so its slopes come from a and b."""
    x, *weights = ctx.saved_tensors
    x = x.to(dy.dtype)
    w = torch.cat([weight.to(dy.dtype) for weight in weights])
    rows, alpha = list(range(x.ndim - 1)), ctx.alpha
    a = torch.ops.axfold.reduce.default(x, "abs_max", rows, False, None, 0.0).double()
    b = torch.ops.axfold.reduce.default(w, "abs_max", [0], False, None, 0.0).double()

    def through_peak(source: Tensor, axes: list[int], peak: Tensor, slope: Tensor) -> Tensor:
        d_peak = torch.where((a == 0) | (b == 0), 0, slope * dy).to(dy.dtype)
        return torch.ops.axfold.reduce_backward.default(
            source, "abs_max", axes, peak.to(dy.dtype), d_peak, 0.0
        )

    dx = through_peak(x, rows, a, -alpha * b ** (1 - alpha) / a**alpha / a)
    dw = through_peak(w, [0], b, (1 - alpha) / a**alpha / b**alpha)
    return dx, list(dw.split([weight.shape[0] for weight in weights])), None


for _name, _backward, _setup in (
    ("reduce", _reduce, _save_reduce),
    ("reduce_twice", _reduce_twice, _save_reduce_twice),
    ("reduce_backward", _refuse_second_derivative, _save_name),
    ("weighted_backward", _refuse_second_derivative, _save_name),
    ("reduce_groups", _reduce_groups, _save_groups),
    ("groups_backward", _refuse_second_derivative, _save_name),
    ("map_slices", _map_slices, _save_map),
    ("quantile", _quantile, _save_quantile),
    ("quantile_backward", _refuse_second_derivative, _save_name),
    ("topk", _topk, _save_topk),
    ("transpose", _transpose, _save_transpose),
    ("equalization_scale", _equalization_scale, _save_scale),
):
    torch.library.register_autograd(f"axfold::{_name}", _backward, setup_context=_setup)
