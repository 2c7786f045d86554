"""What the tasks of a reduction by label or by segment do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.core import flatten

from .. import _dispatch
from .._conversion import as_numpy, unmasked
from .._masked import Mask, check_places, groups_with_members, void_slices
from .._specs import ROWS
from .._types import Array
from .keys import Picks
from .tasks import AcrossChunks, Partial


@dataclass(frozen=True)
class GroupPartial:
    partial: Partial
    has_members: Mask


@dataclass(frozen=True)
class Cohort:
    """What the tasks of one do. The options of `tasks` have its number of groups."""

    operation: str
    tasks: AcrossChunks
    first: int
    fill_value: Any

    def fold(
        self,
        chunks: list[tuple[int, int]],
        keys: tuple[str, ...],
        chunk: Array,
        *companions: Array,
        block_id: tuple[int, ...] = (),
    ) -> GroupPartial:
        """`chunks` has the number and the start of each that this cohort folds."""
        name, options = self.tasks.name, self.tasks.options
        (axis,) = options["axis"]
        number, start = chunks[block_id[axis]]
        arrays = dict(zip(keys, companions, strict=True))
        members = None
        if "picks" in arrays:
            picks: Picks = arrays.pop("picks").item()
            own = range(self.first, self.first + options["groups"])
            members, chunk, arrays = picks.taken(number, own, axis, as_numpy(name, chunk), arrays)
        values, hidden = unmasked(name, chunk)
        arrays = _dispatch.plain_companions(name, arrays)
        labels = arrays["labels"].reshape(-1).astype(np.int64) - self.first
        labels[labels >= options["groups"]] = -1
        arrays = {**arrays, "labels": labels}
        corner = [start if i == axis else 0 for i in range(values.ndim)]
        beside = {**arrays, "hidden": hidden, "indices": members}
        states = self.tasks.kernels().fold(values, corner, beside)
        along = {**options, "axis": axis}
        has_members = groups_with_members(values.shape, along, arrays)
        void = ~has_members
        if hidden is not None or "where" in arrays:
            mask = np.broadcast_to(False, values.shape) if hidden is None else hidden
            void = void_slices(mask, along, arrays)
        return GroupPartial(Partial(states, void, hidden is not None), has_members)

    def merge(self, nested: Any, computing_meta: bool = False, **_: Any) -> Any:
        if computing_meta:
            return np.empty(0, object)
        parts = list(flatten([nested]))
        merged = self.tasks.merge(tuple(part.partial for part in parts))
        return GroupPartial(merged, np.any([part.has_members for part in parts], 0))

    def finish(self, merged: GroupPartial, *picks: Array) -> Array:
        """With `picks`, an index is a member's number so far."""
        whole, has_members = merged.partial, merged.has_members
        row = ROWS[self.tasks.name]
        (result,) = self.tasks.kernels(allows_void=True).finish((whole.states,))
        void = np.broadcast_to(False if whole.void is None else whole.void, result.shape)
        check_places(row.name, result, void)
        if picks:
            result[~void] = picks[0].item().indices[result[~void]]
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
