"""The graph of a running total: each chunk goes on from the carries of the one before it."""

import math
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from .. import _native
from .._conversion import as_ndarray
from .._signature import Options
from .._types import Array
from .chunks import in_numpy_chunks, refuse_unknown_sizes


def _scan_chunk(name: str, options: Options, chunk: Array, earlier: Any = None) -> tuple[Any, Any]:
    """The chunk's result, and the carries after it."""
    x = as_ndarray(name, chunk)
    if x.size == 0:
        return _native.run(name, x, options, {}), earlier
    after = np.empty(x.size // x.shape[options["axis"]] * _native.CARRY_BYTES, np.uint8)
    return _native.run(name, x, options, {"before": earlier, "after": after}), after


def _flattened(name: str, x: da.Array) -> da.Array:
    if math.isnan(math.prod(x.shape)):
        refuse_unknown_sizes(name, x)
    return in_numpy_chunks(name, x).reshape(-1)


def scan_in_turn(name: str, x: da.Array, options: Options, spec: _native.ResultSpec) -> da.Array:
    if spec.is_flat and x.ndim != 1:
        x = _flattened(name, x)
    axis = 0 if spec.is_flat else spec.reduced_axes[0]
    scan = partial(_scan_chunk, name, {**options, "axis": axis})
    # This lends its type and its keys. Rebuilding it, as `persist` does, works with query planning.
    like = x.map_blocks(scan, meta=np.empty((0,) * x.ndim, spec.dtype))
    layer: dict[Any, Any] = {}
    for source, key in zip(flatten(x.__dask_keys__()), flatten(like.__dask_keys__()), strict=True):
        label, *place = key
        both, carries = f"both-{label}", f"carries-{label}"
        before = (carries, *place[:axis], place[axis] - 1, *place[axis + 1 :])
        layer[both, *place] = (scan, source, before if place[axis] else None)
        layer[key] = (getitem, (both, *place), 0)
        layer[carries, *place] = (getitem, (both, *place), 1)
    rebuild, arguments = like.__dask_postpersist__()
    return rebuild(HighLevelGraph.from_collections(label, layer, dependencies=[x]), *arguments)
