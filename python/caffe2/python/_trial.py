"""What the checkers share: one operator, run on one device, in a workspace of its own."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from axfold._native import runtime
from caffe2.proto.caffe2_pb2 import DeviceOption, OperatorDef
from caffe2.python._definitions import native_operator
from caffe2.python._objects import Workspace
from caffe2.python._tensors import data_type_of

InputDevices: TypeAlias = Mapping[str, DeviceOption] | None


def _on_device(op: OperatorDef, device: DeviceOption) -> OperatorDef:
    op = copy.deepcopy(op)
    op.device_option.CopyFrom(device)
    return op


class Trial:
    """A workspace fed with the inputs of `op`. Values beyond those that it names are ignored."""

    def __init__(
        self,
        device: DeviceOption,
        op: OperatorDef,
        inputs: Sequence[object],
        input_devices: InputDevices = None,
    ) -> None:
        if len(inputs) < len(op.input):
            raise ValueError(f"{op.type} takes {op.input[:]}, but there are {len(inputs)} values")
        self._device, self._op = device, op
        self._workspace = Workspace()
        self._inferred: dict[str, tuple[int, list[int]]] = {}
        for name, value in zip(op.input, inputs, strict=False):
            self._workspace.feed_blob(name, value, (input_devices or {}).get(name, device))

    def forward(self) -> list[Any]:
        """Run the operator, and return its outputs."""
        self.run([self._op])
        return [self.fetch(name) for name in self._op.output]

    def feed(self, name: str, value: object) -> None:
        self._workspace.feed_blob(name, value, self._device)

    def fetch(self, name: str) -> Any:
        return self._workspace.fetch_blob(name)

    def run(self, operators: Iterable[OperatorDef]) -> None:
        placed = [_on_device(op, self._device) for op in operators]
        native = [native_operator(op) for op in placed]
        self._inferred, _ = runtime.infer_types(native, {}, self._workspace._native)
        for op in placed:
            self._workspace.run(op)

    def check_inferred(self, name: str) -> None:
        """Assert that inference, made before the last run, gave this blob's type and shape."""
        value = self.fetch(name)
        actual = data_type_of(value.dtype), list(value.shape)
        if (inferred := self._inferred.get(name)) != actual:
            raise AssertionError(
                f"the type and shape of blob {name!r} are {actual}, but were inferred as {inferred}"
            )
