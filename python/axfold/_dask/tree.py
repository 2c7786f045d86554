"""The graph of a reduction across chunks: fold each, merge in a tree, finish.

The tree follows from the chunks alone, so a result does not depend on the workers, on Dask's
settings, or on the order in which tasks happen to end.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.core import flatten
from numpy.typing import NDArray

from .._conversion import in_numpy_chunks, values_of
from .reducers import Reducer

_FAN_IN = 8  # the states that a merge holds in memory at once
# A state has up to seven numbers for each slice, so for shorter slices it would outweigh its chunk.
_LEAST_SLICE = 32
_JOINED_BYTES = 32 << 20


class _Nothing(NamedTuple):
    """The state of chunks that are empty along a reduced axis: one of them."""

    chunk: NDArray[Any]


def _fold(chunk: Any, reducer: Reducer, block_id: tuple[int, ...] = ()) -> Any:
    chunk = values_of(reducer.call.name, chunk)
    if any(chunk.shape[axis] == 0 for axis in reducer.call.axes):
        return _Nothing(chunk)
    with np.errstate(all="ignore"):
        return reducer.fold(chunk, block_id)


def _unchanged(state: Any, **_: Any) -> Any:
    return state


def _merge(reducer: Reducer, nested: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return np.empty(0, object)
    states = list(flatten([nested]))
    filled = [state for state in states if not isinstance(state, _Nothing)]
    with np.errstate(all="ignore"):
        return reducer.merge(filled) if filled else states[0]


def _finish(
    reducer: Reducer, nested: Any, keepdims: bool, computing_meta: bool = False, **_: Any
) -> Any:
    if computing_meta:
        return nested
    state, call = _merge(reducer, nested), reducer.call
    with np.errstate(all="ignore"):
        result = call.run(state.chunk) if isinstance(state, _Nothing) else reducer.finish(state)
    return (result if keepdims else result.squeeze(call.axes))[()]  # at rank 0, a scalar


def thickened(operation: str, x: da.Array, axes: tuple[int, ...]) -> da.Array:
    """Joins chunks that are thin along `axes`, and cuts a kept axis so that none grows large."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    if not kept or not math.prod(x.shape) > 0:  # it is NaN if a size is unknown
        return x
    given = [max(extents) for extents in x.chunks]
    sizes = list(given)
    for axis in axes:
        factor = max(_LEAST_SLICE // math.prod(sizes[i] for i in axes), 1)
        sizes[axis] = min(sizes[axis] * factor, x.shape[axis])
    growth = math.prod(sizes) / math.prod(given)
    pieces = min(growth, math.prod(sizes) * x.dtype.itemsize / _JOINED_BYTES)
    chunks: dict[int, Any] = {i: sizes[i] for i in axes if sizes[i] != given[i]}
    if pieces > 1:
        cut = next((i for i in kept if sizes[i] >= pieces), max(kept, key=sizes.__getitem__))
        step = math.ceil(sizes[cut] / pieces)
        chunks[cut] = tuple(min(step, n - at) for n in x.chunks[cut] for at in range(0, n, step))
    return in_numpy_chunks(operation, x).rechunk(chunks, method="tasks") if chunks else x


def fold_in_tree(reducer: Reducer, x: da.Array, keepdims: bool) -> da.Array:
    call = reducer.call
    states = x.map_blocks(partial(_fold, reducer=reducer), meta=np.empty((0,) * x.ndim, object))
    return da.reduction(
        states,
        _unchanged,
        partial(_finish, reducer),
        call.axes,
        keepdims,
        call.result,
        split_every=_FAN_IN,
        combine=partial(_merge, reducer),
        name=call.name,
        concatenate=False,
        meta=np.empty((0,) * (x.ndim if keepdims else x.ndim - len(call.axes)), call.result),
    )
