"""Which module serves each kind of array."""

import numpy as np

from . import _array_like, _native
from ._types import Backend


class _Backends(dict[type, Backend]):
    """Finds a type's back end on first sight, so that a call costs one lookup."""

    def __missing__(self, kind: type) -> Backend:
        self[kind] = _array_like
        return self[kind]


BACKENDS = _Backends({np.ndarray: _native})
