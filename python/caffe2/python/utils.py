"""Conversions between Python values and protobuf messages."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf.message import Message

from axfold._conversion import as_ndarray
from caffe2.proto.caffe2_pb2 import Argument, NetDef, TensorProto
from caffe2.python._tensors import Array, from_tensor_proto, to_tensor_proto

_LIST_FIELDS = {"f": "floats", "i": "ints", "s": "strings", "n": "nets"}


def _field_and_item(key: str, value: object) -> tuple[str, object]:
    if isinstance(value, float | np.floating):
        return "f", float(value)
    if isinstance(value, int | np.integer | np.bool_):
        return "i", int(value)
    if isinstance(value, str | bytes):
        return "s", value.encode() if isinstance(value, str) else bytes(value)
    if isinstance(value, NetDef):
        return "n", value
    if isinstance(value, Message):
        return "s", value.SerializeToString()
    raise ValueError(
        f"argument {key!r} holds a {type(value).__name__}; "
        "expected a float, an int, a string, a message, or a flat list of one of those"
    )


def MakeArgument(key: str, value: object) -> Argument:
    """An `Argument` with `value` in the field for its type. Arrays are flattened."""
    if isinstance(value, np.ndarray):
        value = as_ndarray(f"argument {key!r}", value)
        if value.dtype.kind in "fi":  # weights are too many to look at one by one
            field = _LIST_FIELDS[value.dtype.kind]
            return Argument(name=key, **{field: value.ravel().tolist()})
        value = value.ravel()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return Argument(name=key, **dict([_field_and_item(key, value)]))
    lists: dict[str, list[object]] = {}
    for element in value:
        field, item = _field_and_item(key, element)
        lists.setdefault(_LIST_FIELDS[field], []).append(item)
    if len(lists) > 1:
        raise ValueError(f"argument {key!r} mixes {' and '.join(lists)}; expected one kind")
    return Argument(name=key, **lists)


def _value_of(argument: Argument) -> Any:
    for field, value in argument.ListFields():
        if field.name != "name":
            return value if isinstance(value, int | float | bytes | Message) else value[:]
    return None


def ArgsToDict(args: Iterable[Argument]) -> dict[str, Any]:
    """From each argument's name to the field that it sets, or to `None`."""
    return {argument.name: _value_of(argument) for argument in args}


def NCHW2NHWC(a: Array) -> Array:
    return np.moveaxis(a, 1, -1)


def NHWC2NCHW(a: Array) -> Array:
    return np.moveaxis(a, -1, 1)


def _numbers(array: Array, caller: str) -> Array:
    if array.dtype.kind not in "fiu" or array.dtype.type is np.float16:
        raise RuntimeError(
            f"{caller}: the tensor holds {array.dtype}; expected float32, float64 or integers"
        )
    return array


def NumpyArrayToCaffe2Tensor(arr: Array, name: str | None = None) -> TensorProto:
    caller = "NumpyArrayToCaffe2Tensor"
    tensor = to_tensor_proto(_numbers(as_ndarray(caller, arr), caller))
    if name:
        tensor.name = name
    return tensor


def Caffe2TensorToNumpyArray(tensor: TensorProto) -> Array:
    return _numbers(from_tensor_proto(tensor), "Caffe2TensorToNumpyArray")
