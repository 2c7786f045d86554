"""Scales that move range from activations into weights before quantization."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _array_like, _native
from ._backends import BACKENDS
from ._channel_range import ChannelRange
from ._signature import Backend
from ._types import Array


def _rank(array: Array) -> int:
    """torch.compile cannot trace `np.ndim`."""
    return int(array.ndim if hasattr(array, "ndim") else np.ndim(array))


def _backend_of(*arrays: Array) -> Backend:
    """That of the first array from a library other than NumPy, which takes in the rest."""
    backend: Backend = _native
    for array in arrays:
        if type(array) is not np.ndarray:
            backend = BACKENDS[type(array)]
            if backend is not _array_like:
                break
    return backend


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
    if isinstance(x, ChannelRange):
        x = x._seen_bounds("equalization_scale")
    return _backend_of(x, *weights).run("equalization_scale", x, {"alpha": alpha}, {"w": weights})
