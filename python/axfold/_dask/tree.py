"""The graph of a reduction across chunks: fold each, merge in a tree, finish.

The tree follows from the chunks alone, so a result does not depend on the workers, on Dask's
settings, or on the order in which tasks happen to end.
"""

import itertools
import math
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from .reducers import Reducer

_FAN_IN = 8  # the states that a merge holds in memory at once
# A state has up to seven numbers for each slice, so for shorter slices it would outweigh its chunk.
_LEAST_SLICE = 32
_JOINED_BYTES = 32 << 20


class _Nothing(NamedTuple):
    """The state of chunks that are empty along a reduced axis: one of them."""

    chunk: NDArray[Any]


def _fold(chunk: Any, reducer: Reducer, block_id: tuple[int, ...] = ()) -> Any:
    chunk = np.asarray(chunk)
    if any(chunk.shape[axis] == 0 for axis in reducer.call.axes):
        return _Nothing(chunk)
    with np.errstate(all="ignore"):
        return reducer.fold(chunk, block_id)


def _merge(reducer: Reducer, states: list[Any]) -> Any:
    filled = [state for state in states if not isinstance(state, _Nothing)]
    with np.errstate(all="ignore"):
        return reducer.merge(filled) if filled else states[0]


def _finish(reducer: Reducer, states: list[Any]) -> NDArray[Any]:
    state = _merge(reducer, states)
    if isinstance(state, _Nothing):
        return reducer.call.run(state.chunk)
    with np.errstate(all="ignore"):
        return reducer.finish(state)


def thickened(x: da.Array, axes: tuple[int, ...]) -> da.Array:
    """Joins chunks that are thin along `axes`, and cuts a kept axis so that none grows large."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    if not kept or not math.prod(x.shape) > 0:  # it is NaN if a size is unknown
        return x
    sizes = list(x.chunksize)
    for axis in axes:
        factor = max(_LEAST_SLICE // math.prod(sizes[i] for i in axes), 1)
        sizes[axis] = min(sizes[axis] * factor, x.shape[axis])
    growth = math.prod(sizes) / math.prod(x.chunksize)
    pieces = min(growth, math.prod(sizes) * x.itemsize / _JOINED_BYTES)
    chunks: dict[int, Any] = {i: sizes[i] for i in axes if sizes[i] != x.chunksize[i]}
    if pieces > 1:
        cut = next((i for i in kept if sizes[i] >= pieces), max(kept, key=sizes.__getitem__))
        step = math.ceil(sizes[cut] / pieces)
        chunks[cut] = tuple(min(step, n - at) for n in x.chunks[cut] for at in range(0, n, step))
    return x.rechunk(chunks, method="tasks") if chunks else x


def fold_in_tree(reducer: Reducer, x: da.Array) -> da.Array:
    """The result keeps the reduced axes, with extent 1."""
    call = reducer.call
    name = f"{call.name}-{tokenize(x, call)}"
    states = x.map_blocks(_fold, reducer, meta=np.empty((0,) * x.ndim, object), token=call.name)

    groups: dict[tuple[int, ...], list[Any]] = {}
    for block in itertools.product(*map(range, x.numblocks)):
        target = tuple(0 if axis in call.axes else i for axis, i in enumerate(block))
        groups.setdefault(target, []).append((states.name, *block))

    tasks: dict[Any, Any] = {}
    for target, keys in groups.items():
        while len(keys) > _FAN_IN:
            batches = [keys[i : i + _FAN_IN] for i in range(0, len(keys), _FAN_IN)]
            keys = [(f"merge-{name}", len(tasks) + i) for i in range(len(batches))]
            tasks |= {key: (_merge, reducer, b) for key, b in zip(keys, batches, strict=True)}
        tasks[(name, *target)] = (_finish, reducer, keys)

    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[states])
    chunks = [(1,) if axis in call.axes else extents for axis, extents in enumerate(x.chunks)]
    return da.Array(graph, name, chunks, meta=np.empty((0,) * x.ndim, call.result))
