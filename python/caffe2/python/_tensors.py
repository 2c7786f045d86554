"""NumPy arrays to and from `TensorProto` and `BlobProto`."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from caffe2.proto.caffe2_pb2 import CPU, BlobProto, TensorProto

Array: TypeAlias = NDArray[Any]

# For each DataType that a tensor can hold: its dtype, and the field that stores its values.
_STORAGE: dict[int, tuple[np.dtype[Any], str]] = {
    TensorProto.FLOAT: (np.dtype("float32"), "float_data"),
    TensorProto.DOUBLE: (np.dtype("float64"), "double_data"),
    TensorProto.INT64: (np.dtype("int64"), "int64_data"),
    TensorProto.INT32: (np.dtype("int32"), "int32_data"),
    TensorProto.INT16: (np.dtype("int16"), "int32_data"),
    TensorProto.INT8: (np.dtype("int8"), "int32_data"),
    TensorProto.UINT16: (np.dtype("uint16"), "int32_data"),
    TensorProto.UINT8: (np.dtype("uint8"), "int32_data"),
    TensorProto.BOOL: (np.dtype("bool"), "int32_data"),
    TensorProto.FLOAT16: (np.dtype("float16"), "int32_data"),  # as its bits
    TensorProto.STRING: (np.dtype("object"), "string_data"),
}
_DATA_TYPES = {dtype: data_type for data_type, (dtype, _) in _STORAGE.items()}


def dtype_of(data_type: int) -> np.dtype[Any]:
    if data_type not in _STORAGE:
        valid = ", ".join(map(TensorProto.DataType.Name, _STORAGE))
        raise RuntimeError(f"a tensor cannot hold data type {data_type}; expected one of {valid}")
    return _STORAGE[data_type][0]


def data_type_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "SUT":
        return TensorProto.STRING
    data_type = _DATA_TYPES.get(dtype.newbyteorder("="))
    if data_type is None:
        valid = ", ".join(str(known) for known in _DATA_TYPES if known.kind != "O")
        raise RuntimeError(f"a tensor cannot hold {dtype}; expected {valid} or strings")
    return data_type


def to_bytes(value: object) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes):
        return bytes(value)
    raise RuntimeError(f"an array of objects holds a {type(value).__name__}; expected str or bytes")


def to_tensor_proto(array: Array) -> TensorProto:
    data_type = data_type_of(array.dtype)
    tensor = TensorProto(dims=array.shape, data_type=data_type)
    values = array.ravel()
    if data_type == TensorProto.STRING:
        tensor.string_data.extend(map(to_bytes, values))
        return tensor
    if data_type == TensorProto.FLOAT16:
        values = values.astype(np.float16).view(np.uint16)
    elif data_type == TensorProto.BOOL:
        values = values.astype(np.uint8)
    getattr(tensor, _STORAGE[data_type][1]).extend(values.tolist())
    return tensor


def from_tensor_proto(tensor: TensorProto) -> Array:
    dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
    field = _STORAGE[tensor.data_type][1]
    values = getattr(tensor, field)[:]
    if min(shape, default=0) < 0 or math.prod(shape) != len(values):
        raise RuntimeError(f"a tensor of shape {shape} has {len(values)} values in {field}")
    array = np.array(values, np.int32 if field == "int32_data" else dtype)
    if dtype == np.float16:
        array = array.astype(np.uint16).view(dtype)
    try:
        return array.astype(dtype, copy=False).reshape(shape)
    except ValueError as error:
        raise RuntimeError(f"a tensor cannot have shape {shape}: {error}") from None


def to_blob_proto(name: str, value: Array | bytes) -> BlobProto:
    if isinstance(value, bytes):
        return BlobProto(name=name, type="std::string", content=value)
    tensor = to_tensor_proto(value)
    tensor.name = name
    tensor.device_detail.device_type = CPU
    tensor.segment.begin, tensor.segment.end = 0, value.size
    if tensor.data_type == TensorProto.FLOAT:
        tensor.data_format = TensorProto.FMT_PROTOBUF
    return BlobProto(name=name, type="Tensor", tensor=tensor)


def from_blob_proto(blob: BlobProto) -> Array | bytes:
    if blob.type == "std::string" and blob.HasField("content"):
        return blob.content
    if blob.type == "Tensor" and blob.HasField("tensor"):
        return from_tensor_proto(blob.tensor)
    raise RuntimeError(
        f"a BlobProto of type {blob.type!r} holds no value that axfold reads; "
        "expected a 'Tensor' with its tensor, or a 'std::string' with its content"
    )
