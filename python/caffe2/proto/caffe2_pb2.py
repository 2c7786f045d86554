"""Caffe2's wire format.

The descriptor is built from the tables below. Code from protoc would need a compiler to change, and
would tie the package to a range of protobuf releases.
"""

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.internal import builder

# A field is "number name [repeated | packed | required] type [= default]".
_MESSAGES = {
    "TensorProto": """
        1 dims repeated int64
        2 data_type TensorProto.DataType = FLOAT
        3 float_data packed float
        4 int32_data packed int32
        5 byte_data bytes
        6 string_data repeated bytes
        7 name string
        8 device_detail DeviceOption
        9 double_data packed double
        10 int64_data packed int64
        11 segment TensorProto.Segment
        13 raw_data bytes
        15 data_format uint32 = 0""",
    "TensorProto.Segment": """
        1 begin required int64
        2 end required int64""",
    "TensorProtos": """
        1 protos repeated TensorProto""",
    "TensorShape": """
        1 dims repeated int64
        2 data_type TensorProto.DataType = FLOAT
        3 unknown_dims repeated int32
        4 unknown_shape bool = false
        5 name string""",
    "TensorShapes": """
        1 shapes repeated TensorShape""",
    "Argument": """
        1 name string
        2 f float
        3 i int64
        4 s bytes
        5 floats repeated float
        6 ints repeated int64
        7 strings repeated bytes
        8 n NetDef
        9 nets repeated NetDef
        10 t TensorProto
        11 tensors repeated TensorProto""",
    "DeviceOption": """
        1 device_type int32 = 0
        2 device_id int32
        3 random_seed uint32
        4 node_name string
        5 numa_node_id int32
        6 extra_info repeated string""",
    "OperatorDef": """
        1 input repeated string
        2 output repeated string
        3 name string
        4 type string
        5 arg repeated Argument
        6 device_option DeviceOption
        7 engine string
        8 control_input repeated string
        9 is_gradient_op bool = false
        10 debug_info string
        11 domain string
        12 op_version int64""",
    "NetDef": """
        1 name string
        2 op repeated OperatorDef
        3 type string
        4 num_workers int32
        5 device_option DeviceOption
        6 arg repeated Argument
        7 external_input repeated string
        8 external_output repeated string""",
    "BlobProto": """
        1 name string
        2 type string
        3 tensor TensorProto
        4 content bytes
        6 content_num_chunks int32
        7 content_chunk_id int32""",
}

# Values count from 0, and "-" skips a number.
_ENUMS = {
    "TensorProto.DataType": """
        UNDEFINED FLOAT INT32 BYTE STRING BOOL UINT8 INT8 UINT16 INT16 INT64 - FLOAT16 DOUBLE
        ZERO_COLLISION_HASH REBATCHING_BUFFER""",
    "TensorProto.SerializationFormat": "FMT_PROTOBUF FMT_BFLOAT16",
    "DeviceTypeProto": """
        PROTO_CPU PROTO_CUDA PROTO_MKLDNN PROTO_OPENGL PROTO_OPENCL PROTO_IDEEP PROTO_HIP PROTO_FPGA
        PROTO_ORT PROTO_XLA PROTO_MLC PROTO_COMPILE_TIME_MAX_DEVICE_TYPES""",
}

CPU, CUDA, MKLDNN, OPENGL, OPENCL, IDEEP, HIP = range(7)


def _describe_field(line):
    declaration, _, default = line.partition(" = ")
    number, name, *label, kind = declaration.split()
    field = descriptor_pb2.FieldDescriptorProto(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if label else field.LABEL_OPTIONAL
    if label == ["required"]:
        field.label = field.LABEL_REQUIRED
    if label == ["packed"]:
        field.options.packed = True
    if kind in _MESSAGES or kind in _ENUMS:
        field.type = field.TYPE_ENUM if kind in _ENUMS else field.TYPE_MESSAGE
        field.type_name = f".caffe2.{kind}"
    else:
        field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    if default:
        field.default_value = default
    return field


def _describe_file():
    file = descriptor_pb2.FileDescriptorProto(name="caffe2/proto/caffe2.proto", package="caffe2")
    scopes = {"": file}
    for path, fields in _MESSAGES.items():
        scope, _, name = path.rpartition(".")
        siblings = scopes[scope].nested_type if scope else file.message_type
        scopes[path] = siblings.add(name=name)
        scopes[path].field.extend(map(_describe_field, fields.strip().splitlines()))
    for path, values in _ENUMS.items():
        scope, _, name = path.rpartition(".")
        enum = scopes[scope].enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            if value != "-":
                enum.value.add(name=value, number=number)
    return file


DESCRIPTOR = descriptor_pool.Default().AddSerializedFile(_describe_file().SerializeToString())
builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())
