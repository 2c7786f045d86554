"""Checks that an operator gives the same results on several devices."""

from collections.abc import Sequence

import numpy as np

from caffe2.proto.caffe2_pb2 import DeviceOption, OperatorDef
from caffe2.python._tensors import Array
from caffe2.python._trial import InputDevices, Trial


class DeviceChecker:
    def __init__(self, threshold: float, device_options: Sequence[DeviceOption]) -> None:
        self._threshold = threshold
        self._devices = device_options

    def CheckSimple(
        self,
        op: OperatorDef,
        inputs: Sequence[object],
        outputs_to_check: Sequence[int],
        input_device_options: InputDevices = None,
    ) -> bool:
        """Whether, on every device, the outputs with these indices are close to the first's."""
        results = [
            Trial(each, op, inputs, input_device_options).forward() for each in self._devices
        ]
        return all(
            self._close(outputs[index], results[0][index])
            for outputs in results[1:]
            for index in outputs_to_check
        )

    def _close(self, a: Array, b: Array) -> bool:
        if a.shape != b.shape or a.dtype == object:
            return np.array_equal(a, b)
        return np.allclose(a, b, rtol=self._threshold, atol=self._threshold, equal_nan=True)
