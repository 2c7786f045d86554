"""A call whose options fit the operators' schemas goes eagerly, through torch.func or to one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active
from torch.autograd import Function, forward_ad
from torch.compiler import is_dynamo_compiling

from .._batching import run_batch
from .._signature import Arrays, Call, Options, Run, from_inputs, inputs, layout_of, mapped
from .._specs import WITHOUT_GRADIENT
from .._types import Array
from .autograd import TorchLibrary, gradients_in_order, save
from .eager import run_eagerly
from .schemas import call_operator
from .tracing import results_of


def route(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """Takes a call with no `out` the first way that fits.

    With no transform, that is past the dispatcher, and else to an operator. Under torch.func it is
    through `_Transformed`, which torch.compile must take unseen.
    """
    if not _are_functorch_transforms_active():
        result = run_eagerly(name, x, options, arrays)
        return _run_operator(name, x, options, arrays) if result is None else result
    if is_dynamo_compiling():
        from .opaque import opaque_route

        return opaque_route(name, x, options, arrays)
    tensors = list(inputs(x, arrays))
    if any(map(torch._is_functional_tensor, tensors)):  # that transform takes no autograd function
        return _run_operator(name, x, options, arrays)
    return _Transformed.apply(_Recipe(name, options, layout_of(arrays)), *tensors)


library = TorchLibrary(route)


def _run_operator(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """An operator would drop a tangent."""
    if forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in inputs(x, arrays)
    ):
        _refuse_tangent(name, options)
    return call_operator(name, x, options, arrays)


def _refuse_tangent(name: str, options: Options) -> None:
    if name not in WITHOUT_GRADIENT:
        raise NotImplementedError(
            f"{options.get('reduction', name)}: a tensor has a forward-mode tangent; expected "
            "reverse mode only"
        )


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
    """A call, but for its tensors. PyTorch would search a tuple or a dict for those."""

    def __init__(self, name: str, options: Options, layout: Arrays) -> None:
        self.name, self.options, self.layout = name, options, layout

    def call(self, tensors: Sequence[Tensor]) -> Call:
        x, arrays = from_inputs(self.layout, tensors)
        return self.name, x, self.options, arrays


class _Transformed(Function):  # type: ignore[misc]
    """For torch.func, which cannot differentiate an operator's own rule.

    Each transform takes its wrapper off the tensors, and hands the call on.
    """

    @staticmethod
    def forward(recipe: _Recipe, *tensors: Tensor) -> Array:
        return route(*recipe.call(tensors))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], output: Array) -> None:
        recipe: _Recipe = arguments[0]
        save(ctx, *recipe.call(arguments[1:]), output)

    @staticmethod
    def backward(ctx: Any, *dys: Tensor | None) -> Any:
        return gradients_in_order(library, ctx, dys)

    @staticmethod
    def jvp(ctx: Any, *_tangents: Tensor | None) -> None:
        _refuse_tangent(ctx.gradient.name, ctx.gradient.options)

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], recipe: _Recipe, *tensors: Tensor) -> Any:
        call = recipe.call(list(map(in_front, tensors, axes[1:])))
        results = run_mapped(route, info.batch_size, *call)
        return results, mapped(lambda _: 0, results)
