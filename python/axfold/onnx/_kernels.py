"""What the operators ask of the kernels."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _native
from .._stand_ins import reduced_axes, rehearse

Tensor: TypeAlias = NDArray[Any]
Reduction: TypeAlias = Callable[[Tensor, Any, bool], Any]


def kernel(name: str, x: Tensor, axes: Any, keepdims: bool, dtype: Any = None) -> Any:
    return _native.reduce(name, x, axes, keepdims, None, dtype, None)


def slice_length(name: str, x: Tensor, axes: Any) -> int:
    """How many elements make each result, once the kernel `name` has accepted `axes`."""
    rehearse(lambda tiny: kernel(name, tiny, axes, True), x.shape, x.dtype)
    return math.prod(x.shape[axis] for axis in reduced_axes(axes, x.ndim))
