"""Which module serves each kind of array."""

import numpy as np

from . import _array_like, _native
from ._types import Backend


def _backend_for(kind: type) -> Backend:
    """Knows a library by the names of its classes, and so imports none that is not in use."""
    ancestry = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    if ("torch", "Tensor") in ancestry:
        from . import _torch

        return _torch
    if ("dask", "Array") in ancestry:
        from . import _dask

        return _dask
    if any(library in ("jax", "jaxlib") for library, _ in ancestry):
        from . import _jax

        return _jax
    if ("cupy", "ndarray") in ancestry:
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
