"""The back end for JAX arrays."""

import jax
import jax.numpy as jnp
import numpy as np

from .._conversion import as_ndarray
from .._signature import (
    Arrays,
    Options,
    as_integer,
    given,
    grouped_name,
    inputs,
    is_grouped,
    listed_axes,
    with_inputs,
)
from .._specs import WITHOUT_GRADIENT
from .._types import Array
from . import eager, staged
from .differentiation import run_differentiably

xp = jnp


def kind_of(x: Array) -> str:
    return getattr(x.dtype, "kind", "V")  # a random key has none


def as_pairs(x: Array) -> Array:
    return jnp.stack([x.real, x.imag], -1)


def from_pairs(pairs: Array) -> Array:
    return jax.lax.complex(pairs[..., 0], pairs[..., 1])


def ones_like(x: Array) -> Array:
    return jnp.ones_like(x, bool)


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    operation = grouped_name(arrays) if is_grouped(arrays) else name
    if arrays.get("out") is not None:
        raise TypeError(f"{operation}: out is given; expected none, as JAX arrays are immutable")
    if isinstance(x, jax.Array) and not isinstance(x.dtype, np.dtype):
        raise TypeError(f"{operation}: x has dtype {x.dtype}; expected numbers")
    if not any(isinstance(array, jax.core.Tracer) for array in inputs(x, arrays)):
        return eager.run(name, x, options, arrays)

    def known(array: Array) -> Array:
        if not isinstance(array, jax.Array):
            return as_ndarray(operation, array)
        return jax.lax.stop_gradient(array) if name in WITHOUT_GRADIENT else array

    options, arrays = dict(options), given(**arrays)
    if "q" in arrays:
        options["q_is_weak"] = getattr(arrays["q"], "weak_type", False) and arrays["q"].ndim == 0
    elif type(options.get("q", 0)) not in (int, float):
        arrays["q"] = options.pop("q")
    x, arrays = known(x), with_inputs(known, arrays)
    for key in options.keys() & {"k", "groups"}:
        options[key] = as_integer(operation, key, options[key])
    if name == "topk" or is_grouped(arrays):
        options["axis"] = as_integer(operation, "axis", options["axis"])
    else:
        options["axis"] = listed_axes(name, options.get("axis"), x.ndim)
    if name in WITHOUT_GRADIENT:
        return staged.run(name, x, options, arrays)
    return run_differentiably(run, name, x, options, arrays)
