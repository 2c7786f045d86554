"""The graph of a reduction by label or by segment.

The groups are cut into *cohorts*, each a chunk of the result along the axis. A cohort is a tree
over the chunks that have some of its members, so that labels which rise cost one pass.
"""

import math
import operator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from numpy.typing import NDArray

from .. import _dispatch, _native
from .._conversion import unmasked
from .._masked import Mask, check_places, groups_with_members, void_slices
from .._signature import KEYS, Arrays, Options, grouped_name
from .._specs import ROWS
from .._types import Array
from .chunks import aligned, has_many_chunks, in_numpy_chunks, meta_of
from .tasks import AcrossChunks, Partial
from .tree import FAN_IN, is_thin, thickened, unchanged

_LEAST_PARTIAL_BYTES = 1 << 20  # worth a task


@dataclass(frozen=True)
class _GroupPartial:
    partial: Partial
    has_members: Mask


@dataclass(frozen=True)
class _Cohort:
    """What the tasks of one do. The options of `tasks` have its number of groups."""

    operation: str
    tasks: AcrossChunks
    first: int
    fill_value: Any

    def fold(
        self,
        starts: list[int],
        keys: tuple[str, ...],
        chunk: Array,
        *companions: Array,
        block_id: tuple[int, ...] = (),
    ) -> _GroupPartial:
        name, options = self.tasks.name, self.tasks.options
        (axis,) = options["axis"]
        values, hidden = unmasked(name, chunk)
        arrays = _dispatch.plain_companions(name, dict(zip(keys, companions, strict=True)))
        labels = arrays["labels"].reshape(-1).astype(np.int64) - self.first
        labels[labels >= options["groups"]] = -1
        arrays = {**arrays, "labels": labels}
        corner = [starts[block_id[axis]] if i == axis else 0 for i in range(values.ndim)]
        states = self.tasks.kernels().fold(values, corner, {**arrays, "hidden": hidden})
        along = {**options, "axis": axis}
        has_members = groups_with_members(values.shape, along, arrays)
        void = ~has_members
        if hidden is not None or "where" in arrays:
            mask = np.broadcast_to(False, values.shape) if hidden is None else hidden
            void = void_slices(mask, along, arrays)
        return _GroupPartial(Partial(states, void, hidden is not None), has_members)

    def merge(self, nested: Any, computing_meta: bool = False, **_: Any) -> Any:
        if computing_meta:
            return np.empty(0, object)
        parts = list(flatten([nested]))
        merged = self.tasks.merge(tuple(part.partial for part in parts))
        return _GroupPartial(merged, np.any([part.has_members for part in parts], 0))

    def finish(self, merged: _GroupPartial, *indices: Array) -> Array:
        """With `indices`, the members were taken at those places."""
        whole, has_members = merged.partial, merged.has_members
        row = ROWS[self.tasks.name]
        (result,) = self.tasks.kernels(allows_void=True).finish((whole.states,))
        void = np.broadcast_to(False if whole.void is None else whole.void, result.shape)
        check_places(row.name, result, void)
        if indices:
            result[~void] = indices[0].reshape(-1)[result[~void]]
        if self.fill_value is not None:
            np.copyto(result, np.asarray(self.fill_value).astype(result.dtype), where=~has_members)
            void = void & has_members
        if whole.is_masked:
            return result if row.counts else np.ma.MaskedArray(result, void.copy())
        if self.tasks.needs_selection and void.any():
            if self.fill_value is not None or has_members.all():
                row.refuse_empty_selection()
            raise ValueError(
                f"{self.operation}: {self.operation.removesuffix('_reduce')} "
                f"{self.first + np.argmin(has_members)} has no members; "
                "expected one in each to choose from, or a fill_value"
            )
        return result


def _check_keys(length: int, options: Options, keys: Arrays) -> None:
    """As a call would, on an array that has no columns."""
    _native.run("count", np.empty((length, 0)), {"axis": 0, "groups": options.get("groups")}, keys)


def _checked_labels(groups: int, labels: Array, places: NDArray[np.int64]) -> Array:
    values, missing = unmasked("group_reduce", labels)
    values = values if missing is None else np.where(missing, -1, values.astype(np.int64))
    if (beyond := np.flatnonzero(values >= np.int64(groups))).size:
        raise ValueError(
            f"group_reduce: labels[{places[beyond[0]]}] is {values[beyond[0]]}; "
            f"expected less than {groups}, the number of groups"
        )
    return values


def _checked_indices(length: int, indices: Array) -> Array:
    _check_keys(length, {}, {"lengths": np.array([len(indices)]), "indices": indices})
    return indices.astype(np.int64)


def _ends_of(length: int, lengths: Array) -> NDArray[np.int64]:
    _check_keys(length, {}, {"lengths": lengths})
    return np.cumsum(lengths, dtype=np.int64)


