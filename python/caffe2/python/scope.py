"""The name prefix and the device that new operators get. Each thread has its own."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from caffe2.proto.caffe2_pb2 import DeviceOption

_NAMESCOPE_SEPARATOR = "/"


class _Scopes(threading.local):
    name = ""
    device: DeviceOption | None = None


_current = _Scopes()


@contextmanager
def _replaced(attribute: str, value: object) -> Iterator[None]:
    outer = getattr(_current, attribute)
    setattr(_current, attribute, value)
    try:
        yield
    finally:
        setattr(_current, attribute, outer)


def CurrentNameScope() -> str:
    return _current.name


def CurrentDeviceScope() -> DeviceOption | None:
    return _current.device


@contextmanager
def NameScope(prefix: str, reset: bool = False) -> Iterator[None]:
    """Prefix blob names with `prefix/`, after the outer scope's prefix unless `reset`."""
    if not isinstance(prefix, str):
        raise TypeError(f"NameScope: prefix is {prefix!r}; expected a str")
    outer = "" if reset else _current.name
    with _replaced("name", outer + prefix + _NAMESCOPE_SEPARATOR if prefix else outer):
        yield


@contextmanager
def DeviceScope(scope: DeviceOption | None, node_name: str | None = None) -> Iterator[None]:
    """Set the default device, which inherits the outer one's `node_name` and `extra_info`."""
    device = DeviceOption()
    if scope is not None:
        device.CopyFrom(scope)
    if node_name:
        device.node_name = node_name
    if (outer := _current.device) is not None:
        if outer.HasField("node_name") and not device.HasField("node_name"):
            device.node_name = outer.node_name
        device.extra_info.extend(outer.extra_info)
    device.extra_info.sort()
    with _replaced("device", device):
        yield


def EmptyNameScope() -> AbstractContextManager[None]:
    return _replaced("name", "")


def EmptyDeviceScope() -> AbstractContextManager[None]:
    return _replaced("device", None)
