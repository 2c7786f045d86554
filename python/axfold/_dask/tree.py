"""The graph of a reduction across chunks: fold each, merge in a tree, finish.

The tree follows from the chunks alone, so a result does not depend on the workers, on Dask's
settings, or on the order in which tasks happen to end.
"""

import math
from functools import partial
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from .. import _native
from .._signature import Arrays, Options
from .._specs import ROWS
from .chunks import aligned, has_many_chunks, in_numpy_chunks, meta_of, refuse_unknown_sizes
from .tasks import AcrossChunks, Tasks, WithinChunks

FAN_IN = 8  # the partials that a merge holds in memory at once
_JOINED_SLICE = 32  # elements, beside which a state of up to 64 bytes weighs little
_JOINED_BYTES = 32 << 20


def _fold(tasks: Tasks, chunk: Any, computing_meta: bool = False, **_: Any) -> Any:
    return chunk if computing_meta else tasks.fold(chunk, (), {})


def _fold_in_place(
    tasks: Tasks,
    starts: list[list[int]],
    keys: tuple[str, ...],
    chunk: Any,
    *companions: Any,
    block_id: tuple[int, ...] = (),
) -> Any:
    corner = tuple(s[i] for s, i in zip(starts, block_id, strict=False))
    return tasks.fold(chunk, corner, dict(zip(keys, companions, strict=True)))


def unchanged(folded: Any, **_: Any) -> Any:
    return folded


def _merge(tasks: Tasks, nested: Any, computing_meta: bool = False, **_: Any) -> Any:
    return np.empty(0, object) if computing_meta else tasks.merge(tuple(flatten([nested])))


def _finish(
    tasks: Tasks, part: int, nested: Any, keepdims: bool, computing_meta: bool = False, **_: Any
) -> Any:
    if computing_meta:
        return nested
    result = tasks.finish(tuple(flatten([nested])))[part]
    return (result if keepdims else result.squeeze(tasks.options["axis"]))[()]  # or a scalar


def is_thin(tasks: AcrossChunks) -> bool:
    """Whether the states would weigh over half as much as their chunks. Then a copy costs less."""
    part = tasks.longest_part
    return part is not None and part * tasks.dtype.itemsize < 2 * tasks.kernels().state_bytes


def thickened(operation: str, x: da.Array, axes: tuple[int, ...]) -> da.Array:
    """Joins chunks that are thin along `axes`, and cuts a kept axis so that none grows large."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    if not kept or not math.prod(x.shape) > 0:  # it is NaN if a size is unknown
        return x
    given = [max(extents) for extents in x.chunks]
    sizes = list(given)
    for axis in axes:
        factor = max(_JOINED_SLICE // math.prod(sizes[i] for i in axes), 1)
        sizes[axis] = min(sizes[axis] * factor, x.shape[axis])
    growth = math.prod(sizes) / math.prod(given)
    pieces = min(growth, math.prod(sizes) * x.dtype.itemsize / _JOINED_BYTES)
    chunks: dict[int, Any] = {i: sizes[i] for i in axes if sizes[i] != given[i]}
    if pieces > 1:
        cut = next((i for i in kept if sizes[i] >= pieces), max(kept, key=sizes.__getitem__))
        step = math.ceil(sizes[cut] / pieces)
        chunks[cut] = tuple(min(step, n - at) for n in x.chunks[cut] for at in range(0, n, step))
    return in_numpy_chunks(operation, x).rechunk(chunks, method="tasks") if chunks else x


def _starts(tasks: AcrossChunks, x: da.Array) -> list[list[int]]:
    """Of the chunks along each axis, which the fold of an index must know."""
    if tasks.longest_part is None:
        refuse_unknown_sizes(tasks.name, x)
    return [
        [0, *accumulate(map(int, sizes))] if axis in tasks.options["axis"] else [0] * len(sizes)
        for axis, sizes in enumerate(x.chunks)
    ]


def _partials(tasks: Tasks, x: da.Array, starts: list[list[int]], arrays: Arrays) -> da.Array:
    """An array of them, for a fold that needs more than its chunk."""
    fold = partial(_fold_in_place, tasks, starts, tuple(arrays))
    companions = [aligned(array, x) for array in arrays.values()]
    return x.map_blocks(fold, *companions, meta=np.empty((0,) * x.ndim, object))


def reduce_in_tree(
    name: str, x: da.Array, given: Options, arrays: Arrays, spec: _native.ResultSpec
) -> tuple[da.Array, ...]:
    """An array for each result. Computed together, two results fold each chunk once."""
    axes = tuple(spec.reduced_axes)
    options = {**given, "axis": axes, "keepdims": True}
    if is_thin(AcrossChunks.of(name, options, x, arrays, spec)):
        x = thickened(name, x, axes)
    options["serial"] = has_many_chunks(x)
    is_within = all(len(x.chunks[axis]) == 1 for axis in axes)
    tasks = (
        WithinChunks(name, options)
        if is_within
        else AcrossChunks.of(name, options, x, arrays, spec)
    )
    fold: Any = partial(_fold, tasks)
    meta = meta_of(x, len(spec.source_axes), spec.dtype)
    if ROWS[name].counts:
        meta = np.asarray(meta)
    starts = _starts(tasks, x) if isinstance(tasks, AcrossChunks) and ROWS[name].gives_index else []
    if starts or arrays:
        x, fold = _partials(tasks, x, starts, arrays), unchanged
    return tuple(
        da.reduction(
            x,
            fold,
            partial(_finish, tasks, part),
            axes,
            bool(given.get("keepdims")),
            spec.dtype,
            split_every=FAN_IN,
            combine=partial(_merge, tasks),
            name=name,
            concatenate=False,
            meta=meta,
        )
        for part in range(spec.results)
    )
