"""References to blobs, and the making of one operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from axfold._native import runtime
from caffe2.proto import caffe2_pb2
from caffe2.python import scope
from caffe2.python.utils import MakeArgument

if TYPE_CHECKING:
    from caffe2.python._net import Net


class BlobReference:
    """A blob's full name, and perhaps the net that it belongs to. It equals its name."""

    def __init__(self, name: BlobName, net: Net | None = None) -> None:
        self._name = name_of(name)
        self._net = net

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | bytes | BlobReference) and self._name == name_of(other)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f'BlobReference("{self._name}")'

    def __add__(self, suffix: str) -> BlobReference:
        return BlobReference(self._name + suffix, self._net)

    def __radd__(self, prefix: str) -> BlobReference:
        return BlobReference(prefix + self._name, self._net)

    def Net(self) -> Net | None:
        return self._net

    def GetNameScope(self) -> str:
        return self._name.removesuffix(self.GetUnscopedName())

    def GetUnscopedName(self) -> str:
        return self._name.rpartition(scope._NAMESCOPE_SEPARATOR)[2]

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        """`ref.Op(...)` adds `Op` to the reference's net, with `ref` as its first input."""
        check_operator_attribute(op_type)
        if self._net is None:
            raise AttributeError(f"cannot add {op_type} to the net of {self!r}, which has none")
        add = getattr(self._net, op_type)

        def add_with_self(more_inputs: BlobNames | None = None, *args: Any, **kwargs: Any) -> Any:
            return add([self, *references(more_inputs or [])], *args, **kwargs)

        return add_with_self


BlobName: TypeAlias = str | bytes | BlobReference
BlobNames: TypeAlias = BlobName | Sequence[BlobName]


def name_of(blob: BlobName) -> str:
    if isinstance(blob, bytes):
        return blob.decode()
    if isinstance(blob, str | BlobReference):
        return str(blob)
    raise TypeError(f"a name is a {type(blob).__name__}; expected str, bytes or a BlobReference")


def ScopedName(name: BlobName) -> str:
    return scope.CurrentNameScope() + name_of(name)


def ScopedBlobReference(name: BlobName, net: Net | None = None) -> BlobReference:
    return BlobReference(ScopedName(name), net)


def references(blobs: BlobNames) -> list[BlobReference]:
    """One name or several as references. Only plain names get the name scope."""
    listed: Sequence[Any] = blobs if isinstance(blobs, list | tuple) else [blobs]
    return [b if isinstance(b, BlobReference) else ScopedBlobReference(b) for b in listed]


def IsOperator(op_type: str) -> bool:
    return runtime.find_schema(op_type) is not None


def check_operator_attribute(name: str) -> None:
    if not IsOperator(name):
        raise AttributeError(f"{name!r} is neither an attribute nor an operator; see `axfold ops`")


def CreateOperator(
    operator_type: str,
    inputs: BlobNames,
    outputs: BlobNames,
    name: str = "",
    control_input: BlobNames | None = None,
    device_option: caffe2_pb2.DeviceOption | None = None,
    arg: Iterable[caffe2_pb2.Argument] | None = None,
    engine: str | None = None,
    debug_info: str | None = None,
    **kwargs: object,
) -> caffe2_pb2.OperatorDef:
    """An `OperatorDef` in the current scopes. Other keywords become its arguments."""
    op = caffe2_pb2.OperatorDef(
        type=operator_type,
        name=name,
        input=map(str, references(inputs)),
        output=map(str, references(outputs)),
        control_input=map(str, references(control_input or [])),
        device_option=scope.CurrentDeviceScope() if device_option is None else device_option,
        arg=arg,
        engine=engine,
        debug_info=debug_info,
    )
    if (random_seed := kwargs.pop("random_seed", None)) is not None:
        op.device_option.MergeFrom(caffe2_pb2.DeviceOption(random_seed=random_seed))
    op.arg.extend(MakeArgument(key, value) for key, value in kwargs.items() if value is not None)
    return op
