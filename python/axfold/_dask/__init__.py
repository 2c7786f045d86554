"""The back end for Dask arrays. A call checks its arguments and builds a graph; nothing runs."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._conversion import as_ndarray, refuse_mask, values_of
from .._signature import Arrays, Options, inputs, with_inputs
from .._specs import stand_in
from .._types import Array
from .tree import reduce_in_tree


def _lazy(operation: str, x: Array) -> da.Array:
    if not isinstance(x, da.Array):
        return da.from_array(as_ndarray(operation, x))
    chunk = da.utils.meta_from_array(x)
    if isinstance(chunk, np.ma.MaskedArray):
        refuse_mask(operation, chunk)
    if not isinstance(chunk, np.ndarray):
        raise TypeError(
            f"{operation}: the chunks are of type {type(chunk).__name__}; expected NumPy arrays"
        )
    return x


def _described(x: da.Array) -> NDArray[Any]:
    return stand_in(x.shape, x.dtype)


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    if arrays.get("out") is not None:
        raise TypeError(f"{name}: out is given; expected none, as the result is lazy")
    x, arrays = _lazy(name, x), with_inputs(partial(_lazy, name), arrays)
    spec = _native.result_spec(name, _described(x), options, with_inputs(_described, arrays))
    meta = np.empty((0,) * len(spec.source_axes), spec.dtype)

    if name == "transpose":
        order = tuple(spec.source_axes)
        move = partial(_transposed, order)
        return da.blockwise(move, order, x, tuple(range(x.ndim)), meta=meta, token=name)

    if name == "equalization_scale":  # which depends only on each column's peak
        peaks: list[Any] = []
        for array in inputs(x, arrays):
            peaks += run("abs_max", array, {"axis": tuple(range(array.ndim - 1))}, {}), "k"
        return da.blockwise(partial(_scale_of_peaks, options), "k", *peaks, meta=meta, token=name)

    results = reduce_in_tree(name, x, options, spec)
    return results if spec.results == 2 else results[0]


def _transposed(order: tuple[Any, ...], chunk: Array) -> Array:
    return _native.run("transpose", values_of("transpose", chunk), {"axis": order}, {})


def _scale_of_peaks(options: Options, x: NDArray[Any], *weights: NDArray[Any]) -> Array:
    rows = tuple(w[np.newaxis] for w in weights)
    return _native.run("equalization_scale", x, options, {"w": rows})
