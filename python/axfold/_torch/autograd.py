"""What the three kinds of autograd function share: eager, transformed and an operator's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from .._gradients import Gradient, refuse_second_derivative
from .._signature import BACKWARD, Arrays, Options, Run, as_tuple, from_inputs, inputs, layout_of
from .._specs import Like
from .._types import Array


class TorchLibrary:
    """The `Library` of `_gradients`."""

    xp = torch

    def __init__(self, run: Run) -> None:
        self.run = run

    def cast(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return x if x.dtype is dtype else x.to(dtype)

    def unread(self, shape: Sequence[int], like: Tensor) -> Array:
        return like.new_empty(()).expand(shape)

    def scattered(self, shape: Sequence[int], axis: int, indices: Tensor, values: Tensor) -> Tensor:
        zeros = values.new_zeros(shape)  # which vmap may map less than the indices
        scatter = zeros.scatter if _are_functorch_transforms_active() else zeros.scatter_
        return scatter(axis, indices, values)


def save(ctx: Any, name: str, x: Tensor, options: Options, arrays: Arrays, results: Array) -> None:
    """Tensors go only through `save_for_backward`, where hooks and checkpoints see them."""
    of_weights = "weights" in arrays and arrays["weights"].requires_grad
    gradient = Gradient(name, Like(x.shape, x.dtype), options, x.requires_grad, of_weights)
    x, kept = (None, {}) if name == BACKWARD else gradient.reads(x, arrays, results)
    ctx.gradient, ctx.given, ctx.kept = gradient, layout_of(arrays), layout_of(kept)
    if kept or x is not None:
        ctx.save_for_backward(*inputs(x, kept))
    ctx.set_materialize_grads(False)


def gradients_by_key(library: TorchLibrary, ctx: Any, dys: Sequence[Tensor | None]) -> Arrays:
    gradient: Gradient = ctx.gradient
    if gradient.name == BACKWARD:
        refuse_second_derivative(gradient.options["reduction"])
    saved = ctx.saved_tensors
    x, kept = from_inputs(ctx.kept, saved) if saved else (None, {})
    return gradient.compute(library, x, kept, dys)


def gradients_in_order(library: TorchLibrary, ctx: Any, dys: Sequence[Tensor | None]) -> Any:
    """For a function whose arguments are the rest of a call, and then its `inputs`."""
    found = gradients_by_key(library, ctx, dys)
    placed: tuple[Tensor | None, ...] = None, found.get("x")
    for key, entry in ctx.given.items():
        placed += as_tuple(found[key]) if key in found else (None,) * len(as_tuple(entry))
    return placed
