from typing import Any

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer as _Messages
from google.protobuf.internal.containers import RepeatedScalarFieldContainer as _Scalars
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message

DESCRIPTOR: FileDescriptor
DeviceTypeProto: EnumTypeWrapper
CPU: int
CUDA: int
MKLDNN: int
OPENGL: int
OPENCL: int
IDEEP: int
HIP: int
PROTO_CPU: int
PROTO_CUDA: int
PROTO_MKLDNN: int
PROTO_OPENGL: int
PROTO_OPENCL: int
PROTO_IDEEP: int
PROTO_HIP: int
PROTO_FPGA: int
PROTO_ORT: int
PROTO_XLA: int
PROTO_MLC: int
PROTO_COMPILE_TIME_MAX_DEVICE_TYPES: int

class _Message(Message):
    def __init__(self, **fields: Any) -> None: ...

class TensorProto(_Message):
    class Segment(_Message):
        begin: int
        end: int

    DataType: EnumTypeWrapper
    UNDEFINED: int
    FLOAT: int
    INT32: int
    BYTE: int
    STRING: int
    BOOL: int
    UINT8: int
    INT8: int
    UINT16: int
    INT16: int
    INT64: int
    FLOAT16: int
    DOUBLE: int
    ZERO_COLLISION_HASH: int
    REBATCHING_BUFFER: int
    SerializationFormat: EnumTypeWrapper
    FMT_PROTOBUF: int
    FMT_BFLOAT16: int

    dims: _Scalars[int]
    data_type: int
    float_data: _Scalars[float]
    int32_data: _Scalars[int]
    byte_data: bytes
    string_data: _Scalars[bytes]
    name: str
    device_detail: DeviceOption
    double_data: _Scalars[float]
    int64_data: _Scalars[int]
    segment: Segment
    raw_data: bytes
    data_format: int

class TensorProtos(_Message):
    protos: _Messages[TensorProto]

class TensorShape(_Message):
    dims: _Scalars[int]
    data_type: int
    unknown_dims: _Scalars[int]
    unknown_shape: bool
    name: str

class TensorShapes(_Message):
    shapes: _Messages[TensorShape]

class Argument(_Message):
    name: str
    f: float
    i: int
    s: bytes
    floats: _Scalars[float]
    ints: _Scalars[int]
    strings: _Scalars[bytes]
    n: NetDef
    nets: _Messages[NetDef]
    t: TensorProto
    tensors: _Messages[TensorProto]

class DeviceOption(_Message):
    device_type: int
    device_id: int
    random_seed: int
    node_name: str
    numa_node_id: int
    extra_info: _Scalars[str]

class OperatorDef(_Message):
    input: _Scalars[str]
    output: _Scalars[str]
    name: str
    type: str
    arg: _Messages[Argument]
    device_option: DeviceOption
    engine: str
    control_input: _Scalars[str]
    is_gradient_op: bool
    debug_info: str
    domain: str
    op_version: int

class NetDef(_Message):
    name: str
    op: _Messages[OperatorDef]
    type: str
    num_workers: int
    device_option: DeviceOption
    arg: _Messages[Argument]
    external_input: _Scalars[str]
    external_output: _Scalars[str]

class BlobProto(_Message):
    name: str
    type: str
    tensor: TensorProto
    content: bytes
    content_num_chunks: int
    content_chunk_id: int
