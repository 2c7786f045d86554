"""Building operators, nets and their gradients."""

from collections.abc import Iterable

from caffe2.proto import caffe2_pb2
from caffe2.python._gradients import IR, GradientRegistry, GradientSlice
from caffe2.python._net import Net
from caffe2.python._operators import (
    BlobReference,
    CreateOperator,
    IsOperator,
    ScopedBlobReference,
    ScopedName,
)
from caffe2.python.scope import DeviceScope, NameScope
from caffe2.python.workspace import GlobalInit

__all__ = [
    "IR",
    "BlobReference",
    "CreateOperator",
    "DataType",
    "DeviceOption",
    "DeviceScope",
    "GlobalInit",
    "GradientRegistry",
    "GradientSlice",
    "IsGPUDeviceType",
    "IsOperator",
    "NameScope",
    "Net",
    "ScopedBlobReference",
    "ScopedName",
    "SetEnginePref",
]


class DataType:
    """The values of `TensorProto.DataType`."""

    UNDEFINED = 0
    FLOAT = 1
    INT32 = 2
    BYTE = 3
    STRING = 4
    BOOL = 5
    UINT8 = 6
    INT8 = 7
    UINT16 = 8
    INT16 = 9
    INT64 = 10
    FLOAT16 = 12
    DOUBLE = 13
    ZERO_COLLISION_HASH = 14
    REBATCHING_BUFFER = 15


def DeviceOption(
    device_type: int,
    device_id: int = 0,
    random_seed: int | None = None,
    node_name: str | None = None,
    numa_node_id: int | None = None,
    extra_info: Iterable[str] | None = None,
) -> caffe2_pb2.DeviceOption:
    return caffe2_pb2.DeviceOption(
        device_type=device_type,
        device_id=device_id,
        random_seed=random_seed,
        node_name=node_name,
        numa_node_id=numa_node_id,
        extra_info=extra_info,
    )


def IsGPUDeviceType(device_type: int) -> bool:
    return device_type in (caffe2_pb2.CUDA, caffe2_pb2.HIP)


def SetEnginePref(per_op: object, global_: object) -> None:
    """Accepted for compatibility. Only an operator's own `engine` chooses among kernels."""
