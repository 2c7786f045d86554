"""The back end for Dask arrays. A call checks its arguments and builds a graph; nothing runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._conversion import as_ndarray, refuse_mask, values_of
from .._stand_ins import listed_axes, permutation, reduced_axes, rehearse, stand_in
from .._types import PARTS, Array, Axis
from .reducers import Call, reducer_for
from .tree import fold_in_tree, thickened


def _check(operation: str, x: da.Array, out: Array = None) -> None:
    if out is not None:
        raise TypeError(f"{operation}: out is given; expected none, as the result is lazy")
    chunk = da.utils.meta_from_array(x)
    if isinstance(chunk, np.ma.MaskedArray):
        refuse_mask(operation, chunk)
    if not isinstance(chunk, np.ndarray):
        raise TypeError(
            f"{operation}: the chunks are of type {type(chunk).__name__}; expected NumPy arrays"
        )


def reduce(
    name: str,
    x: da.Array,
    axis: Axis,
    keepdims: bool,
    out: Array,
    dtype: Any,
    correction: float | None,
) -> da.Array:
    _check(name, x, out)
    model = rehearse(
        lambda tiny: _native.reduce(name, tiny, axis, True, None, dtype, correction),
        x.shape,
        x.dtype,
    )
    axes = reduced_axes(listed_axes(name, axis, x.ndim), x.ndim)
    call = Call(name, axes, None if dtype is None else model.dtype, correction, model.dtype)
    x = thickened(name, x, axes)
    return fold_in_tree(reducer_for(call, x.chunks), x, bool(keepdims))


def reduce_twice(name: str, x: da.Array, axis: Axis, keepdims: bool) -> tuple[da.Array, da.Array]:
    """Computed together, the two results share each loaded chunk."""
    _check(name, x)
    rehearse(lambda tiny: _native.reduce_twice(name, tiny, axis, True), x.shape, x.dtype)
    first, second = (reduce(part, x, axis, keepdims, None, None, None) for part in PARTS[name])
    return first, second


def transpose(x: da.Array, axes: Axis, out: Array) -> da.Array:
    _check("transpose", x, out)
    model = rehearse(lambda tiny: _native.transpose(tiny, axes, None), x.shape, x.dtype)
    order = permutation(listed_axes("transpose", axes, x.ndim), x.ndim)
    move = partial(_transposed, order)
    return da.blockwise(move, order, x, tuple(range(x.ndim)), meta=model, token="transpose")


def _transposed(order: tuple[int, ...], chunk: Array) -> Array:
    return _native.transpose(values_of("transpose", chunk), order, None)


def _scale_of_peaks(alpha: float, x: NDArray[Any], *weights: NDArray[Any]) -> Array:
    return _native.equalization_scale(x, tuple(w[np.newaxis] for w in weights), alpha)


def equalization_scale(x: da.Array, weights: Sequence[Array], alpha: float) -> da.Array:
    """The scale depends only on each column's peak, so the kernel is given those as one row."""
    name = "equalization_scale"
    arrays = [
        a if isinstance(a, da.Array) else da.from_array(as_ndarray(name, a)) for a in (x, *weights)
    ]
    for array in arrays:
        _check(name, array)

    def scale_of(shapes: list[tuple[float, ...]]) -> Array:
        first, *rest = (stand_in(s, a.dtype) for s, a in zip(shapes, arrays, strict=True))
        return _native.equalization_scale(first, tuple(rest), alpha)

    try:
        model = scale_of([(*(min(n, 1) for n in a.shape[:-1]), *a.shape[-1:]) for a in arrays])
    except ValueError:
        model = scale_of([a.shape for a in arrays])  # refuses again, with the true shapes

    peaks: list[Any] = []
    for a in arrays:
        peaks += reduce("abs_max", a, tuple(range(a.ndim - 1)), False, None, None, None), "k"
    return da.blockwise(partial(_scale_of_peaks, alpha), "k", *peaks, meta=model[:0], token=name)
