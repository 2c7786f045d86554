"""The types that the public signatures share."""

from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    SupportsIndex,
    TypeAlias,
    cast,
    overload,
)

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A PyTorch, JAX, Dask, CuPy or xarray array, or anything that `numpy.asarray` takes.

A result is the same kind of array as its input.
"""

Axis: TypeAlias = SupportsIndex | str | Sequence[SupportsIndex | str] | None
"""A name is that of a dimension of xarray's."""

_P = ParamSpec("_P")
_ForNumPy: TypeAlias = NDArray[Any] | Sequence[Any]
# The overloads for a scalar also keep mypy from taking an argument of unknown type for an ndarray.
_OfScalar: TypeAlias = np.generic | NDArray[Any]


class GivesArray(Protocol[_P]):
    @overload
    def __call__(self, x: _ForNumPy, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, x: float, *args: _P.args, **kwargs: _P.kwargs) -> _OfScalar: ...
    @overload
    def __call__(self, x: object, *args: _P.args, **kwargs: _P.kwargs) -> Array: ...


class GivesPair(Protocol[_P]):
    @overload
    def __call__(
        self, x: _ForNumPy, *args: _P.args, **kwargs: _P.kwargs
    ) -> tuple[NDArray[Any], NDArray[Any]]: ...
    @overload
    def __call__(
        self, x: float, *args: _P.args, **kwargs: _P.kwargs
    ) -> tuple[_OfScalar, _OfScalar]: ...
    @overload
    def __call__(self, x: object, *args: _P.args, **kwargs: _P.kwargs) -> tuple[Array, Array]: ...


def gives_array(function: Callable[Concatenate[Array, _P], Array]) -> GivesArray[_P]:
    """Tells a type checker that an ndarray gives an ndarray. The function is unchanged."""
    return cast("GivesArray[_P]", function)


def gives_pair(function: Callable[Concatenate[Array, _P], Array]) -> GivesPair[_P]:
    """The same, for two results."""
    return cast("GivesPair[_P]", function)
