"""Scales that move range from activations into weights before quantization."""

import numpy as np

from . import _array_like, _native
from ._backends import BACKENDS
from ._channel_range import ChannelRange
from ._types import Array


def _rank(array: Array) -> int:
    """torch.compile cannot trace `np.ndim`."""
    return int(array.ndim if hasattr(array, "ndim") else np.ndim(array))


def equalization_scale(x: Array, w: Array, *, alpha: float = 0.5) -> Array:
    """The scale S of each channel, to be used as x * S and w / S.

    `x` is [..., K]. `w` is [N, K], or a list of such weights that share the input. With
    a = max|x| and b = max|w| by column, S = b^(1 - alpha) / a^alpha, and 1 where either is 0.
    The result is float32, or float64 if an input is. A `ChannelRange` may stand in for `x`; the
    result is then the weights' kind of array.
    """
    is_several = isinstance(w, (list, tuple)) and (not w or _rank(w[0]) > 1)
    weights = tuple(w) if is_several else (w,)
    backend = BACKENDS[type(x)]
    if isinstance(x, ChannelRange):
        x = x._seen_bounds("equalization_scale")
        backend = BACKENDS[type(weights[0] if weights else x)]
    if backend is _native and any(type(weight) is not np.ndarray for weight in weights):
        backend = _array_like
    return backend.equalization_scale(x, weights, alpha)
