"""Which module serves each kind of array."""

import sys

import numpy as np

from . import _numpy
from ._native import TensorGate
from ._signature import Backend
from ._types import Array


def _is_kind(kind: type, module: str, name: str) -> bool:
    """A library that has not been imported has made no arrays, so none is imported to ask."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def is_labelled(x: Array) -> bool:
    return _is_kind(type(x), "xarray", "DataArray")


def is_traced(x: Array) -> bool:
    return _is_kind(type(x), "jax.core", "Tracer")


def _find_backend(kind: type) -> Backend | None:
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


_FOUND: dict[type, Backend | None] = {}

GATES: dict[type, TensorGate] = {}
"""For calls on tensors that have nothing to unwrap. A gate gives None for any other."""


def is_compiling() -> bool:
    """torch.compile would guard on the two tables, and compile again whenever one grows."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def own_backend(x: Array) -> Backend | None:
    """None for what must be converted or unwrapped first."""
    kind = type(x)
    if kind is np.ndarray:
        return _numpy
    if is_compiling():
        return _find_backend(kind)
    if kind not in _FOUND:
        _FOUND[kind] = _find_backend(kind)
    return _FOUND[kind]


def backend_of(*arrays: Array) -> Backend:
    """That of the first array from a library other than NumPy, which takes in the rest."""
    for array in arrays:
        backend = own_backend(array)
        if backend is not None and backend is not _numpy:
            return backend
    return _numpy
