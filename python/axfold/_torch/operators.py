"""Importing this registers each operator, with its kernel and its rules."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._signature import Call, as_tuple
from . import autograd, routes
from .kernels import run_operator
from .schemas import OPERATORS, call_operator
from .tracing import run_fake

_hidden_from_compiler = functools.cache(torch.compiler.disable)


def _define(declaration: str, unpack: Callable[..., Call]) -> None:
    name, bracket, rest = declaration.partition("(")
    keys = list(inspect.signature(unpack).parameters)
    gives_pair = rest.endswith("(Tensor, Tensor)")

    def padded(result: Any) -> Any:
        """`groups_backward` gives an empty tensor for a gradient that is not wanted."""
        return (
            (result, result.new_empty(0)) if gives_pair and isinstance(result, Tensor) else result
        )

    def compute(*arguments: Any) -> Any:
        return padded(run_operator(*unpack(*arguments)))

    def kernel(*arguments: Any) -> Any:
        # To hide a function would import the compiler, which takes a second.
        may_compile = "torch._dynamo" in sys.modules
        return (_hidden_from_compiler(compute) if may_compile else compute)(*arguments)

    def fake(*arguments: Any) -> Any:
        return padded(run_fake(*unpack(*arguments)))

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        autograd.save(ctx, *unpack(*inputs), output)

    def backward(ctx: Any, *dys: Tensor | None) -> tuple[Any, ...]:
        found = autograd.gradients_by_key(routes.library, ctx, dys)
        if name == "equalization_scale":
            found["w"] = list(found.get("w", [None] * len(ctx.needs_input_grad[1])))
        # The dispatcher drops trailing defaults.
        return tuple(found.get(key) for key in keys[: len(ctx.needs_input_grad)])

    def vmap(info: Any, axes: tuple[Any, ...], *arguments: Any) -> Any:
        call = unpack(*map(_in_front, arguments, axes))
        result = routes.run_mapped(call_operator, info.batch_size, *call)
        return padded(result), (0, None) if gives_pair and len(as_tuple(result)) == 1 else 0

    operator = f"axfold::{name}"
    torch.library.define(operator, bracket + rest, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(operator, ("cpu", "cuda"), kernel)
    torch.library.register_fake(operator, fake)
    torch.library.register_autograd(operator, backward, setup_context=save)
    torch.library.register_vmap(operator, vmap)


def _in_front(argument: Any, axis: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_in_front, argument, axis))
    return routes.in_front(argument, axis) if isinstance(argument, Tensor) else argument


for _declaration, _unpack in OPERATORS.items():
    _define(_declaration, _unpack)
