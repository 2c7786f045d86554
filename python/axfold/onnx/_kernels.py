"""What the operators ask of the kernels."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _native

Tensor: TypeAlias = NDArray[Any]
Reduction: TypeAlias = Callable[[Tensor, Any, bool], Any]


def kernel(name: str, x: Tensor, axes: Any, keepdims: bool, dtype: Any = None) -> Any:
    return _native.run(name, x, {"axis": axes, "keepdims": keepdims, "dtype": dtype}, {})


def slice_length(name: str, x: Tensor, axes: Any) -> int:
    """How many elements make each result, once the kernel `name` has accepted `axes`."""
    spec = _native.result_spec(name, x, {"axis": axes}, {})
    return math.prod(x.shape[axis] for axis in spec.reduced_axes)
