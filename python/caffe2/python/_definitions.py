"""Protobuf messages to the runtime's plain definitions."""

from collections.abc import Iterable
from typing import Protocol, TypeAlias, TypeVar, runtime_checkable

from google.protobuf.message import DecodeError, Message

from axfold._native import runtime
from caffe2.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from caffe2.python.utils import _value_of

# These differ in how Caffe2 schedules operators, never in their results.
_NET_TYPES = (
    "simple",
    "simple_refcount",
    "dag",
    "prof_dag",
    "async_simple",
    "async_dag",
    "async_scheduling",
)

M = TypeVar("M", bound=Message)


@runtime_checkable
class HoldsNetDef(Protocol):
    def Proto(self) -> NetDef: ...


NetLike: TypeAlias = HoldsNetDef | NetDef | bytes


def as_message(kind: type[M], value: object) -> M:
    """`value` itself, or the message that it serializes."""
    if isinstance(value, kind):
        return value
    if not isinstance(value, bytes):
        raise TypeError(f"expected a {kind.__name__} or its bytes, not a {type(value).__name__}")
    try:
        return kind.FromString(value)
    except (DecodeError, UnicodeDecodeError):
        raise RuntimeError(f"the bytes are not a whole serialized {kind.__name__}") from None


def as_net_def(net: NetLike) -> NetDef:
    return net.Proto() if isinstance(net, HoldsNetDef) else as_message(NetDef, net)


def _check_text(what: str, names: Iterable[object]) -> None:
    """Protobuf gives bytes for a string field that is not UTF-8."""
    for name in names:
        if not isinstance(name, str):
            raise RuntimeError(f"{what} holds the name {name!r}; expected UTF-8 text")


def native_operator(
    op: OperatorDef, tag: int = -1, device: DeviceOption | None = None
) -> runtime.OperatorDef:
    """`device` serves an operator that names none."""
    if device is None or op.HasField("device_option"):
        device = op.device_option
    inputs, outputs = op.input[:], op.output[:]
    arguments = [(argument.name, _value_of(argument)) for argument in op.arg]
    try:
        return runtime.OperatorDef(
            op.type,
            inputs,
            outputs,
            arguments,
            device.device_type,
            device.device_id,
            op.engine,
            op.name,
            tag,
        )
    except TypeError:
        names = [op.type, op.engine, op.name, *inputs, *outputs, *dict(arguments)]
        _check_text(f"operator {op.type!r}", names)
        raise


def native_net(net: NetDef) -> runtime.NetDef:
    if net.type and net.type not in _NET_TYPES:
        valid = ", ".join(_NET_TYPES)
        raise RuntimeError(f"net {net.name!r} has type {net.type!r}; expected one of {valid}")
    inputs, outputs = net.external_input[:], net.external_output[:]
    _check_text(f"net {net.name!r}", [net.name, *inputs, *outputs])
    operators = (native_operator(op, device=net.device_option) for op in net.op)
    return runtime.NetDef(net.name, operators, inputs, outputs)
