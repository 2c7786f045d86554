"""Scales that move range from activations into weights before quantization."""

from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import NDArray

from ._backends import backend_of, own_backend
from ._channel_range import ChannelRange
from ._conversion import as_ndarray
from ._options import as_number
from ._types import Array

_NAME = "equalization_scale"


def _plain(array: Array) -> Array:
    return as_ndarray(_NAME, array) if own_backend(array) is None else array


def _rank(array: Array) -> int:
    return int((array if hasattr(array, "ndim") else _plain(array)).ndim)


@overload
def equalization_scale(
    x: NDArray[Any] | ChannelRange, w: NDArray[Any] | Sequence[NDArray[Any]], *, alpha: float = 0.5
) -> NDArray[Any]: ...
@overload
def equalization_scale(x: object, w: object, *, alpha: float = 0.5) -> Array: ...
def equalization_scale(x: Array, w: Array, *, alpha: float = 0.5) -> Array:
    """The scale S of each channel, to be used as x * S and w / S.

    `x` is [..., K]. `w` is [N, K], or a list of such weights that share the input. With
    a = max|x| and b = max|w| by column, S = b^(1 - alpha) / a^alpha, and 1 where either is 0.
    The result is float32, or float64 if an input is. A `ChannelRange` may stand in for `x`. If
    some input is a PyTorch, JAX, Dask or CuPy array, the result is of the first such kind.
    """
    is_several = isinstance(w, (list, tuple)) and (not w or _rank(w[0]) > 1)
    weights = tuple(w) if is_several else (w,)
    weights = tuple(map(_plain, weights))
    x = x._bounds_beside(_NAME, weights[:1]) if isinstance(x, ChannelRange) else _plain(x)
    options = {"alpha": as_number(_NAME, "alpha", alpha)}
    return backend_of(x, *weights).run(_NAME, x, options, {"w": weights})
