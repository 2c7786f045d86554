"""Labels, lengths and indices, as the chunks along their axis need them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._conversion import unmasked
from .._signature import Arrays, Options
from .._types import Array

MEMBER_WEIGHTS = "member_weights"  # one for each index, in one chunk that every task gets


def check_keys(length: int, options: Options, keys: Arrays) -> None:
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


def _ends_of(length: int, lengths: Array) -> NDArray[np.int64]:
    check_keys(length, {}, {"lengths": lengths})
    return np.cumsum(lengths, dtype=np.int64)


def _labels_at(places: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of places that follow each other."""
    if not places.size:
        return places
    first, last = np.searchsorted(ends, places[[0, -1]], "right")
    counts = np.diff(np.minimum(ends[first : last + 1], places[-1] + 1), prepend=places[0])
    return np.repeat(np.arange(first, last + 1), counts)


def whole(keys: Array) -> da.Array:
    return keys.rechunk(-1) if isinstance(keys, da.Array) else da.from_array(keys, -1)


def lazy_labels(keys: Arrays, groups: int, chunks: tuple[int, ...]) -> da.Array:
    places = da.arange(sum(chunks), chunks=(chunks,), dtype=np.int64)
    meta = np.empty(0, np.int64)
    if "lengths" in keys:
        ends = whole(keys["lengths"]).map_blocks(partial(_ends_of, sum(chunks)), meta=meta)
        return da.blockwise(_labels_at, "i", places, "i", ends, "j", concatenate=True, meta=meta)
    labels = keys["labels"]
    if not isinstance(labels, da.Array):
        return da.from_array(labels, (chunks,))
    check = partial(_checked_labels, groups)
    return da.map_blocks(check, labels.rechunk((chunks,)), places, meta=meta)


@dataclass(frozen=True)
class Picks:
    """Which members of some segments each chunk has, so that no row leaves its chunk."""

    indices: NDArray[np.int64]
    starts: list[int]  # of the chunks
    members: list[NDArray[np.int64]]  # rising
    ends: NDArray[np.int64]  # of the segments

    @classmethod
    def of(cls, starts: list[int], lengths: Array, indices: Array) -> Self:
        check_keys(starts[-1], {}, {"lengths": lengths, "indices": indices})
        places = indices.astype(np.int64)
        chunks = np.searchsorted(starts, places, "right") - 1
        cuts = np.cumsum(np.bincount(chunks, minlength=len(starts) - 1))[:-1]
        members = np.split(np.argsort(chunks, kind="stable"), cuts)
        return cls(places, starts, members, np.cumsum(lengths, dtype=np.int64))

    def labels(self, members: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self.ends, members, "right")

    def taken(
        self, number: int, segments: range, axis: int, chunk: Array, arrays: Arrays
    ) -> tuple[NDArray[np.int64], Array, Arrays]:
        """Those segments' members in a chunk, their rows, and their labels and companions."""
        bounds = [self.ends[end - 1] if end else 0 for end in (segments.start, segments.stop)]
        members = self.members[number][slice(*np.searchsorted(self.members[number], bounds))]
        places = self.indices[members] - self.starts[number]
        rows = {"labels": self.labels(members)}
        for key, array in arrays.items():
            if key == MEMBER_WEIGHTS:
                rows["weights"] = array.take(members, axis)
            else:
                rows[key] = array if array.shape[axis] == 1 else array.take(places, axis)
        return members, chunk.take(places, axis), rows


def _held_picks(starts: list[int], lengths: Array, indices: Array) -> NDArray[np.object_]:
    return np.array([Picks.of(starts, lengths, indices)], object)


def lazy_picks(keys: Arrays, starts: list[int]) -> da.Array:
    """Its one element is the `Picks`."""
    return da.blockwise(
        partial(_held_picks, starts),
        "k",
        *(whole(keys["lengths"]), "i", whole(keys["indices"]), "j"),
        new_axes={"k": 1},
        concatenate=True,
        meta=np.empty(0, object),
    )


def chunks_of_cohorts(keys: Arrays, starts: list[int], size: int, count: int) -> list[list[int]]:
    """Those that may have some of each one's members, and at least one."""
    if count == 1 or any(isinstance(array, da.Array) for array in keys.values()):
        return [list(range(len(starts) - 1))] * count
    if "indices" in keys:
        picks = Picks.of(starts, keys["lengths"], keys["indices"])
        labels = map(picks.labels, picks.members)
    elif "lengths" in keys:
        ends = np.cumsum(keys["lengths"], dtype=np.int64)
        firsts, lasts = (
            np.searchsorted(ends, at, "right") for at in (starts, np.add(starts[1:], -1))
        )
        labels = map(np.arange, firsts, lasts + 1)
    else:
        labels = map(np.asarray, np.split(keys["labels"], starts[1:-1]))
    found: list[list[int]] = [[] for _ in range(count)]
    for chunk, own in enumerate(labels):
        for cohort in np.flatnonzero(np.bincount(own[own >= 0].astype(np.int64) // size)):
            found[cohort].append(chunk)
    return [chunks or [0] for chunks in found]
