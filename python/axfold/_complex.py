"""Complex numbers, as pairs of floats along one more axis."""

import math
import numbers
from typing import Any

import numpy as np

from . import _native
from ._backends import backend_of
from ._signature import (
    Arrays,
    Options,
    Run,
    dtype_name,
    grouped_name,
    inputs,
    is_grouped,
    listed_axes,
    resolved_axes,
    with_inputs,
)
from ._specs import result_shape, stand_in
from ._types import Array

_LINEAR = ("sum", "mean", "cumsum", "transpose")  # which keep the pairs apart
_JOINED_BY = {"var": "sum", "std": "norm_l2"}  # what makes one result of a pair's two
_PARTS = {"complex64": "float32", "complex128": "float64"}
_NUMBERS = {"initial", "fill_value"}
_SLAB_OUTPUTS = 1 << 18


def run(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    if name not in (*_LINEAR, *_JOINED_BY, "norm_l2") or dtype_name(x.dtype) not in _PARTS:
        raise TypeError(
            f"{name}: x has dtype {x.dtype}; expected a real one, as only sum, mean, var, std, "
            "norm_l2 and cumsum take complex64 and complex128"
        )
    if name in _LINEAR:
        options = _options_for_parts(name, options)
    if is_grouped(arrays):
        return _run_groups(inner, name, x, options, arrays)
    if arrays.get("out") is not None:
        _check_out(name, x, options, arrays)
    try:
        return _run_pairs(inner, name, x, options, arrays)
    except ValueError as error:
        failure = error
    _spec_of_part(name, x, options, arrays)  # its message has the user's shapes, not the pairs'
    raise failure


def _options_for_parts(name: str, options: Options) -> Options:
    if not isinstance(options.get("initial", 0), numbers.Complex):
        raise TypeError(f"{name}: initial is {options['initial']!r}; expected a number")
    if "dtype" not in options:
        return options
    given = options["dtype"]
    wanted = dtype_name(np.dtype(given) if isinstance(given, (str, type)) else given)
    if wanted not in _PARTS:
        raise TypeError(
            f"{name}: dtype is {wanted}; expected complex64 or complex128, as x is complex"
        )
    return {**options, "dtype": _PARTS[wanted]}


def _spec_of_part(name: str, x: Array, options: Options, arrays: Arrays) -> _native.ResultSpec:
    """That of the same call on the real part."""
    part = stand_in(x.shape, _PARTS[dtype_name(x.dtype)])
    described = with_inputs(
        lambda a: stand_in(a.shape, _nearest_dtype(a.dtype)), {**arrays, "out": None}
    )
    wanted = None if "dtype" not in options else _nearest_dtype(options["dtype"])
    return _native.result_spec(name, part, {**options, "dtype": wanted, "initial": None}, described)


def _nearest_dtype(dtype: Any) -> Any:
    """NumPy's, for PyTorch's too."""
    return dtype_name(dtype) if str(dtype).startswith("torch.") else dtype


def _result_like(
    name: str, x: Array, options: Options, arrays: Arrays
) -> tuple[tuple[int, ...], str]:
    """Its shape and dtype."""
    spec = _spec_of_part(name, x, options, arrays)
    dtype = f"complex{16 * spec.dtype.itemsize}" if name in _LINEAR else spec.dtype.name
    return tuple(result_shape(spec, x.shape)), dtype


def _check_out(name: str, x: Array, options: Options, arrays: Arrays) -> None:
    out = arrays["out"]
    shape, dtype = _result_like(name, x, options, arrays)
    if not hasattr(out, "dtype") or dtype_name(out.dtype) != dtype:
        raise TypeError(f"{name}: out is not an array of {dtype}; expected one")
    if tuple(out.shape) != shape:
        raise ValueError(f"{name}: out has shape {tuple(out.shape)}; expected {shape}")
    if hasattr(out, "is_conj") and out.is_conj():
        raise ValueError(f"{name}: out is a conjugated view; expected a plain tensor")


def _run_pairs(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    rank = len(x.shape)
    listed = listed_axes(name, options.get("axis"), rank)
    axes = resolved_axes(name, listed, rank)
    is_flattened = name == "cumsum" and listed is None and rank != 1
    if is_flattened or "initial" in options:
        return _run_each_part(inner, name, x, options, arrays)
    if name in _JOINED_BY:
        return _run_spread(inner, name, x, {**options, "axis": axes}, arrays)

    pairs, out = backend_of(x).as_pairs(x), arrays.get("out")
    arrays = with_inputs(lambda array: array[..., None], arrays)
    options = {**options, "axis": [*axes, rank] if name in ("transpose", "norm_l2") else axes}
    if name in _LINEAR:
        parts = None if out is None else backend_of(out).as_pairs(out)
        result = inner(name, pairs, options, {**arrays, "out": parts})
        return backend_of(result).from_pairs(result) if out is None else out
    if not options.get("keepdims"):
        return inner(name, pairs, options, arrays)
    norms = inner(name, pairs, options, {**arrays, "out": None if out is None else out[..., None]})
    return norms[..., 0] if out is None else out


def _run_groups(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """Each part is a call of its own, since each may have its own `initial` and `fill_value`."""
    operation, fill, out = grouped_name(arrays), options.get("fill_value", 0), arrays.get("out")
    if not isinstance(fill, numbers.Complex if name in _LINEAR else numbers.Real):
        raise TypeError(f"{operation}: fill_value is {fill!r}; expected one that {name} may give")
    pairs = backend_of(x).as_pairs(x)
    parts = []
    for i, part in enumerate(("real", "imag")):
        own = {key: getattr(options[key], part) for key in options.keys() & _NUMBERS}
        parts.append(inner(name, pairs[..., i], {**options, **own}, {**arrays, "out": None}))
    backend = backend_of(parts[0])
    both = backend.xp.stack(parts, -1)
    if name in _LINEAR:
        result = backend.from_pairs(both)
    else:
        result = inner("sum" if name == "var" else "norm_l2", both, {"axis": -1}, {})
        if complex(fill).real < 0:
            result = backend.xp.where(parts[0] < 0, parts[0], result)
    if out is None:
        return result
    if not hasattr(out, "dtype") or dtype_name(out.dtype) != dtype_name(result.dtype):
        raise TypeError(
            f"{operation}: out is not an array of {dtype_name(result.dtype)}; expected one"
        )
    if tuple(out.shape) != tuple(result.shape):
        raise ValueError(
            f"{operation}: out has shape {tuple(out.shape)}; expected {tuple(result.shape)}"
        )
    return inner("transpose", result, {"axis": range(result.ndim)}, {"out": out})


def _may_write_piecemeal(x: Array, arrays: Arrays) -> bool:
    """Whether all are ndarrays, and no piece of the result can spoil the input of the next."""
    out = arrays.get("out")
    return all(
        type(array) is np.ndarray
        and (out is None or (type(out) is np.ndarray and not np.may_share_memory(array, out)))
        for array in inputs(x, arrays)
    )


def _out_for(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    out = arrays.get("out")
    return np.empty(*_result_like(name, x, options, arrays)) if out is None else out


def _run_each_part(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    pairs, given = backend_of(x).as_pairs(x), arrays.get("out")

    def part(i: int, out: Array) -> Array:
        own = dict(options)
        if "initial" in options:
            own["initial"] = (options["initial"].real, options["initial"].imag)[i]
        return inner(name, pairs[..., i], own, {**arrays, "out": out})

    if _may_write_piecemeal(x, arrays):
        out = _out_for(name, x, options, arrays)
        part(0, out.real), part(1, out.imag)
        return out[()] if given is None else out
    real, imaginary = part(0, None), part(1, None)
    backend = backend_of(real)
    result = backend.xp.stack([real, imaginary], -1)
    if given is None:
        return backend.from_pairs(result)
    inner("transpose", result, {"axis": range(result.ndim)}, {"out": backend.as_pairs(given)})
    return given


def _run_spread(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """The parts' results are twice as large as the whole's, so an ndarray goes a slab at a time."""

    def joined(x: Array, arrays: Arrays, out: Array) -> Array:
        beside = with_inputs(lambda array: array[..., None], {**arrays, "out": None})
        parts = inner(name, backend_of(x).as_pairs(x), options, beside)
        return inner(_JOINED_BY[name], parts, {"axis": -1}, {"out": out})

    if type(x) is not np.ndarray or not _may_write_piecemeal(x, arrays):
        return joined(x, arrays, arrays.get("out"))
    kept = [axis for axis in range(x.ndim) if axis not in options["axis"]]
    outputs = math.prod(x.shape[axis] for axis in kept)
    if outputs <= _SLAB_OUTPUTS:
        return joined(x, arrays, arrays.get("out"))

    out = _out_for(name, x, options, arrays)
    cut = max(kept, key=lambda axis: x.shape[axis])
    place = cut if options.get("keepdims") else kept.index(cut)
    step = max(x.shape[cut] * _SLAB_OUTPUTS // outputs, 1)
    for first in range(0, x.shape[cut], step):
        span = slice(first, first + step)

        def slab_of(array: Array, span: slice = span) -> Array:
            return np.broadcast_to(array, x.shape)[(slice(None),) * cut + (span,)]

        joined(slab_of(x), with_inputs(slab_of, arrays), out[(slice(None),) * place + (span,)])
    return out
