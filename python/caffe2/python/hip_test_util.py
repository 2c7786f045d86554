"""For tests that treat AMD's GPUs apart."""

from collections.abc import Iterable

from caffe2.proto import caffe2_pb2


def run_in_hip(gc: caffe2_pb2.DeviceOption, dc: Iterable[caffe2_pb2.DeviceOption]) -> bool:
    """Whether `gc`, or any device in `dc`, is a HIP device."""
    return any(device.device_type == caffe2_pb2.HIP for device in (gc, *dc))
