"""The types that the public signatures share."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

Array: TypeAlias = Any
"""A PyTorch, JAX, Dask or CuPy array, or anything that `numpy.asarray` takes.

A result is the same kind of array as its input.
"""

Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

PARTS = {"minmax": ("min", "max"), "moments": ("mean", "var")}
"""The reductions whose results `Backend.reduce_twice` gives."""


class Backend(Protocol):
    """A module that runs the array API on one kind of array. None is an option not given."""

    def reduce(
        self,
        name: str,
        x: Array,
        axis: Axis,
        keepdims: bool,
        out: Array,
        dtype: Any,
        correction: float | None,
        /,
    ) -> Array: ...

    def reduce_twice(
        self, name: str, x: Array, axis: Axis, keepdims: bool, /
    ) -> tuple[Array, Array]: ...

    def transpose(self, x: Array, axes: Axis, out: Array, /) -> Array: ...

    def equalization_scale(
        self, x: Array, weights: tuple[Array, ...], alpha: float, /
    ) -> Array: ...
