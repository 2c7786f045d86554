"""The way of a call, from the array that a user has to one that the kernels take.

Each step takes off one wrapping, hands the call on, and wraps the result again: labels, then masks,
then complex numbers or times. What is left goes to the back end for its kind.
"""

from . import _complex, _masked, _nullable, _numpy, _times
from ._backends import GATES, backend_of, is_compiling, is_labelled, own_backend
from ._conversion import as_numpy, unmasked
from ._signature import KEYS, Arrays, Options, listed_axes
from ._specs import AVERAGE, TOTAL_WEIGHT
from ._types import Array

_REWRITTEN = {AVERAGE, TOTAL_WEIGHT}


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    # A tiny call on a tensor would spend most of its time in the steps below.
    gate = None if is_compiling() or name in _REWRITTEN else GATES.get(type(x))
    if gate is not None and (result := gate.run(name, x, options, arrays)) is not None:
        return result
    has_backend = own_backend(x) is not None
    if not has_backend and is_labelled(x):
        from . import _xarray

        return _xarray.run(run, name, x, options, arrays)
    if "weights" in arrays and name in _REWRITTEN:
        arrays = {**arrays, "weights": _along_axes(arrays["weights"], x, options)}
    name = "mean" if name == AVERAGE else name
    arrays = plain_companions(name, arrays)
    if has_backend:
        return _run_values(name, x, options, arrays)
    if (result := _nullable.run(_run_values, name, x, options, arrays)) is not None:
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
        if given is None or own_backend(given) is not None:
            continue
        # A missing weight counts as NaN, which `where` cannot hold.
        values, mask = (key == "where" and _nullable.parts_of(given)) or unmasked(name, given)
        plain = {**plain, key: values}
        if mask is not None and mask.any():
            plain["where"] = _masked.without(name, plain.get("where"), mask)
    return plain


def _run_values(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    own = backend_of(x)
    if name == TOTAL_WEIGHT:
        name, x = "sum", own.ones_like(x)
    kind = own.kind_of(x)
    if kind == "c" and (name != "transpose" or "dtype" in options):
        return _complex.run(_run_values, name, x, options, arrays)
    if kind in "mM" and name != "transpose":
        return _times.run(_run_values, own, name, x, options, arrays)
    if own is _numpy and arrays:
        own = backend_of(x, *(arrays.get(key) for key in ("weights", "where", "q", *KEYS)))
    return own.run(name, x, options, arrays)


def _along_axes(weights: Array, x: Array, options: Options) -> Array:
    """Weights that have the shape of the reduced axes, in their order, made to broadcast."""
    if own_backend(weights) is None:
        weights = as_numpy(AVERAGE, weights)
    whole = tuple((x if hasattr(x, "shape") else unmasked(AVERAGE, x)[0]).shape)
    rank, shape = len(whole), tuple(weights.shape)
    axes = listed_axes(AVERAGE, options.get("axis"), rank)
    if axes is None or shape == whole or not all(-rank <= axis < rank for axis in axes):
        return weights
    if shape != tuple(whole[axis] for axis in axes) or len({a % rank for a in axes}) < len(axes):
        return weights
    padded = weights[(..., *[None] * (rank - len(axes)))]
    return backend_of(weights).xp.moveaxis(padded, tuple(range(len(axes))), tuple(axes))