def _labels_at(places: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of places that follow each other."""
    if not places.size:
        return places
    first, last = np.searchsorted(ends, places[[0, -1]], "right")
    counts = np.diff(np.minimum(ends[first : last + 1], places[-1] + 1), prepend=places[0])
    return np.repeat(np.arange(first, last + 1), counts)


def _whole(keys: Array) -> da.Array:
    return keys.rechunk(-1) if isinstance(keys, da.Array) else da.from_array(keys, -1)


def _taken(array: da.Array, indices: Array, axis: int) -> da.Array:
    return in_numpy_chunks("segment_reduce", array)[(slice(None),) * axis + (indices,)]


def _lazy_labels(keys: Arrays, groups: int, chunks: tuple[int, ...]) -> da.Array:
    places = da.arange(sum(chunks), chunks=(chunks,), dtype=np.int64)
    meta = np.empty(0, np.int64)
    if "lengths" in keys:
        ends = _whole(keys["lengths"]).map_blocks(partial(_ends_of, sum(chunks)), meta=meta)
        return da.blockwise(_labels_at, "i", places, "i", ends, "j", concatenate=True, meta=meta)
    labels = keys["labels"]
    if not isinstance(labels, da.Array):
        return da.from_array(labels, (chunks,))
    check = partial(_checked_labels, groups)
    return da.map_blocks(check, labels.rechunk((chunks,)), places, meta=meta)


def _chunks_of_cohorts(keys: Arrays, starts: list[int], size: int, count: int) -> list[list[int]]:
    """Those that may have some of each one's members, and at least one."""
    known = keys.get("labels", keys.get("lengths"))
    if count == 1 or not isinstance(known, np.ndarray):
        return [list(range(len(starts) - 1))] * count
    ends = np.cumsum(known, dtype=np.int64) if "lengths" in keys else None
    found: list[list[int]] = [[] for _ in range(count)]
    for chunk, (start, end) in enumerate(pairwise(starts)):
        if ends is None:
            labels = known[start:end].astype(np.int64)
            cohorts = np.flatnonzero(np.bincount(labels[labels >= 0] // size))
        else:
            first, last = np.searchsorted(ends, [start, end - 1], "right") // size
            cohorts = np.arange(first, min(last + 1, count))
        for cohort in cohorts:
            found[cohort].append(chunk)
    return [chunks or [0] for chunks in found]


def _only(array: da.Array, axis: int, starts: list[int], chunks: list[int]) -> da.Array:
    """Some chunks along an axis, which the array may be broadcast along."""
    if len(chunks) == len(starts) - 1 or array.numblocks[axis] == 1:
        return array
    return array.blocks[(slice(None),) * axis + (chunks,)]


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


def _at_indices(
    x: da.Array, companions: Arrays, indices: Array, axis: int, by_member: bool
) -> tuple[da.Array, Arrays]:
    """The rows that the segments take, of `x` and of what goes with it."""
    if isinstance(indices, da.Array):
        check = partial(_checked_indices, x.shape[axis])
        indices = _whole(indices).map_blocks(check, meta=np.empty(0, np.int64))
    else:
        indices = indices.astype(np.int64)

    def taken(key: str, array: da.Array) -> da.Array:
        own = axis - (x.ndim - array.ndim)
        stays = own < 0 or array.shape[own] == 1 or (key == "weights" and by_member)
        return array if stays else _taken(array, indices, own)

    return _taken(x, indices, axis), {key: taken(key, a) for key, a in companions.items()}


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
        _check_keys(x.shape[axis], given, keys)
    by_member = "weights" in companions and companions["weights"].ndim == 1
    if by_member:
        companions["weights"] = companions["weights"][(..., *[None] * (x.ndim - axis - 1))]
    if "indices" in keys:
        x, companions = _at_indices(x, companions, keys["indices"], axis, by_member)

    options = {**given, "axis": (axis,), "keepdims": True, "groups": 1, "fill_value": None}
    shape = (*x.shape[:axis], max(x.shape[axis], 1), *x.shape[axis + 1 :])
    if is_thin(replace(AcrossChunks.of(name, options, x, companions, spec), shape=shape)):
        x = thickened(name, x, (axis,))
    options["serial"] = has_many_chunks(x)
    tasks = replace(AcrossChunks.of(name, options, x, companions, spec), shape=shape)
    labels = _lazy_labels(keys, groups, x.chunks[axis])
    companions["labels"] = labels[(..., *[None] * (x.ndim - axis - 1))]
    beside = {key: aligned(array, x) for key, array in companions.items()}
    starts = [0, *accumulate(map(int, x.chunks[axis]))]
    size = _cohort_size(tasks, x, axis)
    meta = meta_of(x, x.ndim, spec.dtype)
    held = np.empty((0,) * x.ndim, object)

    places = []
    if "indices" in keys and ROWS[name].gives_index:  # in one chunk, which every task gets
        places.append(_whole(keys["indices"])[(..., *[None] * (x.ndim - axis - 1))])

    parts = []
    cohorts = _chunks_of_cohorts(keys, starts, size, max(math.ceil(groups / size), 1))
    for number, chunks in enumerate(cohorts):
        count = min(size, groups - number * size)
        own = replace(tasks, options={**options, "groups": count})
        cohort = _Cohort(operation, own, number * size, given.get("fill_value"))
        fold = partial(cohort.fold, [starts[chunk] for chunk in chunks], tuple(beside))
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
                *places,
                chunks=(*x.chunks[:axis], (count,), *x.chunks[axis + 1 :]),
                meta=np.asarray(meta) if ROWS[name].counts else meta,
            )
        )
    return parts[0] if len(parts) == 1 else da.concatenate(parts, axis)
