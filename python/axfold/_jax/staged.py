"""Calls on tracers. XLA calls back with its own buffers, which the kernels read and write in place.

`jax.pure_callback` would copy them, and take ten times as long to get here.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from numpy.typing import NDArray

from .. import _native
from .._batching import run_batch
from .._conversion import without_repeats
from .._signature import Arrays, Options, as_tuple, from_inputs, inputs, layout_of
from .._specs import Like, results_like
from .._types import Array
from .narrowing import narrowed


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """Each input is JAX's or NumPy's."""
    if "labels" in arrays and options.get("groups") is None and "dy" not in arrays:
        options = {**options, "groups": _count_groups(arrays["labels"])}
    results = results_like(name, x, options, arrays)
    given = list(inputs(x, arrays))
    callback = _Callback(
        name,
        options,
        layout_of(arrays),
        [None if isinstance(a, jax.Array) else Like(a.shape, a.dtype) for a in given],
        results,
    )
    wanted = [Like(tuple(y.shape), jax.dtypes.canonicalize_dtype(y.dtype)) for y in results]
    operands = [a if isinstance(a, jax.Array) else _as_bytes(a) for a in given]
    outs = buffer_callback(callback, wanted, vmap_method="expand_dims")(*operands)
    (first, *others), _ = varying_alike((outs, operands))
    return (first, *others) if others else first


def varying_alike(arrays: Any) -> Any:
    """`jax.shard_map` tracks which arrays differ between devices, but not through a callback.

    A barrier computes nothing, and marks all of its arrays if one is marked.
    """
    return jax.lax.optimization_barrier(arrays) if is_in_shard_map() else arrays


def is_in_shard_map() -> bool:
    return bool(jax.sharding.get_abstract_mesh().manual_axes)


def _count_groups(labels: Array) -> int:
    if isinstance(labels, jax.core.Tracer):
        raise TypeError(
            "group_reduce: groups is None; expected an integer, as the labels are traced and the "
            "shape of the result must be known"
        )
    values = np.asarray(labels)
    is_countable = values.size > 0 and values.dtype.kind in "iu"  # the rest is checked later
    return max(int(values.max()) + 1, 0) if is_countable else 0


def _as_bytes(constant: NDArray[Any]) -> NDArray[np.uint8]:
    """So that JAX does not narrow it, nor expand it."""
    return np.array(without_repeats(constant), order="C")[..., None].view(np.uint8)


@dataclass(unsafe_hash=True)
class _Callback:
    """Equal calls have equal callbacks, so that `vmap` outside `jit` compiles each once."""

    name: str = field(compare=False)
    options: Options = field(compare=False)
    layout: Arrays = field(compare=False)
    constants: list[Like | None] = field(compare=False)  # for each operand that comes as bytes
    results: list[Like] = field(compare=False)
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.key = repr(self)  # all is plain data, and == would confuse 0.0 with -0.0

    def __call__(self, _context: Any, outs: list[Any], *operands: Any) -> None:
        # XLA's threads flush subnormals to zero, which would change the bits.
        _native.call_in_default_float_mode(partial(self._fill, outs, operands))

    def _fill(self, buffers: list[Any], operands: tuple[Any, ...]) -> None:
        outs = list(map(np.asarray, buffers))
        batch = outs[0].shape[: outs[0].ndim - len(self.results[0].shape)]
        if 0 in batch:
            return
        given = list(map(np.asarray, operands))
        for i, like in enumerate(self.constants):
            if like is not None:
                values = given[i].view(like.dtype)[..., 0]
                given[i] = np.broadcast_to(values, (*values.shape[: len(batch)], *like.shape))
        x, arrays = from_inputs(self.layout, given)
        is_pair = len(outs) > 1 and not self.options.get("of_weights")
        if outs[0].dtype == self.results[0].dtype and not is_pair:
            arrays["out"] = outs[0]
        call = self.name, x, self.options, arrays
        results = run_batch(_native.run, np, batch, *call) if batch else _native.run(*call)
        for out, result in zip(outs, as_tuple(results), strict=True):
            if result is not out:
                fits = result.dtype == out.dtype
                out[...] = result if fits else narrowed(self.name, np.asarray(result))
