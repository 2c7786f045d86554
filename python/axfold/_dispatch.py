"""The way of a call, from the array that a user has to one that the kernels take.

Each step takes off one wrapping, hands the call on, and wraps the result again: labels, then masks,
then complex numbers or times. What is left goes to the back end for its kind.
"""

from . import _complex, _masked, _numpy, _times
from ._backends import BACKENDS, backend_of, is_labelled
from ._conversion import unmasked
from ._signature import Arrays, Options, listed_axes
from ._specs import AVERAGE, TOTAL_WEIGHT
from ._tables import run_nullable
from ._types import Array


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    if BACKENDS[type(x)] is not None:
        return _run_values(name, x, options, plain_companions(name, arrays))
    if is_labelled(x):
        from . import _xarray

        return _xarray.run(run, name, x, options, arrays)
    arrays = plain_companions(name, arrays)
    if (result := run_nullable(_run_values, name, x, options, arrays)) is not None:
        return result
    values, mask = unmasked(name, x)
    if mask is None:
        return _run_values(name, values, options, arrays)
    return _masked.run(_run_values, name, x, values, mask, options, arrays)


def plain_companions(name: str, arrays: Arrays) -> Arrays:
    """`where` and `weights` as arrays of some back end. What their own masks hide is left out."""
    plain = arrays
    for key in ("where", "weights"):
        given = plain.get(key)
        if given is None or BACKENDS[type(given)] is not None:
            continue
        values, mask = unmasked(name, given)
        plain = {**plain, key: values}
        if mask is not None and mask.any():
            where = plain.get("where")
            plain["where"] = ~mask if where is None else _masked.without(name, where, mask)
    return plain


def _run_values(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    own = backend_of(x)
    if name in (AVERAGE, TOTAL_WEIGHT):
        if "weights" in arrays:
            arrays = {**arrays, "weights": _along_axes(arrays["weights"], x, options)}
        name, x = ("mean", x) if name == AVERAGE else ("sum", own.ones_like(x))
    kind = own.kind_of(x)
    if kind == "c" and (name != "transpose" or "dtype" in options):
        return _complex.run(_run_values, own, name, x, options, arrays)
    if kind in "mM" and name != "transpose":
        return _times.run(_run_values, own, name, x, options, arrays)
    if own is _numpy and arrays:
        own = backend_of(x, arrays.get("weights"), arrays.get("where"))
    return own.run(name, x, options, arrays)


def _along_axes(weights: Array, x: Array, options: Options) -> Array:
    """Weights that have the shape of the reduced axes, in their order, made to broadcast."""
    rank, shape = len(x.shape), tuple(weights.shape)
    axes = listed_axes(AVERAGE, options.get("axis"), rank)
    if axes is None or shape == tuple(x.shape) or not all(-rank <= axis < rank for axis in axes):
        return weights
    if shape != tuple(x.shape[axis] for axis in axes) or len({a % rank for a in axes}) < len(axes):
        return weights
    padded = weights[(..., *[None] * (rank - len(axes)))]
    return backend_of(weights).xp.moveaxis(padded, tuple(range(len(axes))), tuple(axes))
