"""Checks gradients against central differences."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from caffe2.proto.caffe2_pb2 import DeviceOption, OperatorDef
from caffe2.python import core
from caffe2.python._definitions import NetLike, as_net_def
from caffe2.python._gradients import Gradient, GradientSlice
from caffe2.python._objects import Workspace
from caffe2.python._operators import BlobName, name_of
from caffe2.python._tensors import Array
from caffe2.python._trial import InputDevices, Trial

_CHECKED_AT_EACH_END = 3


def getGradientForOp(op: OperatorDef) -> Gradient:
    return core.GradientRegistry.GetGradientForOp(op, [f"{name}_grad" for name in op.output])


def _central_difference(
    loss: Callable[[Array], float], x: Array, index: int, stepsize: float
) -> float:
    step = x.dtype.type(stepsize)  # an integer input truncates it
    above, below = x.copy(), x.copy()
    above.flat[index] += step
    below.flat[index] -= step
    return (loss(above) - loss(below)) / (2 * float(step)) if step else 0.0


def _checked_indices(size: int) -> Iterable[int]:
    if os.environ.get("CAFFE2_FULL_GRAD_CHECK") == "1" or size <= 2 * _CHECKED_AT_EACH_END:
        return range(size)
    return [*range(_CHECKED_AT_EACH_END), *range(size - _CHECKED_AT_EACH_END, size)]


def _check_shape(name: str, x: Array, gradient: Array) -> None:
    if gradient.shape != x.shape:
        raise AssertionError(f"{name!r} has shape {x.shape}, but its gradient {gradient.shape}")


def _dense_gradient(
    fetch: Callable[[str], Array], gradient: BlobName | GradientSlice, name: str, x: Array
) -> Array:
    if not isinstance(gradient, GradientSlice):
        dense = fetch(name_of(gradient))
        _check_shape(name, x, dense)
        return dense
    indices, values = fetch(name_of(gradient.indices)), fetch(name_of(gradient.values))
    _check_shape(f"{name}[{name_of(gradient.indices)}]", x[indices], values)
    dense = np.zeros(x.shape, values.dtype)
    np.add.at(dense, indices, values)
    return dense


class GradientChecker:
    """Checks one operator. Each check has a private workspace, whatever `workspace_name` is."""

    def __init__(
        self,
        stepsize: float,
        threshold: float,
        device_option: DeviceOption | None = None,
        workspace_name: str = "gradient_check",
        input_device_options: InputDevices = None,
    ) -> None:
        self._stepsize = stepsize
        self._threshold = threshold
        self._device = DeviceOption() if device_option is None else device_option
        self._input_devices = input_device_options

    def CheckSimple(
        self,
        op: OperatorDef,
        inputs: Sequence[Array],
        input_to_check: int,
        outputs_with_grads: Sequence[int],
        grad_ops: Sequence[OperatorDef] | None = None,
        input_device_options: InputDevices = None,
        ensure_outputs_are_inferred: bool = False,
    ) -> tuple[bool, Array, Array]:
        """Whether one input's gradient is close to an estimate, the gradient, and the estimate.

        The loss is half the sum of the squares of `outputs_with_grads`. Only the first and last
        three elements are estimated, unless CAFFE2_FULL_GRAD_CHECK is 1. A sparse gradient is made
        dense.
        """
        name, x = op.input[input_to_check], inputs[input_to_check]

        def fed_with(value: Array) -> Trial:
            values = list(inputs)
            values[input_to_check] = value
            return Trial(self._device, op, values, input_device_options or self._input_devices)

        def loss(value: Array) -> float:
            ys = fed_with(value).forward()
            return sum(float(np.square(ys[i], dtype=float).sum()) for i in outputs_with_grads) / 2

        blobs: str | GradientSlice | None = f"{name}_grad"
        if grad_ops is None:
            grad_ops, g_input = getGradientForOp(op)
            blobs = g_input[input_to_check]
        if blobs is None:
            raise AssertionError(f"{op.type} gives its input {name!r} no gradient")

        trial = fed_with(x)
        for index, y in enumerate(trial.forward()):
            dy = y if index in outputs_with_grads else np.zeros_like(y)
            trial.feed(f"{op.output[index]}_grad", dy)
        trial.run(grad_ops)
        gradient = _dense_gradient(trial.fetch, blobs, name, x)
        if ensure_outputs_are_inferred:
            trial.check_inferred(
                name_of(blobs.values if isinstance(blobs, GradientSlice) else blobs)
            )

        estimate = gradient.astype(float)
        for index in _checked_indices(x.size):
            estimate.flat[index] = _central_difference(loss, x, index, self._stepsize)
        close = np.allclose(gradient, estimate, rtol=self._threshold, atol=self._threshold)
        return close, gradient, estimate


class NetGradientChecker:
    @staticmethod
    def Check(
        net: NetLike,
        outputs_with_grad: Sequence[BlobName],
        input_values: Mapping[Any, Array],
        input_to_check: BlobName,
        step_size: float = 0.0001,
        threshold: float = 0.05,
        print_net: bool = True,
    ) -> None:
        """Assert that every element of one input's gradient is right, for the outputs' sum."""
        forward = as_net_def(net)
        differentiated = core.Net(forward)
        gradients = differentiated.AddGradientOperators(list(outputs_with_grad))
        values = {name_of(blob): value for blob, value in input_values.items()}
        name = name_of(input_to_check)
        x = values[name]
        if (blobs := gradients.get(core.BlobReference(name))) is None:
            raise AssertionError(f"net {forward.name!r} gives blob {name!r} no gradient")

        def run(which: NetLike, value: Array) -> Workspace:
            workspace = Workspace()
            for blob, fed in (values | {name: value}).items():
                workspace.feed_blob(blob, fed)
            workspace.run(as_net_def(which))
            return workspace

        def loss(value: Array) -> float:
            workspace = run(forward, value)
            return sum(float(workspace.fetch_blob(y).sum(dtype=float)) for y in outputs_with_grad)

        gradient = _dense_gradient(run(differentiated, x).fetch_blob, blobs, name, x)
        estimate = [_central_difference(loss, x, index, step_size) for index in range(x.size)]
        np.testing.assert_allclose(
            gradient,
            np.reshape(estimate, x.shape),
            rtol=threshold,
            atol=threshold,
            err_msg=f"the gradient of {name!r} is wrong" + (f" in\n{forward}" if print_net else ""),
        )
