"""The three ways of a call on tensors that may need a gradient.

Eager training runs the kernels inside a bare autograd function. `torch.func` needs a function that
it can take apart. Whatever else watches the call, such as the compiler, gets an operator.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch.autograd import Function
from torch.compiler import is_dynamo_compiling

from .._batching import run_batch
from .._gradients import Gradient, refuse_second_derivative
from .._native import UnreadableError
from .._signature import (
    BACKWARD,
    Arrays,
    Options,
    Run,
    as_tuple,
    from_inputs,
    inputs,
    mapped,
    with_inputs,
)
from .._specs import Like
from .._types import Array
from . import kernels
from .schemas import call_operator
from .tracing import results_of


def route(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """The options fit the operators' schemas, and there is no `out`."""
    if is_dynamo_compiling():
        if not _are_functorch_transforms_active():
            return call_operator(name, x, options, arrays)
        from .opaque import opaque_route

        return opaque_route(name, x, options, arrays)
    tensors = list(inputs(x, arrays))
    if not kernels.is_watched() and all(map(kernels.is_plain, tensors)):
        try:
            if torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors]):
                return _Eager.apply(_Recipe(name, options, arrays), *tensors)
            return kernels.run_on_host(name, x, options, arrays)
        except UnreadableError:
            pass
    elif _are_functorch_transforms_active() and not any(map(torch._is_functional_tensor, tensors)):
        return _Transformed.apply(_Recipe(name, options, arrays), *tensors)
    return call_operator(name, x, options, arrays)


class _Library:
    xp = torch
    run = staticmethod(route)

    def cast(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return x if x.dtype is dtype else x.to(dtype)

    def unread(self, shape: Sequence[int], like: Tensor) -> Tensor:
        return like.new_empty(()).expand(shape)

    def scattered(self, shape: Sequence[int], axis: int, indices: Tensor, values: Tensor) -> Tensor:
        zeros = values.new_zeros(shape)  # which vmap may map less than the indices
        scatter = zeros.scatter if _are_functorch_transforms_active() else zeros.scatter_
        return scatter(axis, indices, values)


def save(ctx: Any, name: str, x: Tensor, options: Options, arrays: Arrays, results: Array) -> None:
    of_weights = "weights" in arrays and arrays["weights"].requires_grad
    ctx.gradient = Gradient(name, Like(x.shape, x.dtype), options, x.requires_grad, of_weights)
    if name == BACKWARD:
        return
    x, kept = ctx.gradient.reads(x, arrays, results)
    ctx.layout = kept and with_inputs(id, kept)
    ctx.save_for_backward(*inputs(x, kept))
    ctx.set_materialize_grads(False)


def gradients(ctx: Any, dys: Sequence[Tensor | None]) -> Arrays:
    """By key, for a call that was saved."""
    gradient: Gradient = ctx.gradient
    if gradient.name == BACKWARD:
        refuse_second_derivative(gradient.options["reduction"])
    return gradient.compute(_Library(), *from_inputs(ctx.layout, ctx.saved_tensors), dys)


def run_mapped(run: Run, size: int, name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """Each tensor starts with the axis that `vmap` maps, as `in_front` leaves it."""
    results = results_of(name, x, options, arrays, skipped_axes=1)  # errors have the user's shapes
    if size != 0:
        return run_batch(run, torch, (size,), name, x, options, arrays)
    empty = tuple(x.new_empty((0, *like.shape), dtype=like.dtype) for like in results)
    return empty if len(empty) > 1 else empty[0]


def in_front(tensor: Tensor, axis: int | None) -> Tensor:
    return tensor[None] if axis is None else tensor.movedim(axis, 0)


class _Recipe:
    """A call, but for its tensors, which PyTorch must see and may exchange."""

    __slots__ = "layout", "name", "options"

    def __init__(self, name: str, options: Options, layout: Arrays) -> None:
        self.name, self.options, self.layout = name, options, layout

    def call(self, tensors: Sequence[Tensor]) -> tuple[str, Tensor, Options, Arrays]:
        x, arrays = from_inputs(self.layout, tensors) if self.layout else (tensors[0], {})
        return self.name, x, self.options, arrays

    def save(self, ctx: Any, tensors: Sequence[Tensor], results: Array) -> None:
        ctx.widths = {key: len(as_tuple(entry)) for key, entry in self.layout.items()}
        save(ctx, *self.call(tensors), results)


def _backward(ctx: Any, *dys: Tensor | None) -> tuple[Tensor | None, ...]:
    found = gradients(ctx, dys)
    placed = [None, found.get("x")]
    for key, width in ctx.widths.items():
        placed += as_tuple(found.get(key, (None,) * width))
    return tuple(placed)


class _Eager(Function):  # type: ignore[misc]
    """With a `setup_context`, each call would pay for `inspect.signature`."""

    @staticmethod
    def forward(ctx: Any, recipe: _Recipe, *tensors: Tensor) -> Array:
        results = kernels.run_on_host(*recipe.call(tensors))
        recipe.save(ctx, tensors, results)
        return results

    backward = staticmethod(_backward)


class _Transformed(Function):  # type: ignore[misc]
    """Each transform takes its own wrapper off the tensors, and hands the call on."""

    @staticmethod
    def forward(recipe: _Recipe, *tensors: Tensor) -> Array:
        return route(*recipe.call(tensors))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], output: Array) -> None:
        arguments[0].save(ctx, arguments[1:], output)

    backward = staticmethod(_backward)

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], recipe: _Recipe, *tensors: Tensor) -> Any:
        call = recipe.call(list(map(in_front, tensors, axes[1:])))
        results = run_mapped(route, info.batch_size, *call)
        return results, mapped(lambda _: 0, results)
