"""The back end for Dask arrays. A call checks its arguments and builds a graph; nothing runs."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._conversion import as_ndarray, refuse_mask, without_repeats
from .._numpy import kind_of as kind_of
from .._signature import KEYS, Arrays, Options, grouped_name, inputs, is_grouped, with_inputs
from .._specs import QUANTILES, ROWS, SCANS, SOFTMAXES, stand_in
from .._types import Array
from .chunks import aligned, in_whole_slices, meta_of, refuse_unknown_sizes, run_on_chunk
from .chunks import as_pairs as as_pairs
from .chunks import from_pairs as from_pairs
from .chunks import ones_like as ones_like
from .chunks import viewed as viewed
from .groups import reduce_groups
from .order import quantiles_by_chunk, topk_in_tree
from .scan import scan_in_turn
from .tree import reduce_in_tree

xp = da


def _lazy(operation: str, x: Array) -> da.Array:
    if not isinstance(x, da.Array):
        return da.from_array(as_ndarray(operation, x))
    chunk = da.utils.meta_from_array(x)
    if isinstance(chunk, np.ma.MaskedArray) and operation not in (*ROWS, *QUANTILES, *SOFTMAXES):
        refuse_mask(operation, chunk)
    if not isinstance(chunk, np.ndarray):
        raise TypeError(
            f"{operation}: the chunks are of type {type(chunk).__name__}; expected NumPy arrays"
        )
    return x


def _lazy_companion(operation: str, array: Array) -> da.Array:
    """Dask would expand what repeats."""
    return _lazy(operation, without_repeats(array) if isinstance(array, np.ndarray) else array)


def _check_sizes_are_known(operation: str, x: da.Array, companions: Arrays) -> None:
    """Along each axis where a mask or weights must be cut as `x` is."""
    for array in companions.values():
        extents = zip(reversed(array.shape), reversed(x.shape), strict=False)
        if any(math.isnan(whole) and own > 1 for own, whole in extents):
            refuse_unknown_sizes(operation, x)


def _described(x: Array) -> NDArray[Any]:
    return stand_in(x.shape, x.dtype)


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    if arrays.get("out") is not None:
        raise TypeError(f"{name}: out is given; expected none, as the result is lazy")
    x = _lazy(name, x)
    arrays = {key: array for key, array in arrays.items() if array is not None}
    if name == "equalization_scale":
        return _equalization_scale(name, x, options, with_inputs(partial(_lazy, name), arrays))
    if is_grouped(arrays):
        return _groups(name, x, options, arrays)
    _check_sizes_are_known(name, x, arrays)
    if name == "topk":
        return topk_in_tree(x, options)
    spec = _native.result_spec(name, _described(x), options, with_inputs(_described, arrays))
    arrays = with_inputs(partial(_lazy_companion, name), arrays)

    if name == "transpose":
        order = tuple(spec.source_axes)
        move = partial(_transposed, {**options, "axis": order})
        meta = np.empty((0,) * x.ndim, spec.dtype)
        return da.blockwise(move, order, x, tuple(range(x.ndim)), meta=meta, token=name)

    if name in QUANTILES:
        return quantiles_by_chunk(name, x, options, arrays, spec)

    if name in SCANS:
        return scan_in_turn(name, x, options, spec)

    if name in SOFTMAXES:
        return _softmax(name, x, options, arrays, spec)

    results = reduce_in_tree(name, x, options, arrays, spec)
    return results if spec.results == 2 else results[0]


def _groups(name: str, x: da.Array, options: Options, arrays: Arrays) -> da.Array:
    """Keys that are at hand stay so, since the graph follows from them."""
    operation = grouped_name(arrays)
    for array in inputs(x, arrays):
        if isinstance(array, da.Array) and math.isnan(math.prod(array.shape)):
            refuse_unknown_sizes(operation, array)
    arrays = {
        key: array if isinstance(array, da.Array) else as_ndarray(operation, array)
        for key, array in arrays.items()
    }
    spec = _native.result_spec(name, _described(x), options, with_inputs(_described, arrays))
    lazy = {key: a if key in KEYS else _lazy_companion(name, a) for key, a in arrays.items()}
    return reduce_groups(name, x, options, lazy, spec)


def _equalization_scale(name: str, x: da.Array, options: Options, arrays: Arrays) -> da.Array:
    """It depends only on each column's peak."""
    spec = _native.result_spec(name, _described(x), options, with_inputs(_described, arrays))
    peaks: list[Any] = []
    for array in inputs(x, arrays):
        plain = array.map_blocks(
            partial(as_ndarray, name), meta=meta_of(array, array.ndim, array.dtype)
        )
        peaks += run("abs_max", plain, {"axis": tuple(range(array.ndim - 1))}, {}), "k"
    meta = np.empty(0, spec.dtype)
    return da.blockwise(partial(_scale_of_peaks, options), "k", *peaks, meta=meta, token=name)


def _transposed(options: Options, chunk: Array) -> Array:
    return _native.run("transpose", as_ndarray("transpose", chunk), options, {})


def _softmax(
    name: str, x: da.Array, options: Options, arrays: Arrays, spec: _native.ResultSpec
) -> da.Array:
    axes = spec.reduced_axes
    x = in_whole_slices(name, x, axes)
    masks = [aligned(arrays["where"], x)] if "where" in arrays else []
    function = partial(run_on_chunk, name, {**options, "axis": tuple(axes)})
    return x.map_blocks(function, *masks, meta=meta_of(x, x.ndim, spec.dtype))


def _scale_of_peaks(options: Options, x: NDArray[Any], *weights: NDArray[Any]) -> Array:
    rows = tuple(w[np.newaxis] for w in weights)
    return _native.run("equalization_scale", x, options, {"w": rows})
