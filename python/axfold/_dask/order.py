"""Graphs of order statistics. A quantile needs whole slices; top-k merges the chunks' winners."""

import math
import operator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask.utils import format_bytes, parse_bytes

from .. import _native
from .._conversion import as_ndarray
from .._signature import Arrays, Options, listed_axes
from .._specs import stand_in
from .._types import Array
from .chunks import (
    aligned,
    has_many_chunks,
    in_whole_slices,
    meta_of,
    refuse_unknown_sizes,
    run_on_chunk,
)
from .tree import FAN_IN, unchanged


def _check_slice_fits(name: str, x: da.Array, axes: list[int]) -> None:
    """A chunk may be as large as Dask would make it, or as one is already."""
    needed = math.prod(x.shape[axis] for axis in axes) * x.dtype.itemsize
    present = math.prod(map(max, x.chunks)) * x.dtype.itemsize
    limit = parse_bytes(dask.config.get("array.chunk-size"))
    if needed > limit and needed > present:
        raise ValueError(
            f"{name}: one slice has {format_bytes(needed)}, which is too large for one chunk; "
            f"expected at most {format_bytes(limit)}, Dask's array.chunk-size. Raise that, or "
            f"rechunk x to one chunk along axes {tuple(axes)}"
        )


def quantiles_by_chunk(
    name: str, x: da.Array, options: Options, arrays: Arrays, spec: _native.ResultSpec
) -> da.Array:
    axes = spec.reduced_axes
    if x.size > 0 or math.isnan(x.size):
        _check_slice_fits(name, x, axes)
    x = in_whole_slices(name, x, axes)
    own = tuple(range(x.ndim))
    new = {x.ndim + i: extent for i, extent in enumerate(spec.leading)}
    masks = [aligned(arrays["where"], x), own] if "where" in arrays else []
    each = {**options, "axis": tuple(axes), "keepdims": True, "serial": has_many_chunks(x)}
    kept = da.blockwise(
        partial(run_on_chunk, name, each),
        (*new, *own),
        *(x, own, *masks),
        new_axes=new,
        adjust_chunks=dict.fromkeys(axes, 1),
        align_arrays=False,
        meta=meta_of(x, len(new) + x.ndim, spec.dtype),
        token=name,
    )
    if options.get("keepdims") or not axes:
        return kept
    return kept[(*[slice(None)] * len(new), *(0 if i in axes else slice(None) for i in own))]


@dataclass(frozen=True)
class _Winners:
    values: Array
    indices: Array


def _best_of(options: Options, x: Array) -> tuple[Array, Array]:
    k = min(options["k"], x.shape[options["axis"]])
    best: tuple[Array, Array] = _native.run("topk", x, {**options, "k": k}, {})
    return best


def _winners_of_chunk(
    options: Options, starts: list[int], chunk: Array, block_id: tuple[int, ...] = ()
) -> _Winners:
    values, indices = _best_of(options, as_ndarray("topk", chunk))
    return _Winners(values, indices + starts[block_id[options["axis"]]])


def _merge(options: Options, nested: Any, computing_meta: bool = False, **_: Any) -> Any:
    """The parts are in order, so a tie still goes to the lower index."""
    if computing_meta:
        return np.empty(0, object)
    parts, axis = list(flatten([nested])), options["axis"]
    values, places = _best_of(options, np.concatenate([part.values for part in parts], axis))
    indices = np.concatenate([part.indices for part in parts], axis)
    return _Winners(values, np.take_along_axis(indices, places, axis))


def topk_in_tree(x: da.Array, given: Options) -> tuple[da.Array, ...]:
    """Computed together, the values and the indices read each chunk once."""
    axes = listed_axes("topk", given["axis"], x.ndim) or []
    if any(-x.ndim <= axis < x.ndim and math.isnan(x.shape[axis]) for axis in axes):
        refuse_unknown_sizes("topk", x)
    spec = _native.result_spec("topk", stand_in(x.shape, x.dtype), given, {})
    (axis,) = spec.reduced_axes
    options = {**given, "k": operator.index(given["k"]), "axis": axis, "serial": has_many_chunks(x)}
    starts = [0, *accumulate(map(int, x.chunks[axis]))]
    winners = x.map_blocks(
        partial(_winners_of_chunk, options, starts), meta=np.empty((0,) * x.ndim, object)
    )
    merge = partial(_merge, options)
    merged = da.reduction(
        winners,
        unchanged,
        merge,
        axis,
        True,
        object,
        split_every=FAN_IN,
        combine=merge,
        name="topk",
        concatenate=False,
        meta=np.empty((0,) * x.ndim, object),
    )
    chunks = (*x.chunks[:axis], (options["k"],), *x.chunks[axis + 1 :])
    return tuple(
        merged.map_blocks(
            operator.attrgetter(field), chunks=chunks, meta=np.empty((0,) * x.ndim, dtype)
        )
        for field, dtype in (("values", spec.dtype), ("indices", np.int64))
    )
