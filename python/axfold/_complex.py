"""Complex numbers, as pairs of floats along one more axis."""

import math
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from . import _numpy
from ._signature import Arrays, Backend, Options, Run, listed_axes, with_inputs
from ._types import Array

_LINEAR = ("sum", "mean", "cumsum", "transpose")  # which keep the pairs apart
_JOINED_BY = {"var": "sum", "std": "norm_l2"}  # what makes one result of a pair's two
_PARTS = {"complex64": "float32", "complex128": "float64"}
_SLAB_OUTPUTS = 1 << 18


def run(
    inner: Run, backend: Backend, name: str, x: Array, options: Options, arrays: Arrays
) -> Array:
    if name not in (*_LINEAR, *_JOINED_BY, "norm_l2") or _dtype_name(x.dtype) not in _PARTS:
        raise TypeError(
            f"{name}: x has dtype {x.dtype}; expected a real one, as only sum, mean, var, std, "
            "norm_l2 and cumsum take complex64 and complex128"
        )
    if name == "cumsum" and (options.get("axis") is None or not x.shape):
        x, options = x.reshape(-1), {**options, "axis": 0}
    rank = len(x.shape)
    axes = _resolved_axes(name, options.get("axis"), rank)
    pairs = backend.as_pairs(x)
    arrays = with_inputs(lambda array: array[..., None], arrays)
    if name in _LINEAR:
        axes = [*axes, rank] if name == "transpose" else axes
        return _run_linear(inner, backend, name, pairs, {**options, "axis": axes}, arrays)
    if name in _JOINED_BY:
        return _run_spread(inner, backend, name, pairs, {**options, "axis": axes}, arrays)
    if not options.get("keepdims"):
        return inner(name, pairs, {**options, "axis": [*axes, rank]}, arrays)
    out = arrays.get("out")
    arrays = {**arrays, "out": None if out is None else out[..., None]}
    norms = inner(name, pairs, {**options, "axis": [*axes, rank]}, arrays)
    return norms[..., 0] if out is None else out


def _dtype_name(dtype: Any) -> str:
    name = str(dtype)
    return name.removeprefix("torch.") if name.startswith("torch.") else np.dtype(dtype).name


def _resolved_axes(name: str, axis: Any, rank: int) -> list[int]:
    axes = listed_axes(name, axis, rank)
    if axes is None:
        return list(reversed(range(rank)) if name == "transpose" else range(rank))
    for given in axes:
        if not -rank <= given < rank:
            raise AxisError(given, rank, name)
    return [given % rank for given in axes]


def _run_linear(
    inner: Run, backend: Backend, name: str, pairs: Array, options: Options, arrays: Arrays
) -> Array:
    out = arrays.get("out")
    if "dtype" in options:
        if _dtype_name(options["dtype"]) not in _PARTS:
            raise TypeError(
                f"{name}: dtype is {options['dtype']}; expected complex64 or complex128, as x is complex"
            )
        options = {**options, "dtype": _PARTS[_dtype_name(options["dtype"])]}
    if out is not None:
        if not hasattr(out, "dtype") or _dtype_name(out.dtype) not in _PARTS:
            raise TypeError(f"{name}: out is not a complex array; expected one, as x is complex")
        arrays = {**arrays, "out": backend.as_pairs(out)}
    if "initial" not in options:
        result = inner(name, pairs, options, arrays)
        return backend.from_pairs(result) if out is None else out

    start = complex(options["initial"])
    parts = [
        inner(name, pairs[..., i : i + 1], {**options, "initial": value}, {**arrays, "out": None})
        for i, value in enumerate((start.real, start.imag))
    ]
    result = backend.xp.stack([part[..., 0] for part in parts], -1)
    if out is None:
        return backend.from_pairs(result)
    inner("transpose", result, {"axis": range(result.ndim)}, {"out": arrays["out"]})
    return out


def _run_spread(
    inner: Run, backend: Backend, name: str, pairs: Array, options: Options, arrays: Arrays
) -> Array:
    """The parts' results are twice as large as the whole's, so an ndarray goes a slab at a time."""
    axes, out = options["axis"], arrays.get("out")

    def joined(pairs: Array, arrays: Arrays, out: Array) -> Array:
        parts = inner(name, pairs, options, {**arrays, "out": None})
        return inner(_JOINED_BY[name], parts, {"axis": -1}, {"out": out})

    kept = [axis for axis in range(pairs.ndim - 1) if axis not in axes]
    outputs = math.prod(pairs.shape[axis] for axis in kept)
    is_plain = backend is _numpy and all(
        type(a) is np.ndarray for a in arrays.values() if a is not None
    )
    if not is_plain or out is not None or outputs <= _SLAB_OUTPUTS:
        return joined(pairs, arrays, out)

    cut = max(kept, key=lambda axis: pairs.shape[axis])
    place = cut if options.get("keepdims") else kept.index(cut)
    step = max(pairs.shape[cut] * _SLAB_OUTPUTS // outputs, 1)
    for first in range(0, pairs.shape[cut], step):
        span = slice(first, first + step)

        def slab_of(array: Array, span: slice = span) -> Array:
            return np.broadcast_to(array, pairs.shape)[(slice(None),) * cut + (span,)]

        slab = joined(slab_of(pairs), with_inputs(slab_of, arrays), None)
        if out is None:
            out = np.empty(
                (*slab.shape[:place], pairs.shape[cut], *slab.shape[place + 1 :]), slab.dtype
            )
        out[(slice(None),) * place + (span,)] = slab
    return out
