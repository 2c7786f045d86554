"""The fill operator that makes a given array."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from axfold._conversion import as_ndarray
from caffe2.python._tensors import Array

_INTEGER_FILLS = {"int32": "GivenTensorIntFill", "int64": "GivenTensorInt64Fill"}


def fill_for(array: ArrayLike, dtype: DTypeLike | None) -> tuple[str, Array]:
    """The operator's type, and its values."""
    values = as_ndarray("Const", array)
    if dtype is not None:
        values = np.asarray(array, dtype)
    if values.dtype.kind == "O":
        values = np.array(values.tolist())
    if values.dtype.name in _INTEGER_FILLS:
        return _INTEGER_FILLS[values.dtype.name], values
    if not np.can_cast(values.dtype, np.longdouble):
        raise TypeError(
            f"Const: the array holds {values.dtype}; expected floats, or integers that fit int64"
        )
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    if values.dtype.kind == "u" and (rounded != values.astype(np.longdouble)).any():
        raise ValueError(
            f"Const: the array holds {values.dtype} that float32 would round; expected "
            "dtype=np.int64 if all are below 2^63, or dtype=np.float32 to round them"
        )
    if (overflowed := values[np.isinf(rounded) & np.isfinite(values)]).size:
        raise ValueError(
            f"Const: the array holds {overflowed[0]}; expected floats that fit float32"
        )
    return "GivenTensorFill", rounded
