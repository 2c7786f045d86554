"""Workspaces, blobs and created nets as objects. Caffe2 calls this module `workspace.C`."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from axfold._conversion import as_ndarray
from axfold._native import runtime
from caffe2.proto.caffe2_pb2 import (
    CPU,
    CUDA,
    BlobProto,
    DeviceOption,
    NetDef,
    OperatorDef,
    TensorProto,
)
from caffe2.python import _tensors
from caffe2.python._definitions import (
    HoldsNetDef,
    NetLike,
    as_message,
    as_net_def,
    native_net,
    native_operator,
)
from caffe2.python._operators import BlobName, BlobReference, name_of
from caffe2.python._tensors import Array

__all__ = ["Blob", "Net", "Tensor", "Workspace"]


def _gpu_of(option: DeviceOption | None) -> int:
    """-1 for the CPU."""
    if option is None or option.device_type == CPU:
        return -1
    if option.device_type != CUDA or option.device_id < 0:
        raise RuntimeError(
            f"the device has type {option.device_type} and id {option.device_id}; expected the "
            f"CPU, type {CPU}, or a CUDA GPU, type {CUDA}, with an id from 0"
        )
    return option.device_id


def _to_native(value: object) -> Array | bytes | tuple[tuple[int, ...], list[bytes]]:
    if isinstance(value, str | bytes):
        return _tensors.to_bytes(value)
    if isinstance(value, TensorProto):
        value = _tensors.from_tensor_proto(value)
    if not isinstance(value, np.ndarray):
        raise RuntimeError(
            f"the value is a {type(value).__name__}; expected an array, a TensorProto or a string"
        )
    array = value if type(value) is np.ndarray else as_ndarray("feed", value)
    if _tensors.data_type_of(array.dtype) == TensorProto.STRING:
        return array.shape, [_tensors.to_bytes(string) for string in array.flat]
    return array


class Tensor(NamedTuple):
    """A read-only copy of what a blob held."""

    data: Array
    shape: tuple[int, ...]


class Blob:
    """A name in a workspace."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name

    def feed(self, arr: object, device_option: DeviceOption | None = None) -> bool:
        return self._workspace.feed_blob(self._name, arr, device_option)

    def fetch(self) -> Any:
        return self._workspace.fetch_blob(self._name)

    def is_tensor(self) -> bool:
        return self._workspace._native.has_tensor(self._name)

    def tensor(self) -> Tensor:
        data = self.fetch()
        if not isinstance(data, np.ndarray):
            raise RuntimeError(f"blob {self._name!r} holds no tensor")
        data.flags.writeable = False
        return Tensor(data, data.shape)

    def serialize(self, name: BlobName) -> bytes:
        value = self._workspace._value(self._name)
        if value is None:
            raise RuntimeError(f"cannot serialize blob {self._name!r}: it has never been filled")
        return _tensors.to_blob_proto(name_of(name), value).SerializeToString()

    def deserialize(self, data: bytes) -> None:
        try:
            value = _tensors.from_blob_proto(as_message(BlobProto, data))
        except RuntimeError as error:
            raise RuntimeError(f"cannot deserialize blob {self._name!r}: {error}") from None
        self.feed(value)


class _Blobs(Mapping[BlobName, Blob]):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def __getitem__(self, name: BlobName) -> Blob:
        if not (isinstance(name, str | bytes | BlobReference) and self._workspace.has_blob(name)):
            raise KeyError(name)
        return Blob(self._workspace, name_of(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._workspace._native.names())

    def __len__(self) -> int:
        return len(self._workspace._native.names())


class Net:
    """A net that keeps its plans and buffers between runs."""

    def __init__(self, net: NetDef, workspace: Workspace) -> None:
        self._native = runtime.Net(native_net(net), workspace._native)
        self._operator_count = len(net.op)

    def run(self) -> None:
        self._native.run()


class _Current:
    """Weak, since a class may outlive the interpreter, and the blobs should not."""

    reference: weakref.ref[Workspace]

    def __get__(self, instance: object, owner: type) -> Workspace | None:
        return self.reference()


_current = _Current()


class Workspace:
    """Blobs and created nets. A child sees its parent's blobs, and keeps new ones to itself."""

    current = _current

    def __init__(self, parent: Workspace | None = None) -> None:
        self._native: runtime.Workspace = runtime.Workspace(parent._native if parent else None)
        self.nets: dict[str, Net] = {}

    @property
    def blobs(self) -> Mapping[BlobName, Blob]:
        return _Blobs(self)

    def create_blob(self, name: BlobName) -> Blob:
        self._native.create(name_of(name))
        return Blob(self, name_of(name))

    def has_blob(self, name: BlobName) -> bool:
        return self._native.has(name_of(name))

    def remove_blob(self, name: BlobName) -> bool:
        return self._native.remove(name_of(name))

    def feed_blob(
        self, name: BlobName, arr: object, device_option: DeviceOption | None = None
    ) -> bool:
        try:
            self._native.feed(name_of(name), _to_native(arr), _gpu_of(device_option))
        except RuntimeError as error:
            raise RuntimeError(f"cannot feed blob {name_of(name)!r}: {error}") from None
        return True

    def fetch_blob(self, name: BlobName) -> Any:
        """A fresh array, or bytes: a string blob's own, or words saying that it is unfilled."""
        value = self._value(name_of(name))
        return f"{name_of(name)}, a blob that was never filled".encode() if value is None else value

    def _value(self, name: str) -> Array | bytes | None:
        value: Array | bytes | tuple[list[int], list[bytes]] | None = self._native.fetch(name)
        if isinstance(value, tuple):
            shape, strings = value
            return np.array(strings, object).reshape(shape)
        return value

    def run(self, obj: HoldsNetDef | NetDef | OperatorDef) -> None:
        if isinstance(obj, OperatorDef):
            self._native.run_once(native_operator(obj))
        elif isinstance(obj, NetDef | HoldsNetDef):
            self._native.run_once(native_net(as_net_def(obj)))
        else:
            kind = type(obj).__name__
            raise ValueError(f"cannot run a {kind}; expected a Net, a NetDef or an OperatorDef")

    def create_net(self, net: NetLike, overwrite: bool = False) -> Net:
        net = as_net_def(net)
        if net.name in self.nets and not overwrite:
            raise RuntimeError(
                f"net {net.name!r} exists already; pass overwrite=True to replace it"
            )
        self.nets[net.name] = Net(net, self)
        return self.nets[net.name]
