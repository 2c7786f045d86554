"""The graph of a reduction by label or by segment.

The groups are cut into *cohorts*, each a chunk of the result along the axis. A cohort is a tree
over the chunks that have some of its members, so that labels which rise cost one pass.
"""

import math
import operator
from dataclasses import replace
from functools import partial
from itertools import accumulate

import dask.array as da
import numpy as np

from .. import _native
from .._signature import KEYS, Arrays, Options, grouped_name
from .._specs import ROWS
from .chunks import aligned, has_many_chunks, meta_of
from .cohorts import Cohort
from .keys import MEMBER_WEIGHTS, check_keys, chunks_of_cohorts, lazy_labels, lazy_picks, whole
from .tasks import AcrossChunks
from .tree import FAN_IN, is_thin, thickened, unchanged

_LEAST_PARTIAL_BYTES = 1 << 20  # worth a task


def _only(array: da.Array, axis: int, starts: list[int], chunks: list[int]) -> da.Array:
    """Some chunks along an axis, which the array may be broadcast along."""
    if (
        len(chunks) == len(starts) - 1
        or math.prod(array.numblocks) == 1
        or array.numblocks[axis] == 1
    ):
        return array
    runs = np.split(chunks, np.flatnonzero(np.diff(chunks) > 1) + 1)
    spans = [slice(starts[run[0]], starts[run[-1] + 1]) for run in runs]
    return da.concatenate([array[(slice(None),) * axis + (span,)] for span in spans], axis)


def _cohort_size(tasks: AcrossChunks, x: da.Array, axis: int) -> int:
    """A partial weighs about as much as a chunk."""
    columns = math.prod(max(extents) for i, extents in enumerate(x.chunks) if i != axis)
    group_bytes = tasks.kernels().state_bytes * (columns if columns > 0 else 1)
    chunk_bytes = max(x.chunks[axis]) * (columns if columns > 0 else 1) * x.dtype.itemsize
    return max(int(max(chunk_bytes, _LEAST_PARTIAL_BYTES) // group_bytes), 1)


def _number_of_groups(options: Options, keys: Arrays) -> int:
    if "lengths" in keys:
        return len(keys["lengths"])
    if options.get("groups") is not None:
        return operator.index(options["groups"])
    if isinstance(keys["labels"], da.Array):
        raise ValueError(
            "group_reduce: the labels are lazy and groups is None; expected the number of groups, "
            "since the result's shape must be known"
        )
    return max(int(keys["labels"].max()) + 1, 0) if keys["labels"].size else 0


def reduce_groups(
    name: str, x: da.Array, given: Options, arrays: Arrays, spec: _native.ResultSpec
) -> da.Array:
    """The keys among `arrays` are ndarrays or lazy, and the others lazy."""
    operation = grouped_name(arrays)
    (axis,) = spec.reduced_axes
    keys = {key: array for key, array in arrays.items() if key in KEYS}
    companions = {key: array for key, array in arrays.items() if key not in KEYS}
    groups = _number_of_groups(given, keys)
    if not any(isinstance(array, da.Array) for array in keys.values()):
        check_keys(x.shape[axis], given, keys)
    along = (..., *[None] * (x.ndim - axis - 1))
    by_member = "weights" in arrays and arrays["weights"].ndim == 1 and arrays["weights"].size != 1
    if by_member:
        companions["weights"] = companions["weights"][along]

    if 0 in x.chunks[axis] and x.numblocks[axis] > 1:  # which a slice would drop
        x = x.rechunk({axis: tuple(filter(None, x.chunks[axis])) or (0,)})
    options = {**given, "axis": (axis,), "keepdims": True, "groups": 1, "fill_value": None}
    shape = (*x.shape[:axis], max(x.shape[axis], 1), *x.shape[axis + 1 :])
    if is_thin(replace(AcrossChunks.of(name, options, x, companions, spec), shape=shape)):
        x = thickened(name, x, (axis,))
    options["serial"] = has_many_chunks(x)
    tasks = replace(AcrossChunks.of(name, options, x, companions, spec), shape=shape)
    starts = [0, *accumulate(map(int, x.chunks[axis]))]
    shared = {}
    if "indices" not in keys:
        companions["labels"] = lazy_labels(keys, groups, x.chunks[axis])[along]
    else:
        shared["picks"] = lazy_picks(keys, starts)
        if by_member:
            shared[MEMBER_WEIGHTS] = whole(companions.pop("weights"))[(None,) * axis]
    beside = {key: aligned(array, x) for key, array in companions.items()} | shared
    size = _cohort_size(tasks, x, axis)
    meta = meta_of(x, x.ndim, spec.dtype)
    held = np.empty((0,) * x.ndim, object)

    picks = [shared["picks"]] if shared and ROWS[name].gives_index else []

    parts = []
    cohorts = chunks_of_cohorts(keys, starts, size, max(math.ceil(groups / size), 1))
    for number, chunks in enumerate(cohorts):
        count = min(size, groups - number * size)
        own = replace(tasks, options={**options, "groups": count})
        cohort = Cohort(operation, own, number * size, given.get("fill_value"))
        fold = partial(cohort.fold, [(chunk, starts[chunk]) for chunk in chunks], tuple(beside))
        chosen = [_only(array, axis, starts, chunks) for array in (x, *beside.values())]
        merged = da.reduction(
            da.map_blocks(fold, *chosen, meta=held),
            unchanged,
            cohort.merge,
            axis,
            True,
            object,
            split_every=FAN_IN,
            combine=cohort.merge,
            name=operation,
            concatenate=False,
            meta=held,
        )
        parts.append(
            merged.map_blocks(
                cohort.finish,
                *picks,
                chunks=(*x.chunks[:axis], (count,), *x.chunks[axis + 1 :]),
                meta=np.asarray(meta) if ROWS[name].counts else meta,
            )
        )
    return parts[0] if len(parts) == 1 else da.concatenate(parts, axis)
