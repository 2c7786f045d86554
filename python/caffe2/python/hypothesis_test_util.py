"""Property tests of operators. Importing this loads a Hypothesis profile of 10 examples."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from caffe2.proto import caffe2_pb2
from caffe2.proto.caffe2_pb2 import DeviceOption, OperatorDef
from caffe2.python import core, test_util, workspace
from caffe2.python._operators import BlobName, name_of
from caffe2.python._strategies import (
    arrays,
    dims,
    floats,
    lengths_tensor,
    segmented_tensor,
    sparse_lengths_tensor,
    sparse_segmented_tensor,
    tensor,
    tensor1d,
    tensors,
)
from caffe2.python._tensors import Array
from caffe2.python._trial import InputDevices, Trial
from caffe2.python.device_checker import DeviceChecker
from caffe2.python.gradient_checker import GradientChecker

__all__ = [
    "HypothesisTestCase",
    "arrays",
    "cpu_do",
    "cuda_do",
    "device_options",
    "dims",
    "expanded_device_options",
    "floats",
    "gcs",
    "gcs_cpu_only",
    "gcs_cuda_only",
    "gcs_gpu_only",
    "gcs_no_hip",
    "gpu_do",
    "hip_do",
    "lengths_tensor",
    "runOpOnInput",
    "segmented_tensor",
    "settings",
    "sparse_lengths_tensor",
    "sparse_segmented_tensor",
    "temp_workspace",
    "tensor",
    "tensor1d",
    "tensors",
]

settings.register_profile(
    "caffe2",
    max_examples=10,
    deadline=10_000,
    database=None,
    # The second check is newer than Caffe2, and rejects test classes that inherit their tests.
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
settings.load_profile("caffe2")

cpu_do = DeviceOption()
cuda_do = DeviceOption(device_type=caffe2_pb2.CUDA)
hip_do = DeviceOption(device_type=caffe2_pb2.HIP)
gpu_do = DeviceOption(device_type=workspace.GpuDeviceType)

_Strategies = dict[str, st.SearchStrategy[Any]]


def _device_strategies(devices: list[DeviceOption]) -> _Strategies:
    return {"gc": st.sampled_from(devices) if devices else st.nothing(), "dc": st.just(devices)}


gcs_cpu_only = _device_strategies([cpu_do])

# To count GPUs starts CUDA, which a child forked later could not use. So these are found late.
device_options: list[DeviceOption]
expanded_device_options: list[DeviceOption]
gcs: _Strategies
gcs_no_hip: _Strategies
gcs_gpu_only: _Strategies
gcs_cuda_only: _Strategies


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    indices = range(workspace.NumGpuDevices())
    gpus = [gpu_do] if indices else []
    devices = [cpu_do, *gpus]
    on_all, on_gpus = _device_strategies(devices), _device_strategies(gpus)
    globals().update(
        device_options=devices,
        expanded_device_options=[cpu_do]
        + [core.DeviceOption(workspace.GpuDeviceType, index) for index in indices],
        gcs=on_all,
        gcs_no_hip=on_all,
        gcs_gpu_only=on_gpus,
        gcs_cuda_only=on_gpus,
    )
    return globals()[name]


@contextmanager
def temp_workspace(name: str | bytes = b"temp_ws") -> Iterator[None]:
    with workspace.WorkspaceGuard(name):
        try:
            yield
        finally:
            workspace.SwitchWorkspace(name)
            workspace.ResetWorkspace()


def runOpOnInput(device_option: DeviceOption, op: OperatorDef, inputs: Sequence[Any]) -> list[Any]:
    return Trial(device_option, op, inputs).forward()


def _assert_close(name: str, actual: Array, expected: Any, rtol: float, atol: float) -> None:
    message = f"blob {name!r} differs from the reference"
    if actual.dtype == object:
        np.testing.assert_array_equal(actual, expected, err_msg=message)
    else:
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, err_msg=message)


class HypothesisTestCase(test_util.TestCase):
    """Each check runs a copy of `op` on the device that it is given, in a private workspace."""

    def assertReferenceChecks(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        reference: Callable[..., Any],
        input_device_options: InputDevices = None,
        threshold: float = 1e-4,
        output_to_grad: BlobName | None = None,
        grad_reference: Callable[..., Any] | None = None,
        atol: float | None = None,
        outputs_to_check: Sequence[int] | None = None,
        ensure_outputs_are_inferred: bool = False,
    ) -> list[Any]:
        """Compare the outputs with `reference(*inputs)`, and return them.

        With `grad_reference`, `output_to_grad` is fed as its own gradient, and the inputs'
        gradients are compared with `grad_reference(that, reference_outputs, inputs)`, which gives
        a sparse one as `(values, indices)`.
        """
        trial = Trial(device_option, op, inputs, input_device_options)
        outputs = trial.forward()
        expected = reference(*inputs)
        if not isinstance(expected, list | tuple):
            kind = type(expected).__name__
            raise RuntimeError(f"the reference returned a {kind}; expected a list or a tuple")
        checked = outputs_to_check or range(len(op.output))
        if not len(checked) <= len(expected) <= len(op.output):
            self.fail(f"the reference gave {len(expected)} entries for {len(checked)} outputs")
        for index, value in zip(checked, expected, strict=False):
            name = op.output[index]
            _assert_close(name, outputs[index], value, threshold, atol or threshold)
            if ensure_outputs_are_inferred:
                trial.check_inferred(name)

        if grad_reference is not None:
            if output_to_grad is None:
                raise AssertionError("grad_reference needs output_to_grad")
            y = name_of(output_to_grad)
            dy = trial.fetch(y)
            operators, gradients = core.GradientRegistry.GetBackwardPass([op], {y: f"{y}_grad"})
            trial.feed(f"{y}_grad", dy)
            trial.run(operators)
            expected = grad_reference(dy, expected, inputs)
            self.assertGreaterEqual(len(expected), len(op.input), "expected one gradient an input")
            for name, value in zip(op.input, expected, strict=False):
                gradient = gradients.get(core.BlobReference(name))
                self.assertEqual(gradient is None, value is None, f"whether {name!r} lacks one")
                if isinstance(gradient, core.GradientSlice):
                    if not isinstance(value, list | tuple) or len(value) != 2:
                        self.fail(f"the gradient of {name!r} is sparse; expected (values, indices)")
                    _assert_close(
                        str(gradient.indices), trial.fetch(str(gradient.indices)), value[1], 0, 0
                    )
                    gradient, value = core.BlobReference(name_of(gradient.values)), value[0]
                if gradient is not None:
                    actual = trial.fetch(str(gradient))
                    _assert_close(str(gradient), actual, value, threshold, atol or threshold)
        return [outputs[index] for index in checked]

    def assertGradientChecks(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Array],
        outputs_to_check: int,
        outputs_with_grads: Sequence[int],
        grad_ops: Sequence[OperatorDef] | None = None,
        threshold: float = 0.005,
        stepsize: float = 0.05,
        input_device_options: InputDevices = None,
        ensure_outputs_are_inferred: bool = False,
    ) -> None:
        """Compare a gradient with an estimate. `outputs_to_check` is the index of one *input*."""
        close, gradient, estimate = GradientChecker(stepsize, threshold, device_option).CheckSimple(
            op,
            inputs,
            outputs_to_check,
            outputs_with_grads,
            grad_ops,
            input_device_options,
            ensure_outputs_are_inferred,
        )
        if not close:
            name = op.input[outputs_to_check]
            self.fail(f"{op.type} gives {name!r} the gradient\n{gradient}\nand not\n{estimate}")

    def assertDeviceChecks(
        self,
        device_options: Sequence[DeviceOption],
        op: OperatorDef,
        inputs: Sequence[Any],
        outputs_to_check: Sequence[int],
        input_device_options: InputDevices = None,
        threshold: float = 0.01,
    ) -> None:
        checker = DeviceChecker(threshold, device_options)
        if not checker.CheckSimple(op, inputs, outputs_to_check, input_device_options):
            self.fail(f"{op.type} gives different results on {device_options}")

    def assertRunOpRaises(
        self,
        device_option: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[Any],
        input_device_options: InputDevices = None,
        exception: type[Exception] | tuple[type[Exception], ...] = (Exception,),
        regexp: str | None = None,
    ) -> None:
        trial = Trial(device_option, op, inputs, input_device_options)
        with self.assertRaisesRegex(exception, regexp or ""):
            trial.forward()
