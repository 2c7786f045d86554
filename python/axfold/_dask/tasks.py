"""What the tasks of a reduction do. They pass on *partials*, whose bytes only C++ reads."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _dispatch, _native
from .._conversion import unmasked
from .._masked import Mask, check_places, void_slices
from .._signature import Arrays, Options, mapped
from .._specs import ROWS, stand_in
from .._types import Array


@dataclass(frozen=True)
class WithinChunks:
    """For slices that each lie in one chunk, whose partial is simply its results."""

    name: str
    options: Options

    def fold(self, chunk: Array, corner: tuple[int, ...], arrays: Arrays) -> Any:
        results = mapped(np.asanyarray, _dispatch.run(self.name, chunk, self.options, arrays))
        return results if isinstance(results, tuple) else (results,)

    def merge(self, partials: tuple[Any, ...]) -> Any:
        (only,) = partials
        return only

    finish = merge


class Partial(NamedTuple):
    states: NDArray[np.uint8]
    void: Mask | None  # the slices that have had no element; None if there are none, or no matter
    is_masked: bool


@dataclass(frozen=True)
class AcrossChunks:
    """The arguments of `_native.ChunkedReduction`, in a form that can be sent to a worker."""

    name: str
    options: Options
    shape: tuple[float, ...]
    dtype: np.dtype[Any]
    weight_dtype: np.dtype[Any] | None
    longest_part: int | None
    needs_selection: bool

    @classmethod
    def of(
        cls, name: str, options: Options, x: da.Array, arrays: Arrays, spec: _native.ResultSpec
    ) -> Self:
        axes = options["axis"]
        is_known = not any(math.isnan(x.shape[axis]) for axis in axes)
        longest_part = math.prod(int(max(x.chunks[axis])) for axis in axes) if is_known else None
        weights = arrays["weights"].dtype if "weights" in arrays else None
        return cls(name, options, x.shape, x.dtype, weights, longest_part, spec.needs_selection)

    def kernels(self, allows_void: bool = False) -> _native.ChunkedReduction:
        whole = stand_in(self.shape, self.dtype)
        weights = None if self.weight_dtype is None else stand_in((), self.weight_dtype)
        options = {**self.options, "allows_void": allows_void}
        return _native.ChunkedReduction(
            self.name, whole, options, {"weights": weights}, self.longest_part
        )

    def fold(self, chunk: Array, corner: tuple[int, ...], arrays: Arrays) -> Partial:
        values, hidden = unmasked(self.name, chunk)
        arrays = _dispatch.plain_companions(self.name, arrays)
        states = self.kernels().fold(values, corner, {**arrays, "hidden": hidden})
        void = None
        if hidden is not None or "where" in arrays or values.size == 0:
            mask = np.broadcast_to(False, values.shape) if hidden is None else hidden
            void = void_slices(mask, self.options, arrays)
        return Partial(states, void, hidden is not None)

    def merge(self, partials: tuple[Partial, ...]) -> Partial:
        states = self.kernels().merge(tuple(partial.states for partial in partials))
        return Partial(states, *_emptiness(partials))

    def finish(self, partials: tuple[Partial, ...]) -> Any:
        void, is_masked = _emptiness(partials)
        row = ROWS[self.name]
        is_refused = self.needs_selection and not is_masked and void is not None and void.any()
        kernels = self.kernels(allows_void=bool(is_masked or is_refused))
        results = kernels.finish(tuple(partial.states for partial in partials))
        if is_refused:
            row.refuse_empty_selection()
        if not is_masked or row.counts:
            return results
        void = np.zeros(results[0].shape, bool) if void is None else void
        check_places(self.name, results[0], void)
        return [np.ma.MaskedArray(result, void.copy()) for result in results]


def _emptiness(partials: tuple[Partial, ...]) -> tuple[Mask | None, bool]:
    voids = [partial.void for partial in partials if partial.void is not None]
    void = reduce(np.logical_and, voids) if len(voids) == len(partials) else None
    return void, any(partial.is_masked for partial in partials)


Tasks = WithinChunks | AcrossChunks
