"""Which module serves each kind of array."""

import sys

import numpy as np

from . import _numpy
from ._signature import Backend
from ._types import Array


def _is_kind(kind: type, module: str, name: str) -> bool:
    """A library that has not been imported has made no arrays, so none is imported to ask."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def is_labelled(x: Array) -> bool:
    return _is_kind(type(x), "xarray", "DataArray")


def is_traced(x: Array) -> bool:
    return _is_kind(type(x), "jax.core", "Tracer")


def _backend_for(kind: type) -> Backend | None:
    if _is_kind(kind, "torch.masked", "MaskedTensor"):
        return None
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
    return None


class _Backends(dict[type, Backend | None]):
    """Finds a type's back end on first sight, so that a call costs one lookup."""

    def __missing__(self, kind: type) -> Backend | None:
        self[kind] = _backend_for(kind)
        return self[kind]


BACKENDS = _Backends({np.ndarray: _numpy})
"""None for a type that must be converted or unwrapped first."""


def backend_of(*arrays: Array) -> Backend:
    """That of the first array from a library other than NumPy, which takes in the rest."""
    for array in arrays:
        backend = BACKENDS[type(array)]
        if backend is not None and backend is not _numpy:
            return backend
    return _numpy
