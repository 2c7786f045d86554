"""Which module serves each kind of array."""

import sys

import numpy as np

from . import _array_like, _native
from ._signature import Backend


def _is_kind(kind: type, module: str, name: str) -> bool:
    """A library that has not been imported has made no arrays, so none is imported to ask."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _backend_for(kind: type) -> Backend:
    if _is_kind(kind, "torch", "Tensor"):
        from . import _torch

        return _torch
    if _is_kind(kind, "dask.array", "Array") or _is_kind(kind, "dask.array.core", "Array"):
        from . import _dask

        return _dask
    if _is_kind(kind, "jax", "Array") or _is_kind(kind, "jax.core", "Tracer"):
        from . import _jax

        return _jax
    if _is_kind(kind, "cupy", "ndarray"):
        from . import _cupy

        return _cupy
    if hasattr(kind, "__cuda_array_interface__"):
        raise TypeError(
            f"the input is a CUDA array of type {kind.__name__}; expected one of PyTorch, CuPy or "
            "JAX, such as cupy.asarray(x), which shares its memory"
        )
    return _array_like


class _Backends(dict[type, Backend]):
    """Finds a type's back end on first sight, so that a call costs one lookup."""

    def __missing__(self, kind: type) -> Backend:
        self[kind] = _backend_for(kind)
        return self[kind]


BACKENDS = _Backends({np.ndarray: _native})
