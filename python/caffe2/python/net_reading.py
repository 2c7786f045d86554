"""Reading a net without running it, for the `axfold` command. Caffe2 has no such module."""

import codecs
from typing import TypeAlias

from google.protobuf import text_format

from axfold._native import runtime
from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python._definitions import as_message, native_net, native_operator
from caffe2.python._tensors import data_type_of, dtype_of
from caffe2.python.workspace import Workspace

__all__ = ["TensorType", "data_type_of", "dtype_of", "infer_types", "parse_net"]

TensorType: TypeAlias = tuple[int, list[int]]  # a DataType and a shape
Inferred: TypeAlias = tuple[list[TensorType], str]  # an operator's outputs, and its problem

# In binary, the tag of every operator's outputs. It is a control character, so text has none.
_BINARY_MARK = b"\x12"


def _parse(data: bytes) -> NetDef:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if _BINARY_MARK in data and not is_utf16:
        return as_message(NetDef, data)
    return text_format.Parse(data.decode("utf-16" if is_utf16 else "utf-8-sig"), NetDef())


def parse_net(data: bytes) -> NetDef:
    """From binary or text. Anything that the runtime could not take is a `ValueError`."""
    try:
        net = _parse(data)
        if not net.op or not all(op.type for op in net.op):
            raise ValueError("expected at least one operator, each with a type")
        native_net(net)
    except (RuntimeError, text_format.ParseError) as error:
        raise ValueError(str(error)) from None
    return net


def infer_types(
    net: NetDef, types: dict[str, TensorType], values: Workspace
) -> tuple[dict[str, TensorType], list[Inferred]]:
    """Every blob's last type, and what each operator gives, from blobs known by type or value."""
    return runtime.infer_types([native_operator(op) for op in net.op], types, values._native)
