"""The back end for ndarrays. CuPy and JAX borrow what needs only an array's methods."""

from typing import Any

import numpy as np

from . import _native
from ._types import Array

xp = np
run = _native.run


def kind_of(x: Array) -> str:
    return str(x.dtype.kind)


def as_pairs(x: Array) -> Array:
    return x[..., None].view(x.real.dtype)


def from_pairs(pairs: Array) -> Array:
    return pairs.view(f"c{2 * pairs.dtype.itemsize}")[..., 0][()]


def ones_like(x: Array) -> Array:
    return np.broadcast_to(np.True_, x.shape)


def viewed(x: Array, dtype: np.dtype[Any]) -> Array:
    return np.asarray(x).view(dtype)[()]
