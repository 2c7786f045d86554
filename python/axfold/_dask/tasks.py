"""What the tasks of a reduction do. They pass on *partials*, whose bytes only C++ reads."""

import math
from dataclasses import dataclass
from typing import Any, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._signature import Options, mapped
from .._specs import stand_in

Chunk = NDArray[Any]


@dataclass(frozen=True)
class WithinChunks:
    """For slices that each lie in one chunk, whose partial is simply its results."""

    name: str
    options: Options

    def fold(self, chunk: Chunk, corner: tuple[int, ...]) -> Any:
        results = mapped(np.asarray, _native.run(self.name, chunk, self.options, {}))
        return results if isinstance(results, tuple) else (results,)

    def merge(self, partials: tuple[Any, ...]) -> Any:
        (only,) = partials
        return only

    finish = merge


@dataclass(frozen=True)
class AcrossChunks:
    """The arguments of `_native.ChunkedReduction`, in a form that can be sent to a worker."""

    name: str
    options: Options
    shape: tuple[float, ...]
    dtype: np.dtype[Any]
    longest_part: int | None

    @classmethod
    def of(cls, name: str, options: Options, x: da.Array) -> Self:
        axes = options["axis"]
        is_known = not any(math.isnan(x.shape[axis]) for axis in axes)
        longest_part = math.prod(int(max(x.chunks[axis])) for axis in axes) if is_known else None
        return cls(name, options, x.shape, x.dtype, longest_part)

    def kernels(self) -> _native.ChunkedReduction:
        whole = stand_in(self.shape, self.dtype)
        return _native.ChunkedReduction(self.name, whole, self.options, self.longest_part)

    def fold(self, chunk: Chunk, corner: tuple[int, ...]) -> Any:
        return self.kernels().fold(chunk, corner)

    def merge(self, partials: tuple[Any, ...]) -> Any:
        return self.kernels().merge(partials)

    def finish(self, partials: tuple[Any, ...]) -> Any:
        return self.kernels().finish(partials)


Tasks = WithinChunks | AcrossChunks
