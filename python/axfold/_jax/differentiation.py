"""The rule for `jax.grad`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from .._gradients import Gradient, refuse_second_derivative
from .._signature import BACKWARD, Arrays, Options, Run, as_tuple, from_inputs, inputs, layout_of
from .._specs import Like, stand_in
from .._types import Array
from . import staged


@jax.tree_util.register_static
@dataclass(eq=False)
class _Unseen:
    """JAX passes it on, and does not make an array of its own from it."""

    value: Any


def _hidden(item: Any) -> Any:
    return item if isinstance(item, jax.Array) else _Unseen(item)


def _shown(item: Any) -> Any:
    return item.value if isinstance(item, _Unseen) else item


def run_differentiably(run: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """`run` is the back end's own: beneath one transform there may be values, or another."""
    keys = ["x", *(key for key, entry in arrays.items() for _ in as_tuple(entry))]
    layout = layout_of(arrays)
    constants = [None if isinstance(a, jax.Array) else a for a in inputs(x, arrays)]
    types = [jax.typeof(a) if isinstance(a, jax.Array) else None for a in inputs(x, arrays)]

    def joined(operands: Sequence[Array]) -> tuple[Array, Arrays]:
        pairs = zip(operands, constants, strict=True)
        return from_inputs(layout, (constant if a is None else a for a, constant in pairs))

    def primal(*operands: Array) -> Array:
        x, arrays = joined(operands)
        return staged.run(name, x, options, arrays)

    def forward(*primals: Any) -> tuple[Array, Any]:
        moved = {key for key, a in zip(keys, primals, strict=True) if a is not None and a.perturbed}
        if name == BACKWARD:
            refuse_second_derivative(options["reduction"])
        if "q" in moved:
            raise TypeError(f"{name}: q requires a gradient; expected one that does not")
        x, arrays = joined([None if a is None else jnp.asarray(a.value) for a in primals])
        results = run(name, x, options, arrays)
        gradient = Gradient(name, Like(x.shape, x.dtype), options, "x" in moved, "weights" in moved)
        x, kept = gradient.reads(x, arrays, results)
        about = _Unseen((gradient, layout_of(kept)))
        return results, (about, list(map(_hidden, inputs(x, kept))))

    def backward(residuals: Any, cotangents: Any) -> tuple[Array, ...]:
        (gradient, kept), items = residuals[0].value, residuals[1]
        dys = [
            None if isinstance(dy, SymbolicZero) else jnp.asarray(dy) for dy in as_tuple(cotangents)
        ]
        found = gradient.compute(_JaxLibrary(run), *from_inputs(kept, map(_shown, items)), dys)
        parts = {key: iter(as_tuple(entry)) for key, entry in found.items()}
        shares = [next(parts[key]) if key in parts else None for key in keys]
        return tuple(map(_gradient_of, types, shares))

    function = jax.custom_vjp(primal)
    function.defvjp(forward, backward, symbolic_zeros=True)
    operands = [a if isinstance(a, jax.Array) else None for a in inputs(x, arrays)]
    # shard_map takes symbolic zeros only inside jit.
    call = jax.jit(function) if staged.is_in_shard_map() else function
    return call(*staged.varying_alike(operands))


def _gradient_of(input_type: Any, share: Array) -> Array:
    """A constant has no type, and gets none. On an explicit mesh, it is sharded as its input is."""
    if input_type is None or share is None:
        return None
    sharding = input_type.sharding
    return jax.sharding.reshard(share, sharding) if any(sharding.spec) else share


class _JaxLibrary:
    xp = jnp

    def __init__(self, run: Run) -> None:
        self.run = run

    def cast(self, x: Array, dtype: Any) -> Array:
        return jnp.asarray(x, jax.dtypes.canonicalize_dtype(dtype))

    def unread(self, shape: Sequence[int], like: Array) -> Array:
        return stand_in(shape, like.dtype)

    def scattered(self, shape: Sequence[int], axis: int, indices: Array, values: Array) -> Array:
        zeros = jnp.zeros(shape, values.dtype)
        return jnp.put_along_axis(zeros, indices, values, axis, inplace=False)
