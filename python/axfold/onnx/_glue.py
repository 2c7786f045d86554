"""The operators that exporters put around a reduction, on NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto
from onnx.numpy_helper import to_array

from ._integers import cast
from ._kernels import Tensor

CAST_TYPES = {
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.BFLOAT16, TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    TensorProto.BOOL,
}


def dense(sparse: onnx.SparseTensorProto) -> Tensor:
    """Its indices are flat, or else one row of coordinates for each value."""
    values: Tensor = to_array(sparse.values)
    result = np.full(tuple(sparse.dims), "" if values.dtype == object else 0, values.dtype)
    if values.size:
        indices = to_array(sparse.indices)
        if indices.ndim == 2:
            indices = np.ravel_multi_index(tuple(indices.T), result.shape)
        result.put(indices, values)
    return result


_CONSTANT_READERS: dict[str, Callable[[Any], Tensor]] = {
    "value": to_array,
    "sparse_value": dense,
    "value_float": lambda value: np.array(value, np.float32),
    "value_floats": lambda values: np.array(values, np.float32),
    "value_int": lambda value: np.array(value, np.int64),
    "value_ints": lambda values: np.array(values, np.int64),
    "value_string": lambda value: np.array(value.decode(), object),
    "value_strings": lambda values: np.array([value.decode() for value in values], object),
}


def _constant(**attributes: Any) -> Tensor:
    if len(attributes) != 1:
        raise ValueError(f"the attributes are {list(attributes)}; expected exactly one value")
    [(form, value)] = attributes.items()
    return _CONSTANT_READERS[form](value)


def _constant_of_shape(shape: Tensor, *, value: onnx.TensorProto | None = None) -> Tensor:
    return np.full(shape.tolist(), np.float32(0) if value is None else to_array(value).reshape(()))


def _cast(x: Tensor, *, to: int, **_float8_options: Any) -> Tensor:
    if x.dtype.kind in "OSU":
        raise TypeError("the input holds strings; expected numbers")
    with np.errstate(over="ignore"):
        return cast(x, onnx.helper.tensor_dtype_to_np_dtype(to))


def _reshape(x: Tensor, shape: Any, *, allowzero: int = 0, **_opset_1_options: Any) -> Tensor:
    """An extent of 0 stands for that of `x`, unless `allowzero` is set."""
    extents = np.array(shape, np.int64)
    if not allowzero:
        kept = np.flatnonzero(extents[: x.ndim] == 0)
        extents[kept] = np.take(x.shape, kept)
    return x.reshape(extents)


def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return np.array(x.shape[start:end], np.int64)


def _squeeze(x: Tensor, axes: Any = None) -> Tensor:
    return x.squeeze(None if axes is None else tuple(np.atleast_1d(axes)))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": lambda x, **_opset_1_options: np.asarray(np.abs(x)),
    "Cast": _cast,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Identity": lambda x: x,
    "Reshape": _reshape,
    "Shape": _shape,
    "Squeeze": _squeeze,
}
